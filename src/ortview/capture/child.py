"""Call a function in a fresh process, where ORT can crash or hang without harm."""

import errno
import importlib.util
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ortview.capture.ort_log import decoded
from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.core.processes import python_command, python_environment

Result = TypeVar("Result")
Progress = Callable[[str], None]

_PROGRESS_MARK = "ortview-progress:"
_CANNOT_REPLY = errno.ENOSPC  # as an exit status


def require_onnxruntime() -> None:
    try:
        is_installed = importlib.util.find_spec("onnxruntime") is not None
    except ValueError:
        is_installed = False
    if not is_installed:
        raise OrtviewError(
            "Running a model needs ONNX Runtime, which is not installed. Install one build: "
            "`pip install onnxruntime` for the CPU, or `pip install onnxruntime-gpu` for CUDA."
        )


def report_progress(text: str) -> None:
    """For a function in the child: tell the parent what it is doing."""
    print(f"\n{_PROGRESS_MARK}{text}", flush=True)


def run(
    function: Callable[..., Result],
    *args: Any,
    timeout_s: float | None = None,
    progress: Progress | None = None,
) -> tuple[Result, str]:
    """The function's result, and all that the process printed."""
    require_onnxruntime()
    with tempfile.TemporaryDirectory(prefix="ortview-") as folder:
        request, reply = Path(folder, "request"), Path(folder, "reply")
        request.write_bytes(pickle.dumps((function, args)))
        command = [*python_command(__name__), str(request), str(reply)]
        last_step = ""

        def note(step: str) -> None:
            nonlocal last_step
            last_step = step
            if progress:
                progress(step)

        status, log = _wait_for(command, timeout_s, note)
        if not reply.exists():
            raise OrtviewError(why_it_ended(status, log, timeout_s, last_step))
        result: Result | OrtviewError = pickle.loads(reply.read_bytes())
    if isinstance(result, OrtviewError):
        raise result
    return result, log


def _wait_for(
    command: list[str], timeout_s: float | None, progress: Progress
) -> tuple[int | None, str]:
    """The exit status, or None after a time-out, and the output."""
    lines: list[str] = []
    timed_out = threading.Event()
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=python_environment(),
    ) as process:

        def stop() -> None:
            timed_out.set()
            process.kill()

        timer = threading.Timer(timeout_s or threading.TIMEOUT_MAX / 2, stop)
        timer.daemon = True
        try:
            timer.start()
            for raw in process.stdout or ():
                line = decoded(raw).rstrip()
                if line.startswith(_PROGRESS_MARK):
                    progress(line.removeprefix(_PROGRESS_MARK))
                elif line:
                    lines.append(line)
            status = process.wait()
        finally:
            timer.cancel()
            process.kill()
    return None if timed_out.is_set() else status, "\n".join(lines)


def why_it_ended(status: int | None, log: str, timeout_s: float | None, last_step: str) -> str:
    """For a process that gave no result. `status` is None after a time-out."""
    if status is None:
        return f"ONNX Runtime did not finish within {timeout_s:g} s."
    if status == _CANNOT_REPLY:
        return (
            f"Cannot write to the folder for temporary files: {log.splitlines()[-1]}. "
            "Free some space, or set TMPDIR to another."
        )
    cause = f"exit status {status}"
    if -status in set(signal.Signals):
        cause = signal.Signals(-status).name
    when = f" while {last_step}" if last_step else ""
    sentences = [f"ONNX Runtime crashed{when} ({cause})."]
    if cause == "SIGKILL":
        sentences.append("It may have run out of memory.")
    else:
        sentences.append("Try another provider or release.")
    if log:
        sentences.append(f"Its last message: {strings.head(log.splitlines()[-1], 300)}")
    return " ".join(sentences)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    os._exit(1)


def _serve(request: Path, reply: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    # On Windows a blocked read of standard input would block the loading of libraries.
    if os.name == "posix":
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        function, args = pickle.loads(request.read_bytes())
        result = function(*args)
    except OrtviewError as error:
        result = error
    except ImportError as error:
        result = OrtviewError(f"ONNX Runtime is installed but does not import: {error}.")
    except Exception as error:  # ORT's own errors share no base class
        result = OrtviewError(f"ONNX Runtime failed: {error}")
    scratch = reply.with_suffix(".part")
    try:
        scratch.write_bytes(pickle.dumps(result))
    except OSError as error:
        print(f"\n{error.strerror}", flush=True)
        os._exit(_CANNOT_REPLY)
    scratch.replace(reply)


if __name__ == "__main__":
    _serve(*map(Path, sys.argv[1:]))
