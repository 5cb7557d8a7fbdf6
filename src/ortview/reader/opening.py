"""Read what a user names: from the cache if it is there, and a large file's start early."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.files import user_path
from ortview.core.trace import Notice, Trace
from ortview.reader import store, workers
from ortview.reader.read import Progress, read
from ortview.reader.source import Source, opened

_PREVIEW_BYTES, _MOST_PREVIEW_BYTES = 6 << 20, 24 << 20
_FEWEST_PREVIEW_RUNS = 3
_WORTH_A_PREVIEW = 0.1  # it may take up this share of the file
_RUN_END = b'"model_run"'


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
    entry = path and store.entry_of(path)
    if path is None or entry is None:
        return read(sources, progress, pool=pool)
    if trace := store.load(entry, path):
        return trace
    trace = read(sources, progress, pool=pool)
    if trace.events >= store.FEWEST_EVENTS and store.entry_of(path) == entry:  # it did not change
        store.save(entry, trace)
    return trace


def preview(sources: Sequence[Source]) -> Trace | None:
    """The first runs of a large file, with a warning that says so. None if it is not large."""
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
