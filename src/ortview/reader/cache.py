"""Keep the tables of large profiles in the user's cache folder, and read a file's start early.

An entry is a row of parts, each after its length and checksum. Its name is a hash of the file's
identity and the reader's code, so no other file or release finds it. A failure costs only time.
"""

import hashlib
import io
import os
import stat
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import platformdirs
import polars as pl

from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.files import replacing, user_path
from ortview.core.metadata import Metadata
from ortview.core.trace import Array, Notice, PoolStates, Trace
from ortview.core.version import __version__
from ortview.reader import workers
from ortview.reader.read import Progress, read
from ortview.reader.source import Source, opened

SWITCH = "ORTVIEW_NO_CACHE"
FEWEST_EVENTS = 50_000
MOST_BYTES = 2 << 30
_TABLES = ("calls", "nodes", "shapes", "runs", "device", "startup", "layers")
_SAMPLED_BYTES, _CHECKSUM_BYTES = 1 << 16, 4
_ABANDONED_AFTER_S = 3600
_PREVIEW_BYTES, _MOST_PREVIEW_BYTES = 6 << 20, 24 << 20
_FEWEST_PREVIEW_RUNS = 3
_WORTH_A_PREVIEW = 0.1  # it may take up this share of the file
_RUN_END = b'"model_run"'


class _Header(msgspec.Struct):
    events: int
    device_shift_us: int
    warnings: list[tuple[str, str]]
    metadata: Metadata | None
    counts_from_zero: bool
    session_number: int | None
    thread_ids: tuple[int, ...]


@cache
def _release() -> bytes:
    package = Path(__file__).parent.parent
    sources = sorted(path for name in ("core", "reader") for path in (package / name).rglob("*.py"))
    code = b"".join(path.read_bytes() for path in sources)
    return hashlib.sha256(f"{__version__} {pl.__version__}".encode() + code).digest()


def entry_of(path: Path) -> Path | None:
    """Return the cache entry in which a file's tables are, or would go, as the file is now."""
    if os.environ.get(SWITCH):
        return None
    with suppress(OSError, ValueError):
        if not stat.S_ISREG((status := path.stat()).st_mode):
            return None
        with path.open("rb") as file:
            ends = file.read(_SAMPLED_BYTES)
            file.seek(max(status.st_size - _SAMPLED_BYTES, 0))
            ends += file.read(_SAMPLED_BYTES)
        marks = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        key = hashlib.sha256(_release() + repr(marks).encode() + ends).hexdigest()
        return platformdirs.user_cache_path("ortview") / f"{key[:32]}.tables"
    return None


def _is_private(folder: Path) -> bool:
    status = folder.stat()
    return not hasattr(os, "getuid") or (
        status.st_uid == os.getuid() and not status.st_mode & 0o077
    )


def _read_parts(entry: Path) -> Iterator[bytes]:
    with entry.open("rb") as file:
        while lead := file.read(8 + _CHECKSUM_BYTES):
            size = int.from_bytes(lead[:8], "little")
            part = file.read(min(size, MOST_BYTES))
            if zlib.crc32(part) != int.from_bytes(lead[8:], "little") or len(part) != size:
                raise ValueError("damaged")
            yield part


def load(entry: Path, path: Path) -> Trace | None:
    with suppress(OSError, ValueError, StopIteration, MemoryError, pl.exceptions.PolarsError):
        if not _is_private(entry.parent):
            return None
        parts = _read_parts(entry)
        header = msgspec.json.decode(next(parts), type=_Header)
        tasks, cores = np.load(io.BytesIO(next(parts))), np.load(io.BytesIO(next(parts)))
        tables = {name: pl.read_ipc(next(parts)).rechunk() for name in _TABLES}
        with suppress(OSError):
            entry.touch()  # the least recently used go first
        metadata = header.metadata
        return Trace(
            name=path.name,
            paths=(path,),
            pool=PoolStates(tasks, cores, header.counts_from_zero, header.session_number),
            events=header.events,
            device_shift_us=header.device_shift_us,
            warnings=tuple(Notice(*notice) for notice in header.warnings),
            metadata=metadata,
            modules=metadata.modules if metadata else {},
            peaks=metadata.peaks if metadata else None,
            origin_unix_ns=metadata.origin_unix_ns if metadata else None,
            thread_ids=header.thread_ids,
            **tables,  # type: ignore[arg-type]
        )
    return None


