"""One process's log: a line of JSON for each entry. Times are of `time.perf_counter_ns`."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections import deque
from typing import Any


class Log:
    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, f"{os.getpid()}-{os.urandom(4).hex()}.log")
        # Any thread may append to these, and a signal may interrupt it, so there is no lock.
        self.runs: deque[tuple[int, int, int, int]] = deque()  # session, thread, start, end
        self.samples: deque[tuple[int, int, int]] = deque()  # start, end, place
        self.write("process", pid=os.getpid(), unix_offset_ns=unix_offset_ns())

    def write(self, kind: str, **content: Any) -> None:
        """The file is not kept open: a program may close all its files, and reuse their numbers."""
        line = json.dumps({"kind": kind, **content}) + "\n"
        with contextlib.suppress(OSError), open(self._path, "ab", buffering=0) as file:
            file.write(line.encode())

    def flush(self) -> None:
        for kind, waiting in (("runs", self.runs), ("samples", self.samples)):
            rows: list[tuple[int, ...]] = []
            with contextlib.suppress(IndexError):
                while True:
                    rows.append(waiting.popleft())
            if rows:
                self.write(kind, rows=rows)


def unix_offset_ns() -> int:
    """What to add to the counter to get Unix time, from the least disturbed of a few readings."""
    readings = [(time.perf_counter_ns(), time.time_ns(), time.perf_counter_ns()) for _ in range(5)]
    before, unix_ns, after = min(readings, key=lambda reading: reading[2] - reading[0])
    return unix_ns - (before + after) // 2
