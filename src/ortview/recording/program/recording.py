"""Record a program, or a block of this process, into an application's folder."""

import importlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ortview.core.errors import OrtviewError
from ortview.core.processes import handling_signals, shell_command
from ortview.core.streams import progress_line, write_error
from ortview.recording.child import require_onnxruntime
from ortview.recording.native import library
from ortview.recording.program import launching, output_folder
from ortview.recording.program.launching import hooked_environment
from ortview.recording.program.options import ProgramSpan, RecordingOptions
from ortview.recording.program.proofs import proofs_folder, why_not_proven
from ortview.recording.program.watch_logs import Build, Logs
from ortview.recording.scratch import Scratch
from ortview.recording.standalone import watcher
from ortview.recording.standalone.watcher import single_runs
from ortview.recording.standalone.watcher.process import WatchedProcess
from ortview.recording.standalone.watcher.sessions import Sessions

if TYPE_CHECKING:
    from ortview.recording.program.collecting import Collector

# People press Ctrl-C several times to stop a program. Only a later one is meant for ortview.
_PATIENCE_S = 5
_STEP_S, _FIRST_STEPS_S = 0.5, 0.1
# A program that ends this soon after its first session is not disturbed by the collecting.
_QUIET_NS = 2_000_000_000
_NICENESS = 10


class Recorded(NamedTuple):
    status: int
    folder: Path | None  # None if no session was seen
    logs: Logs
    why_not_native: str | None = None  # why sessions in native code could not be watched
    was_tuned: bool = False
    has_given_up: bool = False  # it has said why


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


class Recorder:
    """Follows the logs that the watchers write into a scratch folder."""

    def __init__(self, scratch: Path, options: RecordingOptions, command: Sequence[str]) -> None:
        self.logs, self.has_given_up = Logs(), False
        self._scratch, self._options, self._command = scratch, options, command
        self._proofs = proofs_folder(scratch)
        self._why_not_sampled: dict[str, str | None] = {}  # by the key of a build
        (scratch / watcher.RECORDING_FILE).touch()

    @cached_property
    def collector(self) -> "Collector":
        from ortview.recording.program.collecting import Collector

        return Collector(self.logs, self._scratch, self._options, self._command)

    @property
    def variables(self) -> dict[str, str]:
        return {
            watcher.FOLDER_VARIABLE: str(self._scratch),
            watcher.PROOFS_VARIABLE: str(self._proofs),
            watcher.MAX_INPUTS_VARIABLE: str(self._options.max_inputs),
            watcher.MAX_EVENTS_VARIABLE: str(self._options.max_events or 0),
        }

    def prove(self, builds: Sequence[Build]) -> None:
        for build in (build for build in builds if build.key not in self._why_not_sampled):
            self._why_not_sampled[build.key] = why_not_proven(build, self._proofs)

    def _step(self, span: ProgramSpan) -> None:
        is_first = self.collector.folder is None
        # Its imports are done by now. Only on Linux does a thread have a priority of its own.
        if is_first and sys.platform == "linux":
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _NICENESS)
        self.collector.step(span, self._why_not_sampled, lambda _: None)
        if is_first:
            command = shell_command(["ortview", str(self.collector.folder)])
            write_error(f"ortview: to watch this live, run in another terminal: {command}\n")

    def _follow(self, span: ProgramSpan, has_ended: Callable[[float], bool]) -> None:
        try:
            while not has_ended(_STEP_S if self.logs.sessions else _FIRST_STEPS_S):
                self.logs.read_on(self._scratch)
                self.prove(self.logs.builds)
                first_ns = min((one.first_ns for one in self.logs.sessions[:1]), default=1 << 63)
                if self._options.is_live and time.time_ns() - first_ns > _QUIET_NS:
                    self._step(span._replace(end_ns=time.time_ns()))
        except Exception as error:  # the program matters more than its profile
            self.has_given_up = True
            (self._scratch / watcher.RECORDING_FILE).unlink(missing_ok=True)
            cause = error.strerror if isinstance(error, OSError) else repr(error)
            write_error(f"ortview: the recording has stopped ({cause}). The program goes on.\n")

    @contextmanager
    def following(self, program: str, start_ns: int) -> Iterator[None]:
        if sys.platform == "win32":  # under Wine, polars crashes if another thread loaded it
            importlib.import_module("polars")
        ended, span = threading.Event(), ProgramSpan(program, start_ns, 0, is_live=True)
        follower = threading.Thread(target=self._follow, args=(span, ended.wait), daemon=True)
        follower.start()
        try:
            yield
        finally:
            ended.set()
            follower.join()

    def finish(self, span: ProgramSpan) -> Path:
        try:
            with _holding_signals(), progress_line() as line:
                self.collector.step(span, self._why_not_sampled, line.say)
        except (KeyboardInterrupt, Exception) as error:
            rescued = output_folder.rescue_profiles(self._scratch, self._options.folder)
            raise OrtviewError(
                f"The recording could not be completed ({error or 'it was interrupted'}). ONNX "
                f"Runtime's own profiles are kept in {rescued}. Open them with `ortview --app`."
            ) from error
        assert self.collector.folder is not None
        return self.collector.folder


