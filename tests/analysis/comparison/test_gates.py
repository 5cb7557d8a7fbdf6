"""A gate passes only on evidence."""

import msgspec
import numpy as np
import onnx
import pytest
from support import as_bytes, cli, events_of, node

from ortview.analysis.comparison.measured import SideTimes, Timing
from ortview.core.manifest import Manifest, StoredSession
from ortview.core.statistics import Estimate


def profile(path, runs, node_us):
    nodes = [
        [node(f"n{n}", node_us(run) * (1 + n % 3) + run % 5) for n in range(12)]
        for run in range(runs)
    ]
    path.write_bytes(as_bytes(events_of(nodes)))
    return path


@pytest.mark.parametrize(
    ("runs", "node_us", "status", "said"),
    [
        (200, lambda _: 510, 0, "within the limit of 5%"),
        (4, lambda _: 50_000, 1, "slower, which is beyond the limit"),
        (2, lambda _: 1000, 3, "Speed could not be decided"),
        (200, lambda _: 1500, 3, "the machine could have caused that"),
        (200, lambda run: 10_000 if run % 3 == 2 else 500, 1, "B's p95 measured"),
        (200, lambda run: 1000 if run % 10 == 9 else 500, 3, "B's p95 measured"),
        (200, lambda run: 10_000 if run == 77 else 500, 0, "within the limit"),
    ],
)
def test_the_exit_status_follows_the_evidence(here, runs, node_us, status, said):
    a, b = profile(here / "a.json", 200, lambda _: 500), profile(here / "b.json", runs, node_us)
    result = cli("compare", a, b, "--fail-above", "5%", "-o", "page.html")
    assert result.status == status
    assert said in result.err
    assert ("Passed the checks" in (here / "page.html").read_text()) == (status == 0)
    assert ("as fast as A" in result.out) == (status == 0)


def write_model(path, batch="batch", x="x", outputs=("y", "z"), to=1, axes=(1,), limit=2.0):
    """A softmax over `axes`, and the places where it exceeds a limit, of which there are none."""
    make, describe = onnx.helper.make_node, onnx.helper.make_tensor_value_info
    constants = {"axes": np.array(axes), "limit": np.float32(limit)}
    nodes = [
        make("Exp", [x], ["e"]),
        make("ReduceSum", ["e", "axes"], ["s"]),
        make("Div", ["e", "s"], ["p"]),
        make("Cast", ["p"], [min(outputs)], to=to),
        make("Greater", ["p", "limit"], ["hit"]),
        make("NonZero", ["hit"], ["z"]),
    ]
    graph = onnx.helper.make_graph(
        nodes,
        "g",
        [describe(x, 1, [batch, 16])],
        [describe(name, 7 if name == "z" else to, None) for name in outputs],
        [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "status", "said"),
    [
        ({}, 0, "within the limit"),
        ({"limit": 3.0}, 3, "The output z could not be checked"),
        ({"batch": 1}, 1, "its input x is float32[1, 16]"),
        ({"x": "input"}, 1, "its inputs are (input)"),
        ({"outputs": ("w", "z")}, 1, "its outputs are (w, z)"),
        ({"outputs": ("z", "y")}, 1, "its outputs are (z, y)"),
        ({"to": 10}, 1, "its output y is float16"),
        ({"axes": (0, 1)}, 1, "An output differs"),
    ],
)
def test_b_must_serve_every_caller_of_a(here, monkeypatch, change, status, said):
    times = SideTimes(1, 1)
    timing = Timing(Estimate(1, (0.99, 1.01)), times, times, 9, [], 0)
    monkeypatch.setattr("ortview.tuning.timing.paired.time_interleaved", lambda *_: timing)
    write_model("a.onnx")
    write_model("b.onnx", **change)
    result = cli("compare", "a.onnx", "b.onnx", "--max-error", "1%", "--budget", "1s")
    assert result.status == status
    assert said in result.err


@pytest.mark.parametrize(
    ("exit_status", "later_us", "status"), [(0, 100, 0), (143, 100, 0), (1, 100, 1), (0, 9000, 1)]
)
def test_check_counts_a_crash_and_the_runs_without_nodes(here, exit_status, later_us, status):
    (here / "m.json").write_bytes(as_bytes(events_of([[node("a", 97)]] * 10)))
    runs = [(10_000 * n, 100 if n < 10 else later_us, 0) for n in range(50)]
    session = StoredSession("m", "m.json", runs=runs, has_reached_event_limit=True)
    stored = Manifest(1, "app.py", 600_000, exit_status=exit_status, sessions=[session])
    (here / "application.json").write_bytes(msgspec.json.encode(stored))
    assert cli("check", here, "--max-latency", "2ms").status == status
