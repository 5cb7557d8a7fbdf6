"""Each rewrite, on a model that it suits, in a real session."""

import numpy as np
import onnx
import onnx_models
import onnxruntime
import pytest
import slow_models
from support import cases, ones

from ortview.recording.model.job import make_job
from ortview.tuning.candidates.candidate import RewriteInputs
from ortview.tuning.candidates.declared import CANDIDATES
from ortview.tuning.candidates.editing import rewrite_model
from ortview.tuning.checking.differences import BaselineOutputs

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


def products():
    """Its weights use little of their range, so that int8 cannot overflow without VNNI."""
    b, weight = onnx_models.Builder(), np.random.default_rng(0).normal(0, 1, (64, 64))
    weight[0] = 8
    return b.model(b.add("MatMul", "m", b.input("x", [8, 64]), b.constant(weight.astype("f"))))


def spectrogram(length=64, step=16, batch=1, has_window=True, has_length=True, seed=0):
    constants = {"step": np.int64(step), "length": np.int64(length)}
    constants["window"] = np.random.default_rng(seed).random(length, np.float32)
    inputs = ["x", "step", "window" * has_window, "length" * has_length]
    node = onnx.helper.make_node("STFT", inputs, ["y"], "stft")
    return slow_models.model_of([node], [("x", 1, [batch, 400, 1])], ["y"], constants)


def weights_first(shape=(8, 3), rows=40, is_integer=False):
    rng = np.random.default_rng(rows)
    constants = {"w": rng.normal(0, 1, (rows, shape[-2])).astype("f")}
    nodes = [onnx.helper.make_node("MatMul", ["w", "x"], ["y"])]
    if is_integer:
        constants = {"w": rng.integers(0, 255, (rows, shape[-2]), np.uint8), "z": np.uint8(rows)}
        nodes = [
            onnx.helper.make_node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]),
            onnx.helper.make_node("MatMulInteger", ["w", "q", "z", "zero"], ["y"]),
        ]
    return slow_models.model_of(nodes, [("x", 1, shape)], ["y"], constants)


