"""Thinning, and the choice of runs for latency, against the runs themselves."""

import numpy as np
import polars as pl
import pytest
from support import built, node

from ortview.analysis.application import calls, records
from ortview.core import manifest


def random_runs(seed, count=30_000):
    rng = np.random.default_rng(seed)
    is_large = rng.random(count) < 0.03
    dur_us = (rng.lognormal(7, 0.3, count) * np.where(is_large, 20, 1)).astype(int)
    plain = {"start_us": np.cumsum(rng.integers(0, 3000, count)), "dur_us": dur_us, "thread": 0}
    return records.plain_runs(pl.DataFrame(plain)).with_columns(
        session=pl.Series(rng.integers(0, 2, count), dtype=pl.Int32),
        input_size=pl.Series(np.where(is_large, 5000, 100), dtype=pl.Float32),
        profiling=pl.lit(0, pl.UInt8),
    )


@pytest.mark.parametrize("seed", range(3))
def test_repeated_thinning_keeps_counts_percentiles_wall_time_and_the_slowest(seed):
    runs, thin = random_runs(seed), records.empty(manifest.RUNS)
    for part in runs.iter_slices(5000):
        thin = records.thinned_runs(pl.concat([thin, part]), 4000)
    assert len(thin) < 4000
    assert set(runs["dur_us"].top_k(20)) <= set(thin["dur_us"])
    wall_us = records.wall_parts_us(runs).sum()
    assert records.wall_parts_us(thin).sum() == pytest.approx(wall_us, rel=0.01)
    for session in (0, 1):
        own, kept = runs.filter(session=session), thin.filter(session=session)
        assert kept["weight"].sum() == len(own)
        percentiles = [np.percentile(calls.as_sample(one), [50, 95, 99]) for one in (own, kept)]
        assert percentiles[1] == pytest.approx(percentiles[0], rel=0.011)


def test_sampling_every_rare_run_does_not_hide_the_tail():
    runs = random_runs(0).with_columns(ort_us=None)
    is_profiled = (pl.col("input_size") > 100) | (pl.int_range(pl.len()) < 500)
    marked = runs.with_columns(
        profiling=is_profiled.cast(pl.UInt8),
        dur_us=pl.col("dur_us") * pl.when(pl.int_range(pl.len()) < 500).then(2).otherwise(1),
    )
    found = np.percentile(calls.as_sample(calls.for_latency(marked, 0)), [50, 95, 99])
    assert found == pytest.approx(np.percentile(runs["dur_us"], [50, 95, 99]), rel=0.03)


def test_a_wait_for_the_gil_is_taken_from_the_end_at_which_it_was():
    trace = built([[node("a", 1000)], [node("a", 1000)]], gap=100_000)._scope.trace
    first, second = trace.runs.select("start_us", "dur_us").rows()
    around = [(first[0] - 40_000, first[1] + 40_000, 0), (second[0], second[1] + 9000, 0)]
    timed = records.plain_runs(pl.DataFrame(around, ["start_us", "dur_us", "thread"], orient="row"))
    found = calls.with_profile(timed.with_columns(idle_us=pl.Series([40_000.0, 9000.0])), trace, 0)
    assert found.select("start_us", "dur_us").rows() == [first, second]
