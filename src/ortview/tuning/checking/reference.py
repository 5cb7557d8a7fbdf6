"""Check that a changed model still gives the baseline's outputs, by the chosen metric."""

import math
import runpy
import statistics
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from ortview.analysis.comparison.measured import (
    ENOUGH_INPUT_SETS,
    ROUNDING_ERROR,
    Metric,
    OutputCheck,
)
from ortview.core.errors import OrtviewError
from ortview.core.files import user_path
from ortview.recording.inputs.inputs import (
    batched,
    described_shapes,
    resized_input_sets,
    varied_input_sets,
)
from ortview.recording.model.job import Job
from ortview.recording.model.session_process import (
    Feeds,
    RunFailed,
    SessionProcess,
    TimeLimit,
    Workload,
)
from ortview.recording.scratch import Scratch
from ortview.tuning.checking.differences import BaselineOutputs, Outputs

Tensors = Mapping[str, Any]
MetricFunction = Callable[[dict[str, Any], dict[str, Any], dict[str, Any]], float]
_SIGNATURE = (
    "It is called as function(baseline, candidate, inputs), with three dictionaries of arrays by "
    "name, and must return a number. 0 means equal."
)
_NONDETERMINISTIC = "it differs between two runs of the baseline"


class ErrorMetric(NamedTuple):
    name: str = Metric.MAX
    function: MetricFunction | None = None
    file: str | None = None

    def measure(self, baseline: Tensors, candidate: Tensors, inputs: Tensors) -> float:
        """Call the user's function. It gets copies, since it may change its arguments."""
        from copy import deepcopy

        assert self.function
        try:
            error = float(
                self.function(*(deepcopy(dict(t)) for t in (baseline, candidate, inputs)))
            )
        except Exception as cause:
            message = f"The error metric {self.name} raised {type(cause).__name__}: {cause}"
            raise MetricFailed(f"{message}. {_SIGNATURE}") from cause
        if error < 0:
            raise MetricFailed(
                f"The error metric {self.name} returned {error:g}, but an error cannot be "
                "negative. If a negative value means an improvement, return max(value, 0)."
            )
        return math.inf if math.isnan(error) else error


class MetricFailed(OrtviewError):
    """The user's function is at fault, and not the candidate that it was given."""


def error_metric(choice: str | MetricFunction) -> ErrorMetric:
    if callable(choice):
        return ErrorMetric(f"{getattr(choice, '__name__', 'function')}()", choice)
    if choice in list(Metric):
        return ErrorMetric(choice)
    file, _, name = choice.rpartition(":")
    if not file.endswith(".py"):
        raise OrtviewError(
            f"{choice!r} is not an error metric. Use {', '.join(Metric)} or FILE.py:FUNCTION."
        )
    try:
        function = runpy.run_path(str(user_path(file))).get(name)
    except Exception as error:
        raise OrtviewError(f"Cannot load the error metric from {file}: {error}") from error
    if not callable(function):
        raise OrtviewError(f"{file} has no function called {name!r}.")
    return ErrorMetric(f"{name}()", function, file)


