"""A session in a process of its own, which is paused whenever it is not being used."""

import hashlib
import math
import re
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ortview.core.errors import OrtviewError, option
from ortview.core.ort import providers, session_code
from ortview.core.ort.settings import Settings
from ortview.core.trace import Array
from ortview.core.worker import FunctionRaised, Worker
from ortview.recording import child
from ortview.recording.child import plain_message
from ortview.recording.model import reasons
from ortview.recording.standalone import runner
from ortview.recording.standalone.arrays import from_plain, to_plain

Model = Path | bytes
Feeds = dict[str, Any]  # an array for each input, or a list of arrays for a sequence
Partitions = list[tuple[str, list[tuple[str, str]]]]  # provider, and its nodes' names and ops
ASSIGNMENT_KEY = "session.record_ep_graph_assignment_info"
_LOGGING_PLACEMENT = [
    "onnxruntime.set_default_logger_severity(1)",
    "options.log_severity_level = 0",
    f'options.add_session_config_entry("{ASSIGNMENT_KEY}", "1")',
]


class LoadFailed(OrtviewError):
    """ONNX Runtime could not create the session."""


class NotLoaded(OrtviewError):
    """The session came up without the provider that was asked for."""


class RunFailed(OrtviewError):
    """The model loaded, and then raised an error on its inputs."""


class OutOfTime(OrtviewError):
    """The budget ran out."""


@cache
def _engine_folder() -> tempfile.TemporaryDirectory[str]:
    """Make the folder for TensorRT's engines, which is deleted when ortview exits."""
    return tempfile.TemporaryDirectory(prefix="ortview-engines-")


def with_engine_cache(model: Model, settings: Settings, python: str | None = None) -> Settings:
    """Keep what TensorRT builds, which takes up to minutes, unless the session has a cache."""
    tensorrt = providers.full("tensorrt")
    options = settings.providers.get(tensorrt)
    if options is None or "trt_engine_cache_enable" in options or settings.plugins:
        return settings
    # TensorRT names an engine without regard to its weights, so each model gets a folder.
    identity = model if isinstance(model, bytes) else ascii((model, model.stat().st_mtime)).encode()
    key = hashlib.sha256(identity + ascii((python, settings)).encode())
    root = Path(_engine_folder().name)
    caching = {
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(root / key.hexdigest()[:16]),
        "trt_timing_cache_enable": "True",
        "trt_timing_cache_path": str(root),
    }
    return settings.changed_by(Settings({tensorrt: caching | options}))


@dataclass(frozen=True)
class Workload:
    """A model with its settings and inputs. One timed pass runs each of the input sets."""

    model: Model
    settings: Settings = field(default_factory=Settings)
    input_sets: list[Feeds] = field(default_factory=list)
    python: str | None = None  # another interpreter

    def with_change(self, change: Settings) -> Self:
        return replace(self, settings=self.settings.changed_by(change))

    def load_into(self, process: "SessionProcess") -> None:
        process.add_session(self)
        process.require_provider(self.settings.first_provider)

    def runs_of_a_pass(self) -> list[tuple[int, int]]:
        """List the number of the session and of the input set, for each run of a pass."""
        return [(0, number) for number in range(len(self.input_sets))]


class TimeLimit(NamedTuple):
    step_s: float = 300.0  # for loading or running a model once
    deadline_s: float = math.inf  # on the monotonic clock, for all the work

    def call(
        self, worker: Worker, function: Callable[..., Any], *arguments: Any, doing: str
    ) -> Any:
        left_s = self.deadline_s - time.monotonic()
        try:
            timeout_s = max(min(self.step_s, left_s, threading.TIMEOUT_MAX), 0)
            return child.call(worker, function, *arguments, timeout_s=timeout_s, doing=doing)
        except child.TimedOut as error:
            if left_s < self.step_s:
                raise OutOfTime(f"The budget ran out while {doing}.") from error
            raise


NO_LIMIT = TimeLimit(math.inf)


class RunBlock(NamedTuple):
    """The times of consecutive runs."""

    wall_us: Array
    cpu_us: Array  # of all the process's threads
    caller_cpu_us: Array


