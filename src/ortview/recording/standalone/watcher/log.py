"""One process's log: a line of JSON for each entry. Times are of `time.perf_counter_ns`.

A log is a series of files, so that ortview can delete those that it has read.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from json import dumps
from os import fstat, getpid, sep, urandom, write
from time import perf_counter_ns, time_ns
from traceback import walk_tb
from typing import Any

from .descriptors import open_aside, redirect

# Only a log that cannot be written holds this many lines, and then it drops the oldest.
_MOST_WAITING_LINES = 200
_FILE_BYTES = 4_000_000
# What a run's row says in place of the number of a file of its own.
ONLY_TIMED, IN_SESSION_PROFILE = 0, -1


class Log:
    def __init__(self, folder: str) -> None:
        self.stem, self._part = f"{folder}{sep}{getpid()}-{urandom(4).hex()}", 0
        self._file = open_aside(f"{self.stem}.0.log")
        # Any thread may append to these, and a signal may interrupt it, so there is no lock.
        self._lines: deque[bytes] = deque(maxlen=_MOST_WAITING_LINES)
        # Session, thread, start, end, the time in which the thread did not run, the size of the
        # inputs, their share of padding, and where its nodes are.
        self.runs: deque[tuple[int, int, int, int, int, int, float, int]] = deque()
        self.samples: deque[tuple[int, int, int]] = deque()  # start, end, place
        self.write("process", pid=getpid(), unix_offset_ns=unix_offset_ns(), python=sys.executable)

    def write(self, kind: str, **content: Any) -> None:
        self._lines.append((dumps({"kind": kind, **content}) + "\n").encode())
        with suppress(OSError, IndexError):
            if not self._file.is_intact:
                self._file = open_aside(self._file.path)
            while True:
                write(self._file.number, self._lines.popleft())

    def flush(self) -> None:
        for kind, waiting in (("runs", self.runs), ("samples", self.samples)):
            rows: list[tuple[float, ...]] = []
            with suppress(IndexError):
                while True:
                    rows.append(waiting.popleft())
            if rows:
                self.write(kind, rows=rows)

    def start_next_file_if_long(self) -> None:
        with suppress(OSError):
            if self._file.is_intact and fstat(self._file.number).st_size > _FILE_BYTES:
                self._file = redirect(self._file.number, f"{self.stem}.{self._part + 1}.log")
                self._part += 1

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the program matters more than its profile
            self.note_fault(error)

    def close(self) -> None:
        self._file.close()

    def note_fault(self, error: Exception) -> None:
        """Log a fault of the watcher's own, without its message, which may quote an input."""
        last = list(walk_tb(error.__traceback__))[-1][0].f_code.co_name
        self.write("fault", message=f"{type(error).__name__} in {last}()")


def unix_offset_ns() -> int:
    """Return what to add to the counter to get Unix time, from the least disturbed reading."""
    readings = [(perf_counter_ns(), time_ns(), perf_counter_ns()) for _ in range(5)]
    before, unix_ns, after = min(readings, key=lambda reading: reading[2] - reading[0])
    return unix_ns - (before + after) // 2
