"""Record a program, or a block of this process, into an application's folder."""

import importlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ortview.core import manifest
from ortview.core.errors import OrtviewError, switch
from ortview.core.files import free_name
from ortview.core.manifest import Manifest
from ortview.core.processes import handling_signals
from ortview.core.streams import progress_line, write_error
from ortview.recording.child import require_onnxruntime
from ortview.recording.native import library
from ortview.recording.program import launching
from ortview.recording.program.launching import hooked_environment, watching_variables
from ortview.recording.program.watch_logs import LoggedSession, Logs, read_logs
from ortview.recording.scratch import Scratch
from ortview.recording.standalone import watcher
from ortview.recording.standalone.watcher.process import WatchedProcess
from ortview.recording.standalone.watcher.sessions import Sessions

# People press Ctrl-C several times to stop a program. Only a later one is meant for ortview.
_PATIENCE_S = 5
_MOST_FILES_SEARCHED, _DEEPEST = 20_000, 4
# A file's clock is coarser than the one that times a session.
_CLOCK_SLACK_NS = 50_000_000


def _earlier_files(folder: Path) -> set[str]:
    with suppress(OSError, msgspec.DecodeError):
        earlier = msgspec.json.decode((folder / manifest.FILE_NAME).read_bytes(), type=Manifest)
        names = [name for one in earlier.sessions for name in (one.file, *one.kept) if name]
        return {manifest.FILE_NAME, *(Path(name).name for name in names)} - {"", ".."}
    return set()


def _require_usable(folder: Path, force: bool) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise OrtviewError(f"Cannot write {folder}: it is a file. Give a folder's name.")
    if any(folder.iterdir()) and not _earlier_files(folder) and not force:
        raise OrtviewError(
            f"Will not write into {folder}: it has other files, and no earlier recording. Choose "
            f"another name, or add {switch('--force')}."
        )


def scratch_beside(folder: Path, force: bool) -> Scratch:
    """Make a scratch folder on the same disk, since profiles can take gigabytes."""
    try:
        _require_usable(folder, force)
    except OSError as error:
        raise OrtviewError(f"Cannot write {folder}: {error.strerror}.") from error
    return Scratch(folder)


def rescue_profiles(scratch: Path, folder: Path) -> Path:
    """Keep ORT's own files, if they could not be collected. Returns where they are."""
    rescued = free_name(folder)
    rescued.mkdir()
    for profile in scratch.glob("*.json"):
        if profile.stat().st_size:
            profile.rename(rescued / profile.name)
    return rescued


def _is_free(folder: Path, names: list[str], force: bool) -> bool:
    """Even with `force`, no file is replaced that is not from an earlier recording."""
    try:
        _require_usable(folder, force)
    except OrtviewError:
        return False
    return not any((folder / name).exists() for name in set(names) - _earlier_files(folder))


def publish(made: Path, folder: Path, force: bool) -> Path:
    """Returns where the application is: in a new folder, if this one was taken meanwhile."""
    names = sorted(path.name for path in made.iterdir())
    if not _is_free(folder, names, force):
        folder = free_name(folder)
    folder.mkdir(exist_ok=True)
    for earlier in (folder / name for name in _earlier_files(folder)):
        if earlier.suffix == ".inputs" and earlier.is_dir():
            shutil.rmtree(earlier)
        else:
            earlier.unlink(missing_ok=True)
    # The manifest goes last, since it makes the folder an application.
    for name in sorted(names, key=lambda name: name == manifest.FILE_NAME):
        shutil.move(made / name, folder / name)
    return folder


class RecordingOptions(NamedTuple):
    folder: Path
    force: bool = False
    max_inputs: int = 0  # to keep of each session
    max_events: int | None = None
    duration_s: float | None = None


class ProgramSpan(NamedTuple):
    program: str
    start_ns: int
    end_ns: int
    exit_status: int | None
    was_stopped: bool = False


class Recorded(NamedTuple):
    status: int
    folder: Path | None  # None if no session was seen
    logs: Logs
    why_not_native: str | None = None  # why sessions in native code could not be watched
    was_tuned: bool = False


@contextmanager
def _holding_signals() -> Iterator[None]:
    held_s: list[float] = []

    def hold(_: int) -> None:
        if not held_s:
            held_s.append(time.monotonic())
            write_error("ortview: saving the recording first.\n")
        elif time.monotonic() - held_s[0] > _PATIENCE_S:
            raise KeyboardInterrupt

    with handling_signals(("SIGINT", "SIGTERM", "SIGHUP"), hold):
        yield


def write_application(
    logs: Logs, span: ProgramSpan, scratch: Path, options: RecordingOptions
) -> Path:
    from ortview.recording.program.collecting import collect

    try:
        with _holding_signals(), progress_line() as line:
            made = Path(tempfile.mkdtemp(dir=scratch))
            collect(logs, span, made, options, line.say)
            return publish(made, options.folder, options.force)
    except (KeyboardInterrupt, Exception) as error:
        rescued = rescue_profiles(scratch, options.folder)
        raise OrtviewError(
            f"The recording could not be completed ({error or 'it was interrupted'}). ONNX "
            f"Runtime's own profiles are kept in {rescued}. Open them with `ortview --app`."
        ) from error


