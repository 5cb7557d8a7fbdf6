"""A session in a process of its own, which is paused whenever it is not being timed."""

import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ortview.capture import child
from ortview.capture.models import reasons
from ortview.capture.models.engine_cache import with_engine_cache
from ortview.capture.models.ort_log import plain_message
from ortview.capture.standalone import timer
from ortview.capture.workload import Feeds, RunFailed, Workload
from ortview.core.errors import OrtviewError
from ortview.core.trace import Array
from ortview.core.worker import FunctionRaised, Worker
from ortview.ort import session_code


class NotLoaded(OrtviewError):
    """The session came up without the provider that was asked for."""


class OutOfTime(OrtviewError):
    """The budget ran out."""


class TimeLimit(NamedTuple):
    step_s: float = 300.0  # for loading or running a model once
    deadline_s: float = math.inf  # on the monotonic clock, for all the work

    def call(
        self, worker: Worker, function: Callable[..., Any], *arguments: Any, doing: str
    ) -> Any:
        left_s = self.deadline_s - time.monotonic()
        try:
            timeout_s = max(min(self.step_s, left_s), 0)
            return child.call(worker, function, *arguments, timeout_s=timeout_s, doing=doing)
        except child.TimedOut as error:
            if left_s < self.step_s:
                raise OutOfTime(f"The budget ran out while {doing}.") from error
            raise


class Block(NamedTuple):
    """Consecutive runs."""

    wall_us: Array
    cpu_us: Array  # of all the process's threads
    caller_cpu_us: Array


class TimedProcess:
    """The process starts when this is made. `load` must come before any run."""

    def __init__(
        self, workload: Workload, limit: TimeLimit, profile_folder: Path | None = None
    ) -> None:
        self.workload, self.limit = workload, limit
        self._profile_prefix = str(profile_folder / "profile") if profile_folder else None
        self.worker = Worker(workload.python)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.worker.close()

    def load(self) -> None:
        if self.workload.genai:
            self._call(timer.load_genai, self.workload.genai, doing="loading the model")
            return
        for workload in (self.workload, *self.workload.others):
            self._load(with_engine_cache(workload))
        if self.workload.order:
            self._run(timer.set_order, list(self.workload.order))

    def _load(self, workload: Workload) -> None:
        settings = workload.settings
        try:
            self.ort_version, self.loaded = self._call(
                timer.load,
                session_code.creation_lines(settings),
                workload.model_for_ort,
                session_code.needs_preloading(settings),
                timer.to_plain(workload.input_sets),
                self._profile_prefix,
                doing="loading the model",
            )
        except FunctionRaised as error:
            message = f"ONNX Runtime cannot load the model: {plain_message(error)}."
            raise OrtviewError(message) from error
        if settings.first_provider not in self.loaded:
            reason = reasons.load_error(settings.first_provider, child.log_of(self.worker))
            raise NotLoaded(f"{reason.detail}.")

    def block(self, least_s: float = 0, discard: int = 0, only_set: int | None = None) -> Block:
        return Block(*np.array(self._run(timer.block, only_set, least_s, discard)).T)

    def outputs(self, feeds: Feeds) -> dict[str, Any]:
        """By name: an array, a list, a dict, None or an `Unreadable`."""
        outputs: dict[str, Any] = timer.from_plain(self._run(timer.outputs, timer.to_plain(feeds)))
        return outputs

    def generated_tokens(self) -> list[int]:
        return list(self._run(timer.generated_tokens))

    def end_profiling(self) -> Path:
        return Path(self._run(timer.end_profiling))

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._call(function, *arguments, doing="running the model")
        except FunctionRaised as error:
            raise RunFailed(f"The model failed on these inputs: {plain_message(error)}.") from error

    def _call(self, function: Callable[..., Any], *arguments: Any, doing: str) -> Any:
        self.worker.set_paused(False)
        try:
            result = self.limit.call(self.worker, function, *arguments, doing=doing)
            if sys.platform == "win32":  # it has no signal that pauses a process
                self.limit.call(self.worker, timer.wait_until_idle, doing=doing)
            return result
        finally:
            # After a run, ORT's threads spin on cores that the other side is about to need.
            self.worker.set_paused(True)
