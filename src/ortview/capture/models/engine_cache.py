"""Keep what TensorRT builds while ortview runs, because each engine takes up to minutes."""

import hashlib
import tempfile
from functools import cache
from pathlib import Path

from ortview.capture.workload import Workload
from ortview.ort import providers
from ortview.ort.settings import Settings

_TENSORRT = providers.full("tensorrt")


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    """It is deleted when ortview exits."""
    return tempfile.TemporaryDirectory(prefix="ortview-engines-")


def with_engine_cache(workload: Workload) -> Workload:
    """A session that has its own cache keeps it."""
    options = workload.settings.providers.get(_TENSORRT)
    if options is None or "trt_engine_cache_enable" in options or workload.settings.plugins:
        return workload
    # TensorRT names an engine without regard to its weights, so each model gets a folder.
    model = workload.model
    identity = model if isinstance(model, bytes) else ascii((model, model.stat().st_mtime)).encode()
    key = hashlib.sha256(identity + ascii((workload.python, workload.settings)).encode())
    root = Path(_folder().name)
    caching = {
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(root / key.hexdigest()[:16]),
        "trt_timing_cache_enable": "True",
        "trt_timing_cache_path": str(root),
    }
    return workload.with_change(Settings({_TENSORRT: caching | options}))
