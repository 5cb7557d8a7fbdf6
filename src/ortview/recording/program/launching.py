"""Run a program under the watcher, with its own arguments, streams and signals."""

import math
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ortview.core.errors import OrtviewError
from ortview.core.processes import handling_signals, user_environment
from ortview.recording.scratch import Scratch
from ortview.recording.standalone import watcher

_STARTUP_FOLDER = Path(watcher.__file__).parent.parent / "startup"
# A full profile takes about this long to write.
_GRACE_S = 30
# A process that has not reacted to a signal after this long holds the GIL in a native call.
_STUCK_S = 2
_NATIVE_NOTICE_S = 2
_POLL_S = 0.25
_SIGNALLED = 128

Process = subprocess.Popen[bytes]


class ProcessResult(NamedTuple):
    pid: int
    end_ns: int
    status: int  # as a shell would report it
    was_stopped: bool  # by us, after the duration
    was_tuned: bool  # a session matched the tuned folder
    was_asked_to_end: bool  # by a signal that ortview got


def hooked_environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Return what to add to a process's environment, for its Python to act on these variables."""
    paths = filter(None, [str(_STARTUP_FOLDER), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(paths), **variables}


def program_name(command: Sequence[str]) -> str:
    """Return `app.py`, or `server` for `-m server`. Any other argument may be a secret."""
    interpreter = Path(command[0]).name
    if not interpreter.startswith(("python", "node", "dotnet")):
        return interpreter
    words = iter(command[1:])
    for word in words:
        if module := re.fullmatch(r"-[bBdEiIOPqsSuvx]*m([\w.]*)", word):
            return module[1] or next(words, interpreter)
        if word in ("-X", "-W"):
            next(words, None)
        elif word == "-" or re.match(r"-[bBdEiIOPqsSuvx]*c", word):
            break
        elif not word.startswith("-"):
            return Path(word).name if os.path.isfile(word) else interpreter  # noqa: PTH113
    return interpreter


def _has_the_terminal() -> bool:
    if sys.platform == "win32":
        return True
    with suppress(OSError), Path("/dev/tty").open("rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _is_alive(pid: int) -> bool:
    """Say whether a process runs. One that has ended may wait long to be reaped, in a container."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    with suppress(OSError):
        os.kill(pid, 0)
        return True
    return False


def _pid(file: Path) -> int:
    return int(file.name.partition("-")[0])


def _kill_stuck_processes(logs: Path, killed: dict[int, int]) -> None:
    """See `watcher/endings.py`. `killed` gets the signal that each was sent, by its pid."""
    for marker in logs.glob("*.signal"):
        stem, number, _ = marker.name.split(".")
        with suppress(OSError):
            status = marker.stat()
            is_stuck = status.st_size and time.time() - status.st_mtime > _STUCK_S
            if is_stuck and not (logs / f"{stem}.ending").exists():
                marker.unlink()
                os.kill(_pid(marker), signal.SIGKILL)
                killed[_pid(marker)] = int(number)


def _wait(process: Process, logs: Path, limit_s: float, killed: dict[int, int]) -> bool:
    """Wait for the program, and say whether it ended in time."""
    deadline_s = time.monotonic() + limit_s
    while (left_s := deadline_s - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            process.wait(min(left_s, _POLL_S))
            return True
        _kill_stuck_processes(logs, killed)
    return False


def _stop(process: Process, logs: Path, killed: dict[int, int]) -> None:
    if sys.platform == "win32":
        (logs / watcher.STOP_FILE).touch()
        if not any(logs.glob("*.log")):
            process.terminate()
    else:
        if any(logs.glob("*-native*.log")):  # it writes its profiles at the end of its next run
            (logs / watcher.STOP_FILE).touch()
            _wait(process, logs, _NATIVE_NOTICE_S, killed)
        process.terminate()
    if not _wait(process, logs, _GRACE_S, killed):
        process.kill()
    if sys.platform == "win32":
        return
    workers = [pid for pid in map(_pid, logs.glob("*.log")) if pid != process.pid]
    for pid in filter(_is_alive, workers):
        with suppress(OSError):
            if os.getsid(pid) == os.getsid(0):  # and not some later process with that number
                os.kill(pid, signal.SIGTERM)
    deadline_s = time.monotonic() + _GRACE_S
    while any(map(_is_alive, workers)) and time.monotonic() < deadline_s:
        _kill_stuck_processes(logs, killed)
        time.sleep(0.05)


def start(command: Sequence[str], variables: Mapping[str, str], **options: object) -> Process:
    # Windows would search ortview's own folder before the PATH, and find another Python.
    found = shutil.which(command[0]) if sys.platform == "win32" else None
    try:
        process: Process = subprocess.Popen(  # type: ignore[call-overload]
            [found or command[0], *command[1:]], env=user_environment() | dict(variables), **options
        )
    except OSError as error:
        hint = f" Did you mean `python {command[0]}`?" if command[0].endswith(".py") else ""
        raise OrtviewError(f"Cannot run {command[0]}: {error.strerror}.{hint}") from error
    return process


@contextmanager
def killed_after(process: Process, limit_s: float | None) -> Iterator[None]:
    """Kill a process after a time, or when the block ends.

    A `wait` with a timeout would blur a timing.
    """
    timer = threading.Timer(limit_s or threading.TIMEOUT_MAX, process.kill)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        process.kill()
        process.wait()


def launch(
    command: Sequence[str],
    variables: Mapping[str, str],
    scratch: Scratch,
    duration_s: float | None,
    **streams: Any,
) -> ProcessResult:
    logs, shares_terminal = scratch.path, _has_the_terminal()
    variables = {**variables, watcher.MARKER_VARIABLE: str(logs)}
    # In a group of its own, a signal to ours reaches it once, through us.
    group = None if shares_terminal else 0
    process = start(command, variables, close_fds=False, process_group=group, **streams)

    received: list[str] = []

    def pass_on(number: int) -> None:
        received.append(signal.Signals(number).name)
        if not shares_terminal:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)
        elif number != signal.SIGINT:  # the terminal sends that one to both of us
            process.send_signal(number)

    killed: dict[int, int] = {}
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
    guarded = process.pid if shares_terminal else -process.pid
    with handling_signals(names, pass_on), scratch.guarding(guarded):
        was_stopped = not _wait(process, logs, duration_s or math.inf, killed)
        if was_stopped:
            _stop(process, logs, killed)
        status, end_ns = process.wait(), time.time_ns()
    if status < 0:
        status = _SIGNALLED + killed.get(process.pid, -status)
    was_tuned = (logs / watcher.APPLIED_FILE).exists()
    was_asked = any("USR" not in name for name in received)
    return ProcessResult(process.pid, end_ns, status, was_stopped, was_tuned, was_asked)
