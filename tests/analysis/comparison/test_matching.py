import re

import pytest
from support import FP32, INT8, SAMPLES, built, node, with_metadata

import ortview


def pairs(a, b):
    return {
        (tuple(a), tuple(b)): how
        for a, b, how in ortview.compare(built([a]), built([b]))
        .nodes()
        .select("a", "b", "matched_by")
        .rows()
    }


def test_fp32_against_int8():
    found = ortview.compare(FP32, INT8)
    assert min(found.to_dict()["matched_share"].values()) > 0.95
    for a, b in found.nodes().select("a", "b").rows():
        assert len(set(re.findall(r"layer\.\d+", " ".join(a + b)))) <= 1
    row = found.nodes().filter(name="/encoder/layer.2/output/dense/MatMul").row(0, named=True)
    assert row["a"] == ["/encoder/layer.2/output/dense/MatMul", "/encoder/layer.2/output/dense/Add"]
    assert row["b"] == ["/encoder/layer.2/output/dense/MatMul_quant"]
    assert "MatMul → " in row["change"]


def test_counters_shift_so_fused_nodes_match_by_place():
    def layers(first):
        return [
            one
            for n in range(3)
            for one in (
                node(f"/l.{n}/a/MatMul", 9),
                node(f"Gelu_token_{first + n}", 5, "Gelu"),
                node(f"/l.{n}/b/MatMul", 9),
            )
        ]

    found = pairs(layers(0), layers(1))
    assert [found[(f"Gelu_token_{n}",), (f"Gelu_token_{n + 1}",)] for n in range(3)] == [
        "structure"
    ] * 3


def test_never_across_layers():
    shared = [node("/l.0/MatMul", 90), node("/l.1/MatMul", 90)]
    found = pairs(
        [shared[0], node("/l.0/Softmax", 5, "Softmax"), shared[1]],
        [*shared, node("/l.1/Softmax", 5, "Softmax")],
    )
    assert {(("/l.0/Softmax",), ()), ((), ("/l.1/Softmax",))} < set(found)


def test_a_renamed_model_matches_by_structure():
    a, b = (
        [
            node(name.format(n), 9, op, outputs=f"float[{n}]")
            for n, op in enumerate(["Conv", "Relu", "Conv"])
        ]
        for name in ("/x/y{}", "Op_{}")
    )
    assert pairs(a, b) == {((f"/x/y{n}",), (f"Op_{n}",)): "structure" for n in range(3)}


def test_an_added_node_is_not_absorbed_where_nothing_fused():
    assert ((), ("/Relu",)) in pairs(
        [node("/Conv", 90, "Conv")], [node("/Conv", 90, "Conv"), node("/Relu", 9, "Relu")]
    )
    assert (("/Conv",), ("/Conv", "/Relu")) in pairs(
        [node("/Conv", 90, "FusedConv")], [node("/Conv", 90, "Conv"), node("/Relu", 9, "Relu")]
    )


def test_a_partition_matches_whatever_its_hash():
    a, b = (
        [
            node(
                f"TensorrtExecutionProvider_TRTKernel_graph_g_{h}_0_0",
                9,
                f"TRTKernel_graph_g_{h}_0",
                "Tensorrt",
            )
        ]
        for h in (10**18, 7**21)
    )
    assert list(pairs(a, b).values()) == ["normalised name"]


def partition_of(middle, first, second):
    """The nodes of B in the row of each of `middle`, which in A run between /a and /b."""
    unfused = built([[node("/a", 90), *(node(name, 9, op) for name, op in middle), node("/b", 90)]])
    fused = with_metadata(
        [[node(f"p{n}", 50, f"OpenVINO-EP-subgraph_{n}", "OpenVINO") for n in (1, 2)]],
        partitions={"p1": [("/a", "MatMul"), *first], "p2": [*second, ("/b", "MatMul")]},
    )
    rows = ortview.compare(unfused, fused).nodes().select("a", "b").rows()
    assert sorted(rows) == sorted(ortview.compare(fused, unfused).nodes().select("b", "a").rows())
    return ["".join(next(b for a, b in rows if name in a)) for name, _ in middle]


GELU, OTHER_GELU, ERF = ("Gelu_token_1", "Gelu"), ("Gelu_token_2", "Gelu"), ("/c/Erf", "Erf")


