"""The total time of the selected runs, and which providers' times are only launch times."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ortview.analysis.catalogue import catalogue
from ortview.analysis.parts import Part
from ortview.analysis.scope import Scope
from ortview.core.cache import cached
from ortview.core.trace import NONE, Array
from ortview.ort import providers

# Beyond this share outside the executor, a provider is probably not waiting for its device.
MOSTLY_OUTSIDE = 0.2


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
    """A time of each selected call, scaled so that a run's self times add up to their union."""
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
    """The providers whose selected calls have device events."""
    if scope.trace.device.is_empty():
        return []
    nodes = scope.calls["node"].filter(scope.calls["device_us"] > 0).unique()
    return sorted(scope.trace.nodes["provider"][nodes].unique())


@cached
def providers_seen(scope: Scope) -> list[str]:
    return sorted(scope.trace.nodes["provider"][scope.calls["node"].unique()].unique())


def launching(scope: Scope) -> list[str]:
    """The providers whose host times are launch times."""
    return [provider for provider in providers_seen(scope) if providers.is_asynchronous(provider)]


def maybe_launching(scope: Scope) -> list[str]:
    """The other accelerators, if so much of a run is outside that they may only be launching."""
    spent = budget(scope)
    if scope.is_replay or launching(scope) or spent.outside_us <= MOSTLY_OUTSIDE * spent.total_us:
        return []
    return [provider for provider in providers_seen(scope) if providers.is_accelerator(provider)]


def untimed(scope: Scope) -> list[str]:
    """The providers for which the file has nothing but launch times."""
    return [provider for provider in launching(scope) if provider not in timed_on_device(scope)]


def device_event_us(scope: Scope) -> Array:
    """The length of each device event that is tied to a selected call."""
    tied = scope.trace.device.filter(pl.col("call") != NONE)
    run = scope.trace.calls["run"].gather(tied["call"]).to_numpy()
    dur_us: Array = tied["dur_us"].to_numpy()[np.isin(run, scope.node_runs)]
    return dur_us


def before_nodes_us(scope: Scope, runs: pl.DataFrame) -> Array:
    """For each of some selected runs with nodes, the time outside the executor before its first."""
    firsts = scope.calls.select("run", "start_us").group_by("run").min()
    runs = runs.join(firsts, on="run", suffix="_of_calls", maintain_order="left")
    before_us = pl.col("start_us_of_calls") - pl.col("start_us")
    outside_us = pl.col("dur_us") - pl.col("executor_us")
    times_us: Array = runs.select(pl.min_horizontal(before_us, outside_us)).to_series().to_numpy()
    return times_us
