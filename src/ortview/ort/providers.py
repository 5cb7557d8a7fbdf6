"""What is known about execution providers by name. Plugins choose their own, so the set is open."""

SUFFIX = "ExecutionProvider"
CPU = "CPUExecutionProvider"
UNKNOWN = "unknown"

_KNOWN = (
    "CPU CUDA Tensorrt NvTensorRTRTX MIGraphX ROCM OpenVINO Dnnl VitisAI QNN Nnapi VSINPU Js "
    "CoreML Dml Rknpu WebNN WebGpu Xnnpack CANN ACL ArmNN SNPE Azure"
)
_ALIASES = {"trt": "tensorrt", "directml": "dml", "onednn": "dnnl"}
_SPELLING = {name.lower(): name for name in _KNOWN.split()}
_ASYNCHRONOUS = {"cuda", "rocm", "dml", "webgpu", "js"}
_COMPILING = {"tensorrt", "nvtensorrtrtx", "migraphx", "openvino", "coreml", "qnn", "vitisai"}
_PACKAGES = {
    "cuda": "onnxruntime-gpu",
    "tensorrt": "onnxruntime-gpu",
    "openvino": "onnxruntime-openvino",
    "dml": "onnxruntime-directml",
    "webgpu": "onnxruntime-webgpu",
    "qnn": "onnxruntime-qnn",
    "coreml": "onnxruntime, on macOS",
}
_NEEDS = {
    "cuda": "Install an NVIDIA driver, and CUDA and cuDNN: `pip install "
    '"onnxruntime-gpu[cuda,cudnn]"`, then call onnxruntime.preload_dlls() before the session.',
    "tensorrt": "Install an NVIDIA driver, CUDA, cuDNN and TensorRT, on the library path.",
    "webgpu": "Install a Vulkan, Direct3D 12 or Metal driver for the GPU.",
}


def short(provider: str) -> str:
    """`CUDA` for `CUDAExecutionProvider`."""
    return provider.removesuffix(SUFFIX) or provider


def key(provider: str) -> str:
    """One spelling for the short name, the full name and any case."""
    name = provider.strip().lower().removesuffix(SUFFIX.lower())
    return _ALIASES.get(name, name)


def is_known(provider: str) -> bool:
    return key(provider) in _SPELLING


def could_be_one(name: str) -> bool:
    """A plugin's provider goes by its full name."""
    return is_known(name) or name.lower().endswith(SUFFIX.lower())


def full(provider: str) -> str:
    """The name that ORT expects, where the provider is a known one."""
    return _SPELLING[key(provider)] + SUFFIX if is_known(provider) else provider


def is_asynchronous(provider: str) -> bool:
    """Whether a node's host time is only the time to launch its work."""
    return key(provider) in _ASYNCHRONOUS


def compiles(provider: str) -> bool:
    """Whether it fuses what it takes into partitions, and has no kernel for each op."""
    return key(provider) in _COMPILING


def runs_locally(provider: str) -> bool:
    return key(provider) != "azure"


def is_accelerator(provider: str) -> bool:
    return provider not in (CPU, UNKNOWN) and runs_locally(provider)


def install_advice(provider: str, is_in_build: bool) -> str:
    """What to do about a provider that did not load."""
    if is_in_build:
        return _NEEDS.get(key(provider), f"Install the driver and libraries of {short(provider)}.")
    package = _PACKAGES.get(key(provider), f"a build with {short(provider)}")
    return f"Uninstall every onnxruntime package, then install {package}."
