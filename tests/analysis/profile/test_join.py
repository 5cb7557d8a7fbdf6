"""The figures in the public tables, on profiles small enough to add up by hand."""

import onnx
import onnx_models
import polars as pl
import pytest
from support import (
    FP32,
    SAMPLES,
    as_bytes,
    chain,
    events_of,
    node,
    ones,
    recorded,
    warning_ids,
)

import ortview
from ortview.analysis.profile.join import join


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


def test_the_wrong_model_is_said_to_be():
    assert warning_ids(ortview.load(FP32, onnx_models.mnist_cnn())) == ["wrong-model"]
    assert warning_ids(ortview.load(SAMPLES / "mnist_cnn.json", onnx_models.mnist_cnn())) == []


def test_what_ort_inserted_does_not_make_a_model_the_wrong_one():
    run = [node("InsertedPrecisionFreeCast_x", 900, "Cast"), node("a", 9, "Tanh")]
    assert ortview.load(as_bytes(events_of([run])), chain("a")).warnings == []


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


@pytest.mark.slow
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


def test_a_fused_node_stands_for_all_that_it_absorbed():
    model = onnx_models.mnist_cnn()
    p = ortview.load(recorded(model, [ones(1, 1, 28, 28, name="image")]), model)
    joined = join(p._scope)
    stands_for = {op: [] for op in p.nodes()["op"]}
    for number, op in p.nodes().sort("node").select("node", "op").rows():
        stands_for[op].append([member.op for member in joined.model_nodes(number)])
    assert stands_for["FusedGemm"] == [["MatMul", "Add", "Relu"]]
    assert sorted(n for members in joined.members.values() for n in members) == list(range(13))


def test_neighbours_are_found_past_nodes_that_were_removed():
    model = chain(["a", "gone", "also_gone", "b"])
    p = ortview.load(as_bytes(events_of([[node("a", 9, "Tanh"), node("b", 9, "Tanh")]])), model)
    joined = join(p._scope)
    assert (joined.neighbours(0, upstream=False), joined.neighbours(1, upstream=True)) == ([1], [0])
