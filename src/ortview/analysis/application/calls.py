"""Relate the program's calls of a session to the runs in ORT's own profile."""

import numpy as np
import polars as pl

from ortview.analysis.application.records import size_class
from ortview.core.manifest import Profiling
from ortview.core.trace import NONE, Array, Trace

_NEIGHBOURS = 16
# Converting inputs and outputs takes less than this, and Python's threads switch every 5 ms.
_SHORTEST_WAIT_US = 500
_NOTICEABLE = 0.1
_FEWEST_UNPROFILED, _LEAST_UNPROFILED_SHARE = 30, 0.25
_MOST_LATENCIES = 100_000


def _profile_runs(calls: pl.DataFrame, starts_us: Array, ends_us: Array) -> Array:
    """Give each of ORT's runs to the profiled call around it whose two ends are nearest."""
    numbers = np.full(len(calls), NONE)
    rows = ((calls["profiling"] != Profiling.NONE) & (calls["weight"] == 1)).arg_true().to_numpy()
    if not len(rows) or not len(starts_us):
        return numbers
    from_us = calls["start_us"].to_numpy()[rows]
    until_us = from_us + calls["dur_us"].to_numpy()[rows]
    starts_us, ends_us = starts_us[:, None], ends_us[:, None]
    near = np.searchsorted(from_us, starts_us) + np.arange(-_NEIGHBOURS, _NEIGHBOURS)
    near = near.clip(0, len(rows) - 1)
    distance_us = np.abs(from_us[near] - starts_us) + np.abs(until_us[near] - ends_us)
    overlaps = (from_us[near] <= ends_us) & (until_us[near] >= starts_us)
    distance_us = np.where(overlaps, distance_us, np.inf)
    waiting = np.flatnonzero(overlaps.any(axis=1))
    while len(waiting):  # where two runs want one call, the nearer gets it
        waiting = waiting[np.argsort(distance_us[waiting].min(axis=1), kind="stable")]
        wanted = near[waiting, distance_us[waiting].argmin(axis=1)]
        taken, winners = np.unique(wanted, return_index=True)
        numbers[rows[taken]], waiting = waiting[winners], np.delete(waiting, winners)
        distance_us[waiting] += np.where(np.isin(near[waiting], taken), np.inf, 0)
        waiting = waiting[np.isfinite(distance_us[waiting].min(axis=1))]
    return numbers


def _gil_waits_us(calls: pl.DataFrame, ort_us: Array) -> Array:
    """Estimate each call's wait for the GIL: time outside ORT in which its thread did not run."""
    lengths_us, idle_us = calls["dur_us"].to_numpy(), calls["idle_us"].to_numpy()
    is_profiled = ~np.isnan(ort_us)
    waits_us = np.where(is_profiled, np.minimum(lengths_us - ort_us, idle_us), 0)
    if waits_us.sum() > _NOTICEABLE * lengths_us[is_profiled].sum():
        # The other runs are taken to be idle inside ORT for the same share of their time.
        in_ort = (idle_us - waits_us)[is_profiled].sum() / max(ort_us[is_profiled].sum(), 1)
        share = min(max(in_ort, 0), 0.9)
        waits_us = np.where(is_profiled, waits_us, (idle_us - share * lengths_us) / (1 - share))
    waits_us = np.minimum(waits_us, lengths_us)
    return np.where(waits_us >= _SHORTEST_WAIT_US, waits_us, 0).astype(np.int64)


def with_profile(calls: pl.DataFrame, trace: Trace | None, offset_us: int) -> pl.DataFrame:
    """Take the wait for the GIL off each call, at whichever end it was.

    The added columns are `gil_us`, and ORT's own `run` and `ort_us` where it profiled the call.
    """
    own = trace.runs if trace else calls.clear()
    starts_us, lengths_us = own["start_us"].to_numpy() + offset_us, own["dur_us"].to_numpy()
    run = _profile_runs(calls, starts_us, starts_us + lengths_us)
    ort_us, ort_starts_us = np.append(lengths_us, np.nan)[run], np.append(starts_us, 0)[run]
    gil_us = _gil_waits_us(calls, ort_us)
    before_us = (ort_starts_us - calls["start_us"].to_numpy()).clip(0, gil_us) * (run != NONE)
    return calls.with_columns(
        pl.col("start_us") + before_us,
        pl.col("dur_us") - gil_us,
        gil_us=gil_us,
        run=run,
        ort_us=pl.Series(ort_us, nan_to_null=True),
    ).sort("start_us", maintain_order=True)


def overhead_us(runs: pl.DataFrame) -> float | None:
    """Give the median time between a call and ORT's run, where no file was written in it."""
    timed = runs.filter(profiling=Profiling.WITH_THE_SESSION)
    differences_us = (timed["dur_us"] - timed["ort_us"]).drop_nulls().to_numpy()
    return max(float(np.median(differences_us)), 0) if len(differences_us) else None


def for_latency(runs: pl.DataFrame, call_us: float) -> pl.DataFrame:
    """Let the unprofiled runs of each input size stand for the profiled ones, if there are enough.

    Rare sizes are profiled more often, so simply leaving those runs out would hide the tail.
    """
    weight, is_plain = pl.col("weight"), pl.col("profiling") == Profiling.NONE
    every, plain = (own.sum().over("size_class") for own in (weight, weight * is_plain))
    has_enough = (plain >= _FEWEST_UNPROFILED) & (plain >= _LEAST_UNPROFILED_SHARE * every)
    without_file_us = pl.min_horizontal("dur_us", pl.col("ort_us") + call_us)
    is_alone = pl.col("profiling") == Profiling.ALONE
    rows = runs.with_columns(size_class(pl.col("input_size"))).with_columns(
        weight=pl.when(has_enough).then(weight * is_plain * every / plain).otherwise(weight),
        dur_us=pl.when(is_alone).then(without_file_us).otherwise("dur_us"),
    )
    return rows.filter(weight > 0)


def as_sample(runs: pl.DataFrame, column: str = "dur_us") -> Array:
    """Give values that have the distribution of the weighted rows, and about their count."""
    values, weights = runs[column].to_numpy(), runs["weight"].to_numpy()
    if np.all(weights == 1):
        return values
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    count = min(round(float(reached[-1])), _MOST_LATENCIES)
    sample: Array = values[
        order[reached.searchsorted((np.arange(count) + 0.5) * reached[-1] / count)]
    ]
    return sample
