"""How long runs take, and how far that can be trusted."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ortview.analysis.phases import DECODE, INCOMPLETE, PHASES, PREFILL, WARM_UP
from ortview.analysis.scope import Scope, calls_of
from ortview.analysis.threads import pool
from ortview.core import shapes
from ortview.core.cache import cached
from ortview.core.trace import Trace

# Quiet captures give 1.03 to 1.35, and very busy ones about 3.5.
_NOISY_ABOVE = 1.5
_FEWEST_RUNS_FOR_NOISE = 8


@dataclass(frozen=True)
class Latency:
    runs: int
    total_us: int
    mean_us: float
    median_us: float
    p95_us: float
    typical_run: int
    is_cold: bool  # only the session's first run, which also pays for allocation and compilation


@cached
def latency(scope: Scope) -> Latency | None:
    dur_us = scope.runs["dur_us"].to_numpy()
    if not len(dur_us):
        return None
    median_us, p95_us = np.quantile(dur_us, [0.5, 0.95])
    # Of two runs equally near, the later is the less likely to be cold.
    nearest = len(dur_us) - 1 - np.abs(dur_us - median_us)[::-1].argmin()
    return Latency(
        runs=len(dur_us),
        total_us=int(dur_us.sum()),
        mean_us=float(dur_us.mean()),
        median_us=float(median_us),
        p95_us=float(p95_us),
        typical_run=int(scope.selected[nearest]),
        is_cold=scope.selected.tolist() == [0] if len(dur_us) == 1 else False,
    )


def opening_run(scope: Scope) -> int | None:
    """The run that a timeline opens on: the typical one, if it has nodes to show."""
    found = latency(scope)
    if found is None:
        return None
    has_nodes = scope.trace.runs["calls"][found.typical_run] or not len(scope.node_runs)
    return found.typical_run if has_nodes else int(scope.node_runs[-1])


def runs_by_phase(scope: Scope) -> dict[str, list[int]]:
    runs = scope.all_runs
    found = {phase: runs["run"].filter(runs["phase"] == phase).to_list() for phase in PHASES}
    return {phase: numbers for phase, numbers in found.items() if numbers}


def left_out(scope: Scope) -> dict[str, int]:
    """How many runs of each phase are not selected."""
    phases = scope.all_runs["phase"].filter(~scope.all_runs["run"].is_in(scope.selected))
    return {phase: count for phase in PHASES if (count := int((phases == phase).sum()))}


def profiler_overhead(scope: Scope) -> float | None:
    """What profiling added to the median run, as a share, if the recording timed it without."""
    facts, found = scope.trace.facts, latency(scope.select(None))
    if not (facts and facts.unprofiled_median_us and found):
        return None
    return found.median_us / facts.unprofiled_median_us - 1


def startup_us(trace: Trace) -> int:
    return int(trace.startup["dur_us"].sum())


@cached
def has_concurrent_runs(trace: Trace) -> bool:
    runs = trace.runs.filter("complete")
    start_us, dur_us = runs["start_us"].to_numpy(), runs["dur_us"].to_numpy()
    return bool(np.any(start_us[1:] < (start_us + dur_us)[:-1] - 1))


@cached
def shape_groups(scope: Scope) -> pl.DataFrame:
    """Latency by input shapes, over complete runs with nodes, warm-up left out."""
    runs = scope.all_runs.filter(~pl.col("phase").is_in([WARM_UP, INCOMPLETE]), pl.col("calls") > 0)
    groups = runs.group_by("shape_group", maintain_order=True).agg(
        first_run=pl.col("run").first(),
        runs=pl.len().cast(pl.Int64),
        median_us=pl.col("dur_us").median(),
        p95_us=pl.col("dur_us").quantile(0.95, "linear"),
    )
    return groups.with_columns(inputs=_telling_inputs(scope.trace, groups["first_run"]))


def _telling_inputs(trace: Trace, runs: pl.Series) -> pl.Series:
    """The file does not name a model's inputs, so take those of the first node that differs."""
    calls = calls_of(trace, runs.to_numpy()).select("run", "node", "shape", "depth")
    calls = calls.filter(pl.col("depth") == 0)
    calls = calls.with_columns(inputs=trace.shapes["inputs"][calls["shape"]])
    variety = calls.group_by("node").agg(kinds=pl.col("inputs").n_unique())
    node = variety.sort("kinds", "node", descending=[True, False])["node"].first()
    seen = dict(calls.filter(pl.col("node") == (node or 0)).select("run", "inputs").iter_rows())
    return pl.Series([shapes.compact(seen.get(run)) for run in runs], dtype=pl.String)


@cached
def noise(scope: Scope) -> float | None:
    """Mean node time over lower-quartile node time, in the commonest shapes. None if unknowable."""
    runs = scope.runs.filter(~pl.col("phase").is_in([WARM_UP, INCOMPLETE]), pl.col("calls") > 0)
    if len(runs) < _FEWEST_RUNS_FOR_NOISE or has_concurrent_runs(scope.trace):
        return None
    # A failed run, or one that took another branch, has another number of calls.
    kinds = runs.group_by("shape_group", "calls", maintain_order=True).agg("run")
    alike = kinds["run"][int(kinds["run"].list.len().arg_max() or 0)].to_numpy()
    if len(alike) < _FEWEST_RUNS_FOR_NOISE:
        return None
    calls = calls_of(scope.trace, alike).select("node", "run", "self_us")
    if len(calls) > len(alike) * calls["node"].n_unique():
        calls = calls.group_by("node", "run").agg(pl.col("self_us").sum())
    time = pl.col("self_us")
    # ORT truncates times, so half a microsecond goes back on each.
    nodes = calls.group_by("node").agg(mean=time.mean() + 0.5, low=time.quantile(0.25) + 0.5)
    return float(nodes["mean"].sum()) / float(nodes["low"].sum())


def is_noisy(scope: Scope) -> bool:
    """An oversubscribed pool varies as much, but does so on a quiet machine too."""
    if (noise(scope) or 0) <= _NOISY_ABOVE:
        return False
    found = pool(scope)
    return found is None or not found.is_oversubscribed


@dataclass(frozen=True)
class Generation:
    prompts: int
    prefill_median_us: float | None
    prompt_tokens: float | None
    steps: int
    steps_per_second: float
    by_context: pl.DataFrame  # run, context, dur_us of each decode step


@cached
def generation(scope: Scope) -> Generation | None:
    steps = scope.all_runs.filter(pl.col("phase") == DECODE).select("run", "context", "dur_us")
    if steps.is_empty():
        return None
    prefills = scope.all_runs.filter(pl.col("phase") == PREFILL)
    prefill_us, tokens = prefills.select(pl.col("dur_us", "context").median()).row(0)
    rate = len(steps) * 1e6 / max(int(steps["dur_us"].sum()), 1)
    return Generation(len(prefills), prefill_us, tokens, len(steps), rate, steps)


def latency_by_context(found: Generation, most_rows: int) -> pl.DataFrame:
    """Decode steps in equal bands of context length."""
    context = pl.col("context")
    band = (context - context.min()) * most_rows // (context.max() - context.min() + 1)
    bands = found.by_context.group_by(band.alias("band")).agg(
        low=context.min(), high=context.max(), steps=pl.len(), median_us=pl.col("dur_us").median()
    )
    return bands.sort("band").drop("band")
