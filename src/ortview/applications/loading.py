"""Open an application's folder."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import polars as pl

from ortview.applications.application import RUNS, SAMPLES, App, Session
from ortview.applications.plain_files import open_plain
from ortview.applications.reading import by_time, notices_of, own_runs, read_all
from ortview.core import manifest
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.core.manifest import Manifest, StoredSession
from ortview.core.trace import Notice, Trace
from ortview.reader.folder import is_application
from ortview.reader.read import Progress

# As a shell reports SIGHUP, SIGINT and SIGTERM.
_ASKED_TO_END = (129, 130, 143)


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