def run_unprofiled(
    command: Sequence[str], variables: Mapping[str, str], duration_s: float | None
) -> Recorded:
    with Scratch() as scratch:
        ended = launching.launch(command, hooked_environment(variables), scratch, duration_s)
    return Recorded(0 if ended.was_stopped else ended.status, None, Logs(), None, ended.was_tuned)


def record_program(
    command: Sequence[str], options: RecordingOptions, variables: Mapping[str, str], **streams: Any
) -> Recorded:
    """Run a program under the watchers, with `variables` added to its environment."""
    with output_folder.scratch_beside(options.folder, options.force) as scratch:
        recorder, why_not_native = Recorder(scratch.path, options, command), None
        added = {**variables, **recorder.variables}
        try:
            added |= library.preloading_variables()
        except OrtviewError as error:
            why_not_native = str(error)
        name, logs, start_ns = launching.program_name(command), recorder.logs, time.time_ns()
        with _holding_signals():
            with recorder.following(name, start_ns):
                ended = launching.launch(
                    command, hooked_environment(added), scratch, options.duration_s, **streams
                )
            status, folder = 0 if ended.was_stopped else ended.status, None
            if recorder.has_given_up:
                return Recorded(status, None, logs, why_not_native, ended.was_tuned, True)
            logs.read_on(scratch.path)
            recorder.prove([build for build in logs.builds if build.is_too_old])
            if logs.sessions:
                end_ns = ended.end_ns
                if ended.pid in logs.ends_ns:  # the program is over before ORT writes its files
                    end_ns = min(max(logs.ends_ns.values()), end_ns)
                was_stopped = ended.was_stopped or ended.was_asked_to_end
                folder = recorder.finish(ProgramSpan(name, start_ns, end_ns, status, was_stopped))
            return Recorded(status, folder, logs, why_not_native, ended.was_tuned)


@contextmanager
def watching(options: RecordingOptions, when_written: Callable[[Path], None]) -> Iterator[None]:
    """Record a block of this process. It is collected afterwards, so as not to disturb it."""
    require_onnxruntime()
    if os.environ.get(watcher.FOLDER_VARIABLE):
        raise OrtviewError("This program is already being recorded.")
    module = importlib.import_module(watcher.SESSION_MODULE)
    with output_folder.scratch_beside(options.folder, options.force) as scratch:
        recorder = Recorder(scratch.path, options, [])
        recorder.prove([Build(**single_runs.describe_build(), python=sys.executable)])
        added = hooked_environment(recorder.variables)  # for processes that the block starts, too
        before = {name: os.environ.get(name) for name in added}
        os.environ.update(added)
        process = WatchedProcess(str(scratch.path))
        sessions = Sessions(process, options.max_inputs, options.max_events or 0)
        sessions.patch(module)
        start_ns = time.time_ns()
        try:
            yield
        finally:
            span = ProgramSpan("watched block", start_ns, time.time_ns())
            process.finish()
            sessions.unpatch()
            for name, value in before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
            recorder.logs.read_on(scratch.path)
            when_written(recorder.finish(span))
