"""The slow work of a search: build, profile, check and time variants of one model."""

import math
import shutil
import tempfile
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ortview.analysis.comparison.measured import ENOUGH_INPUT_SETS, OutputCheck, Timing
from ortview.core.errors import OrtviewError
from ortview.core.ort.settings import Binding, Settings
from ortview.core.worker import FunctionRaised, Progress, Worker
from ortview.reader.model.genai_config import decoder_of
from ortview.recording.model import genai
from ortview.recording.model.job import Job
from ortview.recording.model.session_process import (
    Feeds,
    LoadFailed,
    SessionProcess,
    TimeLimit,
    Workload,
)
from ortview.recording.scratch import Scratch
from ortview.recording.standalone import runner
from ortview.tuning.attempt import Attempt
from ortview.tuning.candidates import mixing, quantising
from ortview.tuning.candidates.candidate import Candidate, Family, RewriteInputs, Situation
from ortview.tuning.candidates.declared import PROVIDERS, in_rewrite_order
from ortview.tuning.candidates.editing import rewrite_model
from ortview.tuning.checking.reference import ErrorMetric, Reference
from ortview.tuning.comparing import profiled_scope
from ortview.tuning.timing import paired
from ortview.tuning.timing.stopping import StoppingRule

_PROFILED_PASSES = 3
_PASSES_IN_A_ROUND = 2 * (2 + paired.FEWEST_PAIRS)
_PASSES_IN_A_SCREENING = 1 + 2 * paired.FEWEST_PAIRS
_LONGEST_PASS_S = 0.25
_LONGEST_EXACT_CHECK_S = 1.0


def _spread(count: int, among: int) -> list[int]:
    return [int((number + 0.5) * among / count) for number in range(count)]


def _fewer(input_sets: list[Feeds], run_s: float) -> list[Feeds]:
    """Choose fewer input sets for a slow model. They are still spread over the sizes."""
    count = min(max(int(_LONGEST_PASS_S / run_s), 2), len(input_sets))
    return [input_sets[number] for number in _spread(count, len(input_sets))]


