"""Look for a faster way to run one model or several, and prove it.

Every candidate is timed briefly. Among twenty, one often looks faster by luck, so that only decides
the order. A change is kept if its outputs pass, and fresh timings prove that it helps with the
other changes in place. The final combination is timed once more against the baseline.
"""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto

from ortview.analysis.comparison.measured import OutputCheck, Timing
from ortview.analysis.profile import placement, rankings
from ortview.analysis.profile.scope import Scope
from ortview.analysis.profile.threads import pool_size
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.ort import providers
from ortview.core.ort.settings import Settings
from ortview.core.statistics import Estimate
from ortview.core.worker import Progress
from ortview.recording.model.session_process import NotLoaded, OutOfTime
from ortview.tuning import planning
from ortview.tuning.attempt import SMALLEST_GAIN, TIE, Attempt, SearchResult, Status, is_proven_gain
from ortview.tuning.bench import Bench
from ortview.tuning.candidates import declared, mixing
from ortview.tuning.checking.reference import MetricFailed
from ortview.tuning.planning import SearchOptions
from ortview.tuning.timing.stopping import FEWEST_ROUNDS, StoppingRule

# The most accurate dynamic int8, on which mixed precision builds.
_MIXED_FROM = "int8-reduced-range"
_PROMISING = 0.97
# A brief timing can miss a rewrite's gain of a tenth. This is where it might have.
_DOUBTFUL_RATIO, _DOUBTFUL_LOW = 1.03, 0.88
# A smaller gain is often luck, and is confirmed only after the lossy changes, which gain more.
_CLEAR_GAIN = 0.9
_MOSTLY_CPU = 0.5
# Rounds to set aside for each timing that is still to come, and the most to spend on one.
_ROUNDS_RESERVED, _MOST_ROUNDS = 5, 22
_MOST_TIMINGS_RESERVED = 3
# A step that is still running this share of the budget after its end is stopped.
OVERRUN = 0.08

Clock = Callable[[], float]


class Stage(Enum):
    PROVIDERS = auto()  # another provider changes what else is worth trying
    LOSSLESS = auto()
    LOSSY = auto()


