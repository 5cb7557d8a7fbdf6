"""Read the folder that `ortview run` wrote, or is still writing."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from ortview.analysis.application import records
from ortview.analysis.application.application import App, Session
from ortview.analysis.application.loading import (
    by_time,
    notices_of,
    open_plain,
    own_runs,
    read_all,
    thread_numbering,
)
from ortview.core import manifest
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.core.manifest import Manifest, RecordFile, StoredSession
from ortview.core.trace import Notice, Trace
from ortview.reader.folder import is_application
from ortview.reader.read import Progress, read

# As a shell reports SIGHUP, SIGINT and SIGTERM.
_ASKED_TO_END = (129, 130, 143)
_FOLLOWED_ROWS = 20_000
# A view that follows the folder spends about this share of its time on profiles that have grown.
_SHARE_FOR_PROFILES = 0.01
_UNFINISHED = Notice(
    "unfinished", "The recording was not finished, so it lacks its end and the exit status."
)
_UNSEEN = Notice(
    "unseen-sessions",
    "The program also loaded ONNX Runtime in native code, and ortview could not see the sessions "
    "there. Their time is counted as outside the sessions.",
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


def _of_version_1(stored: Manifest) -> list[pl.DataFrame]:
    """Give the runs, the samples and the memory of a folder that has them in its manifest."""
    runs = [records.empty(manifest.RUNS)]
    for number, session in enumerate(stored.sessions):
        own = pl.DataFrame(session.runs, ["start_us", "dur_us", "thread"], orient="row")
        padding = session.usage.mask_zeros / (session.usage.mask_values or 1)
        runs += [records.plain_runs(own, number, padding)] if session.runs else []
    samples = pl.DataFrame(stored.samples, records.empty(manifest.SAMPLES).schema, orient="row")
    return [pl.concat(runs), samples, records.empty(manifest.MEMORY)]


def _read_growing(path: Path) -> Trace | OrtviewError:
    """Read a profile up to its last whole run, since the next may be being added."""
    try:
        content = path.read_bytes()
        if not content.endswith(b"}\n]\n"):
            whole = content.rpartition(b"\n")[0]
            end = whole.find(b"\n", whole.rfind(b'"model_run"'))
            content = (whole[:end] if end > 0 else whole).rstrip(b",\r\n]") + b"\n]\n"
        return replace(read([content], worker_count=0), name=path.name, paths=(path,))
    except OSError as error:
        return OrtviewError(f"{path.name} cannot be read ({error.strerror})")
    except OrtviewError as error:
        return error


def _session_notices(
    stored: StoredSession, profile: Trace | OrtviewError | None, timed: int
) -> list[Notice]:
    name, notices = stored.name, []
    if isinstance(profile, Trace):
        notices += notices_of(name, profile)
        is_full = any(notice.id == "event-limit" for notice in profile.warnings)
        has_ended = stored.has_reached_event_limit and (stored.why_not_sampled or stored.runs)
        if (is_full or has_ended) and len(profile.runs) < timed:
            message = (
                f"{name}: all {timed:,} runs were timed, but only the first {len(profile.runs):,} "
                "have nodes, because of the limit on events."
            )
            why = f" {stored.why_not_sampled}." if stored.why_not_sampled else ""
            notices.append(Notice("event-limit", message + why))
    else:
        why = str(profile).rstrip(".") if profile else str(stored.why_no_file)
        why += f". {stored.why_not_sampled}" if stored.why_not_sampled and not profile else ""
        notices.append(
            Notice("no-nodes", f"{name}: its runs are timed, but it has no nodes. {why}.")
        )
    if timed < stored.run_count:
        lost = f"{stored.run_count - timed:,} of its {stored.run_count:,} runs"
        notices.append(
            Notice("lost-runs", f"{name}: {lost} are missing from {manifest.RUNS.name}.")
        )
    if stored.failed_runs:
        message = f"{name}: {stored.failed_runs:,} of {timed:,} runs raised an error."
        notices.append(Notice("failed-runs", message))
    return notices


class _Profile(NamedTuple):
    result: Trace | OrtviewError
    size_bytes: int
    due_s: float


class FolderReader:
    """Each reading takes up only what the folder has gained since the last."""

    def __init__(self, folder: Path, is_following: bool = False) -> None:
        self._folder, self._is_following = folder, is_following
        self._tails = {kind.name: records.Tail(folder, kind) for kind in manifest.RECORD_FILES}
        self._profiles: dict[Path, _Profile] = {}

    def _records(self, kind: RecordFile, warnings: list[Notice]) -> pl.DataFrame:
        tail = self._tails[kind.name]
        try:
            tail.read_on()
        except OSError as error:
            warnings.append(Notice("unread", f"{kind.name} cannot be read ({error.strerror})."))
        if self._is_following and len(tail.rows) > _FOLLOWED_ROWS:
            tail.rows = records.THINNING[kind.name](tail.rows, _FOLLOWED_ROWS)
        return tail.rows

    def _growing_profile(self, path: Path, count: int) -> Trace | OrtviewError:
        size_bytes, known = 0, self._profiles.get(path)
        with suppress(OSError):
            size_bytes = path.stat().st_size
        if known is None or (known.size_bytes != size_bytes and time.monotonic() > known.due_s):
            start_s, result = time.monotonic(), _read_growing(path)
            pause_s = count * (time.monotonic() - start_s) / _SHARE_FOR_PROFILES
            known = self._profiles[path] = _Profile(result, size_bytes, start_s + pause_s)
        return known.result

    def _session(
        self, stored: StoredSession, calls: pl.DataFrame, profile: Trace | OrtviewError | None
    ) -> Session:
        trace = profile if isinstance(profile, Trace) else None
        kept = [self._folder / Path(name).name for name in stored.kept]
        return Session(
            *(stored.name, stored.file, trace, stored.offset_us, calls.sort("start_us")),
            *(stored.created, stored.model_key, stored.pid, stored.providers, stored.is_spinning),
            *(stored.failed_runs, stored.gil_wait_us, stored.usage),
            next((path for path in kept if path.suffix == ".inputs"), None),
            stored.why_not_tunable,
        )

    def read(self, progress: Progress | None = None) -> App:
        folder = self._folder
        try:
            stored = _read_manifest(folder)
        except OrtviewError as error:
            app = open_plain([folder], progress)
            lack = "so the program's own time is unknown, and only the profiles are shown"
            app.warnings.insert(0, Notice("no-manifest", f"{error}, {lack}."))
            return app
        is_live = stored.is_being_written(time.time_ns())
        warnings = [_UNFINISHED] if stored.is_live and not is_live else []
        for fault in stored.faults:
            message = f"The recording may be incomplete: ortview's watcher raised {fault}."
            warnings.append(Notice("watcher", message))
        warnings += [_UNSEEN] if stored.has_unseen_sessions else []
        runs, samples, memory = (
            _of_version_1(stored)
            if stored.version == 1
            else [self._records(kind, warnings) for kind in manifest.RECORD_FILES]
        )
        # Only files beside it, whatever a manifest may say.
        files = {one.file: folder / Path(one.file).name for one in stored.sessions if one.file}
        if stored.is_live:
            profiles = {name: self._growing_profile(files[name], len(files)) for name in files}
        else:
            profiles = dict(zip(files, read_all(list(files.values()), progress), strict=True))
        runs = runs.filter(pl.col("dur_us") >= 0, pl.col("weight") > 0)
        by_session, sessions = runs.partition_by("session", as_dict=True), []
        unlogged_threads = thread_numbering(int(runs["thread"].to_numpy().max(initial=-1)) + 1)
        for number, one in enumerate(stored.sessions):
            calls, profile = by_session.get((number,), runs.clear()), profiles.get(one.file or "")
            timed = int(calls["weight"].sum())
            warnings += _session_notices(one, profile, timed)
            is_late = isinstance(profile, Trace) and profile.runs["complete"].sum() > timed
            if is_late and isinstance(profile, Trace) and not stored.is_live:
                # A killed process logs its runs late.
                calls = own_runs(profile, one.offset_us, unlogged_threads)
            sessions.append(self._session(one, calls, profile))
        kept = [folder / Path(name).name for one in stored.sessions for name in one.kept]
        return App(
            stored.program,
            stored.wall_us,
            by_time(sessions),
            warnings,
            [
                *(folder / name for name in (manifest.FILE_NAME, *self._tails)),
                *files.values(),
                *kept,
            ],
            stored.places,
            samples.filter(pl.col("place").is_between(0, len(stored.places) - 1)),
            stored.cores,
            stored.exit_status,
            cpu_us=stored.cpu_us,
            has_unseen_sessions=stored.has_unseen_sessions,
            memory=memory.sort("at_us"),
            was_stopped=stored.was_stopped or stored.is_live or stored.exit_status in _ASKED_TO_END,
            is_live=is_live,
        )


def open_folder(folder: Path, progress: Progress | None = None) -> App:
    return FolderReader(folder).read(progress)


def open_application(named: Sequence[StrPath], progress: Progress | None = None) -> App:
    if len(named) == 1 and is_application(user_path(named[0])):
        return open_folder(user_path(named[0]), progress)
    return open_plain(named, progress)
