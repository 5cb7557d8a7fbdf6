"""Latency and throughput at each size of one dimension."""

import random
import time
from dataclasses import dataclass, field, replace

import numpy as np

from ortview.core.errors import OrtviewError
from ortview.core.worker import Progress
from ortview.recording.model.session_process import (
    Feeds,
    RunBlock,
    SessionProcess,
    TimeLimit,
    Workload,
)
from ortview.tuning.timing import paired
from ortview.tuning.timing.paired import BLOCK_S
from ortview.tuning.timing.stopping import FEWEST_ROUNDS

# A 95th percentile needs about so many.
_ENOUGH_RUNS = 60
_FEWEST_PASSES = 3


@dataclass
class Size:
    dim: str
    size: int
    feeds: Feeds
    blocks: list[RunBlock] = field(default_factory=list)
    error: str | None = None

    @property
    def runs(self) -> int:
        return sum(len(block.wall_us) for block in self.blocks)

    def percentile_us(self, percent: int) -> float | None:
        if self.error:
            return None
        return float(np.percentile(paired.joined(self.blocks).wall_us, percent))

    @property
    def items_per_s(self) -> float | None:
        median_us = self.percentile_us(50)
        return None if median_us is None else self.size * 1e6 / median_us


def _one_round(
    workload: Workload, sizes: list[Size], number: int, most_s: float, timeout_s: float
) -> None:
    """Time every size in one session, in random order. A size that fails ends its round."""
    workload = replace(workload, input_sets=[size.feeds for size in sizes])
    with SessionProcess(workload, TimeLimit(timeout_s)) as process:
        process.load()
        end_s, passes = time.monotonic() + most_s, 0
        wanted_runs = _ENOUGH_RUNS * (number + 1) / FEWEST_ROUNDS
        while not passes or time.monotonic() < end_s:
            for place, size in random.sample(list(enumerate(sizes)), len(sizes)):
                try:
                    size.blocks.append(process.block(BLOCK_S, discard=1, runs=[(0, place)]))
                except OrtviewError as error:
                    size.error = str(error).rstrip(".")
                    return
            passes += 1
            if passes >= _FEWEST_PASSES and min(one.runs for one in sizes) >= wanted_runs:
                return


def sweep(
    workload: Workload, sizes: list[Size], budget_s: float, timeout_s: float, progress: Progress
) -> None:
    number = 0
    while number < FEWEST_ROUNDS:
        working = [one for one in sizes if not one.error]
        if not working:
            raise OrtviewError(f"No size could be timed. {sizes[0].error}.")
        progress(f"sweeping {sizes[0].dim}, round {number + 1}/{FEWEST_ROUNDS}")
        _one_round(workload, working, number, budget_s / (FEWEST_ROUNDS + 1), timeout_s)
        if not any(one.error for one in working):
            number += 1


def best_size(sizes: list[Size], max_latency_us: float | None) -> Size | None:
    """Choose the size with the most items per second, among those whose p95 is within the limit."""
    allowed = [
        one
        for one in sizes
        if (p95_us := one.percentile_us(95))
        and (max_latency_us is None or p95_us <= max_latency_us)
    ]
    return max(allowed, key=lambda one: one.items_per_s or 0, default=None)
