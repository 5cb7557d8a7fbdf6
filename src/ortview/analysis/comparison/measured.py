"""What an experiment measured of two models. `experiments` makes these."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from ortview.core.statistics import Estimate, TailChange

DEFAULT_MAX_ERROR = 0.01
ROUNDING_ERROR = 1e-3  # a change that stays within this keeps the results
ENOUGH_INPUT_SETS = 8
# The calling thread never sleeps in a CPU run, so beyond this it was kept from its core.
_BUSY_WAITING = 0.15


class SideTimes(NamedTuple):
    """Of a typical run: the geometric mean of the blocks' medians."""

    wall_us: float
    cpu_us: float  # of all threads


@dataclass(frozen=True)
class Timing:
    estimate: Estimate
    a: SideTimes
    b: SideTimes
    pairs: int  # of blocks
    rounds_us: list[tuple[float, float]]  # A's and B's typical run, in each pair of processes
    waiting_share: float | None  # of a run; None where a side may wait by choice
    tail: TailChange | None = None

    @property
    def rounds(self) -> int:
        return len(self.rounds_us)

    @property
    def was_busy(self) -> bool:
        return (self.waiting_share or 0) > _BUSY_WAITING


class Measure(StrEnum):
    """What an output's `max_error` is."""

    LARGEST_DIFFERENCE = "largest relative difference"  # for floats
    SHARE_DIFFERENT = "share of values that differ"  # for integers, booleans and strings


class Metric(StrEnum):
    """The built-in errors that a limit can apply to."""

    MAX = "max"
    COSINE = "cosine"
    TOP1 = "top1"


class Difference(NamedTuple):
    """Between one output of A and the same output of B, over all the input sets."""

    name: str
    max_error: float | None  # None if there is a mismatch, or the output was not checked
    cosine: float | None
    inputs: int = 1  # how many input sets were compared
    measure: str | None = None
    top1: float | None = None  # the share of argmaxes along the last axis that changed
    mismatch: str | None = None  # how they differ, where no number can say
    why_unchecked: str | None = None
    worst_values: tuple[float, float] | None = None  # A's and B's, where `max_error` was found

    def error(self, metric: str) -> float | None:
        """Give the error by a metric, or `max_error` for an output that the metric does not fit."""
        if self.mismatch:
            return math.inf
        if metric == Metric.COSINE and self.cosine is not None:
            return 1 - self.cosine
        if metric == Metric.TOP1 and self.top1 is not None:
            return self.top1
        return self.max_error


@dataclass(frozen=True)
class OutputCheck:
    differences: list[Difference]
    input_sets: int = 1
    are_inputs_real: bool = False
    is_seeded: bool = False  # the model draws random numbers, which were seeded for the check
    metric: str = Metric.MAX  # or the name of the user's function
    custom_error: float | None = None  # that function's result
    interface_changes: list[str] = field(default_factory=list)  # that would break a caller

    @property
    def unchecked(self) -> list[Difference]:
        return [output for output in self.differences if output.why_unchecked]

    @property
    def is_complete(self) -> bool:
        """The user's own metric decides for itself which outputs matter."""
        if self.custom_error is not None:
            return len(self.unchecked) < len(self.differences)
        return not self.unchecked

    def worst(self, metric: str) -> Difference | None:
        """Return the worst of the outputs that were checked."""
        checked = [output for output in self.differences if not output.why_unchecked]
        return max(checked, key=lambda output: output.error(metric) or 0, default=None)

    def error_by(self, metric: str) -> float | None:
        """Infinite after a mismatch, and None if no output was checked."""
        worst = self.worst(metric)
        return worst.error(metric) if worst else None

    @property
    def error(self) -> float | None:
        """The error by the chosen metric. It is infinite if the interface has changed."""
        if self.interface_changes:
            return math.inf
        return self.error_by(self.metric) if self.custom_error is None else self.custom_error

    @property
    def cosine(self) -> float | None:
        cosines = [output.cosine for output in self.differences if output.cosine is not None]
        return min(cosines, default=None)

    @property
    def changes_results(self) -> bool:
        """Whether the outputs differ by more than rounding."""
        return (self.error_by(Metric.MAX) or 0) > ROUNDING_ERROR

    def exceeds(self, max_error: float) -> bool:
        return self.error is not None and self.error > max_error


@dataclass(frozen=True)
class Experiment:
    timing: Timing
    outputs: OutputCheck
    synthetic_inputs: list[str]
    max_error: float = DEFAULT_MAX_ERROR  # beyond this, the outputs are said to differ
    model_bytes: tuple[int, int] | None = None  # of A's files and of B's