CASES = {
    "constant-weights": (listing_its_weights, "+MatMul", 1e-5),
    "conv-affine": (onnx_models.decomposed_cnn, "+Conv", 1e-5),
    "hardswish": (onnx_models.decomposed_cnn, "-Clip", 1e-5),
    "onnxscript": (with_identity, "-Identity", 0),
    "transformer": (normalised, "+SkipLayerNormalization", 1e-3),
    "conv2d": (conv1d, "+Unsqueeze", 1e-5),
    "stft-conv": (spectrogram, "-STFT", 1e-4),
    "weights-second": (weights_first, "+Transpose", 1e-5),
    "int8": (products, "+MatMulInteger", 0.1),
    "int8-per-channel": (products, "+MatMulInteger", 0.1),
    "int8-reduced-range": (products, "+MatMulInteger", 0.05),
    "int8-static": (onnx_models.mnist_cnn, "+QuantizeLinear", 0.05),
    "int4": (products, "+MatMulNBits", 0.15),
    "int4-accuracy-4": (products, "+MatMulNBits", 0.15),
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


def rewritten(name, model, tmp_path, feeds):
    """The ops of the rewritten model, and the largest difference in its first output."""
    path = tmp_path / "out.onnx"
    rewrite_model(model, {name: REWRITES[name]}, RewriteInputs(frozenset(feeds)), path)
    result = path.read_bytes() if path.exists() else model
    before, after = (onnxruntime.InferenceSession(m).run(None, feeds)[0] for m in (model, result))
    proto = onnx.load_model_from_string(result)
    return proto, float(np.abs(after - before).max() / np.abs(before).max())


def ops_of(proto):
    return [node.op_type for node in proto.graph.node]


@pytest.mark.parametrize("seed", range(cases(30)))
def test_conv_affine_keeps_the_outputs_of_random_chains(seed, tmp_path):
    rng, b = np.random.default_rng(seed), onnx_models.Builder()
    x, shared = b.input("x", [1, 4, 12, 12]), b.weight(4, 4, 3, 3)
    for number, op in enumerate([*rng.choice(["Mul", "Add", "Conv", "Relu"], 7), "Conv", "Mul"]):
        if op == "Conv":
            bias = [b.weight(4)] if rng.random() < 0.5 else []
            x = b.add(op, f"n{number}", x, shared, *bias, pads=[int(rng.random() < 0.6)] * 4)
        else:
            scalar = b.constant(np.full([1] * rng.choice([0, 1, 4]), rng.uniform(0.5, 2), "f"))
            x = b.add(op, f"n{number}", *rng.permutation([x, scalar]) if op != "Relu" else [x])
    feeds = {"x": rng.normal(size=(1, 4, 12, 12)).astype("f")}
    proto, error = rewritten("conv-affine", b.model(x), tmp_path, feeds)
    assert ops_of(proto)[-1] == "Conv"
    assert error < 1e-5


def test_a_default_value_that_can_be_fed_is_not_folded(tmp_path):
    b = onnx_models.Builder()
    scale = b.constant(np.ones(1, "f"))
    x = b.add("Conv", "c", b.input("x", [1, 2, 4, 4]), b.weight(2, 2, 1, 1))
    model = onnx.load_model_from_string(b.model(b.add("Mul", "m", x, scale)))
    model.graph.input.append(onnx.helper.make_tensor_value_info(scale, 1, [1]))
    feeds = ones(1, 2, 4, 4) | {scale: np.full(1, 3, "f")}
    assert rewritten("conv-affine", model.SerializeToString(), tmp_path, feeds)[1] == 0


def test_an_old_model_loses_the_weights_among_its_inputs(tmp_path):
    model = onnx.load_model_from_string(listing_its_weights())
    model.ir_version = 3
    proto, _ = rewritten(
        "int8", model.SerializeToString(), tmp_path, make_job(onnx_models.mlp(1)).inputs.feeds
    )
    assert len(proto.graph.input) == 1


def test_int8_leaves_the_standard_attention_alone(tmp_path):
    b = onnx_models.Builder()
    q = b.add("MatMul", "q", b.input("x", [1, 2, 4, 8]), b.weight(8, 8))
    model = onnx.load_model_from_string(b.model(b.add("Attention", "a", q, q, q)))
    model.opset_import[0].version, model.ir_version = 23, 10
    proto, _ = rewritten("int8", model.SerializeToString(), tmp_path, ones(1, 2, 4, 8))
    assert {"Attention", "MatMulInteger"} <= set(ops_of(proto))


def test_a_model_with_local_functions_survives_a_newer_opset(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 12, "own" : 1]>
        g (float[1,1,4] x) => (float[1,1,4] y) <float[1,1,1] w = {2}> { c = Conv(x, w)
            y = own.Twice(c) }
        <domain: "own", opset_import: ["" : 12]> Twice (a) => (b) { b = Add(a, a) }
    """)
    proto, error = rewritten("conv2d", model.SerializeToString(), tmp_path, ones(1, 1, 4))
    assert ("Unsqueeze" in ops_of(proto), error) == (True, 0)


def test_unsigned_activations_follow_the_values_through_pad_and_gather(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[2] x) => (float[3] y)
        <float s = {0.1}, int8 z = {3}, int64[2] pads = {1, 0}, int8[2] table = {-5, 7},
         int64[3] rows = {0, 1, 0}> {
            q = QuantizeLinear(x, s, z)  p = Pad(q, pads)  a = DequantizeLinear(p, s, z)
            t = Gather(table, rows)  b = DequantizeLinear(t, s, z)  y = Add(a, b)
        }
    """)
    proto, error = rewritten("unsigned-activations", model.SerializeToString(), tmp_path, ones(2))
    assert onnx.TensorProto.UINT8 in {tensor.data_type for tensor in proto.graph.initializer}
    assert error == 0


def outputs_before_and_after(name, model, rng):
    changed = REWRITES[name](onnx.load_model_from_string(model), RewriteInputs())
    assert len(changed.graph.node) > len(onnx.load_model_from_string(model).graph.node)
    before, after = map(onnxruntime.InferenceSession, (model, changed.SerializeToString()))
    feeds = {"x": rng.normal(0, 1, before.get_inputs()[0].shape).astype("f")}
    return before.run(None, feeds)[0], after.run(None, feeds)[0]


@pytest.mark.parametrize("seed", range(12))
def test_any_stft_gives_the_same_as_a_conv(seed):
    rng = np.random.default_rng(seed)
    sizes = map(int, (rng.integers(4, 130), rng.integers(1, 70), rng.integers(1, 4)))
    model = spectrogram(*sizes, has_window=seed % 3 != 0, has_length=seed % 3 != 1, seed=seed)
    before, after = outputs_before_and_after("stft-conv", model, rng)
    assert (after.shape, after) == (before.shape, pytest.approx(before, abs=2e-3))


@pytest.mark.parametrize("seed", range(12))
def test_any_product_gives_the_same_with_its_operands_swapped(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 9, rng.integers(2, 5)).tolist()
    model = weights_first(shape, int(rng.integers(1, 50)), is_integer=seed % 2)
    before, after = outputs_before_and_after("weights-second", model, rng)
    assert (after.shape, after) == (before.shape, pytest.approx(before, abs=1e-4))


def test_the_transformer_fusions_declare_their_ops_so_that_other_tools_can_follow(tmp_path):
    job, path = make_job(normalised()), tmp_path / "out.onnx"
    rewrite_model(job.model, {"transformer": REWRITES["transformer"]}, RewriteInputs(), path)
    model = onnx.load(path)
    assert "com.microsoft" in {node.domain for node in model.graph.node}
    onnx.shape_inference.infer_shapes(model, strict_mode=True)
