"""The child's end of `worker.Worker`. It may run in another environment, on Python 3.9 or later.

A request is a pickled function with its arguments. The worker answers with a result or an error.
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
from typing import BinaryIO

PROTOCOL = 4
RESULT, ERROR = "result", "error"


def _read_requests(source: BinaryIO, requests: queue.SimpleQueue[bytes]) -> None:
    """Read requests in a thread, so that a busy worker still exits when its parent does."""
    try:
        while True:
            requests.put(pickle.load(source))
    finally:
        os._exit(0)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    source, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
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
            reply = pickle.dumps((RESULT, function(*arguments)), PROTOCOL)
        except OrtviewError as error:
            reply = pickle.dumps((ERROR, error), PROTOCOL)
        except Exception as error:  # ORT's own errors share no base class, and cannot be pickled
            reply = pickle.dumps((ERROR, str(error) or type(error).__name__), PROTOCOL)
        replies.write(reply)
        replies.flush()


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
