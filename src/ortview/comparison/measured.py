"""What an experiment measured of two models. `experiments` makes these."""

from dataclasses import dataclass
from typing import NamedTuple

from ortview.core.statistics import Estimate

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
    rounds: int  # each with a fresh process a side
    waiting_share: float | None  # of a run; None where a side may wait by choice

    @property
    def was_busy(self) -> bool:
        return (self.waiting_share or 0) > _BUSY_WAITING


class Difference(NamedTuple):
    """Between one output of A and the same of B. None if they differ in shape or in finiteness."""

    name: str
    max_error: float | None  # as a fraction of A's largest value
    cosine: float | None


@dataclass(frozen=True)
class OutputCheck:
    differences: list[Difference]
    is_random: bool = False  # the model draws random numbers, which were seeded for the check
    why_unchecked: str | None = None

    @property
    def max_error(self) -> float | None:
        """None if unchecked, and infinite if some output cannot be compared."""
        if self.why_unchecked:
            return None
        errors = [float("inf") if e is None else e for _, e, _ in self.differences]
        return max(errors, default=0)

    @property
    def cosine(self) -> float | None:
        return min((one.cosine for one in self.differences if one.cosine is not None), default=None)


@dataclass(frozen=True)
class Experiment:
    timing: Timing
    outputs: OutputCheck
    made_up_inputs: list[str]
