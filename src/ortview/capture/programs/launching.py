"""Run a program under the watcher, with its own arguments, streams and signals."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ortview.capture.programs.watch_logs import watched_pids
from ortview.capture.standalone import watcher
from ortview.core.errors import OrtviewError
from ortview.core.processes import user_environment

_STARTUP_FOLDER = Path(watcher.__file__).parent.parent / "startup"
# A full profile takes about this long to write.
_GRACE_S = 30
_SIGNALLED = 128


class ProcessResult(NamedTuple):
    pid: int
    start_ns: int
    end_ns: int
    status: int  # as a shell would report it
    was_stopped: bool  # by us, after the duration


def watching_environment(logs: Path, keep_inputs: bool) -> dict[str, str]:
    """What to add to a process's, for it to be watched."""
    paths = filter(None, [str(_STARTUP_FOLDER), os.environ.get("PYTHONPATH")])
    return {
        "PYTHONPATH": os.pathsep.join(paths),
        watcher.FOLDER_VARIABLE: str(logs),
        watcher.KEEP_INPUTS_VARIABLE: "1" if keep_inputs else "",
    }


def program_name(command: Sequence[str]) -> str:
    """`app.py`, or `server` for `-m server`. Its own arguments may be paths or secrets."""
    first = Path(command[0]).name
    if not first.startswith("python"):
        return first
    for before, word in pairwise(command):
        if before == "-m":
            return word
        if word == "-c":
            break
        if not word.startswith("-") and before not in ("-X", "-W"):
            return Path(word).name
    return first


def _has_the_terminal() -> bool:
    if sys.platform == "win32":
        return True
    with suppress(OSError), Path("/dev/tty").open("rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


@contextmanager
def _passing_signals_on(
    process: "subprocess.Popen[bytes]", shares_terminal: bool
) -> Iterator[None]:
    def pass_on(number: int, _: object) -> None:
        if not shares_terminal:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)
        elif number != signal.SIGINT:  # the terminal sends that one to both of us
            process.send_signal(number)

    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    handlers = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _is_alive(pid: int) -> bool:
    """A process that has ended may wait long to be reaped, in a container."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    with suppress(OSError):
        os.kill(pid, 0)
        return True
    return False


def _stop(process: "subprocess.Popen[bytes]", logs: Path) -> None:
    process.terminate()
    try:
        process.wait(_GRACE_S)
    except subprocess.TimeoutExpired:
        process.kill()
    if sys.platform == "win32":
        return
    workers = [pid for pid in watched_pids(logs) if pid != process.pid and _is_alive(pid)]
    for pid in workers:
        with suppress(OSError):
            if os.getsid(pid) == os.getsid(0):  # and not some later process with that number
                os.kill(pid, signal.SIGTERM)
    deadline_s = time.monotonic() + _GRACE_S
    while any(map(_is_alive, workers)) and time.monotonic() < deadline_s:
        time.sleep(0.05)


def launch(
    command: Sequence[str], logs: Path, keep_inputs: bool, duration_s: float | None
) -> ProcessResult:
    shares_terminal, start_ns = _has_the_terminal(), time.time_ns()
    try:
        process = subprocess.Popen(
            command,
            env=user_environment() | watching_environment(logs, keep_inputs),
            close_fds=False,
            # In a group of its own, a signal to ours reaches it once, through us.
            process_group=None if shares_terminal else 0,
        )
    except OSError as error:
        hint = f" Did you mean `python {command[0]}`?" if command[0].endswith(".py") else ""
        raise OrtviewError(f"Cannot run {command[0]}: {error.strerror}.{hint}") from error
    was_stopped = False
    with _passing_signals_on(process, shares_terminal):
        try:
            process.wait(duration_s)
        except subprocess.TimeoutExpired:
            was_stopped = True
            _stop(process, logs)
        status = process.wait()
    status = status if status >= 0 else _SIGNALLED - status
    return ProcessResult(process.pid, start_ns, time.time_ns(), status, was_stopped)
