"""The slow work of a search: build, profile, check and time variants of one model."""

import math
import shutil
import tempfile
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ortview.candidates import mixing
from ortview.candidates.applying import rewrite_model
from ortview.candidates.candidate import RewriteInputs, Situation
from ortview.candidates.declared import in_rewrite_order
from ortview.capture.job import Job
from ortview.capture.models.timed_process import TimedProcess, TimeLimit
from ortview.capture.workload import Feeds, Workload
from ortview.comparison.measured import ENOUGH_INPUT_SETS, OutputCheck, Timing
from ortview.core.errors import OrtviewError
from ortview.core.worker import Progress, Worker
from ortview.experiments import mixed_precision, paired
from ortview.experiments.attempt import Attempt
from ortview.experiments.error_metric import ErrorMetric
from ortview.experiments.models import profiled_scope
from ortview.experiments.outputs import Reference
from ortview.experiments.stopping import StoppingRule

_PROFILED_PASSES = 3
_PASSES_IN_A_ROUND = 2 * (2 + paired.FEWEST_PAIRS)
_LONGEST_PASS_S = 0.25
_LONGEST_EXACT_CHECK_S = 1.0


def _spread(count: int, among: int) -> list[int]:
    return [int((number + 0.5) * among / count) for number in range(count)]


def _fewer(input_sets: list[Feeds], run_s: float) -> list[Feeds]:
    """A slow model is timed on fewer sets, which are still spread over the sizes."""
    count = min(max(int(_LONGEST_PASS_S / run_s), 2), len(input_sets))
    return [input_sets[number] for number in _spread(count, len(input_sets))]


class Built(NamedTuple):
    path: Path
    has_changed: bool
    removed_inputs: tuple[str, ...]


