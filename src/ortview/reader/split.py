"""Cut a profile into chunks of whole events, whatever its line breaks and indentation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ortview.core.errors import OrtviewError
from ortview.reader import schema

# No object inside an event opens with one of these keys, except as the value of another key.
_OPENING = re.compile(rb'\{\s{0,256}"(?:cat|pid|tid|ts|dur|ph|name|args)"\s{0,16}:')
_OPENING_BYTES = 300


def event_starts(data: bytes | bytearray, position: int = 0) -> Iterator[int]:
    """Offsets at which an event begins."""
    for found in _OPENING.finditer(data, position):
        start = found.start()
        before = data[max(0, start - 24) : start].rstrip()
        # A key's closing quote tells `"args": {` from a log prefix such as `stdout: {`.
        if not (before.endswith(b":") and before[:-1].rstrip().endswith(b'"')):
            yield start


class Chunk(NamedTuple):
    data: bytes
    is_last: bool


class FileRange(NamedTuple):
    path: Path
    start: int
    end: int
    is_last: bool


def _too_long() -> OrtviewError:
    return OrtviewError(
        f"No new event begins within {schema.EVENT_BYTES >> 20} MB, which is ortview's limit "
        "for one event. ONNX Runtime's take a few kB."
    )


@dataclass
class Start:
    prelude: bytes  # whatever precedes the first event
    rest: Iterator[bytes] | None  # None if there is no event


def find_first_event(blocks: Iterator[bytes]) -> Start:
    buffer = bytearray()
    for block in blocks:
        searched = max(0, len(buffer) - _OPENING_BYTES)
        buffer += block
        start = next(event_starts(buffer, searched), None)
        if start is not None:
            return Start(bytes(buffer[:start]), chain([bytes(buffer[start:])], blocks))
        if len(buffer) > schema.EVENT_BYTES:
            break
    return Start(bytes(buffer), None)


def chunks(blocks: Iterator[bytes], chunk_bytes: int) -> Iterator[Chunk]:
    """Chunks of about `chunk_bytes`. The blocks must begin with an event."""
    buffer = bytearray()
    searched = chunk_bytes
    for block in blocks:
        buffer += block
        while len(buffer) > searched:
            cut = next(event_starts(buffer, searched), None)
            if cut is None:
                searched = max(chunk_bytes, len(buffer) - _OPENING_BYTES)
                if searched - chunk_bytes > schema.EVENT_BYTES:
                    raise _too_long()
                break
            yield Chunk(bytes(memoryview(buffer)[:cut]), is_last=False)
            del buffer[:cut]
            searched = chunk_bytes
    yield Chunk(bytes(buffer), is_last=True)


def file_ranges(path: Path, start: int, range_bytes: int) -> Iterator[FileRange]:
    """Ranges of whole events, found by seeking, so that only the workers read the file."""
    size = path.stat().st_size
    with path.open("rb") as file:
        while start < size:
            end, window = size, 1 << 14
            # Begin a little early, to see what precedes a candidate.
            lead = min(32, range_bytes)
            while start + range_bytes < size:
                file.seek(start + range_bytes - lead)
                data = file.read(window)
                cut = next(event_starts(data, lead), None)
                if cut is not None:
                    end = start + range_bytes - lead + cut
                if cut is not None or len(data) < window:
                    break
                if window > schema.EVENT_BYTES:
                    raise _too_long()
                window = min(window * 8, schema.EVENT_BYTES + 1)
            yield FileRange(path, start, end, is_last=end == size)
            start = end


def read_range(part: FileRange) -> Chunk:
    with part.path.open("rb") as file:
        file.seek(part.start)
        return Chunk(file.read(part.end - part.start), part.is_last)
