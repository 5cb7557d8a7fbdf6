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


def _stored_session(
    stored: StoredSession, profile: Trace | OrtviewError | None, warnings: list[Notice]
) -> Session:
    runs = pl.DataFrame(stored.runs, RUNS, orient="row").sort("start_us")
    if isinstance(profile, Trace):
        warnings += notices_of(stored.name, profile)
        if any(notice.id == "event-limit" for notice in profile.warnings):
            message = f"{stored.name}: its later runs are timed all the same, without their nodes."
            warnings.append(Notice("event-limit", message))
        if profile.runs["complete"].sum() > len(runs):  # as with run_async, which is not wrapped
            runs = own_runs(profile, stored.offset_us)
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
    profiles = dict(zip(files, read_all(list(files.values()), progress), strict=True))
    warnings = [Notice("watcher", f"ortview's watcher met {fault}.") for fault in stored.faults]
    sessions = [
        _stored_session(one, profiles.get(one.file or ""), warnings) for one in stored.sessions
    ]
    return App(
        stored.program,
        stored.wall_us,
        by_time(sessions),
        warnings,
        [folder / manifest.FILE_NAME, *files.values()],
        stored.places,
        pl.DataFrame(stored.samples, SAMPLES, orient="row"),
        stored.cores,
        stored.exit_status,
    )


def open_application(named: Sequence[StrPath], progress: Progress | None = None) -> App:
    if len(named) == 1 and is_application(user_path(named[0])):
        return open_folder(user_path(named[0]), progress)
    return open_plain(named, progress)
