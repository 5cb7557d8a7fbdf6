"""The result of a search: some sets of changes, and how each fared against the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ortview.analysis.comparison.measured import OutputCheck, SideTimes, Timing
from ortview.core.ort.settings import Settings
from ortview.core.statistics import Estimate, Verdict
from ortview.tuning.candidates.candidate import Candidate, Family

# Gains add up, so a search keeps smaller ones than a comparison reports.
SMALLEST_GAIN = 0.03
TIE = 1.05  # two candidates within this factor count as equally fast


class Status(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    FAILED = "failed"
    NOT_LOADED = "not-loaded"
    FELL_TO_CPU = "fell-to-cpu"
    WRONG_OUTPUT = "wrong-output"  # timed, but over the error limit or with unchecked outputs


def is_proven_gain(estimate: Estimate) -> bool:
    return estimate.interval[1] < 1 - SMALLEST_GAIN


@dataclass(frozen=True)
class Attempt:
    changes: tuple[Candidate, ...]
    settings: Settings
    likely_saving: float = 0.15  # as a share of the run; this only decides the order of a search
    status: Status = Status.OK
    detail: str | None = None
    does_apply: bool = True  # False if it was skipped because it cannot help this model
    input_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # of static int8
    outputs: OutputCheck | None = None
    removed_inputs: tuple[str, ...] = ()  # the rewritten model no longer accepts these
    first_timing: Timing | None = None
    timing: Timing | None = None  # the latest
    estimate: Estimate | None = None  # against the baseline, whatever it was timed beside
    cpu_ratio: float = 1  # of CPU time, likewise
    is_confirmed: bool = False  # the latest timing is a second one, in fresh processes
    is_redundant: bool = False  # it added no proven gain with the other changes in place

    @property
    def names(self) -> list[str]:
        return [change.name for change in self.changes]

    @property
    def title(self) -> str:
        return " + ".join(self.names) or "baseline"

    @property
    def ratio(self) -> float:
        return self.estimate.ratio if self.estimate else 1

    @property
    def error(self) -> float | None:
        return self.outputs.error if self.outputs else None

    @property
    def is_lossy(self) -> bool:
        is_declared = any(change.family is Family.LOSSY for change in self.changes)
        return is_declared or bool(self.outputs and self.outputs.changes_results)

    @property
    def was_not_reached(self) -> bool:
        """Whether the search ended before it could try this."""
        return self.status is Status.OK and self.timing is None

    @property
    def changes_model(self) -> bool:
        return any(change.rewrite for change in self.changes)

    @property
    def verdict(self) -> Verdict | None:
        """Among many candidates, one often looks faster by luck. Only a second timing counts."""
        if self.estimate is None:
            return None
        verdict = self.estimate.verdict(SMALLEST_GAIN)
        if verdict is Verdict.FASTER and not (self.is_confirmed and is_proven_gain(self.estimate)):
            return Verdict.UNCLEAR
        return verdict


@dataclass(frozen=True)
class SearchResult:
    baseline: Attempt
    best: Attempt  # the baseline, unless a gain was proven
    attempts: list[Attempt]  # without the baseline
    max_error: float
    alone_us: float  # roughly the baseline's run time, for when nothing was timed beside it
    missing_s: float = 0  # how much more budget it would take to try and confirm everything
    lossy_names: Sequence[str] = ()  # of the changes that apply, but were not allowed
    was_interrupted: bool = False

    @property
    def timed(self) -> list[Attempt]:
        """The attempts that were timed, fastest first."""
        timed = [attempt for attempt in self.attempts if attempt.timing]
        return sorted(timed, key=lambda attempt: attempt.ratio)

    @property
    def baseline_times(self) -> SideTimes | None:
        """The baseline beside the best, so that the ratio is of the two times that are shown."""
        for attempt in (self.best, *self.timed):
            if attempt.timing:
                times = attempt.timing.b
                return SideTimes(times.wall_us / attempt.ratio, times.cpu_us / attempt.cpu_ratio)
        return None

    @property
    def baseline_us(self) -> float:
        return self.baseline_times.wall_us if self.baseline_times else self.alone_us

    def run_us(self, attempt: Attempt) -> float | None:
        """Return an attempt's time per run.

        Each was timed at another moment, so this uses its ratio.
        """
        return None if attempt.changes and not attempt.timing else self.baseline_us * attempt.ratio

    def cpu_us(self, attempt: Attempt) -> float | None:
        if self.baseline_times is None or (attempt.changes and not attempt.timing):
            return None
        return self.baseline_times.cpu_us * attempt.cpu_ratio

    @property
    def ranked(self) -> list[tuple[int, Attempt]]:
        """Rank the baseline and the allowed attempts, with the best first. Ties share a rank."""
        allowed = [attempt for attempt in self.timed if attempt.status is Status.OK]
        ranked, leader = [(1, self.best)], self.best
        for attempt in sorted([*allowed, self.baseline], key=lambda attempt: attempt.ratio):
            if attempt.title == self.best.title:
                continue
            if _is_clearly_slower(attempt, leader):
                ranked.append((len(ranked) + 1, attempt))
                leader = attempt
            else:
                ranked.append((ranked[-1][0], attempt))
        return ranked


def _is_clearly_slower(attempt: Attempt, leader: Attempt) -> bool:
    low = attempt.estimate.interval[0] if attempt.estimate else 1
    high = leader.estimate.interval[1] if leader.estimate else 1
    return low > high and attempt.ratio > leader.ratio * TIE
