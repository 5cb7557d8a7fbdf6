"""Call a function in a fresh process, where ORT can crash or hang without harm."""

import importlib.util
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.core.processes import python_command, python_environment

Result = TypeVar("Result")
Progress = Callable[[str], None]

_PROGRESS_MARK = "ortview-progress:"
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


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
    """For a job: tell the parent what it is doing."""
    print(f"\n{_PROGRESS_MARK}{text}", flush=True)


def run(
    job: Callable[..., Result],
    *args: Any,
    timeout_s: float | None = None,
    progress: Progress | None = None,
) -> tuple[Result, str]:
    """The job's result, and all that the process printed."""
    require_onnxruntime()
    with tempfile.TemporaryDirectory(prefix="ortview-") as folder:
        request, reply = Path(folder, "request"), Path(folder, "reply")
        request.write_bytes(pickle.dumps((job, args)))
        command = [*python_command(__name__), str(request), str(reply)]
        steps: list[str] = []

        def note(step: str) -> None:
            steps[:] = [step]
            if progress:
                progress(step)

        status, log = _wait_for(command, timeout_s, note)
        if not reply.exists():
            raise OrtviewError(
                _crash(status, log, timeout_s, "".join(f" while {s}" for s in steps))
            )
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
                # On Windows, ORT logs in UTF-16.
                line = _COLOUR_CODE.sub(
                    "", raw.replace(b"\0", b"").decode(errors="replace")
                ).rstrip()
                if line.startswith(_PROGRESS_MARK):
                    progress(line.removeprefix(_PROGRESS_MARK))
                elif line:
                    lines.append(line)
            status = process.wait()
        finally:
            timer.cancel()
            process.kill()
    return None if timed_out.is_set() else status, "\n".join(lines)


def _crash(status: int | None, log: str, timeout_s: float | None, when: str) -> str:
    if status is None:
        return f"ONNX Runtime did not finish within {timeout_s:g} s."
    cause = f"exit status {status}"
    if -status in set(signal.Signals):
        cause = signal.Signals(-status).name
    hint = (
        " It may have run out of memory."
        if cause == "SIGKILL"
        else " Try another provider or release."
    )
    last_words = f" Its last message: {strings.head(log.splitlines()[-1], 300)}" if log else ""
    return f"ONNX Runtime crashed{when} ({cause}).{hint}{last_words}"


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    os._exit(1)


def _serve(request: Path, reply: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    # On Windows a blocked read of standard input would block the loading of libraries.
    if os.name == "posix":
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        job, args = pickle.loads(request.read_bytes())
        result = job(*args)
    except OrtviewError as error:
        result = error
    except ImportError as error:
        result = OrtviewError(f"ONNX Runtime is installed but does not import: {error}.")
    except Exception as error:  # ORT's own errors share no base class
        result = OrtviewError(f"ONNX Runtime failed: {error}")
    scratch = reply.with_suffix(".part")
    scratch.write_bytes(pickle.dumps(result))
    scratch.replace(reply)


if __name__ == "__main__":
    _serve(*map(Path, sys.argv[1:]))
