"""The figures in the public tables, on profiles small enough to add up by hand."""

from collections import defaultdict

import numpy as np
import pytest
from support import (
    as_bytes,
    built,
    chain,
    events_of,
    node,
    ones,
    recorded,
)

import ortview
from ortview.analysis.profile import placement, rankings
from ortview.analysis.profile.scope import Scope
from ortview.render.console import plain
from ortview.views.filtering import wanted_nodes
from ortview.views.profile import header


def test_the_budget_has_four_parts():
    run = [node("a", 50, on="CUDA"), node("m", 20, "MemcpyToHost", "CUDA"), node("b", 10)]
    found = built([run] * 2, gap=3, outside=11).to_dict()
    assert found["budget"] == {"nodes_us": 120, "copies_us": 40, "gaps_us": 18, "outside_us": 22}
    assert [(p["provider"], p["self_us"]) for p in found["providers"]] == [
        ("CUDAExecutionProvider", 140),
        ("CPUExecutionProvider", 20),
    ]


def test_spread_and_share():
    row = (
        built([[node("a", us), node("b", 100, "Add")] for us in (90, 100, 110, 100, 100)])
        .nodes()
        .row(0, named=True)
    )
    assert (
        row["calls"],
        row["run_time_us"],
        row["run_share"],
        row["median_us"],
        row["p95_us"],
    ) == (
        5,
        100,
        100 / 204,
        100,
        108,
    )


def test_ops_split_by_shape():
    p = built(
        [
            [
                node("a", 9, inputs="float[2]"),
                node("b", 5, inputs="float[3]"),
                node("c", 1, inputs="float[2]"),
            ]
        ]
    )
    assert p.ops().select("nodes", "self_us").rows() == [(3, 15)]
    assert p.ops(by_shape=True).select("inputs", "self_us").rows() == [
        ("float[2]", 10),
        ("float[3]", 5),
    ]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("find", ["matmul", "early", "d", "late add", "cuda", "absent"])
def test_filtered_ops_add_up_the_matching_calls(seed, find):
    rng = np.random.default_rng(seed)
    graph = [
        (f"{rng.choice(['early', 'late'])}{n}", op, str(rng.choice(["CPU", "CUDA"])))
        for n, op in enumerate(["MatMul", "Add", "Relu"] * 4)
    ]
    runs = [
        [(*one, int(rng.integers(1, 500)), f"float[{rng.integers(2, 4)}]") for one in graph]
        for _ in range(3)
    ]
    p = built([[node(n, us, op, on, inputs=i) for n, op, on, us, i in run] for run in runs])
    scope = Scope.of(p._scope.trace, "all")
    for table, keys in ((rankings.by_op, []), (rankings.by_shape, ["inputs"])):
        times_us = defaultdict(list)
        for name, op, on, us, inputs in (call for run in runs for call in run):
            provider = f"{on}ExecutionProvider"
            if all(word in f"{name} {op} {provider}".lower() for word in find.split()):
                times_us[op, provider, *[inputs] * len(keys)].append(us)
        rows = table(scope, wanted_nodes(scope, find))
        figures = rows.select("op", "provider", *keys, "calls", "self_us", "median_us").rows()
        assert sorted(figures) == sorted(
            (*key, len(us), sum(us), np.median(us)) for key, us in times_us.items()
        )
        assert rows["run_time_us"].is_sorted(descending=True)


def test_ops_are_ranked_by_device_time_where_there_is_any():
    p = built([[node("a", 90, "Add", "CUDA", kernels=[2]), node("b", 5, on="CUDA", kernels=[70])]])
    assert p.ops()["op"].to_list() == ["MatMul", "Add"]
    assert [row["op"] for row in p.to_dict()["ops"]] == ["MatMul", "Add"]


def test_modules_fold_layers_and_adopt_fused_nodes():
    layer = ["/enc/layer.{}/fc1/MatMul", "Gelu_token_{}", "/enc/layer.{}/fc2/MatMul"]
    p = built([[node(name.format(n), 10) for n in range(2) for name in layer]])
    assert p.modules().select("module", "repeats", "self_us").rows()[:3] == [
        ("/enc", 1, 60),
        ("/enc/layer.*", 2, 60),
        ("/enc/layer.*/fc1", 2, 20),
    ]
    assert p.nodes().filter("module_inferred")["module"].to_list() == [
        "/enc/layer.0",
        "/enc/layer.1",
    ]
    assert "/enc/layer.1" in p.modules(fold=False)["module"]


@pytest.mark.parametrize(
    ("op", "inputs", "harmless"),
    [
        ("Shape", "float[99999]", True),
        ("Add", "int64[4096] bool[]", True),
        ("Add", "int64[4097]", False),
        ("Add", "int64[2] float[]", False),
        ("RandomNormal", "", False),
    ],
)
def test_harmless_on_the_cpu(op, inputs, harmless):
    assert built([[node("a", 5, op, inputs=inputs)]]).nodes()["harmless"][0] is harmless


def test_islands_take_the_copies_around_them():
    down, up = (node(op, 7, op, "CUDA") for op in ("MemcpyToHost", "MemcpyFromHost"))
    run = [
        node("a", 5, on="CUDA"),
        down,
        node("r", 30, "Resize"),
        node("s", 1, "Shape"),
        node("d", 2, "Det"),
        up,
        node("b", 5, on="CUDA"),
        node("t", 3, "TopK"),
    ]
    rows = (
        placement.islands(built([run])._scope)
        .select("ops", "run_time_us", "copies", "copied_bytes", "between")
        .rows()
    )
    assert rows == [(["Resize", "Det"], 32, 2, 2000, True), (["TopK"], 3, 0, 0, False)]


def test_memory_of_a_real_run():
    p = ortview.load(recorded(chain("ab"), [ones(1_000_000)]))
    assert p.memory()["in_use_bytes"].max() >= 4_000_000
    assert p.to_dict()["memory"][0]["held_bytes"] >= p.memory()["in_use_bytes"].max()


def test_older_files_list_the_largest_outputs():
    p = built([[node("a", 5), node("b", 5, output_size="9000")]])
    assert p.memory().select("name", "output_bytes", "in_use_bytes").row(0) == ("b", 9000, None)


def test_no_warnings_never_stands_under_a_warning():
    p = ortview.load(as_bytes(events_of([[node("other", 9)]])), chain("a"))
    text = plain(header.header(p._scope))
    assert ("probably not the model" in text, "No warnings" in text) == (True, False)
