"""Time two workloads interleaved and unprofiled, so that the machine affects both alike."""

import math
import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from ortview.analysis.comparison.measured import SideTimes, Timing
from ortview.analysis.comparison.pair import blamed_on
from ortview.core import statistics, units
from ortview.core.ort import providers
from ortview.core.ort.settings import SPINNING
from ortview.core.statistics import Estimate
from ortview.core.worker import Progress
from ortview.recording.model.session_process import (
    OutOfTime,
    RunBlock,
    SessionProcess,
    TimeLimit,
    Workload,
)
from ortview.tuning.timing.stopping import FEWEST_ROUNDS, StoppingRule

Round = list[tuple[RunBlock, RunBlock]]

# Longer than a scheduler's time slice, and shorter than most changes in the machine's load.
BLOCK_S = 0.06
SHORTEST_ROUND_S, BRIEF_S = 0.7, 0.45
FEWEST_PAIRS = 3
_WARM_UP_RUNS = 2
# Two processes that run the same model often differ by this factor.
_BETWEEN_PROCESSES = 1.05
# A gain that may be luck is timed for longer, which costs far less than failing to confirm it.
_MOST_BRIEF_TIMINGS = 4
# One pair of blocks is enough to drop a candidate that is this much slower, beyond any pause.
_OBVIOUS_LOSS, _LONGEST_PAUSE_US = 1.5, 20_000


@contextmanager
def loaded(
    workloads: Sequence[Workload],
    limit: TimeLimit,
    profile_folders: Sequence[Path | None] = (None, None),
) -> Iterator[list[SessionProcess]]:
    """Load A and B side by side, each in a fresh process."""
    # The processes end first, so that Ctrl-C does not wait for them to load.
    # Two engines that are built at once would disturb each other's choice of kernels.
    compiles = any(providers.about(w.settings.first_provider).compiles for w in workloads)
    with ThreadPoolExecutor(1 if compiles else 2) as pool, ExitStack() as stack:
        processes = []
        for side, workload, folder in zip("AB", workloads, profile_folders, strict=True):
            with blamed_on(side):
                processes.append(stack.enter_context(SessionProcess(workload, limit, folder)))
        loading = [pool.submit(process.load) for process in processes]
        for side, future in zip("AB", loading, strict=True):
            with blamed_on(side):
                future.result()
        yield processes


def in_random_order(
    processes: Sequence[SessionProcess], least_s: float, discard: int = 0
) -> tuple[RunBlock, RunBlock]:
    blocks = {}
    for side in random.sample((0, 1), 2):
        with blamed_on("AB"[side]):
            blocks[side] = processes[side].block(least_s, discard)
    return blocks[0], blocks[1]


def _pairs_of_blocks(
    processes: Sequence[SessionProcess], length_s: float, fewest: int = FEWEST_PAIRS
) -> Round:
    end_s = time.monotonic() + length_s
    pairs: Round = []
    while len(pairs) < fewest or time.monotonic() < end_s:
        pairs.append(in_random_order(processes, BLOCK_S))
    return pairs


def _one_round(workloads: Sequence[Workload], limit: TimeLimit, longest_s: float) -> Round:
    began_s = time.monotonic()
    with loaded(workloads, limit) as processes:
        in_random_order(processes, 0, _WARM_UP_RUNS - 1)
        # As long as it took to set up, so that neither part dwarfs the other.
        setup_s = time.monotonic() - began_s
        return _pairs_of_blocks(processes, max(min(setup_s, longest_s), SHORTEST_ROUND_S))


def _log_medians(pairs: Round) -> np.ndarray:
    """Return a row for each pair whose ratio is not extreme, and a column for each side."""
    logs = np.log([[np.median(block.wall_us) for block in pair] for pair in pairs])
    central: np.ndarray = logs[statistics.central(logs[:, 1] - logs[:, 0])]
    return central


