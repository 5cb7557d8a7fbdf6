"""For every rule, a profile that fires it and one that nearly does."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import onnx_models
import onnxruntime
import pytest
import rule_cases
from built_layers import partition as compiled
from rule_cases import apart, equal_convs, gpu, in_types, layered, overlapping, products, stalling
from support import (
    FALLBACK,
    ROOT,
    as_bytes,
    built,
    chain,
    cli,
    evenly_timed,
    events_of,
    finding,
    new_session,
    node,
    ones,
    pool,
    recorded,
    retimed,
    steady,
    with_metadata,
)

import ortview
from ortview.analysis.application import findings
from ortview.analysis.findings.rules import RULES
from ortview.core.metadata import Reason

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def partitions(count):
    pairs = (
        [node(f"p{n}", 500, f"OpenVINO-EP-subgraph_{n}", "OpenVINO"), node(f"h{n}", 200, "Hardmax")]
        for n in range(count)
    )
    return built([[one for pair in pairs for one in pair]] * 2)


def real(model, feeds, **settings):
    return ortview.load(recorded(model, feeds, **settings))


def real_graph(model, feeds):
    return ortview.load(evenly_timed(recorded(model, feeds)))


def quantised_cnn(ops):
    from onnxruntime.quantization import QuantType, quantize_dynamic

    with tempfile.TemporaryDirectory() as folder:
        target, model = (
            Path(folder, "q.onnx"),
            onnx.load_from_string(onnx_models.mnist_cnn()),
        )
        quantize_dynamic(model, target, ops, weight_type=QuantType.QUInt8)
        return real_graph(target, [ones(16, 1, 28, 28, name="image")] * 5)


def layout(products):
    b = onnx_models.Builder()
    x = b.add("Tanh", "tanh", b.input("x", [8, 200, 200]))
    for n in range(products):
        x = b.add("MatMul", f"product{n}", x, b.weight(200, 200))
    return real_graph(
        b.model(b.add("Transpose", "transpose", x, perm=[2, 1, 0])), [ones(8, 200, 200)] * 5
    )


def kept_outputs(keep):
    with tempfile.TemporaryDirectory() as folder:
        session, kept = new_session(chain("a"), folder), []
        given = {"x": onnxruntime.OrtValue.ortvalue_from_numpy(np.ones(1_000_000, np.float32))}
        for _ in range(40):
            if not keep:
                kept.clear()
            kept.append(session.run_with_ort_values(None, given))
        return ortview.load(session)


def half(dtype):
    b = onnx_models.Builder()
    x = b.input("x", ["n"], onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    return real_graph(b.model(b.add("Erf", "erf", x)), [ones(2_000_000, dtype=dtype)] * 4)


def mode(name):
    return real(
        chain("abc"), [ones(50_000)] * 4, execution_mode=getattr(onnxruntime.ExecutionMode, name)
    )


def crowded(cores):
    return built(
        [
            [node("a", 900, **pool(800, workers=[(run, (n + 1) % cores) for n in range(7)]))]
            for run in (1, 2)
        ]
    )


def new_shape(first_us):
    small, large = [node("a", 1000)], "float[9]"
    return built(
        [small, small, [node("a", first_us, inputs=large)], *[[node("a", 2000, inputs=large)]] * 2]
    )


def asked_for_cuda(loaded):
    error = {CUDA: Reason("not-loaded", "libcudnn is missing")}
    return with_metadata(
        [[node("a", 500)]], requested_providers=[CUDA], loaded_providers=loaded, load_errors=error
    )


def reshaped(sizes):
    b = onnx_models.Builder()
    model = b.model(b.add("Reshape", "r", b.input("x", ["n"]), b.constant([2, 2])))
    with ortview.session(model) as session:
        for size in sizes:
            with suppress(Exception):
                session.run(None, ones(size))
    return session.profile


def sequence_output():
    b = onnx_models.Builder()
    return real(b.model(b.add("SequenceConstruct", "s", b.input("x", ["n"]))), [ones(3)] * 2)


def conv_bn_relu(lists_weights):
    b = onnx_models.Builder()
    x = b.input("x", [1, 8, 32, 32])
    for n in range(3):
        x = b.add("Conv", f"c{n}", x, b.weight(8, 8, 1, 1))
        scales = [b.constant(np.ones(8, np.float32)) for _ in range(4)]
        x = b.add("Relu", f"r{n}", b.add("BatchNormalization", f"b{n}", x, *scales))
    for weight in b.weights if lists_weights else ():
        b.input(weight.name, weight.dims)
    return real_graph(b.model(x), [ones(1, 8, 32, 32)] * 2)


CASES = {
    "layer-copies": (lambda: layered(200, 900, 9), lambda: layered(50, 900, 9)),
    "reference-kernels": (lambda: layered(9, 900, 200), lambda: layered(9, 900, 50)),
    "fp32-layers": (lambda: in_types("f32", "i8", "i8"), lambda: in_types("f32", "f32", "i8")),
    "opaque-partition": (lambda: built([[compiled("QNN", 900)]]), lambda: layered(9, 900, 9)),
    "failed-runs": (lambda: reshaped([5, 5, 5]), sequence_output),
    "provider-not-loaded": (lambda: asked_for_cuda([CPU]), lambda: asked_for_cuda([CUDA, CPU])),
    "all-cpu": (
        lambda: real(chain("a"), [ones(9)]),
        lambda: with_metadata([[node("a", 5)]], requested_providers=[CPU], loaded_providers=[CPU]),
    ),
    "cpu-fallback": (
        lambda: ortview.load(FALLBACK),
        lambda: built([[gpu(), node("c", 300, "Concat", inputs="int64[4]"), gpu("h")]]),
    ),
    "fragmented": (lambda: partitions(4), lambda: partitions(3)),
    "launch-time": (lambda: built([[gpu()]]), lambda: ortview.load(FALLBACK)),
    "copy-wait": (
        lambda: built([[gpu(), gpu("up", 9000, op="MemcpyFromHost")]]),
        lambda: built([[gpu(), gpu("up", 9000, op="MemcpyFromHost", output_size="9000000")]]),
    ),
    "outside-nodes": (
        lambda: built([[gpu(kernels=[100])]] * 2, outside=3000),
        lambda: built([[gpu(kernels=[2900])]] * 2, outside=3000),
    ),
    "long-gaps": (
        lambda: rule_cases.pausing_after_a_copy(1100),
        lambda: rule_cases.pausing_after_a_copy(900),
    ),
    "launch-bound": (
        lambda: built([[gpu(f"g{n}", 30, kernels=[4]) for n in range(20)]] * 2),
        lambda: built([[gpu(f"g{n}", 30, kernels=[4]) for n in range(20)]]),
    ),
    "warm-up": (lambda: steady(1600, 1000, 1000), lambda: steady(1400, 1000, 1000)),
    "new-shape": (lambda: new_shape(6500), lambda: new_shape(5500)),
    "overlapping-runs": (lambda: overlapping(1600), lambda: overlapping(1400)),
    "slow-after-idle": (
        lambda: apart([2000, 2000, 9000] * 4, [0, 0, 50_000] * 4),
        lambda: apart([2000, 2000, 2900] * 4, [0, 0, 50_000] * 4),
    ),
    "stalls": (lambda: steady(100, 100, 1200, 100), lambda: steady(100, 100, 1000, 100)),
    "noisy": (lambda: steady(*[1000, 2500] * 5), lambda: steady(*[1000, 1700] * 5)),
    "profiler-overhead": (
        lambda: built([[node(f"n{n}", 4) for n in range(9)]], gap=3),
        lambda: built([[node(f"n{n}", 12) for n in range(9)]], gap=6),
    ),
    "slow-startup": (lambda: built([], startup=2_500_000), lambda: built([], startup=900_000)),
    "arena-growth": (lambda: kept_outputs(True), lambda: kept_outputs(False)),
    "oversubscribed": (lambda: crowded(2), lambda: crowded(7)),
    "pool-contention": (lambda: stalling(3, 20_000), lambda: stalling(1, 20_000)),
    "serial-nodes": (
        lambda: real_graph(chain("abcd"), [ones(3_000_000)] * 3),
        lambda: built([[node("a", 7500, **pool(7000)), node("b", 2500, **pool())]]),
    ),
    "parallel-mode": (lambda: mode("ORT_PARALLEL"), lambda: mode("ORT_SEQUENTIAL")),
    "quant-overhead": (
        lambda: quantised_cnn(["Conv"]),
        lambda: built(
            [
                [
                    node("q", 400, "QuantizeLinear"),
                    node("c", 900, "QLinearConv"),
                    node("d", 400, "DequantizeLinear"),
                ]
            ]
        ),
    ),
    "fp16-casts": (
        lambda: half(np.float16),
        lambda: built([[node("/Cast", 400, "Cast"), node("a", 900)]]),
    ),
    "layout-overhead": (lambda: layout(0), lambda: layout(40)),
    "int4-accuracy-level": (rule_cases.int4, lambda: rule_cases.int4("MatMul")),
    "signed-activations": (
        lambda: rule_cases.quantised_conv("int8"),
        lambda: rule_cases.quantised_conv("uint8"),
    ),
    "qdq-not-fused": (
        lambda: rule_cases.between_conversions("QuantizeLinear"),
        lambda: rule_cases.between_conversions("Cast"),
    ),
    "weights-dequantized": (
        lambda: rule_cases.dequantising(4101),
        lambda: rule_cases.dequantising(5),
    ),
    "costly-op": (
        lambda: rule_cases.repeated(node("z", 900, "ZipMap")),
        lambda: rule_cases.repeated(node("z", 200, "ZipMap"), node("a", 900)),
    ),
    "no-kv-cache": (lambda: rule_cases.growing(1), lambda: rule_cases.growing(2)),
    "cache-round-trip": (lambda: rule_cases.generating(100), lambda: rule_cases.generating(0)),
    "tail-latency": (lambda: rule_cases.serving(5000), lambda: rule_cases.serving(1200)),
    "unfused": (lambda: conv_bn_relu(True), lambda: conv_bn_relu(False)),
    "denormals": (lambda: equal_convs(5000), lambda: equal_convs(5000, "float[8,8,9,9]")),
    "memory-bound": (lambda: products(1), lambda: products(64)),
    "worth-trying": (lambda: products(64), lambda: ortview.load(FALLBACK)),
}


def test_every_rule_has_a_case():
    assert set(CASES) == {rule.id for rule in RULES}


@pytest.mark.parametrize("rule", CASES)
def test_fires(rule):
    found = finding(CASES[rule][0](), rule)
    assert found.title and found.remedy


@pytest.mark.parametrize("rule", CASES)
def test_nearly_fires(rule):
    assert finding(CASES[rule][1](), rule) is None


def test_cost_and_evidence_of_a_fallback():
    run = [
        gpu(),
        gpu("down", 70, op="MemcpyToHost"),
        node("r", 300, "Resize"),
        gpu("up", 30, op="MemcpyFromHost"),
        gpu("h"),
    ]
    found = built([run] * 2).findings()[0]
    assert (found.id, found.severity, found.cost_us, found.nodes) == (
        "cpu-fallback",
        "warning",
        400,
        ["r"],
    )
    assert (
        found.title
        == "1 Resize node fell back to the CPU, which costs up to 400 µs per run with the copies"
    )


def test_one_cause_gives_one_finding():
    assert finding(partitions(4), "cpu-fallback") is None
    assert finding(asked_for_cuda([CPU]), "all-cpu") is None
    assert finding(asked_for_cuda([CUDA, CPU]), "all-cpu").severity == "warning"


def test_order():
    profile = with_metadata(
        [[node("t", 900, "Transpose")]], requested_providers=[CUDA], loaded_providers=[CPU]
    )
    assert [found.id for found in profile.findings()][:2] == [
        "provider-not-loaded",
        "layout-overhead",
    ]


def test_shares_are_never_of_launch_times_and_small_costs_are_notes():
    assert finding(built([[gpu(op="Transpose")]]), "layout-overhead") is None
    assert finding(built([[node("t", 90, "Transpose")]]), "layout-overhead").severity == "note"


def test_outside_time_is_a_note_where_it_may_be_device_work():
    assert finding(built([[gpu()]] * 2, outside=3000), "outside-nodes").severity == "note"


def test_the_manual_explains_every_rule():
    entries = re.findall(r"(?m)^- (`.*?`): ", (ROOT / "docs/findings.md").read_text("utf-8"))
    explained = re.findall(r"`([\w-]+)`", " ".join(entries))
    assert sorted(explained) == sorted({rule.id for rule in [*RULES, *findings.RULES]})


def test_a_fallback_cannot_cost_more_than_the_device_is_idle():
    run = [
        gpu(dur=10, kernels=[900]),
        gpu("down", 950, op="MemcpyToHost"),
        node("r", 30, "Resize"),
        gpu("h", 10),
    ]
    assert finding(built([run] * 2, gap=0, outside=0), "cpu-fallback").cost_us == 100


def test_arenas_that_grow_through_the_same_sizes_each_count():
    def arena(megabytes):
        return {"mem_bytes_in_use": "1", "mem_arena_held": str(megabytes << 20)}

    sizes = [(1, 1), (1, 1), (2, 1), (2, 2), (4, 2)]
    runs = [[node("c", 50, **arena(host)), gpu(**arena(device))] for host, device in sizes]
    assert "over 3 runs" in finding(built(runs), "arena-growth").title


def test_a_recording_quotes_the_error_and_counts_runs_that_left_no_events():
    assert "cannot be reshaped" in finding(reshaped([4, 5, 4]), "failed-runs").detail
    with ortview.session(chain("a")) as session, suppress(Exception):
        session.run(None, ones(3))
        session.run(None, ones(3, 3))
    assert finding(session.profile, "failed-runs").title.startswith("1 run raised")


def test_failed_runs_fail_every_gate(here):
    whole = [node("t", 400, "Tanh"), node("r", 9, "Reshape"), node("m", 900)]
    failed = [whole[0], node("r", 9, "Reshape", output_type_shape=[])]
    for name, run in (("a.json", whole), ("b.json", failed)):
        (here / name).write_bytes(as_bytes(events_of([run] * 9)))
    assert cli("compare", "a.json", "b.json", "--format", "json").json["verdict"] == "unclear"
    assert cli("compare", "a.json", "b.json", "--fail-above", "5%").status == 1
    assert [cli("check", name, "--max-latency", "1s").status for name in ("a.json", "b.json")] == [
        0,
        1,
    ]


def test_casts_are_counted_by_their_op_and_not_by_their_name():
    run = [
        node("InsertedPrecisionFreeCast_x", 10, "Cast"),
        node("InsertedPrecisionFreeCast_y_nchwc", 900, "Conv"),
    ]
    found = finding(built([run]), "fp16-casts")
    assert (found.severity, found.cost_us, "run in fp32" in found.title) == ("note", 10, True)


def test_warm_up_blames_the_device_work_and_not_the_copy_that_waits_for_it():
    def run(kernel_us):
        return [
            gpu("conv", 20, op="Conv", kernels=[kernel_us]),
            gpu("down", kernel_us + 50, op="MemcpyToHost"),
        ]

    assert finding(built([run(90_000), run(900), run(900)]), "warm-up").nodes == ["conv"]


def test_nodes_of_a_second_accelerator_also_split_partitions():
    run = []
    for n in range(4):
        run += [node(f"p{n}", 500, f"TRTKernel_graph_{n}", "Tensorrt"), gpu(f"g{n}", 70, op="Det")]
    assert finding(built([run] * 2), "fragmented").title.startswith(
        "Det nodes on CUDA split the model into 4"
    )


def test_a_browsers_core_count_is_no_core():
    run = [[node("a", 900, **pool(800, core=8, workers=[(run, 8)] * 3))] for run in (1, 2)]
    assert finding(built(run), "oversubscribed") is None


def test_no_reason_is_claimed_where_ort_was_not_asked():
    p = with_metadata([[gpu(), node("r", 300, "Resize"), gpu("h")]], loaded_providers=[CUDA, CPU])
    assert finding(p, "cpu-fallback").detail.startswith("The file does not say why")


def test_real_denormal_weights_are_counted_and_stored(tmp_path):
    b = onnx_models.Builder()
    x = b.input("x", [1, 8, 9, 9])
    x = b.add("Conv", "a", x, b.weight(8, 8, 3, 3), pads=[1] * 4)
    tiny = b.constant(np.full((8, 8, 3, 3), 1e-41, np.float32))
    model = b.model(b.add("Conv", "b", x, tiny, pads=[1] * 4))
    raw = recorded(model, [ones(1, 8, 9, 9)] * 4)
    # Not every processor is slow on them, so the time is set.
    slowed = retimed(evenly_timed(raw), lambda event: 9000 if event["name"][0] == "b" else 0)
    assert "576 of their weights" in finding(ortview.load(slowed, model), "denormals").detail


def test_decomposed_ops_lead_to_the_experiments_that_fuse_them():
    p = real_graph(onnx_models.decomposed_cnn(), [ones(1, 32, 64, 64, name="image")] * 2)
    found = finding(p, "unfused")
    assert (len(found.nodes), found.cost_us) == (4 * 6, 4 * 6 * 1000)
    assert found.remedy.endswith("ortview tune MODEL.onnx --try conv-affine,hardswish")


def test_a_shape_on_the_cpu_is_harmless_only_if_it_pulls_no_large_tensor():
    def profile(tensor):
        down = gpu("down", 900, op="MemcpyToHost", inputs=tensor)
        return built([[gpu(), down, node("s", 5, "Shape", inputs=tensor), gpu("h")]] * 2)

    assert finding(profile("float[512,1024]"), "cpu-fallback").nodes == ["s"]
    assert finding(profile("float[8]"), "cpu-fallback") is None


def test_conversions_around_a_partition_are_normal():
    run = [node("q", 300, "QuantizeLinear"), node("p", 900, "QNN_1", "QNN")]
    assert finding(built([[*run, node("d", 300, "DequantizeLinear")]]), "cpu-fallback") is None


@pytest.mark.parametrize(("launch_us", "fires"), [(20_000, True), (60, False)])
def test_a_search_in_every_run(launch_us, fires):
    runs = [[gpu(dur=launch_us, op="Conv", inputs=f"float[1,3,{n},9]")] for n in range(6)]
    assert (finding(built(runs), "new-shape") is not None) == fires


def test_time_before_the_first_node_is_the_inputs():
    events = events_of([[gpu(activation_size="2000000")]] * 2, startup=0)
    for one in events:
        one["ts"] *= 100
        if one["name"] == "model_run":
            one["ts"], one["dur"] = one["ts"] - 900, 5000
    slow = [one | {"ts": one["ts"] + 3000} if one["name"] != "model_run" else one for one in events]
    found = finding(ortview.load(as_bytes(slow[1:])), "outside-nodes")
    assert (found.severity, "before the first node" in found.title) == ("warning", True)
    assert "2.00 MB" in found.detail


def test_a_first_run_of_minutes_on_tensorrt_is_a_build_and_the_summary_gives_the_cache():
    runs = [[node("p", us, "TRTKernel_graph_0", "Tensorrt")] for us in (90_000_000, 900, 900)]
    assert "trt_engine_cache_enable" in repr(built(runs))


def test_transposes_that_ort_added_are_not_blamed_on_the_export():
    found = finding(built([[node("Transpose_token_1", 900, "Transpose")]]), "layout-overhead")
    assert "NCHW" not in found.remedy


def test_the_next_step_is_a_command_that_runs_as_recorded():
    metadata = {"model_name": "m.onnx", "dims": {"n": 8}, "options": {"intra_op_num_threads": "2"}}
    text = repr(with_metadata([[node("a", 900)]] * 2, **metadata))
    assert "  ortview tune m.onnx --try int4,int8 --threads 2 --dim n=8" in text.splitlines()


def test_the_launch_bound_rule_needs_a_mostly_idle_device():
    run = [gpu(f"g{n}", 30, kernels=[17]) for n in range(20)]
    assert finding(built([run] * 2), "launch-bound") is None


def test_a_short_fallback_matters_in_a_short_run():
    def severity(gpu_us):
        run = [gpu(dur=gpu_us), node("r", 50, "Resize"), gpu("h", 9)]
        return finding(built([run] * 2), "cpu-fallback").severity

    assert (severity(3000), severity(9000)) == ("warning", "note")
