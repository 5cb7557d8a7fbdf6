"""Each remedy's code is run as a user would paste it, and judged by its effect and its outputs.

ORT accepts a misspelt key in silence.
"""

import re
from pathlib import Path

import numpy as np
import onnx
import onnx_models
import onnxruntime
import pytest
from record_samples import vulkan_environment
from support import built, chain, finding, node, ones, pool, run_program, with_metadata

import ortview
from ortview.core.ort.session_code import session_lines
from ortview.core.ort.settings import Plugin, Settings

# Defines `model`, `options` and `feeds`; then comes the remedy; then two inputs are checked.
PROGRAM = """
import numpy as np, onnxruntime
model, options = "model.onnx", onnxruntime.SessionOptions()
feeds = {{"x": np.ones((128, 256), np.float32)}}
reference = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
{before}
{remedy}
{after}
for value in (0.1, 0.5, 0.9):
    feeds["x"] = np.full((128, 256), value, np.float32)
    if "run" in globals():
        got = run(feeds).copy_outputs_to_cpu()
    else:
        got = session.run(None, feeds)
    np.testing.assert_allclose(got[0], reference.run(None, feeds)[0], atol=0.03)
print(session.get_providers()[0])
"""


def session_after(profile, rule, model=None):
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
    exec(finding(profile, rule).remedy, {"onnxruntime": onnxruntime, "options": options})
    session = onnxruntime.InferenceSession(model or chain("a"), options)
    if model is None:
        for value in (1, 2):
            output = session.run(None, {"x": np.full(50_000, value, np.float32)})[0]
            assert output == pytest.approx(np.tanh(value), rel=1e-5)
    return session


def test_parallel_mode(here):
    options = onnxruntime.SessionOptions()
    options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
    with ortview.session(chain("abc"), options) as parallel:
        parallel.run(None, ones(50_000))
    assert (
        finding(ortview.load(session_after(parallel.profile, "parallel-mode")), "parallel-mode")
        is None
    )


def test_oversubscribed(here):
    runs = [
        [node("a", 900, **pool(800, workers=[(run, n % 2) for n in range(7)]))] for run in (1, 2)
    ]
    session = session_after(built(runs), "oversubscribed")
    assert ortview.load(session).to_dict()["threads"]["pool_size"] == 2


def test_slow_startup(here):
    session_after(built([], startup=2_500_000), "slow-startup").end_profiling()
    assert onnx.load("optimised.onnx").graph.node


def test_reorders(here):
    profile = built([[node("r", 900, "ReorderOutput")]])
    session = session_after(profile, "layout-overhead", onnx_models.mnist_cnn())
    session.run(None, ones(1, 1, 28, 28, name="image"))
    assert "ReorderOutput" not in ortview.load(session).ops()["op"]


def test_arena_growth():
    arenas = [{"mem_bytes_in_use": "1", "mem_arena_held": str(n << 20)} for n in range(1, 8)]
    remedy = finding(built([[node("a", 50, **arena)] for arena in arenas]), "arena-growth").remedy
    options = onnxruntime.SessionOptions()
    options.enable_mem_pattern = False
    with ortview.session(chain("ab"), options) as session:
        for size in (9, 20_000_000, 9, 9):
            names = {"onnxruntime": onnxruntime, "session": session, "feeds": ones(size)}
            exec(remedy, names)
            assert names.pop("outputs")[0][-1] == pytest.approx(np.tanh(np.tanh(1)))
    held = [session.profile.select(run).memory()["held_bytes"].max() for run in (1, 3)]
    assert held[1] < held[0] / 10


def pasted(python, remedy, before="", after="", **options):
    Path("model.onnx").write_bytes(onnx_models.mlp(layers=1))
    code = PROGRAM.format(before=before, remedy=remedy, after=after)
    result = run_program(python, "-c", code, **options)
    assert result.status == 0, result.err
    return result.out.split()[-1]


def binding_remedy(provider):
    run = [node("a", 5, on=provider, kernels=[] if provider == "CPU" else [5])]
    return finding(built([run] * 2, outside=3000), "outside-nodes").remedy


def test_binding_gives_fresh_outputs(here):
    session = onnxruntime.InferenceSession(chain("a"))
    names = {"session": session}
    exec(binding_remedy("CPU"), names)
    for size in (3, 5):
        output = names["run"]({"x": np.full(size, size, np.float32)}).get_outputs()[0].numpy()
        assert output == pytest.approx(np.full(size, np.tanh(size)))


def test_binding_on_webgpu(here, envs):
    before = 'session = onnxruntime.InferenceSession(model, providers=["WebGpuExecutionProvider"])'
    python, environment = envs / "webgpu/bin/python", vulkan_environment(envs)
    assert pasted(python, binding_remedy("WebGpu"), before, environment=environment).startswith(
        "WebGpu"
    )


def launch_bound(provider, **metadata):
    run = [node(f"g{n}", 30, on=provider, kernels=[4]) for n in range(20)]
    return finding(with_metadata([run] * 2, **metadata), "launch-bound").remedy


def test_graph_capture_on_webgpus_plugin(here, envs):
    remedy = launch_bound("WebGpu", plugins={"WebGpuExecutionProvider": "onnxruntime_ep_webgpu"})
    python, environment = envs / "plugins/bin/python", vulkan_environment(envs)
    before = "options.enable_profiling = True"
    assert pasted(python, remedy, before, environment=environment).startswith("WebGpu")
    assert "replay" in ortview.load(next(here.glob("onnxruntime_profile*"))).runs()["phase"]


def slow_partition(op, provider, **metadata):
    profile = with_metadata([[node("p", 9, op, provider)]], startup=9_000_000, **metadata)
    return finding(profile, "slow-startup").remedy


def test_openvinos_cache(here, envs):
    remedy = slow_partition("OpenVINO-EP-subgraph_1", "OpenVINO")
    assert pasted(envs / "openvino/bin/python", remedy).startswith("OpenVINO")
    assert list(here.glob("openvino_cache/*.blob"))


def test_a_compiled_model_on_openvinos_plugin(here, intel_python):
    plugin = {"OpenVINOExecutionProvider": Plugin("onnxruntime_ep_openvino")}
    first = session_lines(Settings({"OpenVINOExecutionProvider": {}}, plugin))
    again = ['model, options = "compiled.onnx", onnxruntime.SessionOptions()', *first[2:]]
    remedy = slow_partition(
        "OpenVINO-EP-subgraph_1", "OpenVINO", plugins=dict.fromkeys(plugin, "a")
    )
    assert pasted(intel_python, remedy, after="\n".join(first + again)).startswith("OpenVINO")


def test_tensorrts_options_are_spelt_as_its_binding_wants_and_cuda_comes_second():
    remedy = slow_partition("TRTKernel_graph_0", "Tensorrt")
    providers = eval(re.search("providers = (.*)", remedy)[1])
    assert providers[0][1]["trt_engine_cache_enable"] == "True"
    assert providers[1:] == ["CUDAExecutionProvider", "CPUExecutionProvider"]


def test_every_option_of_cuda_and_tensorrt_is_in_orts_libraries(envs):
    from ortview.core.ort import providers

    libraries = (envs / "gpu").glob("lib/*/site-packages/onnxruntime/capi/*providers_[ct]*.so")
    content = b"".join(path.read_bytes() for path in libraries)
    for record in map(providers.about, ("cuda", "tensorrt")):
        keys = [*record.graph_capture, *record.compile_cache, *record.quick_new_shapes]
        assert [key for key in keys if key.encode() + b"\0" not in content] == []
