"""A thread that notes, every few milliseconds, which function the program is in."""

from __future__ import annotations

import _thread
import os
import signal
import sys
import threading
import time
from types import CodeType, FrameType

from .log import Log

_PERIOD_S = 0.01
_FLUSH_EVERY_NS = 500_000_000
# A sample needs the interpreter's lock. At Python's usual 5 ms, a short stretch of Python between
# two runs would end before it had to let go, and so never be seen.
_USUAL_SWITCH_S, _QUICK_SWITCH_S, _SAME_S = 0.005, 0.0001, 2e-6
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_OURS = os.path.dirname(__file__)
_TOOLS = ("numpy", "onnxruntime")
_WAITING_MODULES = ("threading", "queue", "selectors", "socket", "multiprocessing", "subprocess")


def _is_the_programs(frame: FrameType) -> bool:
    """A function of the program or of its libraries, and not of Python, numpy or ORT."""
    path = frame.f_code.co_filename
    if path.startswith((_OURS, "<frozen")):
        return False
    if path.startswith(_STANDARD_LIBRARY) and "-packages" not in path:
        return False
    return _package(frame) not in _TOOLS


def _is_our_work(frame: FrameType) -> bool:
    """Saving inputs or a profile, for which the program must not get the blame."""
    code = frame.f_code
    return code.co_name in ("_first_run", "_forget") and code.co_filename.startswith(_OURS)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


class Sampler:
    def __init__(self, log: Log) -> None:
        self.threads = {threading.main_thread().ident or 0: None}  # those that may get the blame
        self._log = log
        self._places: dict[tuple[CodeType, int, bool], int] = {}
        self._is_stopped = False
        # Not a `threading.Thread`, which the program would see, and might wait for.
        _thread.start_new_thread(self._loop, ())

    def stop(self) -> None:
        self._is_stopped = True
        self._switch_quickly(False)

    def _switch_quickly(self, wanted: bool) -> None:
        """Unless the program has chosen an interval of its own."""
        now_s = sys.getswitchinterval()
        if wanted and abs(now_s - _USUAL_SWITCH_S) < _SAME_S:
            sys.setswitchinterval(_QUICK_SWITCH_S)
        elif not wanted and abs(now_s - _QUICK_SWITCH_S) < _SAME_S:
            sys.setswitchinterval(_USUAL_SWITCH_S)

    def _place(self, innermost: FrameType) -> int:
        frame = innermost
        while frame.f_back and not _is_the_programs(frame) and not _is_our_work(frame):
            frame = frame.f_back
        code, is_waiting = frame.f_code, _package(innermost) in _WAITING_MODULES
        key = code, frame.f_lineno or 0, is_waiting
        if key not in self._places:
            self._places[key] = len(self._places)
            name = getattr(code, "co_qualname", code.co_name)
            self._log.write(
                "place",
                function="(profiling)" if _is_our_work(frame) else name,
                file=os.path.basename(code.co_filename),
                line=key[1],
                is_waiting=is_waiting,
            )
        return self._places[key]

    def _sample(self) -> int | None:
        """Where the first thread is that is not waiting; or else the main one."""
        frames = sys._current_frames()
        # Among several threads of the program's, quick switching would cost them time.
        self._switch_quickly(len(frames) <= 2 and not self._is_stopped)
        own = [frames[ident] for ident in list(self.threads) if ident in frames]
        working = [frame for frame in own if _package(frame) not in _WAITING_MODULES]
        return self._place((working or own)[0]) if own else None

    def _loop(self) -> None:
        if hasattr(signal, "pthread_sigmask"):  # signals are for the program's threads
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        last_ns = flushed_ns = time.perf_counter_ns()
        try:
            while True:
                time.sleep(_PERIOD_S)
                if self._is_stopped:
                    return
                place, now_ns = self._sample(), time.perf_counter_ns()
                if place is not None:
                    self._log.samples.append((last_ns, now_ns, place))
                last_ns = now_ns
                if now_ns - flushed_ns > _FLUSH_EVERY_NS:
                    self._log.flush()
                    flushed_ns = now_ns
        except Exception as error:  # the program matters more than its profile
            self._log.write("fault", message=repr(error))
