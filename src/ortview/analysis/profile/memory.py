"""Each provider's allocator, as the `mem_*` keys of ORT 1.28 and later describe it."""

import numpy as np
import polars as pl

from ortview.analysis.profile.catalogue import catalogue
from ortview.analysis.profile.phases import phased_runs
from ortview.analysis.profile.scope import Scope, calls_of
from ortview.core.cache import cached
from ortview.core.schemas import CALL_MEMORY
from ortview.core.trace import NONE, Array, Trace


def has_memory(trace: Trace) -> bool:
    return "in_use_bytes" in trace.calls.columns


def _measured(trace: Trace, calls: pl.DataFrame) -> pl.DataFrame:
    if not has_memory(trace):
        calls = calls.clear().with_columns(pl.lit(0, pl.Int64).alias(name) for name in CALL_MEMORY)
    calls = calls.select("call", "node", "run", "start_us", "dur_us", *CALL_MEMORY)
    missing = calls["in_use_bytes"] < 0
    return calls.filter(~missing) if missing.any() else calls


@cached
def by_run(trace: Trace) -> pl.DataFrame:
    """Return each provider's peak memory in use, peak memory held and arena growth, by run."""
    calls = _measured(trace, trace.calls)
    names = trace.nodes["provider"].unique().sort()
    number = trace.nodes["provider"].rank("dense").cast(pl.Int16) - 1
    rows = (
        calls.with_columns(provider=number.gather(calls["node"]))
        .group_by("run", "provider")
        .agg(pl.col("in_use_bytes", "held_bytes", "peak_bytes").max(), pl.col("grown_bytes").sum())
        .sort("run", "provider")
    )
    return rows.with_columns(provider=names.gather(rows["provider"]))


def by_provider(scope: Scope) -> pl.DataFrame:
    rows = by_run(scope.trace).filter(pl.col("run").is_in(scope.node_runs))
    sizes = pl.col("in_use_bytes", "held_bytes", "peak_bytes").max()
    return rows.group_by("provider").agg(sizes, pl.col("grown_bytes").sum()).sort("provider")


def across_run(trace: Trace, run: int) -> pl.DataFrame:
    """Return the allocator just after each call of one run. `at_us` counts from the run's start."""
    calls = _measured(trace, calls_of(trace, np.array([run])))
    at_us = pl.col("start_us") + pl.col("dur_us") - trace.runs["start_us"][run]
    provider = trace.nodes["provider"].gather(calls["node"])
    return calls.with_columns(at_us=at_us, provider=provider).sort("at_us", maintain_order=True)


@cached
def peak_calls(trace: Trace) -> pl.DataFrame:
    """Find the node call in which each provider's memory reached its peak over all runs."""
    calls = _measured(trace, trace.calls)
    calls = calls.with_columns(provider=trace.nodes["provider"].gather(calls["node"]))
    in_order = calls.sort(pl.col("start_us") + pl.col("dur_us"), maintain_order=True)
    firsts = in_order.filter(pl.col("peak_bytes") == pl.col("peak_bytes").max().over("provider"))
    peaks = firsts.unique("provider", keep="first", maintain_order=True).filter(
        pl.col("peak_bytes") > 0
    )
    return peaks.hstack(trace.nodes.select("name", "op")[peaks["node"]])


@cached
def by_node(scope: Scope) -> pl.DataFrame:
    """List each selected node's fullest call, with all its sizes, the fullest first."""
    calls, key = scope.calls, "in_use_bytes"
    if not has_memory(scope.trace):
        calls, key = calls.with_columns(**dict.fromkeys(CALL_MEMORY, NONE)), "output_bytes"
    calls = calls.select("call", "node", "run", "shape", *CALL_MEMORY)
    calls = calls.with_columns(scope.trace.shapes["output_bytes"].gather(calls["shape"]))
    fullest = calls.group_by("node").agg(pl.all().get(pl.col(key).fill_null(NONE).arg_max()))
    sizes = pl.when(pl.col("in_use_bytes") >= 0).then(pl.col(CALL_MEMORY).cast(pl.Int64))
    rows = fullest.with_columns(sizes, scope.trace.shapes["outputs"].gather(fullest["shape"]))
    rows = rows.hstack(
        catalogue(scope.trace).select("name", "op", "provider", "part")[rows["node"]]
    )
    keys = ["in_use_bytes", "output_bytes", "node"]
    return rows.sort(keys, descending=[True, True, False], nulls_last=True)


@cached
def arena_growth(trace: Trace) -> pl.DataFrame:
    """Every call that made an arena larger, in any run: most growth happens in warm-up."""
    calls = _measured(trace, trace.calls).filter(pl.col("grown_bytes") > 0)
    described = trace.nodes.select("name", "op", "provider")[calls["node"]]
    return calls.hstack(described).sort("grown_bytes", descending=True, maintain_order=True)


def most_growths(trace: Trace) -> int:
    """Give a quick upper bound on the rows of `late_growth`: most arenas have only a few sizes."""
    if not has_memory(trace):
        return 0
    return (trace.calls["held_bytes"].n_unique() - 1) * trace.nodes["provider"].n_unique()


def late_growth(trace: Trace) -> pl.DataFrame:
    """Runs after which an arena held more than ever, though their shapes had run twice before.

    ORT allocates its memory pattern in the second run of any shapes.
    """
    runs = phased_runs(trace).select("run", sight=pl.int_range(pl.len()).over("shape_group"))
    held = pl.col("held_bytes")
    rows = by_run(trace).with_columns(risen_bytes=(held - held.cum_max().shift()).over("provider"))
    rows = rows.join(runs, on="run", maintain_order="left")
    return rows.filter(pl.col("sight") >= 2, pl.col("risen_bytes") > 0)


def in_use_over_time(calls: pl.DataFrame, run_us: int, steps: int = 400) -> Array:
    """Return the most memory in use during each of equal steps through rows of `across_run`."""
    step = np.clip(calls["at_us"].to_numpy() * steps // max(run_us, 1), 0, steps - 1)
    in_use = calls["in_use_bytes"].to_numpy()
    found: Array = in_use[np.maximum(np.searchsorted(step, np.arange(steps), "left") - 1, 0)]
    np.maximum.at(found, step, in_use)
    return found
