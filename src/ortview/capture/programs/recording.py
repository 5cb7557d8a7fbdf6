"""Record a program into an application's folder, and never lose a finished recording."""

import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ortview.capture.native import library
from ortview.capture.programs import application_folder, launching, native_sessions
from ortview.capture.programs.watch_logs import Logs, read_logs
from ortview.capture.scratch import Scratch
from ortview.core.errors import OrtviewError
from ortview.core.processes import handling_signals
from ortview.core.progress import progress_line
from ortview.core.streams import write_error

# People press Ctrl-C several times to stop a program. Only a later one is meant for ortview.
_PATIENCE_S = 5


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
    from ortview.capture.programs.collecting import collect

    try:
        with _holding_signals(), progress_line() as line:
            made = Path(tempfile.mkdtemp(dir=scratch))
            collect(logs, span, made, options, line.say)
            return application_folder.publish(made, options.folder, options.force)
    except (KeyboardInterrupt, Exception) as error:
        rescued = application_folder.rescue_profiles(scratch, options.folder)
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
    with application_folder.scratch_beside(options.folder, options.force) as scratch:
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
            native_sessions.complete(logs.sessions, command)
            end_ns = ended.end_ns
            if ended.pid in logs.ends_ns:  # the program is over before ORT writes its files
                end_ns = min(max(logs.ends_ns.values()), end_ns)
            span = ProgramSpan(
                launching.program_name(command), ended.start_ns, end_ns, status, ended.was_stopped
            )
            folder = write_application(logs, span, scratch.path, options)
            return Recorded(status, folder, logs, why_not_native, ended.was_tuned)