@pytest.mark.parametrize(
    ("middle", "first", "second", "expected"),
    [
        pytest.param([GELU], [], [ERF], ["p2"], id="unfused inside"),
        pytest.param([GELU], [OTHER_GELU], [], ["p1"], id="shifted counter"),
        pytest.param([GELU], [OTHER_GELU], [GELU], ["p2"], id="the name decides"),
        pytest.param([GELU], [ERF], [("/d/Erf", "Erf")], [""], id="could be either"),
        pytest.param([GELU], [("/c/Relu", "Relu")], [], [""], id="none of its kind"),
        pytest.param([GELU, OTHER_GELU], [ERF], [], ["p1", ""], id="only one to spare"),
        pytest.param([("/d/Gelu", "Gelu")], [ERF], [], [""], id="named by the model"),
        pytest.param([("MatMul_token_1", "MatMul")], [], [], [""], id="already claimed"),
    ],
)
def test_a_node_that_ort_named_joins_the_partition_that_holds_it(middle, first, second, expected):
    assert partition_of(middle, first, second) == expected


def test_a_partitions_row_has_its_name_and_counts_every_node_that_moved():
    inside = [("/Shape", "Shape"), ("/a", "MatMul"), GELU]
    unfused = built([[node(name, 90, op, outputs="int64[2]") for name, op in inside]])
    fused = with_metadata(
        [[node("p", 50, "OpenVINO-EP-subgraph_1", "OpenVINO")]], partitions={"p": inside}
    )
    for found, route, counts in (
        (ortview.compare(unfused, fused), "CPU → OpenVINO", "3 → 1"),
        (ortview.compare(fused, unfused), "OpenVINO → CPU", "1 → 3"),
    ):
        assert found.nodes().select("name", "change").rows() == [("p", f"{route}, {counts} nodes")]
        assert f"3 nodes {route}" in repr(found)


def test_unrelated_models_are_compared_by_op_type():
    found = ortview.compare(FP32, SAMPLES / "mnist_cnn.json")
    assert "unrelated" in [caveat.id for caveat in found.caveats]
    assert set(found.nodes()["matched_by"]) == {"op type"}
    assert found.to_dict()["matched_share"] == {"a": 0, "b": 0}


@pytest.mark.parametrize(
    ("after", "said"),
    [
        ({"on": "CUDA"}, "CPU → CUDA"),
        ({"op": "Gemm"}, "MatMul → Gemm"),
        ({"inputs": "float16[1,8192]"}, "float → float16"),
        ({"outputs": "float[2]"}, "[1,8192] → [2]"),
    ],
)
def test_changes_are_called_out(after, said):
    assert (
        ortview.compare(built([[node("a", 9)]]), built([[node("a", 9, **after)]])).nodes()[
            "change"
        ][0]
        == said
    )


def test_a_quantisers_extra_nodes_follow_the_one_that_they_are_named_after():
    quantised = [
        node("/c/Conv_quant", 90, "ConvInteger"),
        node("/c/Conv_output_0_output_quantized_cast", 9, "Cast"),
    ]
    found = pairs([node("/c/Relu_output_0_nchwc", 50, "Conv")], quantised)
    assert list(found) == [(("/c/Relu_output_0_nchwc",), tuple(one["name"] for one in quantised))]


def test_a_fused_attention_matches_the_nodes_that_it_replaced():
    def layer(n, is_fused):
        path = f"/layer.{n}/attention"
        inside = [node(f"{path}/self/{name}/MatMul", 100) for name in "qkv"]
        inside += [node(f"{path}/self/{op}", 10, op) for op in ("Transpose", "Softmax", "MatMul")]
        if is_fused:
            inside = [node(f"Attention_{n}", 250, "Attention")]
        return [*inside, node(f"{path}/output/MatMul", 100)]

    a, b = (built([layer(0, is_fused) + layer(1, is_fused)]) for is_fused in (False, True))
    rows = ortview.compare(a, b).nodes().filter(matched_by="fusion").sort("name")
    assert rows.select("name", "a_us").rows() == [("Attention_0", 330), ("Attention_1", 330)]
    assert all("layer.1" in name for name in rows["a"][1])
