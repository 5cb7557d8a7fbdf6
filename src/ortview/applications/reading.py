"""Read many sessions' profiles at once."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from ortview.applications.application import Session
from ortview.core.errors import OrtviewError
from ortview.core.trace import Notice, Trace
from ortview.reader import workers
from ortview.reader.opening import read_cached
from ortview.reader.read import PARALLEL_ABOVE_BYTES, Progress

_READERS = 3


def read_all(paths: list[Path], progress: Progress | None) -> list[Trace | OrtviewError]:
    def attempt(path: Path) -> Trace | OrtviewError:
        try:
            return read_cached([path], pool=pool)
        except OrtviewError as error:
            return error

    size_bytes = sum(path.stat().st_size for path in paths if os.path.isfile(path))  # noqa: PTH113
    count = workers.usable_workers() if size_bytes > PARALLEL_ABOVE_BYTES else 0
    pool, threads = workers.ReaderPool(count) if count else None, ThreadPoolExecutor(_READERS)
    found: list[Trace | OrtviewError] = []
    try:
        for result in threads.map(attempt, paths):
            found.append(result)
            if progress:
                events = sum(one.events for one in found if isinstance(one, Trace))
                progress(events, len(found) / len(paths))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        if pool:
            pool.close()
    return found


def own_runs(trace: Trace, offset_us: int) -> pl.DataFrame:
    thread = pl.col("thread").rank("dense").cast(pl.Int32) - 1
    return trace.runs.select(pl.col("start_us") + offset_us, "dur_us", thread)


def notices_of(name: str, trace: Trace) -> list[Notice]:
    return [Notice(notice.id, f"{name}: {notice.message}") for notice in trace.warnings]


def by_time(sessions: list[Session]) -> list[Session]:
    return sorted(sessions, key=lambda session: -session.total_us)
