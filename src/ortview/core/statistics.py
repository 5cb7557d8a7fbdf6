"""Intervals and tests, which are seeded and symmetric, and the shortening of long series."""

import math
from collections.abc import Sequence
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ortview.core.trace import Array

_DRAWS = 600
_CONFIDENCE = 0.95
_FALSE_DISCOVERY_RATE = 0.05
# ORT truncates times to whole microseconds, so no spread is truly zero.
_LEAST_VARIANCE_US2 = 0.25
# Tails vary far more than medians do, so a smaller change in one means nothing.
_SMALLEST_TAIL_CHANGE = 1.5


class Verdict(StrEnum):
    """What B is, next to A."""

    FASTER = "faster"
    SLOWER = "slower"
    SAME = "same"
    UNCLEAR = "unclear"


def judge(ratio: float, interval: tuple[float, float], smallest_change: float) -> Verdict:
    """Give the verdict for B's time over A's. This is the one definition of the verdicts."""
    (low, high), limit = interval, 1 + smallest_change
    if low > 1 and ratio > limit:
        return Verdict.SLOWER
    if high < 1 and ratio < 1 / limit:
        return Verdict.FASTER
    if 1 / limit <= low and high <= limit:
        return Verdict.SAME
    return Verdict.UNCLEAR


class Estimate(NamedTuple):
    """B's time over A's."""

    ratio: float
    interval: tuple[float, float]

    def verdict(self, smallest_change: float) -> Verdict:
        return judge(self.ratio, self.interval, smallest_change)


def _within_t(t: float, freedom: int) -> float:
    """Give the chance that Student's t lies within ±t: Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    angle = math.atan(t / math.sqrt(freedom))
    is_odd = freedom % 2 == 1
    term, total = math.cos(angle) if is_odd else 1.0, 0.0
    for power in range(freedom % 2, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    if is_odd:
        return 2 / math.pi * (angle + math.sin(angle) * total)
    return math.sin(angle) * total


def t_quantile(risk: float, freedom: int) -> float:
    """Return the t beyond which, on both sides together, `risk` lies."""
    low, high = 0.0, 1e4
    while high - low > 1e-6:
        middle = (low + high) / 2
        if _within_t(middle, freedom) < 1 - risk:
            low = middle
        else:
            high = middle
    return high


def from_log_ratios(log_ratios: Sequence[float], risk: float = 1 - _CONFIDENCE) -> Estimate:
    """Estimate a ratio from two or more independent measurements of its logarithm."""
    mean, count = float(np.mean(log_ratios)), len(log_ratios)
    margin = t_quantile(risk, count - 1) * float(np.std(log_ratios, ddof=1)) / math.sqrt(count)
    return Estimate(math.exp(mean), (math.exp(mean - margin), math.exp(mean + margin)))


def central(values: Array) -> Array:
    """Return the places of all but the lowest and the highest fifth."""
    cut = len(values) // 5
    return np.argsort(values)[cut : len(values) - cut]


def _log_medians(time_us: Array) -> Array:
    """Bootstrap medians. The median of n draws sits at a Beta-distributed quantile of the data."""
    half = (len(time_us) + 1) / 2
    quantiles = np.random.default_rng(0).beta(half, half, _DRAWS)
    logs: Array = np.log(np.quantile(np.maximum(time_us, 1), quantiles, method="inverted_cdf"))
    return logs


def ratio_interval(a_us: Array, b_us: Array) -> tuple[float, float]:
    """Return a 95% interval for the ratio of medians, B over A."""
    differences = np.subtract.outer(_log_medians(b_us), _log_medians(a_us))
    low, high = np.exp(np.quantile(differences, [(1 - _CONFIDENCE) / 2, (1 + _CONFIDENCE) / 2]))
    return float(low), float(high)


class TailChange(NamedTuple):
    percentile: int
    a_us: float
    b_us: float

    @property
    def ratio(self) -> float:
        return self.b_us / self.a_us


def _chance_of_so_many(slow: int, runs: int, other_slow: int, other_runs: int) -> float:
    """Fisher's exact test: the chance that one side has at least so many of the slow runs."""

    def log_choose(n: int, k: int) -> float:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    both = slow + other_slow
    every_way = log_choose(runs + other_runs, both)
    return sum(
        math.exp(log_choose(runs, k) + log_choose(other_runs, both - k) - every_way)
        for k in range(slow, min(both, runs) + 1)
    )


def tail_change(a_us: Array, b_us: Array) -> TailChange | None:
    """Find a change in p95 or p99 that is too large, and in too many runs, to be chance.

    A worse tail comes before a better one, and then the larger change.
    """
    changes = []
    for percentile in (95, 99):
        at_a, at_b = (max(float(np.percentile(us, percentile)), 1) for us in (a_us, b_us))
        better, worse = (a_us, b_us) if at_b > at_a else (b_us, a_us)
        between_us = math.sqrt(at_a * at_b)
        if max(at_a, at_b) > _SMALLEST_TAIL_CHANGE * min(at_a, at_b):
            slow, other_slow = (int((us > between_us).sum()) for us in (worse, better))
            if _chance_of_so_many(slow, len(worse), other_slow, len(better)) < 1 - _CONFIDENCE:
                changes.append(TailChange(percentile, at_a, at_b))
    return max(changes, key=lambda c: (c.ratio > 1, round(abs(math.log(c.ratio)), 1)), default=None)


def welch_p_values(delta_us: Array, a: tuple[Array, int], b: tuple[Array, int]) -> Array:
    """Return two-sided p-values, from each side's variances and number of runs."""
    (a_error, a_runs), (b_error, b_runs) = (
        (np.maximum(variance, _LEAST_VARIANCE_US2) / runs, runs) for variance, runs in (a, b)
    )
    error = a_error + b_error
    freedom = error**2 / (a_error**2 / (a_runs - 1) + b_error**2 / (b_runs - 1))
    # Wallace's approximation turns Student's t into a normal deviate, without SciPy.
    log_term = np.log1p(delta_us**2 / error / freedom)
    z = (8 * freedom + 1) / (8 * freedom + 3) * np.sqrt(freedom * log_term)
    return np.array([math.erfc(value / math.sqrt(2)) for value in z], float)


def discoveries(p_values: Array) -> Array:
    """Benjamini and Hochberg's procedure: of the rows that pass, about 5% do so by chance."""
    ordered = np.sort(p_values)
    passing = ordered[
        ordered <= _FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1) / max(len(ordered), 1)
    ]
    found: Array = p_values <= (passing[-1] if len(passing) else -1)
    return found


def weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    low, high = (np.searchsorted(reached, reached[-1] / 2, side) for side in ("left", "right"))
    return float(values[order[[low, min(high, len(order) - 1)]]].mean())


def stretch_maxima(values: Array, most: int) -> tuple[Array, Array]:
    """Cut a series into at most `most` equal stretches, and return their starts and
    largest values.
    """
    begins = np.unique(
        np.arange(min(most, len(values))) * len(values) // min(most, max(len(values), 1))
    )
    return begins, np.maximum.reduceat(values, begins) if len(values) else values


def peak_rows(values: Array, most: int) -> Array:
    """Return the position of the largest value in each of those stretches."""
    edges = [*stretch_maxima(values, most)[0], len(values)]
    return np.array(
        [first + values[first:end].argmax() for first, end in pairwise(edges)], np.int64
    )


def round_numbers(low: float, high: float, most: float) -> list[float]:
    """List about `most` evenly spaced round numbers in a range, for the ticks of an axis."""
    rough = (high - low) / max(most, 1) or 1
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [round(n * step, 12) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
