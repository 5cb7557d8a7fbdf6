"""Compare providers, thread counts and the int4 accuracy level for an onnxruntime-genai model."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ortview.candidates import declared, requantising
from ortview.capture.machine import availability
from ortview.capture.models.timed_process import TimedProcess, TimeLimit
from ortview.capture.workload import Workload
from ortview.comparison.measured import Difference, Measure, OutputCheck
from ortview.core import processes
from ortview.core.errors import OrtviewError
from ortview.core.worker import Progress
from ortview.experiments import paired, planning
from ortview.experiments.attempt import SMALLEST_GAIN, Attempt, SearchResult, Status, is_proven_gain
from ortview.experiments.planning import SearchOptions
from ortview.experiments.stopping import StoppingRule
from ortview.model.genai_config import decoder_of
from ortview.ort import providers
from ortview.ort.settings import Settings

WorkloadFor = Callable[[Path, Settings], Workload]
(_ACCURACY_LEVEL,) = (c for c in declared.CANDIDATES if c.name == "accuracy-level")


def _planned(baseline: Attempt, options: SearchOptions) -> list[Attempt]:
    listed = list(options.providers.providers) or availability.this_build().available
    counts = options.threads or planning.thread_counts(processes.usable_cores())
    changes = [(declared.thread_count(count), Settings(threads=count)) for count in counts]
    changes += [
        (declared.provider(name), Settings({name: options.providers.providers.get(name, {})}))
        for name in filter(providers.is_accelerator, listed)
    ]
    return [planning.with_change(baseline, *change) for change in changes]


class _Trials:
    def __init__(self, baseline: Workload, limit: TimeLimit, progress: Progress) -> None:
        self._baseline, self._limit, self._progress = baseline, limit, progress
        self._expected = self._tokens(baseline)

    def _tokens(self, workload: Workload) -> list[int]:
        with TimedProcess(workload, self._limit) as process:
            process.load()
            return process.generated_tokens()

    def timed(self, attempt: Attempt, workload: Workload, budget_s: float) -> Attempt:
        """One changed token changes all that follow, so the text does not reject a candidate."""
        self._progress(f"trying {attempt.title}")
        rule = StoppingRule(budget_s, SMALLEST_GAIN, limit=-SMALLEST_GAIN)
        try:
            pairs = list(zip(self._expected, self._tokens(workload), strict=False))
            timing = paired.time_interleaved(
                self._baseline, workload, rule, self._limit, self._progress
            )
        except OrtviewError as error:
            return replace(attempt, status=Status.FAILED, detail=str(error).rstrip("."))
        changed = sum(a != b for a, b in pairs) / len(pairs)
        tokens = Difference("the generated tokens", changed, None, measure=Measure.SHARE_DIFFERENT)
        timed = replace(attempt, first_timing=timing, timing=timing, estimate=timing.estimate)
        return replace(timed, outputs=OutputCheck([tokens]))


def tune_genai(
    folder: Path,
    workload_for: WorkloadFor,
    options: SearchOptions,
    timeout_s: float,
    progress: Progress,
) -> SearchResult:
    end_s, baseline = time.monotonic() + options.budget_s, Attempt((), Settings())
    progress("running the baseline")
    trials = _Trials(workload_for(folder, Settings()), TimeLimit(timeout_s), progress)
    with tempfile.TemporaryDirectory(prefix="ortview-") as scratch:
        planned, copy = _planned(baseline, options), Path(scratch, "model")
        if requantising.copy_with_int8_arithmetic(folder, decoder_of(folder)["filename"], copy):
            planned.insert(0, planning.with_change(baseline, _ACCURACY_LEVEL, Settings()))

        def timed(attempt: Attempt, timings_left: int) -> Attempt:
            workload = workload_for(copy if attempt.changes_model else folder, attempt.settings)
            return trials.timed(attempt, workload, (end_s - time.monotonic()) / timings_left)

        attempts = [timed(attempt, len(planned) + 1 - n) for n, attempt in enumerate(planned)]
        gains = sorted(
            (
                attempt
                for attempt in attempts
                if attempt.estimate and is_proven_gain(attempt.estimate)
            ),
            key=lambda attempt: attempt.ratio,
        )
        best = baseline
        if gains:
            # The best setting and the changed model together, timed afresh.
            setting = next((gain for gain in gains if not gain.changes_model), baseline)
            rewrites = [gain.changes[0] for gain in gains if gain.changes_model]
            winner = timed(Attempt((*rewrites, *setting.changes), setting.settings), 1)
            winner = replace(winner, is_confirmed=True)
            attempts = [winner, *(attempt for attempt in attempts if attempt.title != winner.title)]
            if winner.estimate and is_proven_gain(winner.estimate):
                best = winner
    return SearchResult(baseline, best, attempts, options.max_error)
