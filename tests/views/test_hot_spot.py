"""The hot spot's explanation, its line of source code, and its neighbours."""

import numpy as np
import onnx
import pytest
import slow_models
from driving import cursor_line, drive
from support import built, cli, node, ones, recorded, with_metadata

import ortview
from ortview.core.metadata import Peaks, SourceLine
from ortview.ui.terminal import editor

STACK = """File "/private/folder/train.py", line 40, in forward
    return self.head(x)
  File "/private/folder/net.py", line {line}, in head
    {text}
  File "/env/lib/site-packages/torch/nn/functional.py", line 99, in unfold
    return torch._C._nn.im2col(input)"""
FAST_COPY = node(
    "copy", 100, "Relu", inputs="float[500000]", activation_size="2000000", output_size="2000000"
)


def product(time_us, name="product"):
    shapes = {"inputs": "float[100,1000] float[1000,1000]", "outputs": "float[100,1000]"}
    return node(name, time_us, "MatMul", **shapes, activation_size="4400000", output_size="400000")


@pytest.mark.parametrize(
    ("time_us", "situation"), [(2200, "at-limit"), (5000, "unknown"), (20_000, "below-limit")]
)
def test_a_rate_is_judged_against_measured_peaks(time_us, situation):
    peaks = Peaks("CPUExecutionProvider", {"float": 100}, [(1, 50)])
    found = with_metadata([[product(time_us)]] * 3, peaks=peaks).to_dict()["hotspot"]
    assert (found["op"], found["nodes"], found["situation"]) == ("MatMul", ["product"], situation)


def test_a_plain_file_can_show_a_node_below_the_limit_but_never_at_it():
    slow = node(
        "slow",
        9000,
        "Transpose",
        inputs="float[500000]",
        activation_size="2000000",
        output_size="2000000",
    )
    assert (
        built([[slow, product(50), FAST_COPY]] * 3).to_dict()["hotspot"]["situation"]
        == "below-limit"
    )
    assert built([[product(2000)]] * 3).to_dict()["hotspot"]["situation"] == "unknown"


@pytest.fixture
def exported(here):
    """One line of source code became two nodes, and another became one."""
    lines = {
        "Sin": (15, "y = F.unfold(x, 3)"),
        "Cos": (15, "y = F.unfold(x, 3)"),
        "Neg": (16, "return -y"),
    }
    nodes = []
    for number, (op, (line, text)) in enumerate(lines.items()):
        nodes.append(
            onnx.helper.make_node(op, [f"x{number or ''}"], [f"x{number + 1}"], f"node_{op}")
        )
        nodes[-1].metadata_props.add(
            key="pkg.torch.onnx.stack_trace", value=STACK.format(line=line, text=text)
        )
    ends = [[onnx.helper.make_tensor_value_info(name, 1, [200_000])] for name in ("x", "x3")]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(nodes, "g", *ends),
        ir_version=10,
        opset_imports=[onnx.helper.make_opsetid("", 18)],
    )
    onnx.save(model, "m.onnx")
    (here / "p.json").write_bytes(recorded("m.onnx", [ones(200_000)] * 8))


def test_time_is_grouped_by_the_innermost_line_that_is_not_pytorchs(exported):
    profile = ortview.load("p.json", model="m.onnx")
    assert profile.sources().select("source", "function", "nodes").rows() == [
        ("net.py:15", "head", 2),
        ("net.py:16", "head", 1),
    ]
    assert profile.sources()["run_time_us"].sum() == pytest.approx(
        profile.nodes()["run_time_us"].sum()
    )
    assert profile.to_dict()["hotspot"]["source"] == "net.py:15"
    assert "y = F.unfold(x, 3)" in cli("summary", "p.json", "--model", "m.onnx").out
    assert (
        cli("export", "p.json", "--model", "m.onnx", "--table", "sources", "-o", "s.csv").status
        == 0
    )


def test_the_terminal_shows_the_stack_and_walks_to_a_neighbour(exported):
    details, walked = drive(
        ["p.json"], ["home", "down", "down", "v"], ["escape", "i"], model="m.onnx"
    )
    assert "node_Sin" in cursor_line(walked)
    assert "train.py:40 in forward" in details
    assert "functional.py" not in details
    assert "Sin" in details.partition("→ this Cos")[0].splitlines()[-1]


@pytest.mark.slow
def test_a_recording_keeps_lines_but_no_folder_and_no_code(exported, here):
    assert cli("record", "m.onnx", "--repeat", "3", "-o", "r.json").status == 0
    stored = (here / "r.json").read_text()
    assert ("private" in stored, "unfold" in stored) == (False, False)
    assert set(ortview.load("r.json").nodes()["source"]) == {"net.py:15", "net.py:16"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [("vim", ["vim", "+15", "FILE"]), ("code -w", ["code", "-w", "--goto", "FILE:15"])],
)
def test_the_editor_opens_the_line_if_the_file_is_there(here, monkeypatch, name, expected):
    monkeypatch.setenv("EDITOR", name)
    line = SourceLine("net.py", 15, "head", "/elsewhere")
    with pytest.raises(ortview.OrtviewError, match=r"net\.py is neither"):
        editor.command(line, [])
    (here / "net.py").touch()
    assert editor.command(line, []) == [
        word.replace("FILE", str(here / "net.py")) for word in expected
    ]


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([("Tile", "many"), ("MatMul", "w")], "Tile has made its input 64 times as large"),
        ([("MatMul", "w"), ("Gather", "first")], "The Gather after it keeps 0.8%"),
        ([("MatMul", "wide"), ("ReduceSum", "last")], "and the next node shrinks it again"),
    ],
)
def test_the_neighbours_show_work_that_the_result_does_not_need(here, steps, said):
    constants = {"many": np.array([64, 1]), "first": np.array([0]), "last": np.array([1])}
    constants |= {"w": slow_models.weights(256, 1024), "wide": slow_models.weights(256, 8192)}
    nodes = [
        onnx.helper.make_node(op, [f"x{n or ''}", constant], [f"x{n + 1}"], f"step{n}")
        for n, (op, constant) in enumerate(steps)
    ]
    rows = 8 if steps[0][0] == "Tile" else 128
    used = {name: constants[name] for _, name in steps}
    model = slow_models.model_of(nodes, [("x", 1, [rows, 256])], ["x2"], used)
    (here / "m.onnx").write_bytes(model)
    (here / "p.json").write_bytes(recorded(model, [ones(rows, 256)] * 8))
    assert said in " ".join(cli("summary", "p.json", "--model", "m.onnx").out.split())
