"""What can be learnt of a session from the outside."""

from __future__ import annotations

import contextlib
import os
import sys
import zipfile
import zlib
from typing import Any

_CONFIG_KEYS = ("session.intra_op.allow_spinning", "session.set_denormal_as_zero")
_HASHED_BYTES = 1 << 20


def _model(session: Any) -> dict[str, Any]:
    """Its path, or else something that tells one model's bytes from another's."""
    if getattr(session, "_model_path", None):
        return {"path": os.path.abspath(session._model_path)}
    content = getattr(session, "_model_bytes", None) or b""
    ends = content[:_HASHED_BYTES] + content[-_HASHED_BYTES:]
    return {"digest": f"{zlib.crc32(ends):08x}-{len(content)}"}


def described(session: Any, requested: Any) -> dict[str, Any]:
    ort, options = sys.modules["onnxruntime"], session.get_session_options()
    config = {}
    for key in _CONFIG_KEYS:
        with contextlib.suppress(RuntimeError):  # it is not set
            config[key] = options.get_session_config_entry(key)
    return {
        **_model(session),
        "graph_name": session.get_modelmeta().graph_name,
        "ort_version": ort.__version__,
        "available": ort.get_available_providers(),
        "requested": [one if isinstance(one, str) else one[0] for one in requested or ()],
        "loaded": session.get_providers(),
        "threads": options.intra_op_num_threads,
        "optimization": options.graph_optimization_level.name,
        "config": config,
        "origin_ns": session.get_profiling_start_time_ns(),
    }


def keep_inputs(session: Any, feeds: Any, stem: str) -> bool:
    """And the model, if it came as bytes and so has no file to try changes on."""
    numpy = sys.modules["numpy"]
    arrays = {name: numpy.asarray(value) for name, value in feeds.items()}
    if any(array.dtype == object for array in arrays.values()):
        return False
    with zipfile.ZipFile(f"{stem}.npz", "w") as archive:  # savez refuses an input called `file`
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                numpy.save(member, array)
    if getattr(session, "_model_bytes", None):
        with open(f"{stem}.onnx", "wb") as file:
            file.write(session._model_bytes)
    return True
