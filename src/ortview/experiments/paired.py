"""Time two workloads in turn, unprofiled, so that whatever the machine does it does to both."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from ortview.capture.timed_process import Block, TimedProcess
from ortview.capture.workload import Workload
from ortview.comparison.measured import SideTimes, Timing
from ortview.comparison.sides import blamed_on
from ortview.core import statistics, units
from ortview.experiments.stopping import StoppingRule
from ortview.ort import providers
from ortview.ort.settings import SPINNING

Progress = Callable[[str], None]
Round = list[tuple[Block, Block]]

TIMEOUT_S = 300.0
# Longer than a scheduler's slice, and shorter than the machine's moods.
BLOCK_S = 0.06
_WARM_UP_RUNS = 2
_SHORTEST_ROUND_S = 0.7
_FEWEST_PAIRS = 3


@contextmanager
def loaded(
    workloads: Sequence[Workload],
    timeout_s: float,
    profile_folders: Sequence[Path | None] = (None, None),
) -> Iterator[list[TimedProcess]]:
    """A fresh process for A and one for B, which load side by side."""
    # The processes end first, so that Ctrl-C does not wait for them to load.
    with ThreadPoolExecutor() as pool, ExitStack() as stack:
        processes = []
        for side, workload, folder in zip("AB", workloads, profile_folders, strict=True):
            with blamed_on(side):
                processes.append(stack.enter_context(TimedProcess(workload, timeout_s, folder)))
        loading = [pool.submit(process.wait_until_loaded) for process in processes]
        for side, future in zip("AB", loading, strict=True):
            with blamed_on(side):
                future.result()
        yield processes


def in_random_order(
    processes: Sequence[TimedProcess], least_s: float, discard: int = 0
) -> tuple[Block, Block]:
    blocks = {}
    for side in random.sample((0, 1), 2):
        with blamed_on("AB"[side]):
            blocks[side] = processes[side].block(least_s, discard)
    return blocks[0], blocks[1]


def _one_round(workloads: Sequence[Workload], timeout_s: float, longest_s: float) -> Round:
    began_s = time.monotonic()
    with loaded(workloads, timeout_s) as processes:
        in_random_order(processes, 0, _WARM_UP_RUNS - 1)
        # As long as it took to set up, so that neither part dwarfs the other.
        now_s = time.monotonic()
        end_s = now_s + max(min(now_s - began_s, longest_s), _SHORTEST_ROUND_S)
        pairs: Round = []
        while len(pairs) < _FEWEST_PAIRS or time.monotonic() < end_s:
            pairs.append(in_random_order(processes, BLOCK_S))
    return pairs


def log_times(pairs: Round) -> tuple[float, float]:
    """The logarithm of each side's typical time, over the pairs whose ratio is not extreme."""
    logs = np.log([[np.median(block.wall_us) for block in pair] for pair in pairs])
    a, b = logs[statistics.central(logs[:, 1] - logs[:, 0])].mean(axis=0)
    return float(a), float(b)


def waiting_share(workload: Workload, runs: Block) -> float | None:
    """How much of its runs the calling thread was kept from a core, if it never sleeps."""
    settings = workload.settings
    if settings.first_provider != providers.CPU or settings.config.get(SPINNING) == "0":
        return None
    return 1 - float(runs.caller_cpu_us.sum() / runs.wall_us.sum())


def joined(blocks: Sequence[Block]) -> Block:
    return Block(*map(np.concatenate, zip(*blocks, strict=True)))


def time_in_turn(
    a: Workload, b: Workload, rule: StoppingRule, progress: Progress, timeout_s: float = TIMEOUT_S
) -> Timing:
    began_s = time.monotonic()
    pairs: Round = []
    logs: list[tuple[float, float]] = []
    log_ratios: list[float] = []
    estimate = None
    while estimate is None:
        so_far = ""
        if log_ratios:
            so_far = f", {units.times(math.exp(-np.mean(log_ratios)))} the speed so far"
        progress(f"timing in turn, round {len(log_ratios) + 1}{so_far}")
        latest = _one_round((a, b), timeout_s, longest_s=rule.budget_s / 16)
        pairs += latest
        logs.append(log_times(latest))
        log_ratios = [b_log - a_log for a_log, b_log in logs]
        estimate = rule.early(log_ratios)
        if estimate is None and not rule.has_room(len(log_ratios), time.monotonic() - began_s):
            estimate = rule.last(log_ratios)

    runs = [joined(blocks) for blocks in zip(*pairs, strict=True)]
    times = [
        SideTimes(wall_us, wall_us * float(one.cpu_us.sum() / one.wall_us.sum()))
        for wall_us, one in zip(np.exp(np.mean(logs, axis=0)).tolist(), runs, strict=True)
    ]
    waiting = [share for share in map(waiting_share, (a, b), runs) if share is not None]
    return Timing(
        estimate, times[0], times[1], len(pairs), len(log_ratios), min(waiting, default=None)
    )