def run_unprofiled(
    command: Sequence[str], variables: Mapping[str, str], duration_s: float | None
) -> Recorded:
    with Scratch() as scratch:
        environment = launching.hooked_environment(variables)
        ended = launching.launch(command, environment, scratch, duration_s)
    return Recorded(0 if ended.was_stopped else ended.status, None, Logs(), None, ended.was_tuned)


def record_program(
    command: Sequence[str], options: RecordingOptions, variables: Mapping[str, str], **streams: Any
) -> Recorded:
    """`variables` are for the program's environment, beside the watcher's own."""
    with scratch_beside(options.folder, options.force) as scratch:
        watching = launching.watching_variables(
            scratch.path, options.max_inputs, options.max_events
        )
        why_not_native = None
        try:
            watching |= library.preloading_variables()
        except OrtviewError as error:
            why_not_native = str(error)
        environment = launching.hooked_environment({**variables, **watching})
        with _holding_signals():
            ended = launching.launch(command, environment, scratch, options.duration_s, **streams)
            status, logs = 0 if ended.was_stopped else ended.status, read_logs(scratch.path)
            if not logs.sessions:
                return Recorded(status, None, logs, why_not_native, ended.was_tuned)
            complete(logs.sessions, command)
            end_ns = ended.end_ns
            if ended.pid in logs.ends_ns:  # the program is over before ORT writes its files
                end_ns = min(max(logs.ends_ns.values()), end_ns)
            span = ProgramSpan(
                launching.program_name(command), ended.start_ns, end_ns, status, ended.was_stopped
            )
            folder = write_application(logs, span, scratch.path, options)
            return Recorded(status, folder, logs, why_not_native, ended.was_tuned)


@contextmanager
def watching(logs: Path, max_inputs: int, max_events: int | None) -> Iterator[list[int]]:
    """Yields a list that then holds the block's start and end, in Unix nanoseconds."""
    require_onnxruntime()
    if os.environ.get(watcher.FOLDER_VARIABLE):
        raise OrtviewError("This program is already being recorded.")
    # For processes that the block starts.
    added = hooked_environment(watching_variables(logs, max_inputs, max_events))
    before = {name: os.environ.get(name) for name in added}
    module = importlib.import_module(watcher.SESSION_MODULE)
    process = WatchedProcess(str(logs))
    sessions = Sessions(process, max_inputs, max_events or 0)
    sessions.patch(module)
    os.environ.update(added)
    times_ns = [time.time_ns()]
    try:
        yield times_ns
    finally:
        times_ns.append(time.time_ns())
        process.finish()
        sessions.unpatch()
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _candidates(command: Sequence[str]) -> Iterator[Path]:
    """Files that the command names, those in folders that it names, and those below here."""
    named = [Path(word.rpartition("=")[2]) for word in command[1:] if 0 < len(word) < 1000]
    yield from named
    for root in [*filter(Path.is_dir, named), Path.cwd()]:
        for folder, inner, names in os.walk(root):
            depth = len(Path(folder).relative_to(root).parts)
            inner[:] = [name for name in inner if depth < _DEEPEST and not name.startswith(".")]
            yield from (Path(folder, name) for name in names)


def _has_content(path: Path, size: int, tail: bytes) -> bool:
    with suppress(OSError):
        if path.suffix in (".onnx", ".ort") and path.stat().st_size == size:
            with path.open("rb") as file:
                file.seek(size - len(tail))
                return file.read() == tail
    return False


def _profile_with(prefix: Path, since_ns: int, taken: set[str]) -> str | None:
    """ORT adds the time to a prefix. The program's own prefix may also match older files."""
    with suppress(OSError):
        paths = sorted(p for p in prefix.parent.iterdir() if p.name.startswith(f"{prefix.name}_"))
        recent = (str(p) for p in paths if p.stat().st_mtime_ns >= since_ns - _CLOCK_SLACK_NS)
        return next((path for path in recent if path not in taken), None)
    return None


def complete(sessions: list[LoggedSession], command: Sequence[str]) -> None:
    """Find each one's profile, and the file of a model that was loaded from memory."""
    taken: set[str] = set()
    for session in sessions:
        about = session.about
        if about.prefix:
            about.profile = _profile_with(Path(about.prefix), session.first_ns, taken)
            taken.add(about.profile or "")
        if about.size and about.path is None:
            files = islice(_candidates(command), _MOST_FILES_SEARCHED)
            same = (
                path for path in files if _has_content(path, about.size, bytes.fromhex(about.tail))
            )
            about.path = next((str(path.absolute()) for path in same), None)
