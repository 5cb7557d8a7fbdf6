"""Open plain profiles as an application, on one clock."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

import polars as pl

from ortview.analysis.application.application import App, Session
from ortview.analysis.application.records import plain_runs
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.core.ort import providers
from ortview.core.ort.settings import SPINNING
from ortview.core.trace import Notice, Trace
from ortview.reader import workers
from ortview.reader.cache import read_cached
from ortview.reader.folder import in_run_order, profiles_in
from ortview.reader.read import PARALLEL_ABOVE_BYTES, Progress

_READERS = 3
# ORT ends a file's name with the local time at which profiling began.
_NAME_AND_TIME = re.compile(r"(.*?)_*(\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d)(?:_(\d{3}))?\.json")
_DEFAULT_PREFIX = "onnxruntime_profile"

ThreadNumbers = defaultdict[int, int]  # across a program, by the operating system's ids


def read_all(paths: list[Path], progress: Progress | None) -> list[Trace | OrtviewError]:
    def attempt(path: Path) -> Trace | OrtviewError:
        try:
            return read_cached([path], pool=pool)
        except OrtviewError as error:
            return error

    size_bytes = sum(path.stat().st_size for path in paths if os.path.isfile(path))  # noqa: PTH113
    readers = workers.usable_workers() if size_bytes > PARALLEL_ABOVE_BYTES else 0
    pool, threads = workers.ReaderPool(readers) if readers else None, ThreadPoolExecutor(_READERS)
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


def thread_numbering(first: int = 0) -> ThreadNumbers:
    """Give a mapping that numbers each thread id when it is first looked up."""
    return defaultdict(count(first).__next__)


def own_runs(trace: Trace, offset_us: int, threads: ThreadNumbers) -> pl.DataFrame:
    """Take a session's runs from its profile, on the program's clock and with its threads."""
    callers = trace.runs["thread"].unique(maintain_order=True)
    numbers = {caller: threads[trace.thread_ids[caller]] for caller in callers}
    thread = pl.col("thread").replace(numbers)
    return plain_runs(trace.runs.select(pl.col("start_us") + offset_us, "dur_us", thread))


def notices_of(name: str, trace: Trace) -> list[Notice]:
    return [Notice(notice.id, f"{name}: {notice.message}") for notice in trace.warnings]


def by_time(sessions: list[Session]) -> list[Session]:
    return sorted(sessions, key=lambda session: -session.total_us)


def _origin(path: Path, trace: Trace) -> tuple[int, int] | None:
    """Return when a profile's clock began, in Unix microseconds, and the error of that time."""
    if trace.origin_unix_ns is not None:
        return trace.origin_unix_ns // 1000, 0
    if named := _NAME_AND_TIME.match(path.name):
        with suppress(ValueError, OverflowError):
            seconds = time.mktime(datetime.strptime(named[2], "%Y-%m-%d_%H-%M-%S").timetuple())
            return int(seconds) * 10**6 + int(named[3] or 0) * 1000, 1000 if named[3] else 10**6
    return None


def _plain_name(path: Path, trace: Trace, taken: list[str]) -> str:
    named = _NAME_AND_TIME.match(path.name)
    stem = named[1] if named else path.name.partition(".json")[0]
    if stem in ("", _DEFAULT_PREFIX):
        stem = (
            Path(trace.metadata.model_name).stem
            if trace.metadata and trace.metadata.model_name
            else "session"
        )
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name


def _plain_session(
    name: str, path: Path, trace: Trace, offset_us: int, threads: ThreadNumbers
) -> Session:
    created = None
    if len(trace.startup):
        end_us = int((trace.startup["start_us"] + trace.startup["dur_us"]).to_numpy().max())
        created = offset_us + trace.startup["start_us"][0], end_us - trace.startup["start_us"][0]
    used = trace.nodes["provider"].unique().sort().to_list()
    used.sort(key=lambda provider: not providers.is_accelerator(provider))
    # A session that never ran has no nodes to know its model by.
    model_key = str(trace.nodes["name"].hash().sum()) if len(trace.nodes) else name
    is_spinning = not (trace.metadata and trace.metadata.options.get(SPINNING) == "0")
    runs = own_runs(trace, offset_us, threads)
    return Session(
        name,
        path.name,
        trace,
        offset_us,
        runs,
        created,
        model_key,
        None,
        used,
        is_spinning,
    )


def _end_us(session: Session) -> int:
    ends_us = (session.runs["start_us"] + session.runs["dur_us"]).to_list()
    if session.created:
        start_us, dur_us = session.created
        ends_us.append(start_us + dur_us)
    return int(max([session.offset_us, *ends_us]))


def open_plain(named: Sequence[StrPath], progress: Progress | None = None) -> App:
    """Any profiles of one program, or folders of them."""
    paths: list[Path] = []
    for path in map(user_path, named):
        paths += [one.path for one in in_run_order(profiles_in(path))] if path.is_dir() else [path]
    errors: list[OrtviewError] = []
    traces: dict[Path, Trace] = {}
    for path, result in zip(paths, read_all(paths, progress), strict=True):
        if isinstance(result, Trace):
            traces[path] = result
        else:
            errors.append(result)
    if not traces:
        raise errors[0]
    warnings = [Notice("unread", f"Left out: {error}") for error in errors]
    origins = {path: found for path in traces if (found := _origin(path, traces[path]))}
    first_us = min((origin_us for origin_us, _ in origins.values()), default=0)
    sessions: list[Session] = []
    threads = thread_numbering()
    for path in sorted(traces, key=lambda path: origins.get(path, (float("inf"),))):
        name = _plain_name(path, traces[path], [session.name for session in sessions])
        if path in origins:
            offset_us = origins[path][0] - first_us
        else:
            offset_us = max(map(_end_us, sessions), default=0)
            message = f"{path.name} has no time in its name, so it is placed after the others."
            warnings.append(Notice("no-clock", message))
        sessions.append(_plain_session(name, path, traces[path], offset_us, threads))
        warnings += notices_of(name, traces[path])
    error_us = max((error_us for _, error_us in origins.values()), default=0)
    note = "The time before the first session and after the last run is unknown."
    if error_us:
        within = units.duration(error_us)
        note = f"Sessions are placed by their files' names, to within {within}. {note}"
    name = (
        user_path(named[0]).absolute().name if len(named) == 1 else units.count(len(traces), "file")
    )
    wall_us = max(map(_end_us, sessions))
    return App(name, wall_us, by_time(sessions), warnings, paths, clock_note=note)