def _parts(trace: Trace) -> Iterator[bytes | memoryview]:
    pool = trace.pool
    header = _Header(
        trace.events,
        trace.device_shift_us,
        [(notice.id, notice.message) for notice in trace.warnings],
        trace.metadata,
        pool.counts_from_zero,
        pool.session_number,
        trace.thread_ids,
    )
    yield msgspec.json.encode(header)
    arrays: list[Array] = [pool.tasks, pool.cores]
    for array in arrays:
        np.save(buffer := io.BytesIO(), array)
        yield buffer.getbuffer()
    for name in _TABLES:
        getattr(trace, name).write_ipc(buffer := io.BytesIO(), compression="lz4")
        yield buffer.getbuffer()


def _make_room(folder: Path) -> None:
    found = [(path, path.stat()) for path in folder.iterdir()]
    used_bytes = 0
    for path, status in sorted(found, key=lambda one: -one[1].st_mtime):
        is_abandoned = (
            path.suffix != ".tables" and time.time() - status.st_mtime > _ABANDONED_AFTER_S
        )
        used_bytes += status.st_size
        if used_bytes > MOST_BYTES or is_abandoned:
            path.unlink(missing_ok=True)


def save(entry: Path, trace: Trace) -> None:
    """Under another name first, so that two processes can do so at once."""
    if trace.is_layer_file or len(trace.paths) != 1:
        return
    with suppress(OSError, MemoryError):
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _is_private(entry.parent):
            return
        with replacing(entry) as scratch, scratch.open("wb") as file:
            scratch.chmod(0o600)
            for part in _parts(trace):
                file.write(len(part).to_bytes(8, "little"))
                file.write(zlib.crc32(part).to_bytes(_CHECKSUM_BYTES, "little"))
                file.write(part)
        _make_room(entry.parent)


def _lone_path(sources: Sequence[Source]) -> Path | None:
    if len(sources) == 1 and isinstance(sources[0], str | os.PathLike) and sources[0] != "-":
        return user_path(sources[0])
    return None


def read_cached(
    sources: Sequence[Source],
    progress: Progress | None = None,
    pool: workers.ReaderPool | None = None,
) -> Trace:
    path = _lone_path(sources)
    entry = path and entry_of(path)
    if path is None or entry is None:
        return read(sources, progress, pool=pool)
    if trace := load(entry, path):
        return trace
    trace = read(sources, progress, pool=pool)
    if trace.events >= FEWEST_EVENTS and entry_of(path) == entry:  # it did not change
        save(entry, trace)
    return trace


def preview(sources: Sequence[Source]) -> Trace | None:
    """Return the first runs of a large file, with a warning that says so.

    None if it is not large.
    """
    path = _lone_path(sources)
    if path is None or not os.path.isfile(path):  # noqa: PTH113  (never raises)
        return None
    with suppress(OrtviewError), opened(path) as file:
        start, runs = bytearray(), 0
        for block in file.blocks():
            start += block
            runs += block.count(_RUN_END)
            if file.stream.position > _WORTH_A_PREVIEW * (file.size_bytes or 0):
                return None
            has_enough = runs >= _FEWEST_PREVIEW_RUNS and len(start) >= _PREVIEW_BYTES
            if has_enough or len(start) >= _MOST_PREVIEW_BYTES:
                break
        if runs and (end := start.find(b"\n", start.rfind(_RUN_END))) > 0:
            trace = read([bytes(start[:end]).rstrip(b",\r") + b"\n]\n"], worker_count=0)
            first = units.count(len(trace.runs), "run")
            message = f"Still reading. For now, every figure covers only the first {first}."
            return replace(trace, name=path.name, warnings=(Notice("partial", message),))
    return None