class Search:
    """The state of the search for one model. `run_searches` decides what it does next."""

    def __init__(
        self,
        bench: Bench,
        options: SearchOptions,
        progress: Progress,
        weight: float = 1,
        clock: Clock = time.monotonic,
    ) -> None:
        """Begin a search. `weight` is the model's share of the time that could be saved."""
        self.bench, self.weight = bench, weight
        self._options, self._progress, self._clock = options, progress, clock
        self._baseline = self._best = self._lossless = Attempt((), bench.baseline.settings)
        self._attempts: dict[str, Attempt] = {}  # by title
        self._planned: dict[Stage, list[Attempt]] = {}  # each on top of the baseline or a provider
        self._lossy_names: list[str] = []
        self._promising: list[Attempt] = []  # that wait to be confirmed
        self._slight: list[Attempt] = []  # that wait until the lossy changes have been tried
        self._unconfirmed = 0  # changes that looked faster, and that there was no time to confirm

    def _note(self, attempt: Attempt) -> Attempt:
        self._attempts[attempt.title] = attempt
        return attempt

    def plan(self, stage: Stage) -> None:
        """Decide what to try in a stage. Lossy changes are planned along with the others."""
        options, base = self._options, self._best
        if stage is Stage.PROVIDERS:
            planned = planning.provider_attempts(base, options)
            if planned and base.settings.first_provider == providers.CPU:  # the CPU at its best
                planned[:0] = planning.thread_attempts(base, options, base.settings.threads or 0)
            self._planned[stage] = planned
        elif stage is Stage.LOSSLESS:
            self._plan_changes(base)

    def _plan_changes(self, base: Attempt) -> None:
        self._progress("profiling the model")
        self.bench.set_deadline()
        options, situation = self._options, self.bench.profile(base)
        fitting = planning.fitting_candidates(options, base)
        if situation:
            attempts = [planning.planned(base, candidate, situation) for candidate in fitting]
        else:
            (level,) = (candidate for candidate in fitting if candidate.name == "accuracy-level")
            attempts = [planning.with_change(base, level, Settings())]
        chosen = [one for one in attempts if declared.is_chosen(one.changes[-1], options.names)]
        if not self._planned[Stage.PROVIDERS] and base.settings.first_provider == providers.CPU:
            pool = base.settings.threads or (pool_size(situation.scope) if situation else 0)
            chosen += planning.thread_attempts(base, options, pool or 0)
        self._planned[Stage.LOSSLESS] = [attempt for attempt in chosen if not attempt.is_lossy]
        self._planned[Stage.LOSSY] = [attempt for attempt in chosen if attempt.is_lossy]
        if not options.allows_lossy:
            lossy = [
                one.changes[-1] for one in attempts if one.is_lossy and one.status is Status.OK
            ]
            self._lossy_names = list(dict.fromkeys(one.group or one.name for one in lossy))

    def waiting(self, stage: Stage) -> list[Attempt]:
        return [attempt for attempt in self._planned.get(stage, []) if attempt.was_not_reached]

    def screening_s(self, attempt: Attempt) -> float:
        """Estimate how long it takes to build, check and briefly time an attempt."""
        last = attempt.changes[-1]
        return self.bench.screening_s + (last.effort * self.bench.loading_s if last.rewrite else 0)

    @property
    def confirming_s(self) -> float:
        """Two changes need three timings: the first, the second on top of it, and both."""
        slots = len({_slot(attempt) for attempt in self._promising})
        timings = min(max(2 * slots - 1, 0), _MOST_TIMINGS_RESERVED)
        return timings * _ROUNDS_RESERVED * self.bench.round_s

    @property
    def promised_saving(self) -> float:
        ratios = [attempt.timing.estimate.ratio for attempt in self._promising if attempt.timing]
        return self.weight * max(1 - min(ratios), SMALLEST_GAIN) if ratios else 0

    @property
    def has_gain(self) -> bool:
        return bool(self._best.changes or self._promising)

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
            return replace(attempt, status=status, detail=detail, timing=None, estimate=None)

    def _prepared(self, attempt: Attempt) -> Attempt:
        """Build an attempt's model, or see whether its provider does the work."""
        if attempt.changes[-1].slot == declared.PROVIDERS:
            situation = self.bench.profile(attempt)
            return _judge_placement(attempt, situation.scope) if situation else attempt
        if not attempt.changes_model:
            return attempt
        built = self.bench.build(attempt)
        if not built.has_changed:
            detail = "it found nothing to change"
            return replace(attempt, status=Status.SKIPPED, detail=detail, does_apply=False)
        ranges = self.bench.calibrated_ranges() if declared.STATIC_INT8 in attempt.names else {}
        return replace(attempt, removed_inputs=built.removed_inputs, input_ranges=ranges)

    def _with_outputs(self, attempt: Attempt, outputs: OutputCheck) -> Attempt:
        only_schedules = all(change.only_schedules for change in attempt.changes)
        is_known = outputs.is_complete or only_schedules or bool(self._options.check)
        is_wrong = outputs.exceeds(self._options.error_limit) or bool(outputs.interface_changes)
        # Without consent, no metric can excuse more than rounding.
        is_wrong = is_wrong or (outputs.changes_results and not self._options.allows_lossy)
        status = Status.OK if is_known and not is_wrong else Status.WRONG_OUTPUT
        return replace(attempt, outputs=outputs, status=status)

    def _checked(self, attempt: Attempt) -> Attempt:
        attempt = self._prepared(attempt)
        if attempt.status is not Status.OK:
            return attempt
        return self._with_outputs(attempt, self.bench.check(attempt))

    def _screened(self, attempt: Attempt) -> Attempt:
        attempt, beside = self._prepared(attempt), self._best
        outputs: OutputCheck | None
        if attempt.status is not Status.OK:
            return attempt
        if self._options.rounds:
            rule = StoppingRule(0, SMALLEST_GAIN, rounds=self._options.rounds)
            outputs = self.bench.check(attempt)
            timing = self.bench.time(attempt, beside, rule, self._steps("timing", attempt))
        else:
            outputs, timing = self.bench.screen(attempt, beside)
        checked = self._with_outputs(attempt, outputs) if outputs else attempt
        return _with_timing(checked, beside, timing)

    def screen(self, stage: Stage, planned: Attempt, deadline_s: float) -> None:
        """Check and briefly time one planned change, on top of the best so far."""
        change, queue = planned.changes[-1], self._planned[stage]
        self.bench.set_deadline(deadline_s)
        self._progress(f"trying {change.name}")
        attempt = planned
        if self._best.names != planned.names[:-1]:
            attempt = planning.combined(self._baseline, [*self._best.changes, change])
        if change.slot and change.slot in (one.slot for one in self._best.changes):
            queue.remove(planned)
            return
        attempt = self._guarded(attempt, self._screened)
        if attempt.was_not_reached:
            return
        queue.remove(planned)
        self._note(attempt)
        if not _looks_faster(attempt):
            self.bench.forget(attempt)
            return
        if attempt.status is Status.OK:
            is_slight = attempt.ratio > _CLEAR_GAIN * self._best.ratio and stage is Stage.LOSSLESS
            can_wait = is_slight and self.waiting(Stage.LOSSY)
            (self._slight if can_wait else self._promising).append(attempt)
        is_too_coarse = attempt.status is Status.WRONG_OUTPUT or self._options.check
        if change.name == _MIXED_FROM and is_too_coarse:
            self._mix_precisions(attempt)

    def resume_slight_gains(self) -> None:
        """Queue the slight gains for confirming, unless the best has a change of their kind."""
        slots = {change.slot for change in self._best.changes if change.slot}
        self._promising += [one for one in self._slight if one.changes[-1].slot not in slots]
        self._slight = []

    def _mix_precisions(self, int8: Attempt) -> None:
        """Keep the nodes that cause most of int8's error in float."""
        if not self.bench.calibration or not (int8.outputs and int8.outputs.is_complete):
            return
        limit = min(self._options.error_limit, int8.error or 0)
        try:
            mixtures = self.bench.mixtures(limit, self._progress)
        except MetricFailed:
            raise
        except OrtviewError as error:
            self._note(replace(int8, detail=f"Mixed precision was not tried. {error}".rstrip(".")))
            return
        for mixture in mixtures:
            attempt = planning.with_change(self._best, mixing.candidate(mixture), Settings())
            self._progress(f"trying {attempt.changes[-1].name}")
            attempt = self._note(self._guarded(attempt, self._screened))
            if attempt.status is Status.OK and _looks_faster(attempt):
                self._promising.append(attempt)
            if attempt.status is not Status.WRONG_OUTPUT and not self._options.check:
                return

    def _steps(self, stage: str, attempt: Attempt) -> Progress:
        return lambda step: self._progress(f"{stage} {attempt.title}: {step}")

    def _confirmed(self, attempt: Attempt, beside: Attempt, end_s: float, timings: int) -> Attempt:
        """Time an attempt in fresh processes, with its share of the time for so many timings."""
        bench, left_s = self.bench, end_s - self._clock()
        overrun_s = self._options.budget_s * OVERRUN
        if left_s + overrun_s < FEWEST_ROUNDS * bench.round_s / 2:
            return attempt
        bench.set_deadline(end_s + overrun_s)

        def timed(attempt: Attempt) -> Attempt:
            if attempt.outputs is None:
                attempt = self._checked(attempt)
                if attempt.status is not Status.OK:
                    return attempt
            # Too few rounds prove nothing, so a short budget goes to the most promising change.
            budget_s = max(left_s / timings, min(_ROUNDS_RESERVED * bench.round_s, left_s))
            budget_s = min(budget_s, _MOST_ROUNDS * bench.round_s)
            rule = StoppingRule(budget_s, SMALLEST_GAIN, limit=-SMALLEST_GAIN)
            timing = bench.time(attempt, beside, rule, self._steps("confirming", attempt))
            return replace(_with_timing(attempt, beside, timing), is_confirmed=True)

        return self._guarded(attempt, timed)

    def combine(self, end_s: float) -> None:
        """Add the promising changes to the best, one at a time, as long as each proves to help."""
        base = kept = self._best
        waiting, self._promising = _most_promising_first(self._promising), []
        while waiting:
            alone = waiting.pop(0)
            others = [other for other in waiting if _slot(other) != _slot(alone)]
            attempt = alone
            if kept.names != alone.names[:-1]:
                attempt = planning.combined(self._baseline, [*kept.changes, alone.changes[-1]])
            timings = 1 + min(len(others), 2) + bool(kept.changes)
            attempt = self._confirmed(attempt, kept, end_s, timings)
            if attempt.title == alone.title or attempt.status is not Status.OK or _helps(attempt):
                self._note(attempt)
            elif attempt.is_confirmed:
                self._note(replace(alone, is_redundant=True))
            if _helps(attempt):
                kept, waiting = attempt, others
            elif attempt.status is Status.OK and not attempt.is_confirmed:
                self._unconfirmed += 1
        self._best = kept
        if kept is not base and len(kept.changes) > 1:
            # The timings that chose the winner are biased in its favour, so it is timed again.
            fresh = self._confirmed(replace(kept, is_confirmed=False), self._baseline, end_s, 1)
            if fresh.is_confirmed:
                self._best = self._note(fresh) if _helps(fresh) else base
        if not self._best.is_lossy:
            self._lossless = self._best

    def fallbacks(self) -> list[Attempt]:
        """List the best and what could take its place, each slower but more exact than the last."""
        lossy = [
            attempt
            for attempt in self._attempts.values()
            if attempt.is_lossy and attempt.status is Status.OK and _looks_faster(attempt)
        ]
        ladder = [self._best] if self._best.is_lossy else []
        for attempt in sorted(lossy, key=lambda attempt: attempt.ratio):
            if ladder and (attempt.error or 0) < (ladder[-1].error or math.inf):
                ladder.append(attempt)
        scheduling = [change for change in self._lossless.changes if change.only_schedules]
        alone = self._attempts.get(planning.combined(self._baseline, scheduling).title)
        steps = {one.title: one for one in (*ladder, self._lossless, alone) if one and one.changes}
        return list(steps.values())

    def settled_on(self, attempt: Attempt) -> SearchResult:
        """Make one of the fallbacks the best, once its gain has been proven."""
        if attempt.changes and not attempt.is_confirmed:
            end_s = self._clock() + _MOST_ROUNDS * self.bench.round_s
            attempt = self._note(self._confirmed(attempt, self._baseline, end_s, 1))
        self._best = attempt if _helps(attempt) else self._baseline
        self.bench.set_deadline()
        return self.result()

    def result(self, was_interrupted: bool = False) -> SearchResult:
        planned = [attempt for attempts in self._planned.values() for attempt in attempts]
        timings = self._unconfirmed + len(self._promising) + len(self._slight)
        missing_s = sum(self.screening_s(one) for one in planned if one.was_not_reached)
        missing_s += timings * _ROUNDS_RESERVED * self.bench.round_s
        return SearchResult(
            self._baseline,
            self._best,
            [*self._attempts.values(), *planned],
            self._options.error_limit,
            self.bench.run_s * 1e6,
            missing_s,
            self._lossy_names,
            was_interrupted,
        )


