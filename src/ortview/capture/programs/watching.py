"""Watch the sessions of this very process, for the length of a block."""

import importlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ortview.capture.child import require_onnxruntime
from ortview.capture.programs.launching import watching_environment
from ortview.capture.standalone import watcher
from ortview.capture.standalone.watcher.watcher import Watcher
from ortview.core.errors import OrtviewError


@contextmanager
def watching(logs: Path, keep_inputs: bool) -> Iterator[list[int]]:
    """Yields a list that then holds the block's start and end, in Unix nanoseconds."""
    require_onnxruntime()
    if os.environ.get(watcher.FOLDER_VARIABLE):
        raise OrtviewError("This program is being watched already.")
    added = watching_environment(logs, keep_inputs)  # for processes that the block starts
    before = {name: os.environ.get(name) for name in added}
    own = Watcher(str(logs), keep_inputs)
    own.patch(importlib.import_module(watcher.SESSION_MODULE))
    os.environ.update(added)
    own.started()
    times_ns = [time.time_ns()]
    try:
        yield times_ns
    finally:
        times_ns.append(time.time_ns())
        own.finish()
        own.unpatch()
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