def log_times(pairs: Round) -> tuple[float, float]:
    """Return the logarithm of each side's typical time."""
    a, b = _log_medians(pairs).mean(axis=0)
    return float(a), float(b)


def _waiting_share(workload: Workload, runs: RunBlock) -> float | None:
    """Return how much of its runs the calling thread was kept from a core, if it never sleeps."""
    settings = workload.settings
    if settings.first_provider != providers.CPU or settings.config.get(SPINNING) == "0":
        return None
    return 1 - float(runs.caller_cpu_us.sum() / runs.wall_us.sum())


def joined(blocks: Sequence[RunBlock]) -> RunBlock:
    return RunBlock(*map(np.concatenate, zip(*blocks, strict=True)))


def _timing(workloads: Sequence[Workload], rounds: list[Round], estimate: Estimate) -> Timing:
    pairs = [pair for one_round in rounds for pair in one_round]
    logs = np.array(list(map(log_times, rounds)))
    runs = [joined(blocks) for blocks in zip(*pairs, strict=True)]
    a, b = (
        SideTimes(wall_us, wall_us * float(side.cpu_us.sum() / side.wall_us.sum()))
        for wall_us, side in zip(np.exp(logs.mean(axis=0)).tolist(), runs, strict=True)
    )
    waiting = [share for share in map(_waiting_share, workloads, runs) if share is not None]
    rounds_us = [(a_us, b_us) for a_us, b_us in np.exp(logs).tolist()]
    tail = statistics.tail_change(runs[0].wall_us, runs[1].wall_us)
    return Timing(estimate, a, b, len(pairs), rounds_us, min(waiting, default=None), tail)


def time_briefly(a: SessionProcess, b: SessionProcess) -> Timing:
    """Time one round in two processes that are already warm. It can only suggest a gain."""
    pairs = [in_random_order((a, b), BLOCK_S)]
    a_us, b_us = (float(np.min(block.wall_us)) for block in pairs[0])
    if b_us > _OBVIOUS_LOSS * a_us + _LONGEST_PAUSE_US:
        estimate = Estimate(b_us / a_us, (1, _OBVIOUS_LOSS * b_us / a_us))
        return _timing((a.workload, b.workload), [pairs], estimate)
    for _ in range(_MOST_BRIEF_TIMINGS):
        pairs += _pairs_of_blocks((a, b), BRIEF_S, FEWEST_PAIRS - 1)
        logs = _log_medians(pairs)
        ratio, (low, high) = statistics.from_log_ratios((logs[:, 1] - logs[:, 0]).tolist())
        if ratio > 1 or high < 1:
            break
    estimate = Estimate(ratio, (low / _BETWEEN_PROCESSES, high * _BETWEEN_PROCESSES))
    return _timing((a.workload, b.workload), [pairs], estimate)


def time_interleaved(
    a: Workload, b: Workload, rule: StoppingRule, limit: TimeLimit, progress: Progress
) -> Timing:
    """Rounds in fresh processes, until the rule or the limit ends them."""
    began_s = time.monotonic()
    rounds: list[Round] = []
    log_ratios: list[float] = []
    estimate = None
    while estimate is None:
        so_far = (
            f" (speed-up so far {units.times(math.exp(-np.mean(log_ratios)))})" if rounds else ""
        )
        progress(f"timing round {len(rounds) + 1}{so_far}")
        try:
            rounds.append(_one_round((a, b), limit, longest_s=rule.budget_s / 16))
        except OutOfTime:
            if len(rounds) < FEWEST_ROUNDS:
                raise
            return _timing((a, b), rounds, rule.last(log_ratios))
        a_log, b_log = log_times(rounds[-1])
        log_ratios.append(b_log - a_log)
        estimate = rule.early(log_ratios)
        if estimate is None and not rule.has_room(len(rounds), time.monotonic() - began_s):
            estimate = rule.last(log_ratios)
    return _timing((a, b), rounds, estimate)