def _slot(attempt: Attempt) -> str:
    """Name the kind of an attempt's last change. One stage adds only one of each kind."""
    last = attempt.changes[-1]
    return declared.PROVIDERS if last.slot == declared.THREADS else last.slot or last.name


def _with_timing(attempt: Attempt, beside: Attempt, timing: Timing) -> Attempt:
    estimate = timing.estimate
    if beside.estimate:  # one change on top of another, so the interval errs on the wide side
        low, high = (beside.estimate.interval[end] * estimate.interval[end] for end in (0, 1))
        estimate = Estimate(beside.ratio * estimate.ratio, (low, high))
    cpu_ratio = beside.cpu_ratio * max(timing.b.cpu_us, 1) / max(timing.a.cpu_us, 1)
    first = attempt.first_timing or timing
    return replace(
        attempt, first_timing=first, timing=timing, estimate=estimate, cpu_ratio=cpu_ratio
    )


def _looks_faster(attempt: Attempt) -> bool:
    """Say whether the attempt may have beaten the variant that it was timed against."""
    if attempt.timing is None:
        return False
    ratio, (low, _) = attempt.timing.estimate
    is_doubtful = ratio < _DOUBTFUL_RATIO and low < _DOUBTFUL_LOW
    return ratio < _PROMISING or (is_doubtful and attempt.changes[-1].rewrite is not None)


