"""What can be learned of a session from the outside."""

from __future__ import annotations

import re
import sys
from os import fspath, getcwd
from os.path import join, normpath
from typing import Any
from zlib import crc32

from . import options

_LONGEST_MESSAGE = 600
# The numbers in ORT's status prefix and in its source's line numbers are not data.
_NUMBER = re.compile(r"(?<![\w:])(?<!Error\] : )\d[\w.+-]*|(?<=[^ch]:)\d[\w.+-]*")
_HASHED_BYTES = 1 << 20


def absolute(path: Any) -> str:
    return normpath(join(getcwd(), fspath(path)))


def _model(session: Any) -> dict[str, Any]:
    """Return a session's model path, or else something that tells one model's bytes from
    another's.
    """
    if getattr(session, "_model_path", None):
        return {"path": absolute(session._model_path)}
    content = getattr(session, "_model_bytes", None) or b""
    ends = content[:_HASHED_BYTES] + content[-_HASHED_BYTES:]
    return {"digest": f"{crc32(ends):08x}-{len(content)}"}


def described(session: Any, given: dict[str, Any] | None) -> dict[str, Any]:
    """Describe a session. `given` has the arguments that created it, if those were seen."""
    ort, used = sys.modules["onnxruntime"], session.get_session_options()
    about = {
        **_model(session),
        "graph_name": session.get_modelmeta().graph_name,
        "ort_version": ort.__version__,
        "available": ort.get_available_providers(),
        "loaded": session.get_providers(),
        "threads": used.intra_op_num_threads,
        "inter_op_threads": used.inter_op_num_threads,
        "optimization": used.graph_optimization_level.name,
        "is_sequential": used.execution_mode.name == "ORT_SEQUENTIAL",
        "is_deterministic": used.use_deterministic_compute,
        "has_arena": used.enable_cpu_mem_arena,
        "has_memory_pattern": used.enable_mem_pattern,
        "has_memory_reuse": used.enable_mem_reuse,
        "inputs": {value.name: value.shape for value in session.get_inputs()},
        "origin_ns": session.get_profiling_start_time_ns(),
    }
    if given is None:
        return {**about, "why_not_tunable": "ortview did not see how it was created"}
    own, requested = given["sess_options"], options.requested_providers(given)
    libraries = options.arguments_of(own, options.CUSTOM_OPS)
    return {
        **about,
        "requested": {name: options.storable(entries) for name, entries in requested.items()},
        "config": options.storable(dict(options.arguments_of(own, options.CONFIG_ENTRY))),
        "fixed_dims": dict(options.arguments_of(own, options.FIXED_DIMENSION)),
        "custom_ops": [absolute(library) for (library,) in libraries],
        "why_not_tunable": options.why_not_reproducible(given),
    }


def error_without_data(error: BaseException | str, session: Any) -> str:
    """Describe a failed run without the input values that its message may quote."""
    message = str(error)[:_LONGEST_MESSAGE]
    if not isinstance(error, str) and "[ONNXRuntimeError]" not in message:
        return type(error).__name__
    place, separator, cause = message.rpartition("Status Message:")
    if any("string" in value.type for value in session.get_inputs()):
        return place or "ONNX Runtime raised an error"
    return place + separator + _NUMBER.sub("#", cause)
