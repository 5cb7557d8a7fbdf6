"""Runs that were slower than their repeats, and the nodes that paid."""

import numpy as np
import polars as pl

from ortview.analysis.phases import Phase, in_phase
from ortview.analysis.scope import Scope, calls_of
from ortview.core.cache import cached
from ortview.core.trace import Array, Trace

# Name the nodes that together account for this much of the extra time.
_EXPLAINED = 0.8
_MOST_REFERENCE_RUNS = 200


def repeats_of(scope: Scope, runs: Array) -> pl.DataFrame:
    """The warm runs with the same shapes as these, or all warm runs if there are none."""
    groups = scope.all_runs["shape_group"].gather(runs).to_list()
    warm = scope.all_runs.filter("complete", ~in_phase(Phase.WARM_UP), ~pl.col("run").is_in(runs))
    alike = warm.filter(pl.col("shape_group").is_in(groups))
    return alike if len(alike) else warm


@cached
def first_runs_of_shapes(scope: Scope) -> pl.DataFrame:
    """The first run of each later set of shapes that came again: run, dur_us and repeat_us."""
    runs = scope.all_runs.filter(in_phase(Phase.WARM_UP, Phase.STEADY), pl.col("shape_group") > 0)
    groups = runs.group_by("shape_group").agg(
        pl.col("run", "dur_us").first(), repeat_us=pl.col("dur_us").slice(1).median()
    )
    return groups.drop_nulls().sort("run")


def extra_time_by_node(scope: Scope, slow_runs: Array, other_runs: Array) -> pl.DataFrame:
    """The nodes that explain most of what the slow runs took beyond the others, with extra_us."""
    trace = scope.trace
    other_runs = other_runs[(scope.all_runs["phase"].gather(other_runs) != Phase.REPLAY).to_numpy()]
    dur_us = trace.runs["dur_us"].to_numpy()
    run_extra_us = dur_us[slow_runs].mean() - (dur_us[other_runs].mean() if len(other_runs) else 0)
    # The host's time may only be a wait for the device, so the device's counts where it suffices.
    for column in ("device_us", "self_us"):
        extra_us = _mean_us(trace, slow_runs, column) - _mean_us(trace, other_runs, column)
        if extra_us.clip(min=0).sum() >= run_extra_us / 2:
            break
    extra = pl.col("extra_us")
    ranked = trace.nodes.with_columns(extra_us=extra_us).filter(extra > 0)
    ranked = ranked.sort(extra, descending=True, maintain_order=True)
    if ranked["extra_us"].sum() < run_extra_us / 2:
        return ranked.clear()  # the time went outside the nodes
    return ranked.filter(extra.cum_sum() - extra < _EXPLAINED * extra.sum())


def _mean_us(trace: Trace, runs: Array, column: str) -> Array:
    """By node."""
    runs = runs[:_MOST_REFERENCE_RUNS]
    calls = calls_of(trace, runs)
    return np.bincount(calls["node"], calls[column], len(trace.nodes)) / max(len(runs), 1)
