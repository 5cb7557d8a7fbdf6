"""Look for a faster way to run a model, and prove it.

Every candidate is checked and timed briefly. Among twenty, one often looks faster by luck, so that
only decides the order. A change is kept if fresh timings prove that it helps with the other changes
in place. The final combination is then timed once more against the baseline.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from ortview.analysis import hotspots, placement
from ortview.analysis.scope import Scope
from ortview.candidates import declared
from ortview.candidates.candidate import Candidate, Situation
from ortview.capture.models.timed_process import NotLoaded, OutOfTime
from ortview.comparison.measured import DEFAULT_MAX_ERROR, OutputCheck, Timing
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.statistics import Estimate
from ortview.core.worker import Progress
from ortview.experiments import mixed_precision, planning
from ortview.experiments.attempt import (
    SMALLEST_GAIN,
    TIE,
    Attempt,
    SearchResult,
    Status,
    is_proven_gain,
)
from ortview.experiments.bench import Bench
from ortview.experiments.error_metric import MetricFailed
from ortview.experiments.planning import SearchOptions
from ortview.experiments.stopping import FEWEST_ROUNDS, StoppingRule
from ortview.ort import providers
from ortview.ort.settings import Settings

_LOAD_ERROR = "cannot load the model: (Load model from .*? failed:)?"
OUT_OF_BUDGET = "the budget ran out"

# The most accurate dynamic int8, on which mixed precision builds.
_MIXED_FROM = "int8-reduced-range"
_PROMISING = 0.97
# A brief timing can miss a rewrite's gain of a tenth. This is where it might have.
_DOUBTFUL_RATIO, _DOUBTFUL_LOW = 1.03, 0.88
_MOSTLY_CPU = 0.5
# NVIDIA's providers multiply in TF32 by default, which can differ from the CPU by about 1%.
_TF32_ERROR = 0.05
# Rounds to set aside for each timing that is still to come, and the most to spend on one.
_ROUNDS_RESERVED, _MOST_ROUNDS = 5, 22
_MOST_TIMINGS_RESERVED, _LARGEST_RESERVED_SHARE = 3, 0.5
# A step that is still running at this multiple of the budget is ended.
_OVERRUN = 1.08


class Search:
    def __init__(
        self, bench: Bench, options: SearchOptions, began_s: float, progress: Progress
    ) -> None:
        self._bench, self._options, self._progress = bench, options, progress
        self._end_s = began_s + options.budget_s
        self._last_deadline_s = began_s + options.budget_s * _OVERRUN
        self._baseline = self._best = Attempt((), bench.baseline.settings)
        self._attempts: dict[str, Attempt] = {}  # by title
        self._situation: Situation | None = None

    def run(self) -> SearchResult:
        """After Ctrl-C, the result has what was proven until then."""
        was_interrupted = False
        try:
            self._search()
        except KeyboardInterrupt:
            was_interrupted = True
        finally:
            self._bench.set_deadline()
        attempts = []
        for attempt in self._attempts.values():
            if attempt.status is Status.OK and attempt.timing is None:
                detail = "the search was interrupted" if was_interrupted else OUT_OF_BUDGET
                attempt = replace(attempt, status=Status.SKIPPED, detail=detail)
            attempts.append(attempt)
        options = self._options
        return SearchResult(
            self._baseline,
            self._best,
            attempts,
            options.max_error,
            options.is_ranking,
            was_interrupted,
        )

    def _search(self) -> None:
        options, baseline = self._options, self._baseline
        on_providers = planning.provider_attempts(baseline, options)
        if options.is_ranking:
            self._rank([*planning.thread_attempts(baseline, options), *on_providers])
            return
        # Another provider changes what else is worth trying, so that is settled first.
        self._keep_first_proven(self._screen_all(on_providers, baseline))
        base = self._best
        if candidates := planning.chosen_candidates(options, base):
            self._progress("profiling the model")
            self._bench.set_deadline()
            if base.changes:
                self._bench.check_against(base)
            self._situation = self._bench.profile(base)
            planned = planning.planned(base, candidates, self._situation)
            self._combine(base, self._screen_all(planned, base))
            self._confirm_rejected_gain(base)

    def _left_s(self) -> float:
        return self._end_s - self._bench.now_s()

    def _note(self, attempt: Attempt) -> Attempt:
        self._attempts[attempt.title] = attempt
        return attempt

    def _guarded(self, attempt: Attempt, step: Callable[[Attempt], Attempt]) -> Attempt:
        """Whatever goes wrong ends only this attempt, and is stated in its status."""
        try:
            return step(attempt)
        except MetricFailed:
            raise
        except OutOfTime:
            return attempt
        except OrtviewError as error:
            status = Status.NOT_LOADED if isinstance(error, NotLoaded) else Status.FAILED
            detail = str(error).removeprefix("B: ").rstrip(".")
            if attempt.changes_model:
                detail = re.sub(_LOAD_ERROR, "cannot load the rewritten model: ", detail)
            return replace(attempt, status=status, detail=detail, timing=None, estimate=None)

    def _prepared(self, attempt: Attempt) -> Attempt:
        """Build its model, or see whether its provider does the work."""
        if attempt.changes[-1].slot == declared.PROVIDERS:
            return _judge_placement(attempt, self._bench.profile(attempt).scope)
        if not attempt.changes_model:
            return attempt
        built = self._bench.build(attempt)
        if fed := [name for name in built.removed_inputs if name in self._bench.job.inputs.feeds]:
            detail = f"it would remove the input {units.listing(fed)}, which is fed"
            return replace(attempt, status=Status.SKIPPED, detail=detail)
        if not built.has_changed:
            detail = "it found nothing to change"
            return replace(attempt, status=Status.SKIPPED, detail=detail, does_apply=False)
        return replace(attempt, removed_inputs=built.removed_inputs)

    def _with_outputs(self, attempt: Attempt, outputs: OutputCheck) -> Attempt:
        needs_check = any(change.can_change_outputs for change in attempt.changes)
        limit, last = self._options.max_error, attempt.changes[-1]
        uses_tf32 = providers.about(attempt.settings.first_provider).uses_tf32
        if last.slot == declared.PROVIDERS and uses_tf32 and limit == DEFAULT_MAX_ERROR:
            limit = _TF32_ERROR
        is_wrong = outputs.exceeds(limit)
        if is_wrong or (needs_check and not outputs.is_complete):
            return replace(attempt, outputs=outputs, status=Status.WRONG_OUTPUT)
        return replace(attempt, outputs=outputs)

    def _checked(self, attempt: Attempt) -> Attempt:
        attempt = self._prepared(attempt)
        if attempt.status is not Status.OK:
            return attempt
        return self._with_outputs(attempt, self._bench.check(attempt))

    def _screened(self, attempt: Attempt, beside: Attempt) -> Attempt:
        attempt = self._prepared(attempt)
        if attempt.status is not Status.OK:
            return attempt
        outputs, timing = self._bench.screen(attempt, beside)
        return _with_timing(self._with_outputs(attempt, outputs), beside, timing)

    def _reserve_s(self, timings: int) -> float:
        wanted_s = min(timings, _MOST_TIMINGS_RESERVED) * _ROUNDS_RESERVED * self._bench.round_s
        return min(wanted_s, self._options.budget_s * _LARGEST_RESERVED_SHARE)

    def _screen_all(self, planned: list[Attempt], beside: Attempt) -> list[Attempt]:
        """Returns those that are within the error limit and look faster."""
        waiting = [attempt for attempt in map(self._note, planned) if attempt.status is Status.OK]
        promising: list[Attempt] = []
        for number, attempt in enumerate(waiting, 1):
            # Two changes need three timings: the first, the second on top of it, and both.
            slots = len({other.changes[-1].slot or other.title for other in promising})
            reserve_s = self._reserve_s(2 * slots - 1) if promising else 0
            if self._left_s() <= reserve_s:
                break
            self._bench.set_deadline(self._last_deadline_s - reserve_s)
            self._progress(f"trying {attempt.changes[-1].name} ({number} of {len(waiting)})")
            attempt = self._note(self._guarded(attempt, lambda new: self._screened(new, beside)))
            if not _looks_faster(attempt):
                self._bench.forget(attempt)
            elif attempt.status is Status.OK:
                promising.append(attempt)
            elif attempt.changes[-1].name == _MIXED_FROM:
                promising += self._mixed_precision(attempt, beside)
        return promising

    def _mixed_precision(self, rejected: Attempt, beside: Attempt) -> list[Attempt]:
        """int8 is fast but over the limit, so keep the nodes that cause the error in float."""
        if not self._bench.calibration or not (rejected.outputs and rejected.outputs.is_complete):
            return []
        try:
            mixtures = self._bench.mixtures(self._options.max_error, self._progress)
        except MetricFailed:
            raise
        except OrtviewError as error:
            self._note(
                replace(rejected, detail=f"Mixed precision was not tried. {error}".rstrip("."))
            )
            return []
        for mixture in mixtures:
            attempt = planning.with_change(beside, mixed_precision.candidate(mixture), Settings())
            self._progress(f"trying {attempt.changes[-1].name}")
            attempt = self._note(self._guarded(attempt, lambda new: self._screened(new, beside)))
            if attempt.status is not Status.WRONG_OUTPUT:
                return [attempt] if attempt.status is Status.OK and _looks_faster(attempt) else []
        return []

    def _rank(self, planned: list[Attempt]) -> None:
        """Every setting gets the same number of rounds, since all of them are reported."""
        rule = StoppingRule(0, SMALLEST_GAIN, rounds=self._options.rounds)

        def timed(attempt: Attempt) -> Attempt:
            attempt = self._checked(attempt)
            if attempt.outputs is None:
                return attempt
            timing = self._bench.time(attempt, self._baseline, rule, self._steps("timing", attempt))
            return _with_timing(attempt, self._baseline, timing)

        self._bench.set_deadline(self._last_deadline_s)
        waiting = [attempt for attempt in map(self._note, planned) if attempt.status is Status.OK]
        ranked = [self._note(self._guarded(attempt, timed)) for attempt in waiting]
        # The baseline's own row needs times, even if nothing else could be timed.
        timing = next((attempt.timing for attempt in ranked if attempt.timing), None)
        if timing is None:
            self._bench.set_deadline()
            timing = self._bench.time(self._baseline, self._baseline, rule, self._progress)
        self._baseline = self._best = replace(self._baseline, first_timing=timing)
        self._keep_first_proven([a for a in ranked if a.status is Status.OK and _looks_faster(a)])

    def _steps(self, stage: str, attempt: Attempt) -> Progress:
        return lambda step: self._progress(f"{stage} {attempt.title}: {step}")

    def _confirmed(self, attempt: Attempt, beside: Attempt, timings_left: int) -> Attempt:
        """Time it in fresh processes. It stays unconfirmed if the budget does not allow that."""
        bench = self._bench
        if self._last_deadline_s - bench.now_s() < FEWEST_ROUNDS * bench.round_s / 2:
            return attempt
        bench.set_deadline(self._last_deadline_s)

        def timed(attempt: Attempt) -> Attempt:
            if attempt.outputs is None:
                attempt = self._checked(attempt)
                if attempt.status is not Status.OK:
                    return attempt
            # Too few rounds prove nothing, so a short budget goes to the most promising change.
            least_s = min(_ROUNDS_RESERVED * bench.round_s, self._left_s())
            budget_s = max(self._left_s() / timings_left, least_s)
            budget_s = min(budget_s, _MOST_ROUNDS * bench.round_s)
            rule = StoppingRule(budget_s, SMALLEST_GAIN, limit=-SMALLEST_GAIN)
            timing = bench.time(attempt, beside, rule, self._steps("confirming", attempt))
            return replace(_with_timing(attempt, beside, timing), is_confirmed=True)

        return self._guarded(attempt, timed)

    def _keep_first_proven(self, promising: list[Attempt]) -> None:
        for attempt in _most_promising_first(promising):
            attempt = self._note(self._confirmed(attempt, self._baseline, timings_left=2))
            if _helps(attempt):
                self._best = attempt
                return

    def _with_changes(self, changes: list[Candidate]) -> Attempt:
        assert self._situation
        attempt = self._baseline
        for change in changes:
            attempt = planning.with_change(attempt, change, change.change(self._situation))
        return attempt

    def _combine(self, base: Attempt, promising: list[Attempt]) -> None:
        kept, waiting = base, _most_promising_first(promising)
        while waiting:
            attempt = waiting.pop(0)
            addition = attempt.changes[-1]
            others = [
                a for a in waiting if not addition.slot or a.changes[-1].slot != addition.slot
            ]
            if kept is base:
                timings_left = 2 if others or base.changes else 1
                attempt = self._note(self._confirmed(attempt, base, timings_left))
            elif self._left_s() > self._reserve_s(2):
                larger = self._with_changes([*kept.changes, addition])
                attempt = self._confirmed(larger, kept, min(len(others), 2) + 2)
                if attempt.status is not Status.OK:
                    self._note(attempt)
                elif attempt.is_confirmed and not _helps(attempt):
                    self._mark_redundant(base, addition)
            else:
                break
            if _helps(attempt):
                kept, waiting = attempt, others
                if len(kept.changes) == 1:
                    self._best = kept
        if len(kept.changes) > 1:
            self._prove(self._without_idle_changes(base, kept))

    def _mark_redundant(self, base: Attempt, change: Candidate) -> None:
        alone = self._attempts[" + ".join([*base.names, change.name])]
        self._note(replace(alone, is_redundant=True))

    def _without_idle_changes(self, base: Attempt, kept: Attempt) -> Attempt:
        """A later change can make an earlier one useless."""
        for change in kept.changes[len(base.changes) : -1]:
            if self._left_s() <= self._reserve_s(2):
                break
            rest = self._with_changes(
                [other for other in kept.changes if other.name != change.name]
            )
            rest = self._guarded(rest, self._checked)
            if rest.status is not Status.OK or rest.outputs is None:
                continue
            together = self._confirmed(replace(kept, is_confirmed=False), rest, timings_left=3)
            if together.is_confirmed and not _helps(together):
                self._mark_redundant(base, change)
                kept = rest
        return kept

    def _prove(self, winner: Attempt) -> None:
        """The timings that chose the winner are biased in its favour, so it is timed again."""
        fresh = replace(winner, timing=None, estimate=None, is_confirmed=False)
        fresh = self._note(self._confirmed(fresh, self._baseline, timings_left=1))
        if _helps(fresh):
            self._best = fresh

    def _confirm_rejected_gain(self, base: Attempt) -> None:
        """With the time that is left, show what a higher error limit would give."""
        rejected = [
            attempt
            for attempt in self._attempts.values()
            if attempt.status is Status.WRONG_OUTPUT and attempt.ratio * TIE < self._best.ratio
        ]
        rejected.sort(key=lambda attempt: (attempt.outputs and attempt.outputs.error) or 0)
        if rejected and self._left_s() > self._reserve_s(1):
            self._note(self._confirmed(rejected[0], base, timings_left=1))


def _with_timing(attempt: Attempt, beside: Attempt, timing: Timing) -> Attempt:
    estimate = timing.estimate
    if beside.estimate:  # one change on top of another, so the interval errs on the wide side
        low, high = (beside.estimate.interval[end] * estimate.interval[end] for end in (0, 1))
        estimate = Estimate(beside.ratio * estimate.ratio, (low, high))
    first_timing = attempt.first_timing or timing
    return replace(attempt, first_timing=first_timing, timing=timing, estimate=estimate)


def _looks_faster(attempt: Attempt) -> bool:
    """Than what it was timed beside."""
    if attempt.timing is None:
        return False
    ratio, (low, _) = attempt.timing.estimate
    is_doubtful = ratio < _DOUBTFUL_RATIO and low < _DOUBTFUL_LOW
    return ratio < _PROMISING or (is_doubtful and attempt.changes[-1].rewrite is not None)


def _helps(attempt: Attempt) -> bool:
    """Whether it is within the error limit, and proven faster than what it was timed beside."""
    if attempt.status is not Status.OK or not attempt.is_confirmed or attempt.timing is None:
        return False
    return is_proven_gain(attempt.timing.estimate)


def _most_promising_first(attempts: list[Attempt]) -> list[Attempt]:
    """In a tie, the one that was planned first wins: the CPU, and fewer threads."""
    waiting, ordered = list(attempts), []
    while waiting:
        best_ratio = min(attempt.ratio for attempt in waiting)
        ordered.append(next(attempt for attempt in waiting if attempt.ratio <= best_ratio * TIE))
        waiting.remove(ordered[-1])
    return ordered


def _judge_placement(attempt: Attempt, scope: Scope) -> Attempt:
    """A provider gets no credit for a run that the CPU did."""
    provider = attempt.settings.first_provider
    if provider == providers.CPU:
        return attempt
    on_cpu = placement.work_on_cpu(scope)
    ops = units.listing(on_cpu["op"].unique(maintain_order=True).to_list())
    cpu_share = float(on_cpu["self_us"].sum()) / max(float(scope.runs["dur_us"].sum()), 1)
    if providers.key(provider) not in map(providers.key, hotspots.by_provider(scope)["provider"]):
        return replace(attempt, status=Status.FELL_TO_CPU, detail="Every node ran on the CPU")
    if cpu_share > _MOSTLY_CPU:
        detail = f"{units.share(cpu_share)} of each run was on the CPU ({ops})"
        return replace(attempt, status=Status.FELL_TO_CPU, detail=detail)
    return replace(attempt, detail=f"{ops} ran on the CPU") if ops else attempt