class Reference:
    """The baseline's outputs on real inputs, or else on varied synthetic ones.

    A few input sets of other sizes follow those, because a model can be right for one size only.
    Without a job, the workload's own inputs are used.
    """

    def __init__(
        self,
        baseline: Workload,
        metric: ErrorMetric,
        limit: TimeLimit,
        job: Job | None = None,
        is_random: bool = False,
    ) -> None:
        self._baseline, self._metric, self._limit = baseline, metric, limit
        self._is_random, self._are_inputs_real = is_random, not job or bool(job.inputs.real_sets)
        self.input_sets: list[Feeds] = []
        self._expected: list[Outputs] = []
        with self.loaded(baseline, limit) as process:
            began_s = time.monotonic()
            if job and not self._are_inputs_real:
                varied = varied_input_sets(job.graph, job.inputs)
                self._add(process, [next(varied)], is_required=True)
                self._add(process, varied, most=ENOUGH_INPUT_SETS)
            else:
                self._add(process, job.inputs.real_sets if job else baseline.input_sets, True)
            self.usual_count = len(self.input_sets)
            self.run_s = (time.monotonic() - began_s) / self.usual_count  # roughly
            if job:
                self._add(process, self._other_sizes(job))
        self._outputs = BaselineOutputs(self._expected)

    def _add(
        self,
        process: SessionProcess,
        input_sets: Iterable[Feeds],
        is_required: bool = False,
        most: int | None = None,
    ) -> None:
        for feeds in input_sets:
            if len(self.input_sets) == most:
                return
            try:
                self._expected.append(process.outputs(feeds))
                self.input_sets.append(feeds)
            except RunFailed:  # the model does not accept this variation
                if is_required:
                    raise

    def _other_sizes(self, job: Job) -> list[Feeds]:
        if self._metric.function:  # it may know only the inputs that it was written for
            return []
        batch = batched(job.graph, self.input_sets)
        return [*filter(None, [batch]), *resized_input_sets(job.graph, job.inputs, job.dims)]

    @contextmanager
    def loaded(
        self, workload: Workload, limit: TimeLimit, is_checked: bool = True
    ) -> Iterator[SessionProcess]:
        """Start a fresh process. For `check`, a model that draws random numbers is seeded."""
        with ExitStack() as stack:
            if self._is_random and is_checked:
                from ortview.reader.model.load import write_seeded

                seeded = stack.enter_context(Scratch()).path / "seeded.onnx"
                write_seeded(workload.model, seeded)
                workload = replace(workload, model=seeded)
            process = stack.enter_context(SessionProcess(workload, limit))
            process.load()
            yield process

    def _judged(
        self, actual: Mapping[int, Outputs], unchanged: Collection[str] = ()
    ) -> OutputCheck:
        custom_error = None
        if self._metric.function:
            custom_error = statistics.fmean(
                self._metric.measure(self._expected[number], outputs, self.input_sets[number])
                for number, outputs in actual.items()
            )
        return OutputCheck(
            self._outputs.differences(actual, unchanged),
            sum(number < self.usual_count for number in actual),
            self._are_inputs_real,
            self._is_random,
            self._metric.name,
            custom_error,
        )

    def error_on(self, process: SessionProcess, numbers: Sequence[int], extra: Feeds) -> float:
        """Measure the error on some input sets, of a model that takes `extra` inputs too."""
        actual = {number: process.outputs(self.input_sets[number] | extra) for number in numbers}
        return self._judged(actual).error or 0

    @cached_property
    def _nondeterministic_outputs(self) -> set[str]:
        with self.loaded(self._baseline, self._limit) as process:
            again = dict(enumerate(map(process.outputs, self.input_sets[:ENOUGH_INPUT_SETS])))
        differences = self._outputs.differences(again)
        return {out.name for out in differences if (out.error(Metric.MAX) or 0) > ROUNDING_ERROR}

    def check(
        self,
        process: SessionProcess,
        input_sets: Sequence[Feeds] | None = None,
        excluded: Collection[int] = (),
        skips_other_sizes: bool = False,
        unchanged: Collection[str] = (),
    ) -> OutputCheck:
        """Compare a loaded model's outputs with the baseline's.

        `input_sets` are this reference's, under another model's input names. `excluded` has the
        numbers of the sets that must not count, for example because they shaped the candidate.
        """
        input_sets = (input_sets or self.input_sets)[
            : self.usual_count if skips_other_sizes else None
        ]
        actual, failures = {}, []
        for number, feeds in enumerate(input_sets):
            try:
                # A seeded model runs every set, so that it draws the same numbers as the baseline.
                if self._is_random or number not in excluded:
                    actual[number] = self._outputs.with_matching_names(process.outputs(feeds))
            except RunFailed:
                if number < self.usual_count:
                    raise
                failures.append(f"it fails on {' '.join(described_shapes(feeds).values())}")
        counted = {number: outputs for number, outputs in actual.items() if number not in excluded}
        check = replace(self._judged(counted, unchanged), interface_changes=failures)
        if (check.error_by(Metric.MAX) or 0) <= ROUNDING_ERROR:
            return check
        differences = []
        for output in check.differences:
            if output.name in self._nondeterministic_outputs:
                output = output._replace(max_error=None, cosine=None, top1=None, mismatch=None)
                output = output._replace(why_unchecked=_NONDETERMINISTIC, worst_values=None)
            differences.append(output)
        return replace(check, differences=differences)
