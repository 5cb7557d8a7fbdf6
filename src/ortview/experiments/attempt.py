"""The result of a search: some sets of changes, and how each fared against the baseline."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ortview.candidates.candidate import Candidate, Family
from ortview.comparison.measured import OutputCheck, Timing
from ortview.core.statistics import Estimate, Verdict
from ortview.ort.settings import Settings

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
    share: float | None = None  # of node time, that its last change affects
    status: Status = Status.OK
    detail: str | None = None
    does_apply: bool = True  # False if it was skipped because it cannot help this model
    outputs: OutputCheck | None = None
    removed_inputs: tuple[str, ...] = ()  # the rewritten model no longer accepts these
    first_timing: Timing | None = None
    timing: Timing | None = None  # the latest
    estimate: Estimate | None = None  # against the baseline, whatever it was timed beside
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
    def is_lossy(self) -> bool:
        return any(change.family is Family.LOSSY for change in self.changes)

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
    is_ranking: bool = False  # only providers and thread counts were compared
    was_interrupted: bool = False
    saved: Path | None = None

    @property
    def timed(self) -> list[Attempt]:
        """Fastest first."""
        timed = [attempt for attempt in self.attempts if attempt.timing]
        return sorted(timed, key=lambda attempt: attempt.ratio)

    @property
    def baseline_us(self) -> float | None:
        """Its run time beside the best, so that the ratio is of the two times that are shown."""
        for attempt in (self.best, *self.timed):
            if attempt.timing:
                return attempt.timing.b.wall_us / attempt.ratio
        return self.baseline.first_timing.a.wall_us if self.baseline.first_timing else None

    def run_us(self, attempt: Attempt) -> float | None:
        """Each attempt was timed at a different moment, so its time comes from its ratio."""
        if self.baseline_us is None or (attempt.changes and attempt.estimate is None):
            return None
        return self.baseline_us * attempt.ratio

    @property
    def ranked(self) -> list[tuple[int, Attempt]]:
        """Those that are allowed, with the best first. In a ranking, ties share a rank."""
        others = [attempt for attempt in self.timed if attempt.status is Status.OK]
        if self.is_ranking:
            others = sorted([*others, self.baseline], key=lambda attempt: attempt.ratio)
        ranked, leader = [(1, self.best)], self.best
        for attempt in (one for one in others if one is not self.best):
            if self.is_ranking and not _is_clearly_slower(attempt, leader):
                ranked.append((ranked[-1][0], attempt))
            else:
                ranked.append((len(ranked) + 1, attempt))
                leader = attempt
        return ranked


def _is_clearly_slower(attempt: Attempt, leader: Attempt) -> bool:
    low = attempt.estimate.interval[0] if attempt.estimate else 1
    high = leader.estimate.interval[1] if leader.estimate else 1
    return low > high and attempt.ratio > leader.ratio * TIE
