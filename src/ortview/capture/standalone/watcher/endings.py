"""ORT keeps its events in memory, so they must be written before a process ends suddenly."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn

actions: list[Callable[[], None]] = []

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_set_handler, _get_handler, _exit = signal.signal, signal.getsignal, os._exit


def run_actions() -> None:
    while actions:
        actions.pop()()


def _finish_and_die(number: int, _: Any) -> None:
    # A second signal would end the process while its profiles are being written.
    _set_handler(number, signal.SIG_IGN)
    try:
        run_actions()
    finally:
        _set_handler(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)


def _as_the_program_sees_it(handler: Any) -> Any:
    return signal.SIG_DFL if handler is _finish_and_die else handler


@wraps(_set_handler)
def _set_in_disguise(signalnum: int, handler: Any) -> Any:
    if signalnum in _SIGNALS and handler == signal.SIG_DFL:
        handler = _finish_and_die
    return _as_the_program_sees_it(_set_handler(signalnum, handler))


@wraps(_get_handler)
def _get_in_disguise(signalnum: int) -> Any:
    return _as_the_program_sees_it(_get_handler(signalnum))


@wraps(_exit)
def _finish_and_exit(status: int) -> NoReturn:
    try:
        run_actions()
    finally:
        _exit(status)


def catch_sudden_ends() -> None:
    """Our handler stands in for the default one, and the program is told that it is that one."""
    os._exit = _finish_and_exit
    signal.signal, signal.getsignal = _set_in_disguise, _get_in_disguise
    for number in _SIGNALS:
        if _get_handler(number) == signal.SIG_DFL:
            _set_handler(number, _finish_and_die)
