"""Open an application's folder, or lay plain profiles on one clock."""

import os
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
import polars as pl

from ortview.applications.application import RUNS, SAMPLES, App, Session
from ortview.core import manifest, units
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.core.manifest import Manifest, StoredSession
from ortview.core.trace import Notice, Trace
from ortview.ort import providers
from ortview.ort.settings import SPINNING
from ortview.reader import workers
from ortview.reader.folder import in_run_order, is_application, profiles_in
from ortview.reader.opening import read_cached
from ortview.reader.read import PARALLEL_ABOVE_BYTES, Progress

# ORT ends a file's name with the local time at which profiling began.
_NAME_AND_TIME = re.compile(r"(.*?)_*(\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d)(?:_(\d{3}))?\.json")
_DEFAULT_PREFIX = "onnxruntime_profile"
_READERS = 3


def _read_all(paths: list[Path], progress: Progress | None) -> list[Trace | OrtviewError]:
    def attempt(path: Path) -> Trace | OrtviewError:
        try:
            return read_cached([path], pool=pool)
        except OrtviewError as error:
            return error

    size_bytes = sum(path.stat().st_size for path in paths if os.path.isfile(path))  # noqa: PTH113
    count = workers.usable_workers() if size_bytes > PARALLEL_ABOVE_BYTES else 0
    pool, threads = workers.Pool(count) if count else None, ThreadPoolExecutor(_READERS)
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


def _own_runs(trace: Trace, offset_us: int) -> pl.DataFrame:
    thread = pl.col("thread").rank("dense").cast(pl.Int32) - 1
    return trace.runs.select(pl.col("start_us") + offset_us, "dur_us", thread)


def _notices_of(name: str, trace: Trace) -> list[Notice]:
    return [Notice(notice.id, f"{name}: {notice.message}") for notice in trace.warnings]


def _by_time(sessions: list[Session]) -> list[Session]:
    return sorted(sessions, key=lambda session: -session.total_us)


def _stored_session(
    stored: StoredSession, profile: Trace | OrtviewError | None, warnings: list[Notice]
) -> Session:
    runs = pl.DataFrame(stored.runs, RUNS, orient="row").sort("start_us")
    if isinstance(profile, Trace):
        warnings += _notices_of(stored.name, profile)
        if any(notice.id == "event-limit" for notice in profile.warnings):
            message = f"{stored.name}: its later runs are timed all the same, without their nodes."
            warnings.append(Notice("event-limit", message))
        if profile.runs["complete"].sum() > len(runs):  # as with run_async, which is not wrapped
            runs = _own_runs(profile, stored.offset_us)
    else:
        why = str(profile).rstrip(".") if profile else stored.why_no_file
        message = f"{stored.name}: its runs are timed, but it has no nodes. {why}."
        warnings.append(Notice("no-nodes", message))
    return Session(
        stored.name,
        stored.file,
        profile if isinstance(profile, Trace) else None,
        stored.offset_us,
        runs,
        stored.created,
        stored.model_key,
        stored.pid,
        stored.providers,
        stored.is_spinning,
    )


def _read_manifest(folder: Path) -> Manifest:
    try:
        content = (folder / manifest.FILE_NAME).read_bytes()
        version = msgspec.json.decode(content, type=dict[str, msgspec.Raw]).get("version")
        if version and msgspec.json.decode(version, type=int) > manifest.VERSION:
            raise OrtviewError(f"{manifest.FILE_NAME} is from a newer ortview")
        found = msgspec.json.decode(content, type=Manifest)
    except OSError as error:
        raise OrtviewError(f"{manifest.FILE_NAME} cannot be read ({error.strerror})") from error
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise OrtviewError(f"{manifest.FILE_NAME} is damaged") from error
    if any(place >= len(found.places) for _, _, place, _ in found.samples):
        raise OrtviewError(f"{manifest.FILE_NAME} is damaged")
    return found