def _helps(attempt: Attempt) -> bool:
    """Say whether the attempt is allowed, and proven faster than what it was timed against."""
    if attempt.status is not Status.OK or not attempt.is_confirmed or attempt.timing is None:
        return False
    return is_proven_gain(attempt.timing.estimate)


def _most_promising_first(attempts: list[Attempt]) -> list[Attempt]:
    """Order attempts by speed.

    In a tie, the one that was tried first wins: the CPU, and fewer threads.
    """
    waiting, ordered = list(attempts), []
    while waiting:
        best_ratio = min(attempt.ratio for attempt in waiting)
        ordered.append(next(attempt for attempt in waiting if attempt.ratio <= best_ratio * TIE))
        waiting.remove(ordered[-1])
    return ordered


def _judge_placement(attempt: Attempt, scope: Scope) -> Attempt:
    """Reject a provider that left most of the run to the CPU."""
    provider = attempt.settings.first_provider
    if provider == providers.CPU:
        return attempt
    on_cpu = placement.work_on_cpu(scope)
    ops = units.listing(on_cpu["op"].unique(maintain_order=True).to_list())
    cpu_share = float(on_cpu["self_us"].sum()) / max(float(scope.runs["dur_us"].sum()), 1)
    if providers.key(provider) not in map(providers.key, rankings.by_provider(scope)["provider"]):
        return replace(attempt, status=Status.FELL_TO_CPU, detail="Every node ran on the CPU")
    if cpu_share > _MOSTLY_CPU:
        detail = f"{units.share(cpu_share)} of each run was on the CPU ({ops})"
        return replace(attempt, status=Status.FELL_TO_CPU, detail=detail)
    return replace(attempt, detail=f"{ops} ran on the CPU") if ops else attempt
