"""Whether other work disturbed the selected runs, and how long they would have taken without."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.profile import threads
from ortview.analysis.profile.budget import providers_seen
from ortview.analysis.profile.outliers import LEAST_OUTLIER_US
from ortview.analysis.profile.phases import Phase, has_concurrent_runs, in_phase
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.ort import ops, providers

# Quiet captures give 1.03 to 1.35, and very busy ones over 2.
WIDE_SPREAD = 1.5
FEWEST_RUNS_FOR_SPREAD = 8
# Quiet captures have outliers in up to a fifth of their runs.
_MOST_RUNS, _FEWEST_RUNS_WITH_OUTLIERS, _MUCH_IN_OUTLIERS = 0.6, 5, 0.1
_MUCH_WAITING = 0.2
# A call this long is interrupted nearly every time, so none of its times is clean.
_ALWAYS_INTERRUPTED_US = 3_000
# ORT truncates times to whole microseconds.
_TRUNCATED_US = 0.5


class Noise(NamedTuple):
    spread: float | None  # typical node time over lower-quartile node time
    runs_with_outliers: int
    has_steady_outliers: bool
    waiting_share: float | None  # of the calling thread's wall time, in which it had no processor

    @property
    def is_spread_widely(self) -> bool:
        return (self.spread or 0) > WIDE_SPREAD

    @property
    def was_kept_waiting(self) -> bool:
        return (self.waiting_share or 0) > _MUCH_WAITING

    @property
    def is_high(self) -> bool:
        return self.is_spread_widely or self.has_steady_outliers or self.was_kept_waiting


@cached
def outlier_calls(scope: Scope) -> pl.DataFrame:
    """List the outliers, longest first, with took_us and excess_us (on the device, if there)."""
    on_device = pl.col("device_outlier_us") > pl.col("outlier_us")
    calls = scope.calls.filter((pl.col("outlier_us") > 0) | on_device).select(
        *("call", "run", "node"),
        took_us=pl.when(on_device).then("device_us").otherwise("self_us"),
        excess_us=pl.max_horizontal("outlier_us", "device_outlier_us"),
    )
    described = scope.trace.nodes.select("name", "op")[calls["node"]]
    return calls.hstack(described).sort("excess_us", descending=True, maintain_order=True)


@cached
def outlier_us_by_run(scope: Scope) -> pl.Series:
    """Return the host's time in outliers in each selected run."""
    outliers = scope.calls.select("run", "outlier_us").filter(pl.col("outlier_us") > 0)
    by_run = np.bincount(outliers["run"], outliers["outlier_us"], len(scope.trace.runs))
    return pl.Series(by_run[scope.selected])


def latencies_without_outliers_us(scope: Scope) -> pl.Series:
    """Return each selected run's latency without its outliers."""
    return (scope.runs["dur_us"] - outlier_us_by_run(scope)).clip(lower_bound=0)


@cached
def like_calls(scope: Scope) -> pl.DataFrame:
    """Summarise the call times of each node, separately for each set of shapes that it ran with.

    The columns are calls, total_us, outlier_us and low_us (the lower quartile).
    """
    calls = scope.calls.select("node", "shape", "self_us", "outlier_us")
    return calls.group_by("node", "shape").agg(
        pl.col("outlier_us").sum(),
        calls=pl.len(),
        total_us=pl.col("self_us").sum(),
        low_us=pl.col("self_us").quantile(0.25),
    )


def _spread(scope: Scope) -> float | None:
    if len(scope.node_runs) < FEWEST_RUNS_FOR_SPREAD:
        return None
    groups = like_calls(scope).with_columns(typical_us=pl.col("total_us") - pl.col("outlier_us"))
    varies = scope.trace.nodes["op"].is_in(ops.VALUE_DEPENDENT).gather(groups["node"])
    repeated = groups.filter(~varies, pl.col("calls") >= FEWEST_RUNS_FOR_SPREAD)
    if repeated.is_empty() or repeated["typical_us"].sum() < groups["typical_us"].sum() / 2:
        return None
    typical_us = repeated["typical_us"] + _TRUNCATED_US * repeated["calls"]
    low_us = (repeated["low_us"] + _TRUNCATED_US) * repeated["calls"]
    return float(typical_us.sum()) / float(low_us.sum())


def _waiting_share(scope: Scope) -> float | None:
    """Measure how long the calling thread was kept from a core. Otherwise it works or spins."""
    times = scope.trace.metadata.run_times if scope.trace.metadata else None
    if times is None or times.wall_us <= 0 or providers_seen(scope) != [providers.CPU]:
        return None
    if threads.in_parallel_mode(scope):
        return None
    return min(max(1 - times.caller_cpu_us / times.wall_us, 0), 0.99)


@cached
def noise(scope: Scope) -> Noise:
    warm = scope.runs.filter(~in_phase(Phase.WARM_UP, Phase.INCOMPLETE))
    if 0 < len(warm) < len(scope.runs):
        return noise(scope.select(warm["run"].to_list()))
    if warm.is_empty():
        return Noise(None, 0, False, None)
    outlier_us = outlier_us_by_run(scope)
    runs_with_outliers = int((outlier_us > 0).sum())
    is_steady = (
        runs_with_outliers >= max(_FEWEST_RUNS_WITH_OUTLIERS, _MOST_RUNS * len(warm))
        and np.median(outlier_us / warm["dur_us"].clip(lower_bound=1)) >= _MUCH_IN_OUTLIERS
    )
    return Noise(_spread(scope), runs_with_outliers, bool(is_steady), _waiting_share(scope))


def is_noisy(scope: Scope) -> bool:
    """Say whether other work disturbed the runs.

    A session's own pool or overlapping runs do not count.
    """
    if has_concurrent_runs(scope.trace) or not noise(scope).is_high:
        return False
    pool = threads.pool(scope)
    return pool is None or not pool.is_oversubscribed


@cached
def undisturbed_run_us(scope: Scope) -> float:
    """Return an estimate, on the high side, of a run's length with the machine to itself."""
    dur_us = scope.runs["dur_us"].to_numpy()
    if scope.is_replay or not len(scope.calls):
        return float(np.quantile(dur_us, 0.25))
    groups, found = like_calls(scope), noise(scope)
    time_us = (groups["low_us"] * groups["calls"] / scope.node_run_count).to_numpy().copy()
    if found.has_steady_outliers and found.waiting_share is None:
        # Short calls show how much of any stretch of time was lost.
        short = groups.filter(pl.col("low_us") < LEAST_OUTLIER_US)
        lost_share = float(short["outlier_us"].sum()) / max(float(short["total_us"].sum()), 1)
        time_us[(groups["low_us"] > _ALWAYS_INTERRUPTED_US).to_numpy()] *= 1 - min(lost_share, 0.75)
    around_nodes_us = np.quantile(dur_us - scope.runs["busy_us"].to_numpy(), 0.25)
    on_processor_us = np.median(dur_us) * (1 - (found.waiting_share or 0))
    return float(min(time_us.sum() + around_nodes_us, on_processor_us))
