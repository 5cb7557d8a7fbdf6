"""Watch the sessions of this very process, for the length of a block."""

import importlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ortview.capture.child import require_onnxruntime
from ortview.capture.programs.launching import hooked_environment, watching_variables
from ortview.capture.standalone import watcher
from ortview.capture.standalone.watcher.process import WatchedProcess
from ortview.capture.standalone.watcher.sessions import Sessions
from ortview.core.errors import OrtviewError


@contextmanager
def watching(logs: Path, max_inputs: int, max_events: int | None) -> Iterator[list[int]]:
    """Yields a list that then holds the block's start and end, in Unix nanoseconds."""
    require_onnxruntime()
    if os.environ.get(watcher.FOLDER_VARIABLE):
        raise OrtviewError("This program is already being recorded.")
    # For processes that the block starts.
    added = hooked_environment(watching_variables(logs, max_inputs, max_events))
    before = {name: os.environ.get(name) for name in added}
    module = importlib.import_module(watcher.SESSION_MODULE)
    process = WatchedProcess(str(logs))
    sessions = Sessions(process, max_inputs, max_events or 0)
    sessions.patch(module)
    os.environ.update(added)
    times_ns = [time.time_ns()]
    try:
        yield times_ns
    finally:
        times_ns.append(time.time_ns())
        process.finish()
        sessions.unpatch()
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
