"""The child's end of `worker.Worker`. It may run in another environment, on Python 3.9 or later.

A request is a pickled function with its arguments. The worker answers with any number of progress
messages, and then with one result or one error.
"""

from __future__ import annotations

import importlib.util
import os
import pickle
import queue
import signal
import sys
import threading
from pathlib import Path
from typing import Any, BinaryIO

PROTOCOL = 4
PROGRESS, RESULT, ERROR = "progress", "result", "error"

_replies: BinaryIO | None = None


def report_progress(text: str) -> None:
    """Tell the parent what this worker is doing. Outside a worker, this does nothing."""
    _reply(PROGRESS, text)


def _reply(kind: str, value: Any) -> None:
    if _replies:
        _replies.write(pickle.dumps((kind, value), PROTOCOL))
        _replies.flush()


def _read_requests(source: BinaryIO, requests: queue.SimpleQueue[bytes]) -> None:
    """This has its own thread, so that a busy worker still exits when its parent does."""
    try:
        while True:
            requests.put(pickle.load(source))
    finally:
        os._exit(0)


def serve() -> None:
    global _replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    source, _replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Providers print to standard output. On Windows, a blocked read of standard input would also
    # block the loading of libraries.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(source, requests), daemon=True).start()

    from ortview.core.errors import OrtviewError

    while True:
        try:
            function, arguments = pickle.loads(requests.get())
            _reply(RESULT, function(*arguments))
        except OrtviewError as error:
            _reply(ERROR, error)
        except Exception as error:  # ORT's own errors share no base class, and cannot be pickled
            _reply(ERROR, str(error) or type(error).__name__)


def _import_ortview_alone() -> None:
    """Adding the package's parent folder to the path would also bring its numpy and its ORT."""
    package = Path(__file__).parent.parent
    spec = importlib.util.spec_from_file_location("ortview", package / "__init__.py")
    assert spec and spec.loader
    sys.modules["ortview"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["ortview"])


if __name__ == "__main__":
    _import_ortview_alone()
    importlib.import_module("ortview.core.worker_main").serve()
