"""A thread that notes, every few milliseconds, which function the program is in."""

from __future__ import annotations

import os
import signal
import sys
from _thread import get_ident, start_new_thread
from collections.abc import Callable
from os.path import basename
from sys import _current_frames, getswitchinterval, setswitchinterval
from time import perf_counter_ns, process_time_ns, sleep
from types import FrameType

from .log import Log

_PERIOD_S = 0.01
_CHORES_EVERY_NS = 250_000_000
# A sample needs the GIL. At Python's usual 5 ms, a short stretch of Python between two runs would
# end before it had to let go, and so never be seen.
_USUAL_SWITCH_S, _QUICK_SWITCH_S, _SAME_S = 0.005, 0.0001, 2e-6
_MOST_PLACES = 20_000
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_OURS = os.path.dirname(__file__)
_OUR_SLOW_FUNCTIONS = ("_end_profiling", "_register", "_begin", "_end")
_TOOLS = ("numpy", "onnxruntime")
_WAITING_MODULES = (
    *("threading", "queue", "selectors", "socket", "multiprocessing", "subprocess", "concurrent"),
)
_IDLE_LOOP = "(idle event loop)"


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _name_to_blame(frame: FrameType) -> str | None:
    """Name a frame's function, or return None for one of Python, numpy or ORT."""
    code, package = frame.f_code, _package(frame)
    path = code.co_filename
    if path.startswith(_OURS):
        return "(profiling)" if code.co_name in _OUR_SLOW_FUNCTIONS else None
    if path.startswith("<frozen") or (
        path.startswith(_STANDARD_LIBRARY) and "-packages" not in path
    ):
        return None
    caller = frame.f_back
    if code.co_name == "<module>" and caller and "importlib" in caller.f_code.co_filename:
        return f"import {package}"
    return None if package in _TOOLS else getattr(code, "co_qualname", code.co_name)


def _is_in_a_run(frame: FrameType) -> bool:
    return _package(frame) == "onnxruntime" and frame.f_code.co_name.startswith("run")


def _is_an_idle_loop(frame: FrameType) -> bool:
    """uvloop waits in C, directly below the function that started it."""
    if _package(frame) == "selectors" and frame.f_back:
        return _package(frame.f_back) == "asyncio"
    return _package(frame) in ("asyncio", "uvloop") and frame.f_code.co_name == "run"


def _is_waiting(frame: FrameType) -> bool:
    return _package(frame) in _WAITING_MODULES or _is_an_idle_loop(frame)


class Sampler:
    def __init__(self, log: Log, do_chores: Callable[[], None]) -> None:
        self.has_sessions = self.has_several_threads = False
        self._main_thread = get_ident()
        self.session_threads: dict[int, None] = {}
        # Threads that were there before a watched block, such as a notebook's own.
        self._bystanders = set(_current_frames()) - {get_ident()}
        self._log, self._do_chores = log, do_chores
        self._places: dict[tuple[str, str, int, bool], int] = {}
        self._is_stopped = False

    def start(self) -> None:
        # Not a `threading.Thread`, which the program would see, and might wait for.
        start_new_thread(self._loop, ())

    def stop(self) -> None:
        self._is_stopped = True
        self._switch_quickly(False)

    def _switch_quickly(self, is_wanted: bool) -> None:
        """Unless the program has chosen an interval of its own."""
        interval_s = getswitchinterval()
        if is_wanted and abs(interval_s - _USUAL_SWITCH_S) < _SAME_S:
            setswitchinterval(_QUICK_SWITCH_S)
        elif not is_wanted and abs(interval_s - _QUICK_SWITCH_S) < _SAME_S:
            setswitchinterval(_USUAL_SWITCH_S)

    def _place(self, frame: FrameType, is_idle: bool) -> int | None:
        is_waiting, is_loop = is_idle or _is_waiting(frame), _is_an_idle_loop(frame)
        while frame.f_back and not _name_to_blame(frame):
            frame = frame.f_back
        name = _name_to_blame(frame) or frame.f_code.co_name
        file, line = frame.f_code.co_filename, frame.f_lineno or 0
        if is_loop or name.startswith("import "):
            name, file, line = _IDLE_LOOP if is_loop else name, "", 0
        key = name, file, line, is_waiting
        if key not in self._places and len(self._places) < _MOST_PLACES:
            self._places[key] = len(self._places)
            self._log.write(
                "place", function=name, file=basename(file), line=line, is_waiting=is_waiting
            )
        return self._places.get(key)

    def _frame_to_blame(self) -> FrameType | None:
        """Choose the frame of a thread that works, and preferably of one that matters for the
        sessions.
        """
        frames = _current_frames()
        frames.pop(get_ident(), None)
        self.has_several_threads = len(frames) > 1
        # Among several threads, quick switching would cost the program time.
        self._switch_quickly(
            self.has_sessions and not self.has_several_threads and not self._is_stopped
        )
        for ended in [thread for thread in list(self.session_threads) if thread not in frames]:
            del self.session_threads[ended]
        preferred = (self._main_thread, *list(self.session_threads))
        ordered = [frames.pop(thread) for thread in preferred if thread in frames]
        ordered += [frame for thread, frame in frames.items() if thread not in self._bystanders]
        for frame in ordered:
            if not _is_waiting(frame) and not _is_in_a_run(frame):
                return frame
        return next(filter(_is_in_a_run, ordered), next(iter(ordered), None))

    def _sample(self, is_idle: bool) -> int | None:
        frame = self._frame_to_blame()
        return self._place(frame, is_idle) if frame else None

    def _loop(self) -> None:
        if sys.platform != "win32":  # signals are for the program's threads
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        last_ns = chores_ns = perf_counter_ns()
        last_cpu_ns = process_time_ns()
        with self._log.noting_faults():
            while True:
                sleep(_PERIOD_S)
                if self._is_stopped:
                    return
                now_ns, cpu_ns = perf_counter_ns(), process_time_ns()
                # A parent that sleeps until its workers are done is not where the time goes.
                is_idle = not self.has_sessions and cpu_ns - last_cpu_ns < (now_ns - last_ns) / 10
                place = self._sample(is_idle)
                if place is not None:
                    self._log.samples.append((last_ns, now_ns, place))
                last_ns, last_cpu_ns = now_ns, cpu_ns
                if now_ns - chores_ns > _CHORES_EVERY_NS:
                    self._do_chores()
                    chores_ns = now_ns
