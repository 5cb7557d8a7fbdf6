"""When to stop profiling a session. ORT keeps every event in memory, and never says how many."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from mmap import ACCESS_READ, PAGESIZE, mmap
from time import perf_counter_ns
from typing import Any

_EVENT_BYTES = 2400
_DEFAULT_BYTES = 240_000_000
_EVENTS_BESIDE_NODES = 2
_SHORTEST_EVENT_NS = 1000
# A session that starts late still gets a profile, although the others have used the memory.
_FEWEST_RUNS, _FEWEST_EVENTS = 10, 10_000
_MEMORY_CHECK_NS = 20_000_000
# Numbers of fields in ONNX's protobuf messages.
_GRAPH, _NODE, _FUNCTIONS, _OP_TYPE = 7, 1, 25, 4
_FIXED_BYTES_BY_WIRE_TYPE = {1: 8, 5: 4}


def _varint(content: Any, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = content[position]
        value, shift, position = value | (byte & 0x7F) << shift, shift + 7, position + 1
        if byte < 0x80:
            return value, position


def _fields(content: Any, position: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The number, start and end of each field of a message that holds text or a message."""
    while position < end:
        tag, position = _varint(content, position)
        if tag & 7 in _FIXED_BYTES_BY_WIRE_TYPE:
            position += _FIXED_BYTES_BY_WIRE_TYPE[tag & 7]
            continue
        length, position = _varint(content, position)
        if tag & 7 == 2:
            yield tag >> 3, position, position + length
            position += length


def count_nodes(content: Any) -> int | None:
    """None if a run may execute more nodes than the model's main graph has."""
    if content[:1] != b"\x08":  # an .ort file
        return None
    count = 0
    for field, start, end in _fields(content, 0, len(content)):
        if field == _FUNCTIONS:
            return None
        for inner, *node in _fields(content, start, end) if field == _GRAPH else ():
            for part, op_start, op_end in _fields(content, *node) if inner == _NODE else ():
                op = content[op_start:op_end] if part == _OP_TYPE else b"Constant"
                if op in (b"Loop", b"Scan", b"If", b"SequenceMap") or op.endswith(b"Search"):
                    return None
                count += op != b"Constant"
    return count


def events_per_run(session: Any) -> int | None:
    """An upper limit, since ORT fuses nodes. The onnx package may not be installed here."""
    nodes = None
    with suppress(OSError, ValueError, IndexError):
        if getattr(session, "_model_path", None):
            with (
                FileIO(session._model_path) as file,
                mmap(file.fileno(), 0, access=ACCESS_READ) as m,
            ):
                nodes = count_nodes(m)
        else:
            nodes = count_nodes(session._model_bytes)
    if nodes is None:
        return None
    major, minor = map(int, sys.modules["onnxruntime"].__version__.split(".")[:2])
    has_fences = (major, minor) <= (1, 20)
    return nodes * (3 if has_fences else 1) + _EVENTS_BESIDE_NODES


def _resident_bytes() -> int | None:
    with suppress(OSError), FileIO("/proc/self/statm") as file:
        return int(file.readall().split()[1]) * PAGESIZE
    return None


class EventCount:
    """An upper limit on the events of one session."""

    def __init__(self, per_run: int | None) -> None:
        self.per_run, self.events, self.runs = per_run, 0, 0

    def add_run(self, length_ns: int) -> int:
        most = length_ns // _SHORTEST_EVENT_NS + _EVENTS_BESIDE_NODES
        events = min(most, self.per_run or most)
        self.events, self.runs = self.events + events, self.runs + 1
        return events


class EventLimit:
    """For a process: `max_events` for each session, or else a limit on their memory together."""

    def __init__(self, max_events: int) -> None:
        self._max_events, self._events = max_events, 0
        self._least_resident_bytes: int | None = None
        self._growth_bytes, self._checked_ns = 0, 0

    def _has_grown_by(self, size_bytes: int) -> bool:
        """The count can be far too high. The memory, where it can be read, shows that."""
        if perf_counter_ns() - self._checked_ns > _MEMORY_CHECK_NS:
            self._checked_ns, resident = perf_counter_ns(), _resident_bytes()
            if resident is None:
                self._growth_bytes = sys.maxsize
            else:
                self._least_resident_bytes = min(self._least_resident_bytes or resident, resident)
                self._growth_bytes = resident - self._least_resident_bytes
        return self._growth_bytes >= size_bytes

    def is_reached(self, count: EventCount, run_ns: int) -> bool:
        """Call this after each run."""
        if not self._events:
            self._has_grown_by(0)
        self._events += count.add_run(run_ns)
        if self._max_events:
            if count.events < self._max_events:
                return False
            return bool(count.per_run) or self._has_grown_by(self._max_events * _EVENT_BYTES // 2)
        if count.runs < _FEWEST_RUNS or count.events < _FEWEST_EVENTS:
            return False
        return self._events * _EVENT_BYTES >= _DEFAULT_BYTES and self._has_grown_by(_DEFAULT_BYTES)

    def release(self, count: EventCount) -> None:
        """ORT frees the events only with their session."""
        self._events -= count.events
