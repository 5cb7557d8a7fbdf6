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


def short(provider: str) -> str:
    """`CUDA` for `CUDAExecutionProvider`."""
    return provider.removesuffix(SUFFIX) or provider


def key(provider: str) -> str:
    """One spelling for the short name, the full name and any case."""
    name = provider.strip().lower().removesuffix(SUFFIX.lower())
    return _ALIASES.get(name, name)


def is_known(provider: str) -> bool:
    return key(provider) in _SPELLING


def full(provider: str) -> str:
    """The name that ORT expects, where the provider is a known one."""
    return _SPELLING[key(provider)] + SUFFIX if is_known(provider) else provider


def is_asynchronous(provider: str) -> bool:
    """Whether a node's host time is only the time to launch its work."""
    return key(provider) in _ASYNCHRONOUS


def is_accelerator(provider: str) -> bool:
    return provider not in (CPU, UNKNOWN)
