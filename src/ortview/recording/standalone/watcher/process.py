"""The log and the sampler of one process, from its start or fork to its end."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from mmap import PAGESIZE
from os import F_OK, access, sep, urandom
from time import perf_counter_ns, process_time_ns

from . import RECORDING_FILE
from .log import Log
from .sampler import Sampler

_NATIVE_PACKAGES = ("onnxruntime_genai", "sherpa_onnx")
_NATIVE_LIBRARIES = (b"/libonnxruntime.so", b"/libonnxruntime-")


def _has_native_ort(own_library: str) -> bool:
    """Say whether the program has loaded ORT other than as Python's `onnxruntime` module."""
    with suppress(OSError), FileIO("/proc/self/maps") as file:
        mapped = file.readall().replace(os.fsencode(own_library), b"")
        if any(name in mapped for name in _NATIVE_LIBRARIES):
            return True
    return any(name in sys.modules for name in _NATIVE_PACKAGES)


def resident_bytes() -> int:
    """Read the size of this process in memory. It is 0 on systems other than Linux."""
    with suppress(OSError), FileIO("/proc/self/statm") as file:
        return int(file.readall().split()[1]) * PAGESIZE
    return 0


class WatchedProcess:
    def __init__(self, folder: str) -> None:
        self.folder, self.own_library = folder, ""
        self.is_finished = self.has_written_profiles = False
        self.chores: list[Callable[[], None]] = []  # the sampler does them a few times per second
        self.after_fork: list[Callable[[], None]] = []
        self.at_end: list[Callable[[], None]] = []
        self._begin()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._begin_in_child)

    def _begin(self) -> None:
        self.log, self._cpu_at_start_ns = Log(self.folder), process_time_ns()
        self.sampler = Sampler(self.log, self._do_chores)
        self.sampler.start()

    def _begin_in_child(self) -> None:
        if self.is_finished:
            return
        self.sampler.stop()
        self.log.close()
        try:
            self._begin()
        except (OSError, RuntimeError):  # no descriptor or thread is left, or the folder is gone
            self.is_finished = self.has_written_profiles = True
        for action in self.after_fork:
            with self.log.noting_faults():
                action()

    def new_stem(self) -> str:
        """Return a path without a suffix that no other file has."""
        return f"{self.folder}{sep}{urandom(8).hex()}"

    def _flush(self) -> None:
        self.log.flush()
        cpu_ns, at_ns = process_time_ns() - self._cpu_at_start_ns, perf_counter_ns()
        self.log.write("resources", cpu_ns=cpu_ns, at_ns=at_ns, rss_bytes=resident_bytes())

    def _do_chores(self) -> None:
        self._flush()
        for chore in self.chores:
            chore()
        self.log.start_next_file_if_long()
        if not access(self.folder + sep + RECORDING_FILE, F_OK):
            self.finish()

    def finish(self) -> None:
        if self.is_finished:
            return
        self.is_finished = True
        self.sampler.stop()
        self._flush()
        has_native_ort = _has_native_ort(os.path.realpath(self.own_library or self.folder))
        self.log.write("end", at_ns=perf_counter_ns(), has_native_ort=has_native_ort)
        for action in self.at_end:
            with self.log.noting_faults():
                action()
        self.has_written_profiles = True
        self.log.close()