def calibration_numbers(set_count: int) -> list[int]:
    """Which real input sets may shape a candidate. The others are kept for checking it."""
    if set_count < 2:
        return []
    count = max(set_count // 3, 1)
    if set_count > ENOUGH_INPUT_SETS:
        count = min(count, set_count - ENOUGH_INPUT_SETS)
    return _spread(count, set_count)


def skipped_numbers(set_count: int, run_s: float) -> list[int]:
    """Which input sets a slow model may skip, for a change that should not affect its outputs."""
    count = min(max(int(_LONGEST_EXACT_CHECK_S / run_s), ENOUGH_INPUT_SETS), set_count)
    return sorted(set(range(set_count)) - set(_spread(count, set_count)))


class Bench(ExitStack):
    """Closing it ends its processes and deletes its models."""

    def __init__(
        self, job: Job, baseline: Workload, metric: ErrorMetric, timeout_s: float, file_name: str
    ) -> None:
        """Rewritten models get `file_name`, by which a very large one finds its weights."""
        super().__init__()
        self.job, self.baseline, self._file_name = job, baseline, file_name
        self.limit, self._metric = TimeLimit(timeout_s), metric
        began_s = time.monotonic()
        self.reference = Reference(job, baseline, metric, self.limit, job.graph.is_random)
        run_s = self.reference.run_s
        self.baseline = replace(baseline, input_sets=_fewer(baseline.input_sets, run_s))
        loading_s = time.monotonic() - began_s - run_s * len(self.reference.input_sets)
        pass_s = run_s * len(self.baseline.input_sets)
        self.round_s = paired.SHORTEST_ROUND_S + 1.5 * loading_s + _PASSES_IN_A_ROUND * pass_s
        self.calibration = calibration_numbers(len(job.inputs.real_sets))
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="ortview-")))
        self._models: dict[tuple[str, ...], Built] = {}
        self._builder: Worker | None = None
        self._warm_process: TimedProcess | None = None

    def now_s(self) -> float:
        return time.monotonic()

    def set_deadline(self, deadline_s: float = math.inf) -> None:
        self.limit = self.limit._replace(deadline_s=deadline_s)

    def check_against(self, attempt: Attempt) -> None:
        """From now on, compare outputs with those of another provider."""
        job, workload = self.job, self.workload(attempt)
        self.reference = Reference(job, workload, self._metric, self.limit, job.graph.is_random)

    def _in_builder(self, function: Callable[..., Any], *arguments: Any) -> Any:
        # One process serves every rewrite, because their tools take seconds to import.
        self._builder = self._builder or self.enter_context(Worker())
        try:
            return self.limit.call(self._builder, function, *arguments, doing="building the model")
        except BaseException:
            self._builder.kill()
            self._builder = None
            raise

    def mixtures(self, max_error: float, progress: Progress) -> list[mixed_precision.Mixture]:
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            path = Path(folder, "switchable.onnx")
            sizes = self._in_builder(mixing.write_switchable, self.baseline.model, path)
            with self.reference.loaded(replace(self.baseline, model=path), self.limit) as process:

                def error_with(in_int8: Collection[str]) -> float:
                    switches = {mixing.SWITCHES: np.array([name in in_int8 for name in sizes])}
                    return self.reference.error_on(process, self.calibration, switches)

                return mixed_precision.mixtures(sizes, error_with, max_error, progress)

    def build(self, attempt: Attempt) -> Built:
        changes = in_rewrite_order(attempt.changes)
        rewrites = {change.name: change.rewrite for change in changes if change.rewrite}
        key = tuple(rewrites)
        if key not in self._models:
            path = Path(tempfile.mkdtemp(dir=self._folder), self._file_name)
            is_calibrated = any(change.is_calibrated for change in changes)
            inputs = RewriteInputs(
                frozenset(self.job.inputs.feeds),
                [self.reference.input_sets[n] for n in self.calibration if is_calibrated],
            )
            outcome = self._in_builder(rewrite_model, self.baseline.model, rewrites, inputs, path)
            self._models[key] = Built(path, *outcome)
        return self._models[key]

    def forget(self, attempt: Attempt) -> None:
        """Delete the model of a candidate that lost. It may take gigabytes."""
        for key in [key for key in self._models if attempt.names[-1] in key]:
            shutil.rmtree(self._models.pop(key).path.parent, ignore_errors=True)

    def workload(self, attempt: Attempt) -> Workload:
        workload = replace(self.baseline, settings=attempt.settings)
        if attempt.changes_model:
            return replace(workload, model=self.build(attempt).path)
        return workload

    def profile(self, attempt: Attempt) -> Situation:
        job, workload = self.job, self.workload(attempt)
        with (
            tempfile.TemporaryDirectory(prefix="ortview-") as folder,
            TimedProcess(workload, self.limit, Path(folder)) as process,
        ):
            process.load()
            process.block(discard=_PROFILED_PASSES)
            scope = profiled_scope(job, process, job.graph.name, len(workload.input_sets), False)
        dims = job.dims if job.inputs.has_fixed_shapes else {}
        return Situation(scope, attempt.settings, dims, len(job.inputs.real_sets))

    def _check(self, attempt: Attempt, process: TimedProcess) -> OutputCheck:
        reference = self.reference
        if any(change.is_calibrated for change in attempt.changes):
            return reference.check(process, excluded=self.calibration)
        if attempt.is_lossy:
            return reference.check(process)
        skipped = skipped_numbers(len(reference.input_sets), reference.run_s)
        return reference.check(process, excluded=skipped)

    def check(self, attempt: Attempt) -> OutputCheck:
        with self.reference.loaded(self.workload(attempt), self.limit) as process:
            return self._check(attempt, process)

    def _warm(self, workload: Workload) -> TimedProcess:
        """A process that is kept for the next candidate."""
        if self._warm_process is None or self._warm_process.workload.settings != workload.settings:
            self._close_warm_process()
            self._warm_process = self.enter_context(TimedProcess(workload, self.limit))
            self._warm_process.load()
            self._warm_process.block(discard=1)
        self._warm_process.limit = self.limit
        return self._warm_process

    def _close_warm_process(self) -> None:
        if self._warm_process:
            self._warm_process.worker.close()
        self._warm_process = None

    def screen(self, attempt: Attempt, beside: Attempt) -> tuple[OutputCheck, Timing]:
        """Check the outputs and time briefly, in one process. `beside` must have no rewrite."""
        with self.reference.loaded(self.workload(attempt), self.limit) as process:
            outputs = self._check(attempt, process)
            process.block()
            try:
                return outputs, paired.time_briefly(self._warm(self.workload(beside)), process)
            except OrtviewError:
                self._close_warm_process()
                raise

    def time(
        self, attempt: Attempt, beside: Attempt, rule: StoppingRule, progress: Progress
    ) -> Timing:
        self._close_warm_process()  # it holds a third copy of the weights
        sides = self.workload(beside), self.workload(attempt)
        return paired.time_interleaved(*sides, rule, self.limit, progress)
