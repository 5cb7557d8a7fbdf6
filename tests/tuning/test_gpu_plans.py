"""What `tune` plans on a GPU, and the code that it prints. None of this needs a GPU."""

from unittest.mock import Mock

import numpy as np
import onnx
import onnx_models
import onnxruntime
import pytest
from support import built, node

from ortview.cli.model_options import as_arguments
from ortview.core.errors import OrtviewError
from ortview.core.ort import providers, session_code
from ortview.core.ort.settings import Binding, Plugin, Settings
from ortview.recording.machine.availability import Build, resolve
from ortview.recording.model import genai
from ortview.recording.model.session_process import with_engine_cache
from ortview.tuning import planning
from ortview.tuning.attempt import Attempt, Status
from ortview.tuning.candidates.candidate import RewriteInputs, Situation
from ortview.tuning.candidates.quantising import fp16

CUDA, TENSORRT = providers.full("cuda"), providers.full("tensorrt")
IMAGE = "float[1,64,56,56]"


def plan(provider, options, ops=("Conv", "MatMul")):
    on = providers.about(provider).name
    profile = built([[node(op, 500, op, on, IMAGE) for op in ops]] * 3)
    baseline = Attempt((), Settings({providers.full(provider): options}))
    candidates = planning.fitting_candidates(planning.SearchOptions(["all"]), baseline)
    situation = Situation(profile._scope, baseline.settings, {"batch": 1}, 12)
    attempts = [planning.planned(baseline, candidate, situation) for candidate in candidates]
    attempts.sort(key=lambda attempt: -attempt.likely_saving)
    return {a.title: a.settings for a in attempts if a.status is Status.OK}


def test_on_cuda_the_gpus_candidates_come_first_and_keep_the_sessions_options():
    planned = plan("cuda", {"device_id": "1", "use_tf32": "0"})
    assert list(planned)[:6] == [
        "fp16",
        "tensorrt-fp16",
        "graph-capture",
        "tf32",
        "io-binding",
        "nhwc",
    ]
    assert not [name for name in planned if name.startswith(("int8", "threads", "conv2d"))]
    assert planned["nhwc"].providers[CUDA] == {
        "device_id": "1",
        "use_tf32": "0",
        "prefer_nhwc": "1",
    }
    assert list(planned["tensorrt-fp16"].providers) == [TENSORRT, CUDA]
    assert "tf32" not in plan("cuda", {})


def test_on_tensorrt():
    planned = plan("tensorrt", {}, ["TRTKernel_graph_1"])
    assert next(iter(planned)) == "tensorrt-fp16"
    assert not {"fp16", "int8", "int4", "nhwc"} & set(planned)
    assert "tensorrt-fp16" not in plan(
        "tensorrt", {"trt_fp16_enable": "True"}, ["TRTKernel_graph_1"]
    )


def test_on_directml():
    planned = plan("dml", {})
    assert list(planned)[:2] == ["fp16", "io-binding"]
    assert not {"graph-capture", "nhwc", "tensorrt-fp16", "int8"} & set(planned)


def test_on_coreml_fp16_needs_the_newer_model_format():
    planned = plan("coreml", {}, ["CoreML_123_0"])
    assert planned["fp16"].providers["CoreMLExecutionProvider"] == {"ModelFormat": "MLProgram"}
    assert not {"io-binding", "int8"} & set(planned)


def test_tensorrt_gets_cuda_behind_it_and_one_cache_for_each_model():
    build = Build("1.32.0", [TENSORRT, CUDA, providers.CPU], {})
    settings = resolve(Settings({TENSORRT: {}, providers.CPU: {}}), build).settings
    assert list(settings.providers) == [TENSORRT, CUDA, providers.CPU]
    a, again, b = (
        with_engine_cache(model, settings).providers[TENSORRT] for model in (b"a", b"a", b"b")
    )
    assert a == again and a["trt_engine_cache_path"] != b["trt_engine_cache_path"]
    assert a["trt_timing_cache_path"] == b["trt_timing_cache_path"]


def test_a_captured_graph_is_always_run_with_fixed_addresses():
    asked = Settings({CUDA: {"enable_cuda_graph": "1"}})
    assert resolve(asked, Build("1.32.0", [CUDA], {})).settings.binding is Binding.FIXED


def test_the_cuda_plugin_stands_in_for_cuda():
    build = Build("1.32.0", [providers.CPU], {CUDA: Plugin(module="onnxruntime_ep_cuda")})
    resolved = resolve(Settings({CUDA: {"device_id": "1"}}), build, lambda _: [CUDA])
    assert (resolved.settings.providers, resolved.missing) == ({CUDA: {"device_id": "1"}}, {})


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ({}, ["CPU"]),
        ({"device_type": "GPU.1"}, ["GPU.1"]),
        ({"device_type": "GPU", "device_id": "1"}, ["GPU.1"]),
        ({"device_type": "HETERO:GPU.1,CPU"}, ["GPU.1", "CPU"]),
    ],
)
def test_a_plugins_device_is_chosen_as_asked(options, chosen):
    devices = [
        Mock(ep_name=name, ep_metadata={"ov_device": kind}, **{"device.type.name": kind[:3]})
        for name in ("P", "P.HETERO")
        for kind in ("CPU", "GPU.0", "GPU.1")
    ]
    names = {"onnxruntime": Mock(get_ep_devices=lambda: devices), "options": Mock()}
    exec("\n".join(session_code.device_lines("P", options)), names)
    used, _ = names["options"].add_provider_for_devices.call_args.args
    assert [device.ep_metadata["ov_device"] for device in used] == chosen


def test_genai_gets_its_own_spelling_of_a_provider():
    assert list(map(genai.provider_name, ["coreml", "migraphx", "cuda"])) == [
        "CoreML",
        "MIGraphX",
        "cuda",
    ]
    with pytest.raises(OrtviewError, match="no TensorRT provider"):
        genai.provider_name("trt")


@pytest.mark.parametrize("binding", Binding)
def test_binding_code_runs_with_symbolic_shapes_and_names_the_device(binding):
    on_second_gpu = session_code.binding_lines(
        Settings({CUDA: {"device_id": "1"}}, binding=binding)
    )
    assert '"cuda", 1)' in "\n".join(on_second_gpu)
    b = onnx_models.Builder()
    session = onnxruntime.InferenceSession(b.model(b.add("Neg", "n", b.input("x", ["n"]))))
    names = {"onnxruntime": onnxruntime, "session": session}
    exec("\n".join(session_code.binding_lines(Settings(binding=binding))), names)
    for value in (1, 2):
        outputs = names["run"]({"x": np.full(3, value, np.float32)}).copy_outputs_to_cpu()
        assert outputs[0].tolist() == [-value] * 3


def test_the_fp16_model_is_in_topological_order():
    model = onnx.load_model_from_string(onnx_models.mlp(2))
    onnx.checker.check_model(fp16(model, RewriteInputs()))


def test_b_can_have_its_own_provider_options():
    arguments = as_arguments(("cuda",), {"device_id": "1"}, (), {"prefer_nhwc": "1"})
    assert arguments["providers"] == [(CUDA, {"device_id": "1"})]
    assert arguments["b_providers"] == [(CUDA, {"device_id": "1", "prefer_nhwc": "1"})]
