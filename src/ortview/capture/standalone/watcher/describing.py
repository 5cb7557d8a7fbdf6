"""What can be learned of a session from the outside."""

from __future__ import annotations

import sys
from functools import wraps
from os import fspath, getcwd
from os.path import join, normpath
from typing import Any
from weakref import WeakKeyDictionary
from zlib import crc32

_HASHED_BYTES = 1 << 20
# SessionOptions cannot be asked what these were given.
_OPTION_METHODS = (
    "add_session_config_entry",
    "add_free_dimension_override_by_name",
    "register_custom_ops_library",
    "add_provider_for_devices",
)
_calls: WeakKeyDictionary[Any, dict[str, dict[str, Any]]] = WeakKeyDictionary()


def absolute(path: Any) -> str:
    return normpath(join(getcwd(), fspath(path)))


def noting_options(name: str, original: Any) -> Any:
    @wraps(original)
    def wrapper(options: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(options, *args, **kwargs)
        if args and not kwargs:
            given = _calls.setdefault(options, {}).setdefault(name, {})
            if name == "add_provider_for_devices":
                given[args[0][0].ep_name] = dict(args[1])
            elif name == "register_custom_ops_library":
                given[absolute(args[0])] = None
            else:
                given[args[0]] = args[1]
        return result

    return wrapper


def option_methods(owner: type) -> list[str]:
    return [name for name in _OPTION_METHODS if hasattr(owner, name)]


def requested_providers(options: Any, providers: Any, provider_options: Any) -> dict[str, Any]:
    """In order, each with the options that the program gave it."""
    requested = dict(_calls.get(options, {}).get("add_provider_for_devices", {}))
    for number, choice in enumerate(providers or ()):
        if not isinstance(choice, str):
            requested[choice[0]] = choice[1]
        else:
            requested[choice] = provider_options[number] if provider_options else {}
    return {
        name: {str(key): str(value) for key, value in given.items()}
        for name, given in requested.items()
    }


def _model(session: Any) -> dict[str, Any]:
    """Its path, or else something that tells one model's bytes from another's."""
    if getattr(session, "_model_path", None):
        return {"path": absolute(session._model_path)}
    content = getattr(session, "_model_bytes", None) or b""
    ends = content[:_HASHED_BYTES] + content[-_HASHED_BYTES:]
    return {"digest": f"{crc32(ends):08x}-{len(content)}"}


def described(session: Any, requested: dict[str, Any]) -> dict[str, Any]:
    ort, options = sys.modules["onnxruntime"], session.get_session_options()
    given = getattr(session, "_sess_options_initial", None)
    calls = _calls.get(given, {}) if given is not None else {}
    return {
        **_model(session),
        "graph_name": session.get_modelmeta().graph_name,
        "ort_version": ort.__version__,
        "available": ort.get_available_providers(),
        "requested": requested,
        "loaded": session.get_providers(),
        "threads": options.intra_op_num_threads,
        "optimization": options.graph_optimization_level.name,
        "is_sequential": options.execution_mode.name == "ORT_SEQUENTIAL",
        "has_arena": options.enable_cpu_mem_arena,
        "has_memory_pattern": options.enable_mem_pattern,
        "config": calls.get("add_session_config_entry", {}),
        "fixed_dims": calls.get("add_free_dimension_override_by_name", {}),
        "custom_ops": list(calls.get("register_custom_ops_library", {})),
        "inputs": {value.name: value.shape for value in session.get_inputs()},
        "origin_ns": session.get_profiling_start_time_ns(),
    }
