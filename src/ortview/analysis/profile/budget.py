"""One typical run, in parts that add up to the median latency. Every screen describes this run.

A single run would be noisy, and the medians of parts do not add up. So this is the mean of the
runs near the median, scaled to the median.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.profile.catalogue import catalogue
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.ort import providers
from ortview.core.trace import NONE, Array, Part

NEAR_THE_MEDIAN = 0.1
# Beyond this share outside the executor, a provider is probably not waiting for its device.
MOSTLY_OUTSIDE = 0.2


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
    """Say, for each selected call, whether it is part of the typical run."""
    is_near = np.zeros(len(scope.trace.runs), bool)
    is_near[typical_run(scope).runs] = True
    return pl.Series("is_typical", is_near[scope.calls["run"].to_numpy()])


def per_run_us(scope: Scope, host_us: pl.Series) -> float:
    """Return the part of the typical run that one host time for each selected call adds up to."""
    total_us = host_us.filter(is_in_typical_run(scope)).cast(pl.Float64).sum()
    return float(total_us) * typical_run(scope).host_weight


@cached
def breakdown(scope: Scope) -> dict[str, float]:
    """Return each provider's time, largest first, and then the other parts."""
    typical, nodes = typical_run(scope), catalogue(scope.trace)
    calls = scope.calls.select("node", "self_us", "outlier_us").filter(is_in_typical_run(scope))
    node_us = np.bincount(calls["node"], calls["self_us"] - calls["outlier_us"], len(nodes))
    parts = sum_by(nodes["part"], node_us * typical.host_weight)
    for part in (Part.CONTROL_FLOW, Part.COPIES):
        parts[part] = parts.pop(part, 0)
    totals = scope.trace.runs[typical.runs].select("dur_us", "executor_us", "busy_us").sum()
    dur_us, executor_us, busy_us = totals.row(0)
    parts[Part.OUTLIERS] = float(calls["outlier_us"].sum()) * typical.host_weight
    parts[Part.BETWEEN_NODES] = (executor_us - busy_us) * typical.weight
    parts[Part.INPUT_OUTPUT] = (dur_us - executor_us) * typical.weight
    return {part: time_us for part, time_us in parts.items() if time_us > 0}


def share_of_run(scope: Scope, time_us: float) -> float:
    return time_us / (typical_run(scope).latency_us or 1)


@dataclass(frozen=True)
class Budget:
    """Totals over the selected runs."""

    by_part: dict[str, float]  # providers, largest first, then control flow
    copies_us: float
    gaps_us: float
    outside_us: float

    @property
    def nodes_us(self) -> float:
        return sum(self.by_part.values())

    @property
    def total_us(self) -> float:
        return self.nodes_us + self.copies_us + self.gaps_us + self.outside_us


def fitted_us(scope: Scope, column: str) -> Array:
    """Return a time of each selected call, scaled so that a run's self times add up to
    their union.
    """
    runs = scope.trace.runs
    scale = runs["busy_us"].to_numpy() / np.maximum(runs["self_us"].to_numpy(), 1)
    fitted: Array = scope.calls[column].to_numpy() * scale[scope.calls["run"].to_numpy()]
    return fitted


@cached
def budget(scope: Scope) -> Budget:
    by_part: dict[str, float] = {}
    if not scope.is_replay:
        nodes = catalogue(scope.trace)
        time_us = np.bincount(scope.calls["node"], fitted_us(scope, "self_us"), len(nodes))
        by_part = sum_by(nodes["part"], time_us)
    copies_us = by_part.pop(Part.COPIES, 0.0)
    if Part.CONTROL_FLOW in by_part:
        by_part[Part.CONTROL_FLOW] = by_part.pop(Part.CONTROL_FLOW)
    dur_us, executor_us, busy_us = (
        scope.runs.select("dur_us", "executor_us", "busy_us").sum().row(0)
    )
    return Budget(by_part, copies_us, executor_us - busy_us, dur_us - executor_us)


def sum_by(keys: pl.Series, time_us: Array) -> dict[str, float]:
    # numpy adds in order. polars does not, and the last digit would differ from run to run.
    names = keys.unique().sort()
    totals_us = np.bincount(keys.rank("dense") - 1, time_us, len(names))
    sums = pl.DataFrame({"key": names, "us": totals_us}).filter(pl.col("us") > 0)
    return dict(sums.sort("us", "key", descending=[True, False]).iter_rows())


@dataclass(frozen=True)
class DeviceTime:
    by_op: dict[str, float]  # tied to selected calls, largest first
    startup_us: int
    unattributed_us: int

    @property
    def tied_us(self) -> float:
        return sum(self.by_op.values())


@cached
def device_time(scope: Scope) -> DeviceTime | None:
    device, nodes = scope.trace.device, scope.trace.nodes
    if device.is_empty():
        return None
    time_us = np.bincount(scope.calls["node"], scope.calls["device_us"], len(nodes))
    loose = device.filter(pl.col("call") == NONE)
    startup_us = int(loose.filter("startup")["dur_us"].sum())
    loose_us = int(loose["dur_us"].sum())
    return DeviceTime(sum_by(nodes["op"], time_us), startup_us, loose_us - startup_us)


@cached
def timed_on_device(scope: Scope) -> list[str]:
    """Return the providers whose selected calls have device events."""
    if scope.trace.device.is_empty():
        return []
    nodes = scope.calls["node"].filter(scope.calls["device_us"] > 0).unique()
    return sorted(scope.trace.nodes["provider"][nodes].unique())


@cached
def providers_seen(scope: Scope) -> list[str]:
    return sorted(scope.trace.nodes["provider"][scope.calls["node"].unique()].unique())


def launching(scope: Scope) -> list[str]:
    """Return the providers whose host times are launch times."""
    return [provider for provider in providers_seen(scope) if providers.is_asynchronous(provider)]


def maybe_launching(scope: Scope) -> list[str]:
    """Return the other accelerators, if so much of a run is outside that they may only be
    launching.
    """
    spent = budget(scope)
    if scope.is_replay or launching(scope) or spent.outside_us <= MOSTLY_OUTSIDE * spent.total_us:
        return []
    return [provider for provider in providers_seen(scope) if providers.is_accelerator(provider)]


def untimed(scope: Scope) -> list[str]:
    """Return the providers for which the file has nothing but launch times."""
    return [provider for provider in launching(scope) if provider not in timed_on_device(scope)]


def device_event_us(scope: Scope) -> Array:
    """Return the length of each device event that is tied to a selected call."""
    tied = scope.trace.device.filter(pl.col("call") != NONE)
    run = scope.trace.calls["run"].gather(tied["call"]).to_numpy()
    dur_us: Array = tied["dur_us"].to_numpy()[np.isin(run, scope.node_runs)]
    return dur_us


def before_nodes_us(scope: Scope, runs: pl.DataFrame) -> Array:
    """Return, for some selected runs, the time outside the executor before their first node."""
    firsts = scope.calls.select("run", "start_us").group_by("run").min()
    runs = runs.join(firsts, on="run", suffix="_of_calls", maintain_order="left")
    before_us = pl.col("start_us_of_calls") - pl.col("start_us")
    outside_us = pl.col("dur_us") - pl.col("executor_us")
    times_us: Array = runs.select(pl.min_horizontal(before_us, outside_us)).to_series().to_numpy()
    return times_us
