"""The figures in the public tables, on profiles small enough to add up by hand."""

import pytest

from ortview.core.ort import names, providers
from ortview.core.ort.names import shortened
from ortview.core.ort.settings import Settings


def test_a_cut_name_keeps_its_layers_and_its_end():
    name = "/m/resnet/encoder/stages.3/layers.0/layer/layer.1/activation/Relu_output_0_nchwc"
    assert shortened(name, 44) == "…/stages.3/layers.0/…/layer.1/…/Relu_nchwc"
    assert shortened(name, 99) == name


@pytest.mark.parametrize(
    ("name", "op", "plain", "is_inserted"),
    [
        ("fused /a/MatMul/MatMulAddFusion", "FusedGemm", "/a/MatMul", False),
        ("/a/Relu_output_0_nchwc_token_3", "Conv", "/a/Relu", False),
        ("/a/MatMul_quant", "MatMulInteger", "/a/MatMul", False),
        ("InsertedPrecisionFreeCast_x", "Cast", "x", True),
        ("InsertedPrecisionFreeCast_x_nchwc", "Conv", "x", False),
        ("Transpose_token_7", "Transpose", "Transpose", True),
        ("/a/Transpose", "Transpose", "/a/Transpose", False),
    ],
)
def test_what_a_name_reveals(name, op, plain, is_inserted):
    assert (names.plain(name), names.is_inserted(name, op)) == (plain, is_inserted)


def test_a_provider_by_any_spelling():
    assert {providers.full(name) for name in ("trt", "TensorRT", "TensorrtExecutionProvider")} == {
        "TensorrtExecutionProvider"
    }
    assert providers.about("MyOwnExecutionProvider").name == "MyOwn"


def test_a_change_keeps_what_it_does_not_set():
    before = Settings({"A": {"x": "1"}, "B": {}}, threads=2, config={"k": "1"})
    after = before.changed_by(Settings({"B": {"y": "2"}}, has_arena=False, config={"l": "2"}))
    assert after == Settings(
        {"B": {"y": "2"}, "A": {"x": "1"}}, threads=2, has_arena=False, config={"k": "1", "l": "2"}
    )
    assert after.first_provider == "B"
