"""The figures in the public tables, on profiles small enough to add up by hand."""

from collections import defaultdict

import numpy as np
import onnx
import onnx_models
import polars as pl
import pytest
from support import (
    FP32,
    SAMPLES,
    as_bytes,
    built,
    chain,
    events_of,
    node,
    ones,
    recorded,
    warning_ids,
)

import ortview
from ortview.analysis import hotspots, placement
from ortview.analysis.scope import Scope
from ortview.ort.labels import shortened
from ortview.render.console import plain
from ortview.timeline import tracks
from ortview.timeline.window import run_window
from ortview.views import header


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
    assert (row["calls"], row["per_run_us"], row["share"], row["median_us"], row["p95_us"]) == (
        5,
        100,
        0.5,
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
    for table, keys in ((hotspots.by_op, []), (hotspots.by_shape, ["inputs"])):
        times_us = defaultdict(list)
        for name, op, on, us, inputs in (call for run in runs for call in run):
            provider = f"{on}ExecutionProvider"
            if all(word in f"{name} {op} {provider}".lower() for word in find.split()):
                times_us[op, provider, *[inputs] * len(keys)].append(us)
        rows = table(scope, find)
        figures = rows.select("op", "provider", *keys, "calls", "self_us", "median_us").rows()
        assert sorted(figures) == sorted(
            (*key, len(us), sum(us), np.median(us)) for key, us in times_us.items()
        )
        assert rows["self_us"].is_sorted(descending=True)


def test_ops_are_ranked_by_device_time_where_there_is_any():
    p = built([[node("a", 90, "Add", "CUDA", kernels=[2]), node("b", 5, on="CUDA", kernels=[70])]])
    assert p.ops()["op"].to_list() == ["MatMul", "Add"]
    assert [row["op"] for row in p.to_dict()["ops"]] == ["Add", "MatMul"]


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
        .select("ops", "per_run_us", "copies", "copied_bytes", "between")
        .rows()
    )
    assert rows == [(["Resize", "Det"], 32, 2, 2000, True), (["TopK"], 3, 0, 0, False)]


def test_a_short_call_never_vanishes_from_a_lane():
    trace = built(
        [[node("a", 100_000, on="CUDA"), node("b", 1), node("c", 100_000, on="CUDA")]]
    )._scope.trace
    lane, window = tracks.work_lanes(trace)[-1], run_window(trace, 0)
    filled, bars = lane.cells(window, 50)
    assert np.count_nonzero(bars >= 0) == 1
    assert filled.sum() * window.span_us / 50 == pytest.approx(1)


def test_memory_of_a_real_run():
    p = ortview.load(recorded(chain("ab"), [ones(1_000_000)]))
    assert p.memory()["in_use_bytes"].max() >= 4_000_000
    assert p.to_dict()["memory"][0]["held_bytes"] >= p.memory()["in_use_bytes"].max()


def test_older_files_list_the_largest_outputs():
    p = built([[node("a", 5), node("b", 5, output_size="9000")]])
    assert p.memory().select("name", "output_bytes", "in_use_bytes").row(0) == ("b", 9000, None)


def test_flops_use_the_weights_that_packing_hid():
    model = onnx_models.mnist_cnn()
    nodes = ortview.load(recorded(model, [ones(4, 1, 28, 28, name="image")]), model).nodes()
    flops = dict(nodes.filter(pl.col("flops") > 0).select("model_node", "flops").rows())
    assert flops == {
        "/features/features.0/Conv": 2 * 4 * 28 * 28 * 32 * 25,
        "/features/features.1/Conv": 2 * 4 * 14 * 14 * 64 * 32 * 25,
        "/classifier/hidden/MatMul": 2 * 4 * 3136 * 128,
        "/classifier/output/MatMul": 2 * 4 * 128 * 10,
    }


