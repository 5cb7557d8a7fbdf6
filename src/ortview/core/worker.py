"""Call functions in a fresh interpreter, where they can crash or hang without harm.

Workers are not forked, because that is unsafe beside polars' and Textual's threads. They do not use
multiprocessing, because its spawn method would import the user's script again.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

from ortview.core import worker_main
from ortview.core.errors import OrtviewError
from ortview.core.processes import child_environment, python_environment

Result = TypeVar("Result")
Progress = Callable[[str], None]

# Unlike running the file directly, this keeps its folder and the current folder off the path.
_START = "import sys; sys.path[:] = filter(None, sys.path); import runpy; "
_START += "runpy.run_path(sys.argv[1], run_name='__main__')"


class FunctionRaised(OrtviewError):
    """The function raised an error that is not one of ortview's. The message is that error's."""


class WorkerEnded(OrtviewError):
    """The process ended without a reply."""

    def __init__(self, status: int | None) -> None:
        super().__init__("A worker process ended unexpectedly.")
        self.status = status  # None after a timeout


class Worker:
    def __init__(self, python: str | None = None, **variables: str) -> None:
        """Start a worker. `python` is another interpreter, which keeps its own packages."""
        self._has_timed_out = False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (closed with the process)
        environment = child_environment(**variables) if python else python_environment(**variables)
        python = python or sys.executable
        try:
            self._process = subprocess.Popen(
                [python, "-c", _START, worker_main.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=environment,
                # If ortview is killed, the system then ends even a paused worker.
                process_group=0 if os.name == "posix" else None,
            )
        except OSError as error:
            self._log.close()
            raise OrtviewError(f"Cannot run {python}: {error.strerror}.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        return self._process.pid

    def call(
        self,
        function: Callable[..., Result],
        *arguments: Any,
        timeout_s: float | None = None,
    ) -> Result:
        watchdog = None
        if timeout_s is not None:
            watchdog = threading.Timer(timeout_s, self._time_out)
            watchdog.daemon = True
            watchdog.start()
        try:
            kind, value = self._exchange((function, arguments))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            status = self._process.wait()
            raise WorkerEnded(None if self._has_timed_out else status) from error
        finally:
            if watchdog:
                watchdog.cancel()
        if kind == worker_main.ERROR:
            raise value if isinstance(value, OrtviewError) else FunctionRaised(value)
        result: Result = value
        return result

    def _exchange(self, request: Any) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        pickle.dump(pickle.dumps(request, worker_main.PROTOCOL), requests, worker_main.PROTOCOL)
        requests.flush()
        return pickle.load(replies)

    def printed(self) -> bytes:
        """Everything that the process wrote to its standard output and standard error."""
        self._log.seek(0)
        return self._log.read()

    def set_paused(self, is_paused: bool) -> None:
        if sys.platform != "win32":
            self._process.send_signal(signal.SIGSTOP if is_paused else signal.SIGCONT)

    def _time_out(self) -> None:
        self._has_timed_out = True
        self.kill()

    def kill(self) -> None:
        """Any thread may call this."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:
            pass
        self._log.close()
