"""What a program did to its session options, and whether ortview can reproduce that.

ORT cannot list or copy session options, so their methods are wrapped and each call is noted.
Everything here works from lists of what is known to be safe: anything else is neither stored nor
tuned.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping
from functools import wraps
from os import environ
from typing import Any, NamedTuple
from weakref import finalize

# Provider options and config entries that hold a number or a choice, and never a path, an address
# or a secret.
_KNOWN_KEYS = re.compile(
    r"session\.((intra|inter)_op\.(allow_spinning|spin_duration_us|spin_backoff_max)"
    r"|force_spinning_stop|dynamic_block_base|intra_op_thread_affinities|set_denormal_as_zero"
    r"|use_env_allocators|use_device_allocator_for_initializers|disable_prepacking"
    r"|disable_quant_qdq|disable_double_qdq_remover|enable_quant_qdq_cleanup|qdqisint8allowed"
    r"|x64quantprecision|qdq_matmulnbits_accuracy_level|disable_cpu_ep_fallback"
    r"|disable_aot_function_inlining|strict_shape_type_inference)"
    r"|optimization\.enable_(gelu_approximation|cast_chain_elimination)"
    r"|mlas\.(enable_gemm_fastmath_arm64_bfloat16|disable_kleidiai)"
    r"|device_(id|type|filter)|arena_extend_strategy|gpu_mem_limit|do_copy_in_default_stream"
    r"|cudnn_conv(_algo_search|_use_max_workspace|1d_pad_to_nc1d)|enable_cuda_graph|prefer_nhwc"
    r"|use_tf32|use_ep_level_unified_stream|sdpa_kernel|enable_skip_layer_norm_strict_mode"
    r"|trt_((fp16|bf16|sparsity|cuda_graph|context_memory_sharing)_enable|max_workspace_size"
    r"|builder_optimization_level|max_partition_iterations|min_subgraph_size"
    r"|layer_norm_fp32_fallback|profile_(min|opt|max)_shapes)|migraphx_fp16_enable"
    r"|precision|num_of_threads|num_streams|disable_dynamic_shapes|performance_preference"
    r"|enableGraphCapture|preferredLayout|ModelFormat|MLComputeUnits|RequireStaticInputShapes"
    r"|backend_type|htp_performance_mode|profiling_level|enable_htp_fp16_precision"
    r"|intra_op_num_threads|use_arena"
)
REPRODUCED_ATTRIBUTES = (
    *("intra_op_num_threads", "inter_op_num_threads", "graph_optimization_level"),
    *("execution_mode", "enable_cpu_mem_arena", "enable_mem_pattern", "enable_mem_reuse"),
    "use_deterministic_compute",
)
_HARMLESS_ATTRIBUTES = (
    *("logid", "log_severity_level", "log_verbosity_level"),
    *("enable_profiling", "profile_file_prefix"),
)
CONFIG_ENTRY = "add_session_config_entry"
FIXED_DIMENSION = "add_free_dimension_override_by_name"
CUSTOM_OPS = "register_custom_ops_library"
PLUGIN_DEVICES = "add_provider_for_devices"
_REPRODUCED_METHODS = (CONFIG_ENTRY, FIXED_DIMENSION, CUSTOM_OPS, PLUGIN_DEVICES)
_ARGUMENTS = ("path_or_bytes", "sess_options", "providers", "provider_options")


class MethodCall(NamedTuple):
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


# By the id of options that were created while they were watched. A subclass may not be hashable.
_calls: dict[int, list[MethodCall]] = {}
_originals: dict[str, Any] = {}


def storable(options: Mapping[Any, Any]) -> dict[str, str | None]:
    """Replace the value of each key that is not known to be harmless with None."""
    return {
        str(key): str(value) if _KNOWN_KEYS.fullmatch(str(key)) else None
        for key, value in options.items()
    }


def _binding() -> Any:
    return sys.modules["onnxruntime.capi._pybind_state"]


def _start_noting(options: Any) -> None:
    if id(options) not in _calls:
        _calls[id(options)] = []
        finalize(options, _calls.pop, id(options), None)


def _noting(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def wrapper(options: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(options, *args, **kwargs)
        if name == "__init__":
            _start_noting(options)
        elif name in _REPRODUCED_METHODS:
            _calls.get(id(options), []).append(MethodCall(name, args, kwargs))
        else:  # its arguments may be large, and would be kept alive
            _calls.get(id(options), []).append(MethodCall(name, (), {}))
        return result

    return wrapper


def patch() -> None:
    """Wrap every method of SessionOptions that can change them."""
    owner = _binding().SessionOptions
    for name, member in list(vars(owner).items()):
        can_change = callable(member) and not name.startswith(("_", "get_", "has_"))
        if (can_change or name == "__init__") and name not in _originals:
            _originals[name] = member
            setattr(owner, name, _noting(name, getattr(owner, name)))


def unpatch() -> None:
    while _originals:
        setattr(_binding().SessionOptions, *_originals.popitem())
    _calls.clear()


def creation_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
    """Name the arguments of `InferenceSession()`, or return None if ORT will refuse them."""
    given = dict(zip(_ARGUMENTS, args))
    if len(args) > len(_ARGUMENTS) or given.keys() & kwargs.keys():
        return None
    given.update(kwargs)
    if not given.get("sess_options"):
        given["sess_options"] = _binding().get_default_session_options()
        _start_noting(given["sess_options"])
    return given if isinstance(given["sess_options"], _binding().SessionOptions) else None


def arguments_of(options: Any, method: str) -> list[tuple[Any, ...]]:
    calls = _calls.get(id(options), [])
    return [(*call.args, *call.kwargs.values()) for call in calls if call.name == method]


def requested_providers(given: dict[str, Any]) -> dict[str, dict[Any, Any]]:
    """Return the providers in order, each with the options that the program gave it."""
    requested = {}
    for devices, own in arguments_of(given["sess_options"], PLUGIN_DEVICES):
        requested[devices[0].ep_name] = dict(own)
    for number, choice in enumerate(given.get("providers") or ()):
        if isinstance(choice, str):
            listed = given.get("provider_options")
            requested[choice] = dict(listed[number]) if listed else {}
        else:
            requested[choice[0]] = dict(choice[1])
    return requested


def _attributes() -> list[str]:
    members = vars(_binding().SessionOptions).items()
    return [name for name, member in members if isinstance(member, property) and member.fset]


def _unknown_parts(given: dict[str, Any]) -> list[str]:
    options, defaults = given["sess_options"], _binding().SessionOptions()
    parts = [f"{name}=" for name in given if name not in (*_ARGUMENTS, "enable_fallback")]
    if environ.get("ORT_LOAD_CONFIG_FROM_MODEL") == "1":
        parts.append("ORT_LOAD_CONFIG_FROM_MODEL")
    for name in _attributes():
        is_known = name in REPRODUCED_ATTRIBUTES or name in _HARMLESS_ATTRIBUTES
        if not is_known and getattr(options, name) != getattr(defaults, name):
            parts.append(name)
    for call in _calls[id(options)]:
        if call.name not in _REPRODUCED_METHODS or call.kwargs:
            parts.append(f"{call.name}()")
    for devices, _ in arguments_of(options, PLUGIN_DEVICES):
        offered = _binding().get_ep_devices()
        if sum(device.ep_name == devices[0].ep_name for device in offered) > 1:
            parts.append("a choice among a plugin's devices")
    for entries in (
        dict(arguments_of(options, CONFIG_ENTRY)),
        *requested_providers(given).values(),
    ):
        parts += [f"the option {key}" for key, value in storable(entries).items() if value is None]
    return parts


def why_not_reproducible(given: dict[str, Any]) -> str | None:
    """Say why a session with these arguments must be left alone, if it must."""
    if id(given["sess_options"]) not in _calls:
        return "Its options come from another session, or were made before ortview could see them"
    if parts := _unknown_parts(given):
        return f"It uses {parts[0]}, which ortview cannot reproduce"
    return None


def copied(options: Any, config: Mapping[str, str]) -> Any:
    """Copy options that can be reproduced, with these config entries in place of their own."""
    copy = _binding().SessionOptions()
    for name in _attributes():
        setattr(copy, name, getattr(options, name))
    for call in list(_calls[id(options)]):
        if call.name != CONFIG_ENTRY or call.args[0] not in config:
            getattr(copy, call.name)(*call.args)
    for key, value in config.items():
        copy.add_session_config_entry(key, value)
    return copy