def open_folder(folder: Path, progress: Progress | None = None) -> App:
    """One that `ortview run` wrote."""
    try:
        stored = _read_manifest(folder)
    except OrtviewError as error:
        app = open_plain([folder], progress)
        message = f"{error}, so the program's own time is unknown, and only the profiles are shown."
        app.warnings.insert(0, Notice("no-manifest", message))
        return app
    # Only files beside it, whatever a manifest may say.
    files = {one.file: folder / Path(one.file).name for one in stored.sessions if one.file}
    profiles = dict(zip(files, _read_all(list(files.values()), progress), strict=True))
    warnings = [Notice("watcher", f"ortview's watcher met {fault}.") for fault in stored.faults]
    sessions = [
        _stored_session(one, profiles.get(one.file or ""), warnings) for one in stored.sessions
    ]
    return App(
        stored.program,
        stored.wall_us,
        _by_time(sessions),
        warnings,
        [folder / manifest.FILE_NAME, *files.values()],
        stored.places,
        pl.DataFrame(stored.samples, SAMPLES, orient="row"),
        stored.cores,
        stored.exit_status,
    )


def _origin(path: Path, trace: Trace) -> tuple[int, int] | None:
    """When its clock began, as Unix microseconds, and to within how many."""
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
            Path(trace.facts.model_name).stem
            if trace.facts and trace.facts.model_name
            else "session"
        )
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name


def _plain_session(name: str, path: Path, trace: Trace, offset_us: int) -> Session:
    created = None
    if len(trace.startup):
        end_us = int((trace.startup["start_us"] + trace.startup["dur_us"]).to_numpy().max())
        created = offset_us + trace.startup["start_us"][0], end_us - trace.startup["start_us"][0]
    used = trace.nodes["provider"].unique().sort().to_list()
    used.sort(key=lambda provider: not providers.is_accelerator(provider))
    # A session that never ran has no nodes to know its model by.
    model_key = str(trace.nodes["name"].hash().sum()) if len(trace.nodes) else name
    is_spinning = not (trace.facts and trace.facts.options.get(SPINNING) == "0")
    runs = _own_runs(trace, offset_us)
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
    return int(max([session.offset_us, sum(session.created or (0,)), *ends_us]))


def open_plain(named: Sequence[StrPath], progress: Progress | None = None) -> App:
    """Any profiles of one program, or folders of them."""
    paths: list[Path] = []
    for path in map(user_path, named):
        paths += [one.path for one in in_run_order(profiles_in(path))] if path.is_dir() else [path]
    warnings: list[Notice] = []
    traces: dict[Path, Trace] = {}
    for path, result in zip(paths, _read_all(paths, progress), strict=True):
        if isinstance(result, Trace):
            traces[path] = result
        else:
            warnings.append(Notice("unread", f"Left out: {result}"))
    if not traces:
        raise OrtviewError(warnings[0].message.removeprefix("Left out: "))
    origins = {path: found for path in traces if (found := _origin(path, traces[path]))}
    first_us = min((origin_us for origin_us, _ in origins.values()), default=0)
    sessions: list[Session] = []
    for path in sorted(traces, key=lambda path: origins.get(path, (float("inf"),))):
        name = _plain_name(path, traces[path], [session.name for session in sessions])
        if path in origins:
            offset_us = origins[path][0] - first_us
        else:
            offset_us = max(map(_end_us, sessions), default=0)
            message = f"{path.name} has no time in its name, so it is laid after the others."
            warnings.append(Notice("no-clock", message))
        sessions.append(_plain_session(name, path, traces[path], offset_us))
        warnings += _notices_of(name, traces[path])
    error_us = max((error_us for _, error_us in origins.values()), default=0)
    note = "The time before the first session and after the last run is unknown."
    if error_us:
        within = units.duration(error_us)
        note = f"Sessions are placed by their files' names, to within {within}. {note}"
    name = (
        user_path(named[0]).absolute().name if len(named) == 1 else units.count(len(traces), "file")
    )
    wall_us = max(map(_end_us, sessions))
    return App(name, wall_us, _by_time(sessions), warnings, paths, clock_note=note)


def open_application(named: Sequence[StrPath], progress: Progress | None = None) -> App:
    if len(named) == 1 and is_application(user_path(named[0])):
        return open_folder(user_path(named[0]), progress)
    return open_plain(named, progress)
