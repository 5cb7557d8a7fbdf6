"""Open an application: the folder that `ortview run` wrote, or plain profiles on one clock."""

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

from ortview.analysis.application.application import RUNS, SAMPLES, App, Session
from ortview.core import manifest, units
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.core.manifest import Manifest, StoredSession
from ortview.core.ort import providers
from ortview.core.ort.settings import SPINNING
from ortview.core.trace import Notice, Trace
from ortview.reader import workers
from ortview.reader.cache import read_cached
from ortview.reader.folder import in_run_order, is_application, profiles_in
from ortview.reader.read import PARALLEL_ABOVE_BYTES, Progress

_READERS = 3
# ORT ends a file's name with the local time at which profiling began.
_NAME_AND_TIME = re.compile(r"(.*?)_*(\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d)(?:_(\d{3}))?\.json")
_DEFAULT_PREFIX = "onnxruntime_profile"
# As a shell reports SIGHUP, SIGINT and SIGTERM.
_ASKED_TO_END = (129, 130, 143)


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
            Path(trace.metadata.model_name).stem
            if trace.metadata and trace.metadata.model_name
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
    is_spinning = not (trace.metadata and trace.metadata.options.get(SPINNING) == "0")
    runs = own_runs(trace, offset_us)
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
    for path in sorted(traces, key=lambda path: origins.get(path, (float("inf"),))):
        name = _plain_name(path, traces[path], [session.name for session in sessions])
        if path in origins:
            offset_us = origins[path][0] - first_us
        else:
            offset_us = max(map(_end_us, sessions), default=0)
            message = f"{path.name} has no time in its name, so it is placed after the others."
            warnings.append(Notice("no-clock", message))
        sessions.append(_plain_session(name, path, traces[path], offset_us))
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


def _stored_session(
    stored: StoredSession,
    profile: Trace | OrtviewError | None,
    folder: Path,
    warnings: list[Notice],
) -> Session:
    runs = pl.DataFrame(stored.runs, RUNS, orient="row").sort("start_us")
    if isinstance(profile, Trace):
        warnings += notices_of(stored.name, profile)
        is_full = any(notice.id == "event-limit" for notice in profile.warnings)
        if (is_full or stored.has_reached_event_limit) and len(profile.runs) < len(runs):
            message = (
                f"{stored.name}: all {len(runs):,} runs were timed, but only the first "
                f"{len(profile.runs):,} have nodes, because of the limit on events."
            )
            warnings.append(Notice("event-limit", message))
        if profile.runs["complete"].sum() > len(runs):  # a killed process logs its runs late
            runs = own_runs(profile, stored.offset_us)
    else:
        why = str(profile).rstrip(".") if profile else stored.why_no_file
        message = f"{stored.name}: its runs are timed, but it has no nodes. {why}."
        warnings.append(Notice("no-nodes", message))
    if stored.failed_runs:
        message = f"{stored.name}: {stored.failed_runs:,} of {len(runs):,} runs raised an error."
        warnings.append(Notice("failed-runs", message))
    kept = [folder / Path(name).name for name in stored.kept]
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
        stored.failed_runs,
        stored.gil_wait_us,
        stored.usage,
        next((path for path in kept if path.suffix == ".inputs"), None),
        stored.why_not_tunable,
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
    profiles = dict(zip(files, read_all(list(files.values()), progress), strict=True))
    warnings = [
        Notice("watcher", f"The recording may be incomplete: ortview's watcher raised {fault}.")
        for fault in stored.faults
    ]
    if stored.has_unseen_sessions:
        message = (
            "The program also loaded ONNX Runtime in native code, and ortview could not see the "
            "sessions there. Their time is counted as outside the sessions."
        )
        warnings.append(Notice("unseen-sessions", message))
    sessions = [
        _stored_session(session, profiles.get(session.file or ""), folder, warnings)
        for session in stored.sessions
    ]
    kept = [folder / Path(name).name for session in stored.sessions for name in session.kept]
    return App(
        stored.program,
        stored.wall_us,
        by_time(sessions),
        warnings,
        [folder / manifest.FILE_NAME, *files.values(), *kept],
        stored.places,
        pl.DataFrame(stored.samples, SAMPLES, orient="row"),
        stored.cores,
        stored.exit_status,
        cpu_us=stored.cpu_us,
        was_stopped=stored.was_stopped or stored.exit_status in _ASKED_TO_END,
        has_unseen_sessions=stored.has_unseen_sessions,
    )


def open_application(named: Sequence[StrPath], progress: Progress | None = None) -> App:
    if len(named) == 1 and is_application(user_path(named[0])):
        return open_folder(user_path(named[0]), progress)
    return open_plain(named, progress)
