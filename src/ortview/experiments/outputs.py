"""Check that a changed model still gives the baseline's outputs."""

import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ortview.capture.feeds.varied_inputs import varied_input_sets
from ortview.capture.job import Job
from ortview.capture.models.timed_process import TimedProcess, TimeLimit
from ortview.capture.workload import Feeds, RunFailed, Workload
from ortview.comparison.measured import ENOUGH_INPUT_SETS, Metric, OutputCheck
from ortview.experiments.differences import BaselineOutputs, Outputs
from ortview.experiments.error_metric import ErrorMetric

# Threads may add in another order from one run to the next.
_REPEATABLE_ERROR = 1e-3
_NONDETERMINISTIC = "it differs between two runs of the baseline"


class Reference:
    """The baseline's outputs on real inputs, or else on varied synthetic ones."""

    def __init__(
        self, job: Job, baseline: Workload, metric: ErrorMetric, limit: TimeLimit, is_random: bool
    ) -> None:
        self._baseline, self._metric, self._limit = baseline, metric, limit
        self._is_random, self._are_inputs_real = is_random, bool(job.inputs.real_sets)
        self.input_sets: list[Feeds] = []
        with self.loaded(baseline, limit) as process:
            began_s = time.monotonic()
            if self._are_inputs_real:
                self.input_sets = job.inputs.real_sets
                outputs: list[Outputs] = [process.outputs(feeds) for feeds in self.input_sets]
            else:
                outputs = self._choose_synthetic_sets(job, process)
            self.run_s = (time.monotonic() - began_s) / len(outputs)  # roughly
        self._outputs = BaselineOutputs(outputs)

    def _choose_synthetic_sets(self, job: Job, process: TimedProcess) -> list[Outputs]:
        outputs: list[Outputs] = []
        for feeds in varied_input_sets(job.graph, job.inputs):
            try:
                outputs.append(process.outputs(feeds))
            except RunFailed:
                if not outputs:
                    raise
                continue  # the model does not accept this variation
            self.input_sets.append(feeds)
            if len(outputs) == ENOUGH_INPUT_SETS:
                break
        return outputs

    @contextmanager
    def loaded(self, workload: Workload, limit: TimeLimit) -> Iterator[TimedProcess]:
        """A fresh process for `check`. A model that draws random numbers is seeded."""
        with tempfile.TemporaryDirectory(prefix="ortview-") as folder:
            if self._is_random:
                from ortview.model.files import write_seeded

                seeded = Path(folder, "seeded.onnx")
                write_seeded(workload.model, seeded)
                workload = replace(workload, model=seeded)
            with TimedProcess(workload, limit) as process:
                process.load()
                yield process

    def _compare(
        self, process: TimedProcess, input_sets: Sequence[Feeds], excluded: Sequence[int]
    ) -> OutputCheck:
        # A seeded model runs every set, so that it draws the same numbers as the baseline did.
        every = {
            number: self._outputs.with_matching_names(process.outputs(feeds))
            for number, feeds in enumerate(input_sets)
            if self._is_random or number not in excluded
        }
        actual = {number: outputs for number, outputs in every.items() if number not in excluded}
        custom_error = None
        if self._metric.function:
            custom_error = statistics.fmean(
                self._metric.measure(self._outputs.outputs[number], outputs, input_sets[number])
                for number, outputs in actual.items()
            )
        return OutputCheck(
            self._outputs.differences(actual),
            len(actual),
            self._are_inputs_real,
            self._is_random,
            self._metric.name,
            custom_error,
            [name for name in actual[min(actual)] if name not in self._outputs.outputs[0]],
        )

    def error_on(self, process: TimedProcess, numbers: Sequence[int], extra: Feeds) -> float:
        """The error on only some input sets, of a model that takes `extra` inputs too."""
        actual = {number: process.outputs(self.input_sets[number] | extra) for number in numbers}
        if self._metric.function:
            return statistics.fmean(
                self._metric.measure(
                    self._outputs.outputs[number], outputs, self.input_sets[number]
                )
                for number, outputs in actual.items()
            )
        return OutputCheck(self._outputs.differences(actual), metric=self._metric.name).error or 0

    @cached_property
    def _nondeterministic_outputs(self) -> set[str]:
        with self.loaded(self._baseline, self._limit) as process:
            again = self._compare(process, self.input_sets[:ENOUGH_INPUT_SETS], ()).differences
        return {out.name for out in again if (out.error(Metric.MAX) or 0) > _REPEATABLE_ERROR}

    def check(
        self,
        process: TimedProcess,
        input_sets: Sequence[Feeds] | None = None,
        excluded: Sequence[int] = (),
    ) -> OutputCheck:
        """`input_sets` are this reference's, under another model's input names. `excluded` has
        the numbers of the sets that must not count, because they shaped the candidate."""
        check = self._compare(process, input_sets or self.input_sets, excluded)
        if (check.error_by(Metric.MAX) or 0) <= _REPEATABLE_ERROR:
            return check
        differences = []
        for output in check.differences:
            if output.name in self._nondeterministic_outputs:
                output = output._replace(max_error=None, cosine=None, top1=None, mismatch=None)
                output = output._replace(why_unchecked=_NONDETERMINISTIC, worst_values=None)
            differences.append(output)
        return replace(check, differences=differences)
