"""Each rewrite, on a model that it suits, in a real session."""

import onnx
import onnx_models
import onnxruntime
import pytest

from ortview.candidates.applying import rewrite_model
from ortview.candidates.candidate import RewriteInputs
from ortview.candidates.declared import CANDIDATES
from ortview.capture.job import make_job
from ortview.experiments.differences import BaselineOutputs

pytestmark = pytest.mark.slow
REWRITES = {one.name: one.rewrite for one in CANDIDATES if one.rewrite}


def conv1d():
    b = onnx_models.Builder()
    x = b.input("x", [1, 8, 50])
    return b.model(b.add("Conv", "c", x, b.weight(16, 8, 3), pads=[2, 1], dilations=[2]))


def listing_its_weights():
    model = onnx.load_model_from_string(onnx_models.mlp(1))
    for tensor in model.graph.initializer:
        model.graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
    return model.SerializeToString()


def with_identity():
    b = onnx_models.Builder()
    return b.model(b.add("Tanh", "t", b.add("Identity", "i", b.input("x", [4]))))


def normalised():
    b = onnx_models.Builder()
    x = b.input("x", [1, 4, 8])
    total = b.add("Add", "add", x, b.add("Tanh", "t", x))
    return b.model(
        b.add("Relu", "r", b.add("LayerNormalization", "n", total, b.weight(8), b.weight(8)))
    )


CASES = {
    "constant-weights": (listing_its_weights, "+MatMul", 1e-5),
    "conv-affine": (onnx_models.decomposed_cnn, "+Conv", 1e-5),
    "hardswish": (onnx_models.decomposed_cnn, "-Clip", 1e-5),
    "onnxscript": (with_identity, "-Identity", 0),
    "transformer": (normalised, "+SkipLayerNormalization", 1e-3),
    "conv2d": (conv1d, "+Unsqueeze", 1e-5),
    "int8": (onnx_models.mlp, "+MatMulInteger", 0.5),
    "int8-per-channel": (onnx_models.mlp, "+MatMulInteger", 0.9),
    "int8-reduced-range": (onnx_models.mlp, "+MatMulInteger", 0.2),
    "int8-static": (onnx_models.mnist_cnn, "+QuantizeLinear", 0.3),
    "int4": (onnx_models.decoder, "+MatMulNBits", 0.3),
    "int4-accuracy-4": (onnx_models.decoder, "+MatMulNBits", 0.3),
    "fp16": (onnx_models.mlp, "+Cast", 0.01),
}


# `test_slow_models.py` has the rewrites of models that are already quantised.
@pytest.mark.parametrize(
    "name", sorted(set(REWRITES) - {"accuracy-level", "unsigned-activations", "8-bit-activations"})
)
def test_a_rewrite_changes_the_graph_and_keeps_the_outputs(name, tmp_path):
    make, sign, most_error = CASES[name]
    job, path = make_job(make()), tmp_path / "out.onnx"
    inputs = RewriteInputs(frozenset(job.inputs.feeds), [job.inputs.feeds])
    has_changed, _ = rewrite_model(job.model, {name: REWRITES[name]}, inputs, path)
    assert has_changed
    ops = {node.op_type for node in onnx.load(path).graph.node}
    assert (sign[1:] in ops) == (sign[0] == "+")
    before, after = (
        onnxruntime.InferenceSession(model).run(None, job.inputs.feeds)[0]
        for model in (job.model, path)
    )
    (difference,) = BaselineOutputs([{"y": before}]).differences({0: {"y": after}})
    assert difference.max_error <= most_error


def test_a_rewrite_that_finds_nothing_says_so(tmp_path):
    rewrites = {name: REWRITES[name] for name in ("hardswish", "conv2d")}
    outcome = rewrite_model(onnx_models.mlp(1), rewrites, RewriteInputs(), tmp_path / "out.onnx")
    assert outcome == (False, ())
