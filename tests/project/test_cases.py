"""Real profiles on which it is easy to mislead, each against what is known to be true of it."""

import pytest
from support import cli, finding

import ortview


@pytest.mark.parametrize(
    ("a", "b", "verdict", "status"),
    [
        ("edited_mnist_one_stall", "edited_mnist_10x_slower", "slower", 1),
        ("minilm_int8_seq32", "minilm_fp32_seq128", "slower", 1),
        ("denormals_pair_a", "denormals_pair_b", "slower", 1),
        ("magika_same_a", "magika_same_b", "unclear", 3),
        ("mlp_same_a", "mlp_same_b", "unclear", 3),
        ("no_run_failed", "every_run_failed", "unclear", 1),
    ],
)
def test_verdicts(case, a, b, verdict, status):
    result = cli("compare", case(a), case(b), "--fail-above", "5%", "--format", "json")
    assert (result.json["verdict"], result.status) == (verdict, status)


@pytest.mark.parametrize(
    ("name", "op", "typical_us"),
    [("edited_mnist_one_stall", "Softmax", 4), ("stalls_magika", "Concat", 22)],
)
def test_a_stall_is_named_and_not_ranked(case, name, op, typical_us):
    p = ortview.load(case(name))
    node = p.calls().filter(op=op).sort("stalled_us")["node"][-1]
    stalled = p.nodes().filter(node=node).row(0, named=True)
    assert stalled["run_time_us"] == pytest.approx(typical_us, abs=3)
    assert stalled["name"] in finding(p, "stalls").nodes
    assert stalled["name"] not in p.to_dict()["slowest"][:5]
    assert (finding(p, "noisy"), finding(p, "serial-nodes")) == (None, None)


@pytest.mark.parametrize(
    ("name", "phases"),
    [
        ("piper_as_decoder", {"warm-up": 3, "steady": 8}),
        ("piper_one_sentence", {"steady": 8}),
        ("six_callers_parallel_mode", {"steady": 40}),
    ],
)
def test_ordinary_runs_of_one_input_shape(case, name, phases):
    found = ortview.load(case(name)).to_dict()
    assert {phase: len(runs) for phase, runs in found["runs"]["phases"].items()} == phases
    assert len(found["shapes"]) == 1


def test_three_prompts(case):
    found = ortview.load(case("smollm_prompts_16_128_512")).to_dict()["decoding"]
    assert [row["tokens"] for row in found["by_prompt_length"]] == [16, 128, 512]


def test_an_fp16_model_is_its_own_and_its_casts_are_small(case):
    profile = case("fp16_cnn")
    p = ortview.load(profile, profile.with_name("fp16_cnn.onnx"))
    casts = finding(p, "fp16-casts")
    assert (p.warnings, casts is None or casts.severity == "note") == ([], True)


@pytest.mark.parametrize(
    ("name", "warnings", "said"),
    [
        ("six_callers", "", "take 142 ms, but a run alone takes 32.2 ms"),
        ("denormals", "denormals", "2 Conv nodes"),
        ("denormals_flushed", "", ""),
        ("weights_as_inputs", "unfused noisy", "did not optimise"),
        ("weights_constant", "noisy", ""),
        ("ocr_recogniser", "unfused", "--try conv-affine,hardswish"),
        ("three_pools_spinning", "pool-contention", "allow_spinning"),
        ("three_pools_not_spinning", "noisy", ""),
        ("serial_einsum", "", "Einsum"),
        ("smollm_prompts_16_128_512", "noisy", "[memory-bound]"),
        ("written_cuda_shape_on_cpu", "cpu-fallback", "6 Shape nodes"),
        ("written_cuda_memcpy_wait", "", "Copying only 128 B takes 18.2 ms"),
        ("written_cuda_new_shape_every_run", "new-shape", "HEURISTIC"),
        ("written_cuda_pause", "slow-after-idle", "38.8 ms after a pause, but 5.81 ms"),
        ("written_cuda_big_copy", "outside-nodes", "1.07 GB"),
        ("int4_level", "", "Check that its accuracy_level is 4"),
        ("signed_activations", "", "QuantType.QUInt8"),
        ("qdq_unfused", "qdq-not-fused", "8-bit activations"),
        ("weights_dequantised", "weights-dequantized", "session.disable_quant_qdq"),
        ("zipmap", "costly-op", '"zipmap": False'),
        ("nms_no_threshold", "costly-op", "score_threshold"),
        ("loop_steps", "costly-op", "with the profiler off"),
        ("no_cache", "no-kv-cache", "key-value cache"),
        ("arena_high_water", "", "still holds 142 MB"),
        ("written_cuda_scan_steps", "costly-op", "LSTM"),
        ("written_cuda_cache_round_trip", "cache-round-trip", "bind_ortvalue_input"),
        ("written_cuda_dynamic_int8", "cpu-fallback", "no kernels for most int8 ops"),
        ("written_cuda_static_int8", "cpu-fallback", "no kernels for most int8 ops"),
        ("written_cuda_first_search", "", "cuDNN searching"),
        ("written_migraphx_recompile", "new-shape", "one shape"),
        ("written_nnapi_fused_ops", "fragmented", "basic optimisation level"),
        ("written_coreml_many_partitions", "fragmented", "CPU alone"),
        ("written_trt_build_at_init", "", "trt_engine_cache_enable"),
        ("written_trt_build_at_first_run", "", "trt_engine_cache_enable"),
    ],
)
def test_the_first_screen_has_the_answer(case, name, warnings, said):
    p = ortview.load(case(name))
    assert [found.id for found in p.findings() if found.severity == "warning"] == warnings.split()
    assert said in " ".join(" ".join(repr(p).splitlines()[:28]).split())


@pytest.mark.parametrize(
    ("name", "op", "said"),
    [
        ("all_logits", "MatMul", "Does the program use all of that output?"),
        ("one_hot_sum", "OneHot", "ScatterND"),
        ("stft", "STFT", "as a Conv"),
        ("weights_on_left", "MatMulInteger", "weights are the first operand"),
        ("needless_scatter", "Transpose", "only moves or converts data"),
        ("training_norm", "Conv", "exported in training mode"),
        ("optimiser_off", "Conv", "graph_optimization_level"),
    ],
)
def test_the_hot_spot_points_at_the_cause(case, name, op, said):
    assert ortview.load(case(name)).to_dict()["hotspot"]["op"] == op
    text = " ".join(cli("summary", case(name)).out.split())
    assert said in text
    assert "int8" not in text.partition("Findings")[2].partition("Slowest ops")[0]


@pytest.mark.parametrize("name", ["sum_square", "wide_kernel"])
def test_a_healthy_hot_spot_is_no_warning(case, name):
    assert [
        one.id for one in ortview.load(case(name)).findings() if one.severity == "warning"
    ] == []
