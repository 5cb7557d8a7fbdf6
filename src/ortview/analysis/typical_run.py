"""One typical run, in parts that add up to the median latency. Every screen describes this run.

A single run would be noisy, and the medians of parts do not add up. So this is the mean of the
runs near the median, scaled to the median.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.budget import sum_by
from ortview.analysis.catalogue import catalogue
from ortview.analysis.parts import Part
from ortview.analysis.scope import Scope
from ortview.core.cache import cached
from ortview.core.trace import Array

NEAR_THE_MEDIAN = 0.1


class TypicalRun(NamedTuple):
    latency_us: float  # the median of the selected runs that have nodes
    runs: Array  # that it is the mean of
    # What a time in one of those runs is multiplied by. Host times shrink where calls overlap.
    weight: float
    host_weight: float


@cached
def typical_run(scope: Scope) -> TypicalRun:
    runs = scope.trace.runs[scope.node_runs if len(scope.node_runs) else scope.selected]
    dur_us = runs["dur_us"].to_numpy()
    if not len(dur_us):
        return TypicalRun(0, scope.selected, 0, 0)
    median_us = float(np.median(dur_us))
    distance_us = np.abs(dur_us - median_us)
    near = runs.filter(distance_us <= max(NEAR_THE_MEDIAN * median_us, distance_us.min()))
    total_us, busy_us, self_us = near.select("dur_us", "busy_us", "self_us").sum().row(0)
    weight = median_us / total_us if total_us else 1 / len(near)
    return TypicalRun(median_us, near["run"].to_numpy(), weight, weight * busy_us / max(self_us, 1))


@cached
def is_in_typical_run(scope: Scope) -> pl.Series:
    """For each selected call."""
    is_near = np.zeros(len(scope.trace.runs), bool)
    is_near[typical_run(scope).runs] = True
    return pl.Series("is_typical", is_near[scope.calls["run"].to_numpy()])


def per_run_us(scope: Scope, host_us: pl.Series) -> float:
    """The part of the typical run that one host time for each selected call adds up to."""
    total_us = host_us.filter(is_in_typical_run(scope)).cast(pl.Float64).sum()
    return float(total_us) * typical_run(scope).host_weight


@cached
def breakdown(scope: Scope) -> dict[str, float]:
    """Each provider's time, largest first, and then the other parts."""
    typical, nodes = typical_run(scope), catalogue(scope.trace)
    calls = scope.calls.select("node", "self_us", "stalled_us").filter(is_in_typical_run(scope))
    node_us = np.bincount(calls["node"], calls["self_us"] - calls["stalled_us"], len(nodes))
    parts = sum_by(nodes["part"], node_us * typical.host_weight)
    for part in (Part.CONTROL_FLOW, Part.COPIES):
        parts[part] = parts.pop(part, 0)
    totals = scope.trace.runs[typical.runs].select("dur_us", "executor_us", "busy_us").sum()
    dur_us, executor_us, busy_us = totals.row(0)
    parts[Part.OUTLIERS] = float(calls["stalled_us"].sum()) * typical.host_weight
    parts[Part.BETWEEN_NODES] = (executor_us - busy_us) * typical.weight
    parts[Part.INPUT_OUTPUT] = (dur_us - executor_us) * typical.weight
    return {part: time_us for part, time_us in parts.items() if time_us > 0}


def share_of_run(scope: Scope, time_us: float) -> float:
    return time_us / (typical_run(scope).latency_us or 1)