class Profiled(NamedTuple):
    """A profile as ORT wrote it."""

    ort_version: str
    loaded: list[str]
    path: Path
    origin_unix_ns: int | None


def require_whole(profile: Path) -> None:
    """ORT says nothing when it cannot write its file."""
    with suppress(OSError), profile.open("rb") as file:
        file.seek(-4, 2)
        if file.read().rstrip().endswith(b"\n]"):
            return
    raise OrtviewError(
        "ONNX Runtime could not write the whole profile to the folder for temporary files. "
        "Its disk is probably full: free some space, or set TMPDIR to another."
    )


class SessionProcess:
    """The process starts when this is made. A session must be loaded before any run."""

    def __init__(
        self, workload: Workload, limit: TimeLimit, profile_folder: Path | None = None
    ) -> None:
        self.workload, self.limit, self._profile_folder = workload, limit, profile_folder
        self.worker = Worker(workload.python)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.worker.close()

    def load(self) -> None:
        """Load the workload. It is an error if its first provider does not load."""
        self.workload.load_into(self)

    def add_session(
        self, workload: Workload, preload: bool = True, logs_placement: bool = False
    ) -> None:
        """Load a workload's session.

        With `logs_placement`, ORT logs where it puts each node, and why.
        """
        settings = with_engine_cache(workload.model, workload.settings, workload.python)
        lines = _LOGGING_PLACEMENT.copy() if logs_placement else []
        if self._profile_folder:
            prefix = str(self._profile_folder / "profile")
            lines += [
                "options.enable_profiling = True",
                f"options.profile_file_prefix = {prefix!r}",
            ]
        try:
            self.ort_version, self.loaded = self.call(
                runner.load,
                lines + session_code.creation_lines(settings),
                workload.model if isinstance(workload.model, bytes) else str(workload.model),
                preload and session_code.needs_preloading(settings),
                to_plain(workload.input_sets),
                doing="loading the model",
            )
        except FunctionRaised as error:
            message = plain_message(re.sub("Load model from .*? failed:", "", str(error)))
            if "is not a registered function/op" in message:
                message += f". If it is a custom op, give its library with {option('--custom-ops')}"
            raise LoadFailed(f"ONNX Runtime cannot load the model: {message}.") from error

    def require_provider(self, provider: str) -> None:
        if not any(name.startswith(provider) for name in self.loaded):
            raise NotLoaded(f"{reasons.load_error(provider, child.log_of(self.worker)).detail}.")

    def block(
        self,
        least_s: float = 0,
        discard: int = 0,
        passes: int = 1,
        runs: list[tuple[int, int]] | None = None,
    ) -> RunBlock:
        """Time at least so many passes, for at least so long, after some that do not count."""
        runs = runs or self.workload.runs_of_a_pass()
        return RunBlock(*np.array(self.run(runner.block, runs, discard, passes, least_s)).T)

    def outputs(self, feeds: Feeds) -> dict[str, Any]:
        """Return each output by name: an array, a list, a dict, None or an `Unreadable`."""
        outputs: dict[str, Any] = from_plain(self.run(runner.outputs, to_plain(feeds)))
        return outputs

    def end_profiling(self) -> Profiled:
        origin_unix_ns, path = self.call(runner.end_profiling, doing="writing the profile")
        require_whole(Path(path))
        return Profiled(self.ort_version, self.loaded, Path(path), origin_unix_ns)

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self.call(function, *arguments, doing="running the model")
        except FunctionRaised as error:
            raise RunFailed(f"The model failed on these inputs: {plain_message(error)}.") from error

    def call(self, function: Callable[..., Any], *arguments: Any, doing: str) -> Any:
        self.worker.set_paused(False)
        try:
            result = self.limit.call(self.worker, function, *arguments, doing=doing)
            if sys.platform == "win32":  # it has no signal that pauses a process
                self.limit.call(self.worker, runner.wait_until_idle, doing=doing)
            return result
        finally:
            # After a run, ORT's threads spin on cores that the other side is about to need.
            self.worker.set_paused(True)