def test_flops_of_a_square_and_of_a_transposed_product():
    b = onnx_models.Builder()
    x, y = b.input("x", [6, 5]), b.input("y", [6, 7])
    model = b.model(b.add("Gemm", "gemm", x, y, transA=1))
    p = ortview.load(recorded(model, [ones(6, 5) | ones(6, 7, name="y")]), model)
    assert p.nodes()["flops"].to_list() == [2 * 5 * 6 * 7]


def test_the_wrong_model_is_said_to_be():
    assert warning_ids(ortview.load(FP32, onnx_models.mnist_cnn())) == ["wrong-model"]
    assert warning_ids(ortview.load(SAMPLES / "mnist_cnn.json", onnx_models.mnist_cnn())) == []


def test_external_weights_are_not_needed(tmp_path):

    path = tmp_path / "m.onnx"
    onnx.save(
        onnx.load_from_string(onnx_models.mnist_cnn()),
        path,
        save_as_external_data=True,
        location="weights",
    )
    (tmp_path / "weights").unlink()
    assert ortview.load(SAMPLES / "mnist_cnn.json", path).nodes()["flops"].count() == 4


def test_modules_come_from_pytorchs_metadata_where_names_have_none(tmp_path):
    proto = onnx.load_from_string(chain(["node_tanh_1", "node_tanh_2"]))
    for n, one in enumerate(proto.graph.node):
        one.metadata_props.add(
            key="pkg.torch.onnx.name_scopes", value=f"['', 'h.{n}', 'h.{n}.mlp', 'tanh']"
        )
    model = proto.SerializeToString()
    ortview.record(model, repeat=1, output=tmp_path / "p.json")
    for p in (ortview.load(recorded(model, [ones(9)]), model), ortview.load(tmp_path / "p.json")):
        assert p.nodes().sort("node")["module"].to_list() == ["/h.0/mlp", "/h.1/mlp"]


def test_a_cut_name_keeps_its_layers_and_its_end():
    name = "/m/resnet/encoder/stages.3/layers.0/layer/layer.1/activation/Relu_output_0_nchwc"
    assert shortened(name, 44) == "…/stages.3/layers.0/…/layer.1/…/Relu_nchwc"
    assert shortened(name, 99) == name


def test_overlapping_device_events_keep_their_own_times():
    trace = built([[node("a", 50, on="CUDA", kernels=[300, 200])]])._scope.trace
    lanes = [lane for lane in tracks.work_lanes(trace) if lane.kind == "device"]
    assert sorted(int(lane.end_us[0] - lane.start_us[0]) for lane in lanes) == [200, 300]


@pytest.mark.parametrize(
    ("op", "weight", "inputs", "outputs", "expected"),
    [
        ("Conv", (20, 1, 3, 3), "uint8[1,16,160,20]", "uint8[1,16,160,20]", 921_600),
        ("Conv", (16, 1, 3, 3), "uint8[1,20,160,16]", "uint8[1,20,160,16]", 921_600),
        ("MatMul", None, "float[15,4,7] float[4,15,11]", "float[4,7,11]", 9_240),
    ],
)
def test_flops_in_other_layouts(op, weight, inputs, outputs, expected):
    b = onnx_models.Builder()
    other = b.weight(*weight) if weight else b.input("y", ["a", "b", "c"])
    model = b.model(b.add(op, "n", b.input("x", None), other))
    fused = "QLinearConv" if weight else "FusedMatMul"
    p = ortview.load(
        as_bytes(events_of([[node("n", 9, fused, inputs=inputs, outputs=outputs)]])), model
    )
    assert p.nodes()["flops"].to_list() == [expected]


def test_what_ort_inserted_does_not_make_a_model_the_wrong_one():
    run = [node("InsertedPrecisionFreeCast_x", 900, "Cast"), node("a", 9, "Tanh")]
    assert ortview.load(as_bytes(events_of([run])), chain("a")).warnings == []


def test_no_warnings_never_stands_under_a_warning():
    p = ortview.load(as_bytes(events_of([[node("other", 9)]])), chain("a"))
    text = plain(header.header(p._scope))
    assert ("probably not the model" in text, "No warnings" in text) == (True, False)
