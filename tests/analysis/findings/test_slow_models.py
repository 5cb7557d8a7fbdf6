"""The rules about quantised models and costly ops, and their remedies, on real sessions."""

import numpy as np
import onnxruntime
import pytest
import slow_models
from support import evenly_timed, finding, node, recorded, with_metadata

import ortview
from ortview.core.metadata import Obstacle, Processor, Reason
from ortview.core.ort.settings import FOLD_DEQUANTIZE
from ortview.tuning.candidates.candidate import RewriteInputs
from ortview.tuning.candidates.declared import CANDIDATES
from ortview.tuning.candidates.editing import rewrite_model

REWRITES = {candidate.name: candidate.rewrite for candidate in CANDIDATES}


def feeds_for(model):
    (described,) = onnxruntime.InferenceSession(model).get_inputs()
    return {described.name: np.random.default_rng(0).random(described.shape, np.float32)}


def profile_of(model, tmp_path):
    (tmp_path / "model.onnx").write_bytes(model)
    raw = recorded(model, [feeds_for(model)] * 5)
    return ortview.load(raw, tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("make", "rule", "candidate", "most_error"),
    [
        (slow_models.int4_products, "int4-accuracy-level", "accuracy-level", 0.05),
        (slow_models.signed_activations, "signed-activations", "unsigned-activations", 0.02),
        (slow_models.wide_activations, "qdq-not-fused", "8-bit-activations", 0.06),
    ],
)
def test_the_candidate_that_a_finding_names_removes_it(make, rule, candidate, most_error, tmp_path):
    slow, path = make(), tmp_path / "fixed.onnx"
    assert finding(profile_of(slow, tmp_path), rule).remedy.endswith(f"--try {candidate}")
    assert finding(profile_of(make(fixed=True), tmp_path), rule) is None
    assert rewrite_model(slow, {candidate: REWRITES[candidate]}, RewriteInputs(), path)[0]
    assert finding(profile_of(path.read_bytes(), tmp_path), rule) is None
    before, after = (
        onnxruntime.InferenceSession(model).run(None, feeds_for(slow))[0] for model in (slow, path)
    )
    assert np.abs(after - before).max() <= most_error * np.abs(before).max()


def test_the_remedy_for_dequantised_weights_removes_those_nodes(tmp_path):
    model, options = slow_models.dequantised_weights(), onnxruntime.SessionOptions()
    slow = ortview.load(evenly_timed(recorded(model, [feeds_for(model)] * 2)))
    exec(finding(slow, "weights-dequantized").remedy, {"options": options})
    assert options.get_session_config_entry(FOLD_DEQUANTIZE) == "1"
    with ortview.session(model, options) as session:
        session.run(None, feeds_for(model))
    assert "DequantizeLinear" not in session.profile.ops()["op"]


@pytest.mark.parametrize(
    ("make", "op"),
    [
        (slow_models.classifier, "ZipMap"),
        (slow_models.detector, "NonMaxSuppression"),
        (slow_models.recurrence, "Scan"),
    ],
)
def test_a_costly_op_is_named_until_it_is_cured(make, op, tmp_path):
    assert finding(profile_of(make(), tmp_path), "costly-op").title.startswith(op)
    assert finding(profile_of(make(fixed=True), tmp_path), "costly-op") is None


@pytest.mark.parametrize(("machine", "severity"), [("x86_64", "warning"), ("aarch64", None)])
def test_signed_activations_are_slow_only_on_x86(machine, severity):
    runs = [[node("c", 900, "QLinearConv", inputs="int8[1,8,8,8]")]] * 2
    found = finding(with_metadata(runs, processor=Processor(machine, [])), "signed-activations")
    assert (found and found.severity) == severity


@pytest.mark.parametrize(
    ("op", "why", "advice"),
    [
        ("Resize", (Obstacle.OPSET, 18), "with opset 18"),
        ("Resize", (Obstacle.TYPE,), "Cast the input of Resize"),
        ("Det", (Obstacle.OP,), "Replace Det"),
        ("Det", (None,), "Export Det with an opset and a type that CUDA supports"),
        ("QLinearConv", None, "QDQ model on TensorRT"),
        ("Attention", None, "ortview record MODEL.onnx --provider cuda"),
    ],
)
def test_the_remedy_for_a_fallback_follows_from_its_reason(op, why, advice):
    run = [node("a", 500, on="CUDA"), node("n", 900, op), node("b", 500, on="CUDA")]
    reasons = {"n": Reason("no-kernel", "", *why)} if why else {}
    assert advice in finding(with_metadata([run] * 2, cpu_reasons=reasons), "cpu-fallback").remedy


def test_the_summary_says_why_a_harmless_node_is_on_the_cpu():
    run = [node("size", 5, "Shape", inputs="int64[2]"), node("a", 500, on="WebGpu")]
    reasons = {"size": Reason("no-kernel", "WebGPU has no kernel for Shape")}
    assert "Why: WebGPU has no kernel for Shape" in repr(
        with_metadata([run] * 2, cpu_reasons=reasons)
    )


def test_a_small_node_without_a_kernel_is_a_fallback_if_the_device_is_waited_for():
    labels = "int64[256,1]"
    run = [
        node("a", 500, on="WebGpu"),
        node("copy", 4000, "MemcpyToHost", on="WebGpu", inputs=labels),
        node("n", 10, "ArrayFeatureExtractor", inputs=labels),
    ]
    reasons = {"n": Reason("no-kernel", "WebGPU has no kernel for ArrayFeatureExtractor")}
    found = finding(with_metadata([run] * 2, cpu_reasons=reasons), "cpu-fallback")
    assert found.title.startswith("1 ArrayFeatureExtractor node fell back")
    assert "Run the model on the CPU alone" in found.remedy


def test_int8_ops_without_a_kernel_need_the_float_model_on_any_provider():
    run = [node("a", 500, on="WebGpu"), node("n", 900, "ConvInteger"), node("b", 500, on="WebGpu")]
    reasons = {"n": Reason("no-kernel", "WebGPU has no kernel for ConvInteger (opset 12, uint8)")}
    remedy = finding(with_metadata([run] * 2, cpu_reasons=reasons), "cpu-fallback").remedy
    assert "Run the float or fp16 model on WebGPU" in remedy
