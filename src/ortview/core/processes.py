"""The environment, signals and command lines of processes."""

import os
import re
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

# The variables that ortview set for itself, which a user's program must not inherit.
_OWN_VARIABLES: list[str] = []


def set_for_ortview(name: str, value: str) -> None:
    if name not in os.environ:
        os.environ[name] = value
        _OWN_VARIABLES.append(name)


def user_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _OWN_VARIABLES}


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def python_environment(**extra: str) -> dict[str, str]:
    here = os.getcwd()  # noqa: PTH109
    paths = [path for path in sys.path if path not in ("", here)]
    return child_environment(PYTHONPATH=os.pathsep.join(paths), **extra)


def child_environment(**extra: str) -> dict[str, str]:
    """ORT's official builds send telemetry unless told not to, and ortview uses no network."""
    return {**os.environ, "PYTHONUTF8": "1", "ORT_DISABLE_TELEMETRY": "1", **extra}


@contextmanager
def handling_signals(names: Sequence[str], handle: Callable[[int], None]) -> Iterator[None]:
    """Handle some signals within a block.

    An ignored one stays so, because children inherit that.
    """
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    previous = {
        number: signal.signal(number, lambda received, _: handle(received))
        for number in numbers
        if signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def shell_command(words: Sequence[str]) -> str:
    """Quote a command so that it can be pasted, also into cmd.exe and PowerShell."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(
        word if re.fullmatch(r"[\w./\\:=+-]+", word) else '"' + word.replace('"', '""') + '"'
        for word in words
    )