def calibration_numbers(set_count: int) -> list[int]:
    """Choose the real input sets that may shape a candidate.

    The others are kept for checking it.
    """
    if set_count < 2:
        return []
    count = max(set_count // 3, 1)
    if set_count > ENOUGH_INPUT_SETS:
        count = min(count, set_count - ENOUGH_INPUT_SETS)
    return _spread(count, set_count)


def skipped_numbers(set_count: int, run_s: float) -> list[int]:
    """Choose the input sets that a slow model may skip, for a change that should keep its
    outputs.
    """
    count = min(max(int(_LONGEST_EXACT_CHECK_S / run_s), ENOUGH_INPUT_SETS), set_count)
    return sorted(set(range(set_count)) - set(_spread(count, set_count)))


class Built(NamedTuple):
    path: Path
    has_changed: bool
    removed_inputs: tuple[str, ...] = ()


class Bench(ExitStack):
    """Checks and times variants of a baseline. Closing it ends its processes and deletes files."""

    def __init__(
        self, baseline: Workload, metric: ErrorMetric, timeout_s: float, job: Job | None = None
    ) -> None:
        super().__init__()
        self.limit, began_s = TimeLimit(timeout_s), time.monotonic()
        is_random = bool(job and job.graph.is_random)
        self.reference = Reference(baseline, metric, self.limit, job, is_random)
        self.run_s = run_s = self.reference.run_s
        self.baseline = replace(baseline, input_sets=_fewer(baseline.input_sets, run_s))
        spent_s = time.monotonic() - began_s
        self.loading_s = max(spent_s - run_s * len(self.reference.input_sets), 0.1)
        pass_s = run_s * len(self.baseline.input_sets)
        self.round_s = paired.SHORTEST_ROUND_S + 1.5 * self.loading_s + _PASSES_IN_A_ROUND * pass_s
        screened_s = self.run_s if pass_s > _LONGEST_PASS_S else pass_s
        self.screening_s = paired.BRIEF_S + self.loading_s + _PASSES_IN_A_SCREENING * screened_s
        self.calibration: list[int] = []
        self.scratch = self.enter_context(Scratch())
        self._models: dict[tuple[str, ...], Built] = {}
        self._warm_process: SessionProcess | None = None
        self.callback(self.close_warm_process)

    def set_deadline(self, deadline_s: float = math.inf) -> None:
        self.limit = self.limit._replace(deadline_s=deadline_s)

    def profile(self, attempt: Attempt) -> Situation | None:
        """Profile a variant, if this kind of model can be."""
        return None

    def _rewrite(self, changes: list[Candidate], folder: Path) -> Built:
        raise NotImplementedError

    def mixtures(self, max_error: float, progress: Progress) -> list[mixing.Mixture]:
        return []

    def calibrated_ranges(self) -> dict[str, tuple[float, float]]:
        """Find the lowest and highest value of each float input, in the calibration sets."""
        ranges: dict[str, tuple[float, float]] = {}
        for number in self.calibration:
            for name, array in self.reference.input_sets[number].items():
                if isinstance(array, np.ndarray) and array.dtype.kind == "f" and array.size:
                    low, high = ranges.get(name, (0, 0))  # a quantised range always includes zero
                    ranges[name] = min(low, float(array.min())), max(high, float(array.max()))
        return ranges

    def build(self, attempt: Attempt) -> Built:
        changes = [change for change in in_rewrite_order(attempt.changes) if change.rewrite]
        key = tuple(change.name for change in changes)
        if key not in self._models:
            self._models[key] = self._rewrite(changes, self.scratch.new_folder())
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

    def _check(self, attempt: Attempt, process: SessionProcess) -> OutputCheck:
        reference, excluded = self.reference, []
        if any(change.is_calibrated for change in attempt.changes):
            excluded = self.calibration
        elif not attempt.is_lossy:
            excluded = skipped_numbers(reference.usual_count, reference.run_s)
        # Dynamic int8 has one scale for a whole batch, so an invented batch would add an error.
        is_quantised = any(change.family is Family.LOSSY for change in attempt.changes)
        has_one_size = (
            bool(attempt.settings.fixed_dims) or attempt.settings.binding is Binding.FIXED
        )
        return reference.check(process, None, excluded, has_one_size or is_quantised)

    def check(self, attempt: Attempt) -> OutputCheck:
        with self.reference.loaded(self.workload(attempt), self.limit) as process:
            return self._check(attempt, process)

    def _warm(self, workload: Workload) -> SessionProcess:
        """Return a process that is kept for the next candidate."""
        kept = self._warm_process and self._warm_process.workload
        if not kept or (kept.model, kept.settings) != (workload.model, workload.settings):
            self.close_warm_process()
            self._warm_process = SessionProcess(workload, self.limit)
            self._warm_process.load()
            self._warm_process.block()
        assert self._warm_process
        self._warm_process.limit = self.limit
        return self._warm_process

    def close_warm_process(self) -> None:
        if self._warm_process:
            self._warm_process.worker.close()
        self._warm_process = None

    def screen(self, attempt: Attempt, beside: Attempt) -> tuple[OutputCheck | None, Timing]:
        """Time an attempt briefly. Checking takes longer, so a lossless one waits until it wins."""
        is_checked = attempt.is_lossy or attempt.changes[-1].slot == PROVIDERS
        workload = self._for_screening(attempt)
        with self.reference.loaded(workload, self.limit, is_checked) as process:
            outputs = self._check(attempt, process) if is_checked else None
            process.block()
            try:
                warm = self._warm(self._for_screening(beside))
                return outputs, paired.time_briefly(warm, process)
            except OrtviewError:
                self.close_warm_process()
                raise

    def time(
        self, attempt: Attempt, beside: Attempt, rule: StoppingRule, progress: Progress
    ) -> Timing:
        self.close_warm_process()  # it holds a third copy of the weights
        sides = self.workload(beside), self.workload(attempt)
        return paired.time_interleaved(*sides, rule, self.limit, progress)

    def _for_screening(self, attempt: Attempt) -> Workload:
        """Give a slow model only the smallest of its timed input sets."""
        workload = self.workload(attempt)
        is_slow = self.run_s * len(workload.input_sets) > _LONGEST_PASS_S
        return replace(workload, input_sets=workload.input_sets[:1]) if is_slow else workload


class ModelBench(Bench):
    """A bench for an ONNX model, which can be profiled and rewritten."""

    def __init__(
        self, job: Job, baseline: Workload, metric: ErrorMetric, timeout_s: float, file_name: str
    ) -> None:
        """Rewritten models get `file_name`, by which a very large one finds its weights."""
        super().__init__(baseline, metric, timeout_s, job)
        self.job, self._file_name = job, file_name
        self.calibration = calibration_numbers(len(job.inputs.real_sets))
        self._builder: Worker | None = None

    def _in_builder(self, function: Callable[..., Any], *arguments: Any) -> Any:
        # One process serves every rewrite, because their tools take seconds to import.
        temporary = dict.fromkeys(("TMPDIR", "TEMP"), str(self.scratch.path))
        self._builder = self._builder or self.enter_context(Worker(None, **temporary))
        try:
            return self.limit.call(self._builder, function, *arguments, doing="building the model")
        except BaseException:
            self._builder.kill()
            self._builder = None
            raise

    def _rewrite(self, changes: list[Candidate], folder: Path) -> Built:
        rewrites, path = {one.name: one.rewrite for one in changes}, folder / self._file_name
        is_calibrated = any(change.is_calibrated for change in changes)
        inputs = RewriteInputs(
            frozenset(name for feeds in self.reference.input_sets for name in feeds),
            [self.reference.input_sets[number] for number in self.calibration if is_calibrated],
        )
        return Built(path, *self._in_builder(rewrite_model, self.job.model, rewrites, inputs, path))

    def mixtures(self, max_error: float, progress: Progress) -> list[mixing.Mixture]:
        with tempfile.TemporaryDirectory(dir=self.scratch.path) as folder:
            path = Path(folder, "switchable.onnx")
            sizes = self._in_builder(mixing.write_switchable, self.baseline.model, path)
            with self.reference.loaded(replace(self.baseline, model=path), self.limit) as process:

                def error_with(in_int8: Collection[str]) -> float:
                    switches = {mixing.SWITCHES: np.array([name in in_int8 for name in sizes])}
                    return self.reference.error_on(process, self.calibration, switches)

                return mixing.mixtures(sizes, error_with, max_error, progress)

    def profile(self, attempt: Attempt) -> Situation:
        job, workload = self.job, self.workload(attempt)
        is_slow = self.run_s * len(workload.input_sets) > _LONGEST_PASS_S / 2
        with SessionProcess(workload, self.limit, self.scratch.new_folder()) as process:
            process.load()
            process.block(discard=1, passes=1 if is_slow else _PROFILED_PASSES)
            scope = profiled_scope(job, process, job.graph.name, len(workload.input_sets), False)
        dims = job.dims if job.inputs.has_fixed_shapes else {}
        return Situation(scope, attempt.settings, dims, len(job.inputs.real_sets))


@dataclass(frozen=True)
class GenaiWorkload(Workload):
    """Its model is a folder, and the prompt is its only input."""

    prompt: str | None = None

    def load_into(self, process: SessionProcess) -> None:
        assert isinstance(self.model, Path)
        wanted = genai.generating(self.model, self.prompt, genai.TOKENS, self.settings)
        try:
            process.call(runner.load_genai, wanted, doing="loading the model")
        except FunctionRaised as error:
            raise LoadFailed(f"onnxruntime-genai cannot load the model: {error}") from error


class GenaiBench(Bench):
    def __init__(self, folder: Path, prompt: str | None, timeout_s: float) -> None:
        baseline = GenaiWorkload(folder, Settings(), [{}], prompt=prompt)
        super().__init__(baseline, ErrorMetric(), timeout_s)
        self._folder = folder

    def _rewrite(self, changes: list[Candidate], folder: Path) -> Built:
        """Copy the model with accuracy level 4, which is the only rewrite that this bench is asked
        for.
        """
        file_name, copy = decoder_of(self._folder)["filename"], folder / "model"
        return Built(copy, quantising.copy_with_int8_arithmetic(self._folder, file_name, copy))
