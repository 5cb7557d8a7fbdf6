"""Share a budget among the searches of several models, and among their stages."""

import math
import time

from ortview.tuning.search import OVERRUN, Clock, Search, Stage

_LARGEST_RESERVED_SHARE = 0.5
_FIRST_TRY, _LEAST_FIRST_TRY_S = 0.15, 20


def run_searches(
    searches: list[Search], end_s: float, afterwards_s: float = 0, clock: Clock = time.monotonic
) -> None:
    """Share the time until `end_s`. If anything wins, `afterwards_s` of it are left over."""
    budget_s = end_s - clock()

    def left_s() -> float:
        return end_s - clock() - (afterwards_s if any(one.has_gain for one in searches) else 0)

    def screen(stage: Stage, longest_s: float) -> None:
        queue = [(search, attempt) for search in searches for attempt in search.waiting(stage)]
        queue.sort(key=lambda q: -q[0].weight * q[1].likely_saving / q[0].screening_s(q[1]))
        for search, attempt in queue:
            wanted_s = sum(one.confirming_s for one in searches)
            free_s = left_s() - min(wanted_s, budget_s * _LARGEST_RESERVED_SHARE)
            if free_s > 0:
                own_s = min(free_s + budget_s * OVERRUN, longest_s)
                search.screen(stage, attempt, clock() + own_s)

    def confirm(share: float) -> None:
        stop_s = clock() + left_s() * share
        waiting = sorted(searches, key=lambda search: search.promised_saving)
        while waiting := [search for search in waiting if search.promised_saving]:
            # The largest saving goes first, and gets at least the time that it needs.
            part = waiting[-1].promised_saving / sum(one.promised_saving for one in waiting)
            own_s = max((stop_s - clock()) * part, min(waiting[-1].confirming_s, left_s()))
            waiting[-1].combine(clock() + own_s)

    for stage in Stage:
        for search in searches:
            search.plan(stage)
        # If what looked faster is not, the time that was kept for it goes to the other candidates.
        # So does the rest of the budget, to a lossless rewrite that was too slow the first time.
        first_s = max(budget_s * _FIRST_TRY, _LEAST_FIRST_TRY_S)
        for longest_s in (first_s if stage is Stage.LOSSLESS else math.inf, math.inf):
            screen(stage, longest_s)
            has_more = stage is not Stage.LOSSY and any(s.waiting(Stage.LOSSY) for s in searches)
            confirm(0.5 if has_more else 1)
    for search in searches:
        search.resume_slight_gains()
    confirm(1)
