"""Runs that were slower than their repeats, and the nodes that paid."""

import numpy as np
import polars as pl

from ortview.analysis.phases import REPLAY, STEADY, WARM_UP
from ortview.analysis.scope import Scope, calls_of
from ortview.core.cache import cached
from ortview.core.trace import Array

# Name the nodes that together account for this much of the extra time.
_EXPLAINED = 0.8
_MOST_REFERENCE_RUNS = 200


def repeats_of(scope: Scope, runs: Array) -> pl.DataFrame:
    """The warm runs with the same shapes as these, or all warm runs if there are none."""
    groups = scope.all_runs["shape_group"].gather(runs).to_list()
    warm = scope.all_runs.filter("complete", pl.col("phase") != WARM_UP, ~pl.col("run").is_in(runs))
    alike = warm.filter(pl.col("shape_group").is_in(groups))
    return alike if len(alike) else warm


@cached
def first_sights(scope: Scope) -> pl.DataFrame:
    """The first run of each later set of shapes that came again: run, dur_us and repeat_us."""
    runs = scope.all_runs.filter(
        pl.col("phase").is_in([WARM_UP, STEADY]), pl.col("shape_group") > 0
    )
    groups = runs.group_by("shape_group").agg(
        pl.col("run", "dur_us").first(), repeat_us=pl.col("dur_us").slice(1).median()
    )
    return groups.drop_nulls().sort("run")


def who_paid(scope: Scope, slow_runs: Array, other_runs: Array) -> pl.DataFrame:
    """The nodes that explain most of what the slow runs took beyond the others."""
    trace = scope.trace
    other_runs = other_runs[(scope.all_runs["phase"].gather(other_runs) != REPLAY).to_numpy()]

    def mean_us(runs: Array) -> Array:
        calls = calls_of(trace, runs[:_MOST_REFERENCE_RUNS])
        total_us = np.bincount(calls["node"], calls["self_us"], len(trace.nodes))
        return total_us / min(max(len(runs), 1), _MOST_REFERENCE_RUNS)

    extra = pl.col("extra_us")
    nodes = trace.nodes.with_columns(extra_us=mean_us(slow_runs) - mean_us(other_runs))
    ranked = nodes.filter(extra > 0).sort(extra, descending=True, maintain_order=True)
    dur_us = trace.runs["dur_us"].to_numpy()
    run_extra_us = dur_us[slow_runs].mean() - (dur_us[other_runs].mean() if len(other_runs) else 0)
    if ranked["extra_us"].sum() < run_extra_us / 2:
        return ranked.clear()  # the time went outside the nodes
    return ranked.filter(extra.cum_sum() - extra < _EXPLAINED * extra.sum())


@cached
def stopped_early(scope: Scope) -> list[int]:
    """Selected runs that probably failed: ORT marks none, but the failing node has no output."""
    runs = scope.runs.filter("complete", pl.col("calls") > 0)
    if runs.is_empty() or scope.all_runs["calls"].n_unique() == 1:
        return []
    top = scope.trace.calls.select("run", "shape").filter(scope.trace.calls["depth"] == 0)
    ends = top.group_by("run").agg(pl.col("shape").last(), count=pl.len())
    short = ends.filter(
        pl.col("count") < pl.col("count").max(), pl.col("run").is_in(runs["run"].implode())
    )
    return sorted(short["run"].filter(scope.trace.shapes["outputs"].gather(short["shape"]) == ""))
