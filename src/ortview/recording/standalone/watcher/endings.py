"""ORT keeps its events in memory, so they must be written before a process ends suddenly.

Python runs a signal's handler only when the main thread is back in Python code. So faulthandler,
which acts at once, also writes to a marker file. If the handler has not run soon after, the sampler
ends the process. If the sampler cannot get the GIL either, ortview sees the marker and kills it.
"""

from __future__ import annotations

import faulthandler
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from os import F_OK, _exit, access, fstat, getpid, kill, mkdir, sep
from signal import SIG_DFL, SIG_IGN, SIGINT, getsignal
from signal import signal as set_handler
from typing import Any

from . import STOP_FILE
from .descriptors import OpenFile, open_aside
from .process import WatchedProcess

_SIGNALS = [] if sys.platform == "win32" else [signal.SIGTERM, signal.SIGHUP]


class Endings:
    """Our handler stands in for the default one, and the program is told that it is that one."""

    def __init__(self, process: WatchedProcess) -> None:
        self._process = process
        self._markers: dict[int, OpenFile] = {}
        for name in ("_exit", "execv", "execve"):
            setattr(os, name, self._after_finishing(getattr(os, name)))
        self._disguise_handlers()
        self._take_over_defaults()
        process.chores.append(self._end_if_asked)
        process.after_fork.append(self._take_over_defaults)
        process.at_end.insert(0, self._claim_markers)

    def finish(self) -> None:
        """Finish the recording.

        A second Ctrl-C must not end the process while it writes its profiles.
        """
        previous = None
        with suppress(ValueError):  # only the main thread may set a handler
            previous = set_handler(SIGINT, SIG_IGN)
        try:
            self._process.finish()
        finally:
            if previous is not None:
                set_handler(SIGINT, previous)

    def _after_finishing(self, original: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            self.finish()
            return original(*args, **kwargs)

        return wrapper

    def _disguise_handlers(self) -> None:
        def as_the_program_sees_it(handler: Any) -> Any:
            return SIG_DFL if handler == self._finish_and_die else handler

        @wraps(set_handler)
        def set_in_disguise(signalnum: int, handler: Any) -> Any:
            if signalnum not in _SIGNALS:
                return set_handler(signalnum, handler)
            return as_the_program_sees_it(self._set(signalnum, handler))

        @wraps(getsignal)
        def get_in_disguise(signalnum: int) -> Any:
            return as_the_program_sees_it(getsignal(signalnum))

        signal.signal, signal.getsignal = set_in_disguise, get_in_disguise

    def _take_over_defaults(self) -> None:
        for number in _SIGNALS:
            if getsignal(number) in (SIG_DFL, self._finish_and_die):
                self._set(number, SIG_DFL)

    def _set(self, number: int, handler: Any) -> Any:
        is_default = handler == SIG_DFL
        previous = set_handler(number, self._finish_and_die if is_default else handler)
        if sys.platform == "win32":
            return previous
        if marker := self._markers.pop(number, None):
            faulthandler.unregister(number)
            marker.close()
            set_handler(number, getsignal(number))  # unregistering put an older one back
        if is_default:
            with suppress(OSError):
                marker = open_aside(f"{self._process.log.stem}.{int(number)}.signal")
                faulthandler.register(number, marker.number, all_threads=False, chain=True)
                self._markers[number] = marker
        return previous

    def _claim_markers(self) -> None:
        """Tell ortview that this process is writing its profiles, and must not be killed."""
        mkdir(f"{self._process.log.stem}.ending")  # unlike a file, this needs no descriptor

    def _finish_and_die(self, number: int, _: Any) -> None:
        if self._process.is_finished and not self._process.has_written_profiles:
            return  # it is about to end, and this would cut its profiles off
        try:
            self.finish()
        finally:
            set_handler(number, SIG_DFL)
            kill(getpid(), number)

    def _end_if_asked(self) -> None:
        if sys.platform == "win32" and access(self._process.folder + sep + STOP_FILE, F_OK):
            self.finish()
            _exit(1)
        for number, marker in list(self._markers.items()):
            if marker.is_intact and fstat(marker.number).st_size:
                self.finish()
                import ctypes  # only C can reset a handler from another thread

                ctypes.CDLL(None).signal(int(number), None)
                kill(getpid(), number)
