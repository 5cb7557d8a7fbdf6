"""When a paired timing has gone on long enough.

Each round, with fresh processes, gives one measurement. Looking at a 95% interval after each and
stopping when it pleases would raise far more than 5% false alarms. So the early looks share a small
part of that risk, and the look at the end has the rest (Haybittle and Peto's rule).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ortview.core.statistics import Estimate, Verdict, from_log_ratios

FEWEST_ROUNDS = 3
_EARLY_LOOKS = (4, 5, 6, 7, 8, 10, 13, 17, 22, 30)
_EARLY_RISK = 0.002
_LAST_RISK = 0.05 - _EARLY_RISK * len(_EARLY_LOOKS)
# A large change is certain long before its size is. Its interval may be this part of it, each way.
_WIDEST_MARGIN = 0.5


@dataclass(frozen=True)
class StoppingRule:
    budget_s: float
    smallest_change: float
    limit: float | None = None  # a gate's, as a change: the interval should also clear it
    rounds: int | None = None  # exactly so many, with no early look

    def early(self, log_ratios: Sequence[float]) -> Estimate | None:
        """Return the result, if these rounds already decide."""
        if self.rounds or len(log_ratios) not in _EARLY_LOOKS:
            return None
        found = from_log_ratios(log_ratios, _EARLY_RISK)
        (low, high), verdict = found.interval, found.verdict(self.smallest_change)
        if verdict is Verdict.UNCLEAR or (self.limit is not None and low < 1 + self.limit < high):
            return None
        is_precise = math.log(high / found.ratio) <= _WIDEST_MARGIN * abs(math.log(found.ratio))
        return found if verdict is Verdict.SAME or is_precise else None

    def last(self, log_ratios: Sequence[float]) -> Estimate:
        if self.rounds:
            return from_log_ratios(log_ratios)
        return from_log_ratios(log_ratios, _LAST_RISK)

    def has_room(self, rounds_done: int, spent_s: float) -> bool:
        if self.rounds:
            return rounds_done < self.rounds
        return rounds_done < FEWEST_ROUNDS or spent_s * (1 + 1 / rounds_done) <= self.budget_s
