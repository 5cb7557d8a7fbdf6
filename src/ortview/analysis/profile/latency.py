"""How long runs take, and for a decoder, how long its prompts and its steps take."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ortview.analysis.profile.budget import NEAR_THE_MEDIAN
from ortview.analysis.profile.phases import Phase, in_phase
from ortview.analysis.profile.run_inputs import described_inputs
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.trace import Trace

# With fewer runs, p99 is little more than the slowest run.
FEWEST_RUNS_FOR_P99 = 100


@dataclass(frozen=True)
class Latency:
    runs: int
    total_us: int
    mean_us: float
    median_us: float
    p95_us: float
    p99_us: float
    typical_run: int
    is_cold: bool  # only the session's first run, which also pays for allocation and compilation


@cached
def latency(scope: Scope) -> Latency | None:
    dur_us = scope.runs["dur_us"].to_numpy()
    if not len(dur_us):
        return None
    median_us, p95_us, p99_us = np.quantile(dur_us, [0.5, 0.95, 0.99])
    # Of two runs equally near, the later is the less likely to be cold.
    nearest = len(dur_us) - 1 - np.abs(dur_us - median_us)[::-1].argmin()
    return Latency(
        runs=len(dur_us),
        total_us=int(dur_us.sum()),
        mean_us=float(dur_us.mean()),
        median_us=float(median_us),
        p95_us=float(p95_us),
        p99_us=float(p99_us),
        typical_run=int(scope.selected[nearest]),
        is_cold=len(dur_us) == 1 and scope.selected[0] == 0 and has_start(scope.trace),
    )


def opening_run(scope: Scope) -> int | None:
    """Return the run that a timeline opens on: the typical one, if it has nodes to show."""
    found = latency(scope)
    if found is None:
        return None
    has_nodes = scope.trace.runs["calls"][found.typical_run] or not len(scope.node_runs)
    return found.typical_run if has_nodes else int(scope.node_runs[-1])


def is_near_median(scope: Scope, run: int) -> bool:
    """Say whether a run is near the median. With two kinds of run, even the nearest can be far."""
    timing = latency(scope)
    dur_us: int = scope.trace.runs["dur_us"][run]
    return (
        timing is not None and abs(dur_us - timing.median_us) <= NEAR_THE_MEDIAN * timing.median_us
    )


def runs_by_phase(scope: Scope) -> dict[str, list[int]]:
    runs = scope.all_runs
    found = {phase.value: runs["run"].filter(runs["phase"] == phase).to_list() for phase in Phase}
    return {phase: numbers for phase, numbers in found.items() if numbers}


def left_out(scope: Scope) -> dict[str, int]:
    """Count the runs of each phase that are not selected."""
    phases = scope.all_runs["phase"].filter(~scope.all_runs["run"].is_in(scope.selected))
    return {phase.value: count for phase in Phase if (count := int((phases == phase).sum()))}


def profiler_overhead(scope: Scope) -> float | None:
    """Return what profiling added to the median run, as a share, if it was also timed without."""
    metadata, found = scope.trace.metadata, latency(scope.select(None))
    if not (metadata and metadata.unprofiled_median_us and found):
        return None
    return found.median_us / metadata.unprofiled_median_us - 1


def startup_us(trace: Trace) -> int:
    return int(trace.startup["dur_us"].sum())


def has_start(trace: Trace) -> bool:
    """Say whether the file begins with its session.

    An excerpt, or a single run's file, does not.
    """
    return len(trace.startup) > 0 and not trace.is_layer_file


@cached
def shape_groups(scope: Scope) -> pl.DataFrame:
    """Latency by input shapes, over complete runs with nodes, warm-up left out."""
    runs = scope.all_runs.filter(~in_phase(Phase.WARM_UP, Phase.INCOMPLETE), pl.col("calls") > 0)
    groups = runs.group_by("shape_group", maintain_order=True).agg(
        first_run=pl.col("run").first(),
        runs=pl.len().cast(pl.Int64),
        median_us=pl.col("dur_us").median(),
        p95_us=pl.col("dur_us").quantile(0.95, "linear"),
    )
    inputs = described_inputs(scope.trace, groups["first_run"].to_list())
    return groups.with_columns(inputs=pl.Series(inputs, dtype=pl.String))


@dataclass(frozen=True)
class Generation:
    """Both tables have context (in tokens) and dur_us."""

    prompts: pl.DataFrame  # the selected ones; or all, if only steps are selected
    steps: pl.DataFrame  # the selected ones

    @property
    def prefill_median_us(self) -> float | None:
        median_us: float | None = self.prompts.select(pl.col("dur_us").median()).item()
        return median_us

    @property
    def steps_per_second(self) -> float | None:
        if self.steps.is_empty():
            return None
        return len(self.steps) * 1e6 / max(int(self.steps["dur_us"].sum()), 1)

    def by_prompt_length(self) -> pl.DataFrame:
        """tokens, prompts, median_us (the time to the first token) and tokens_per_s."""
        lengths = self.prompts.group_by(tokens="context").agg(
            prompts=pl.len().cast(pl.Int64), median_us=pl.col("dur_us").median()
        )
        rate = pl.col("tokens") * 1e6 / pl.col("median_us").clip(lower_bound=1)
        return lengths.with_columns(tokens_per_s=rate).sort("tokens")

    def by_context(self, most_rows: int) -> pl.DataFrame:
        """Return the steps in bands of context length: low, high, steps and median_us."""
        context = pl.col("context")
        band = (context.rank("dense") - 1) * most_rows // context.n_unique()
        # Prompts of very different lengths leave gaps, and each stretch between them is a band.
        stretch = context - context.rank("dense")
        if 1 < self.steps.select(stretch.n_unique()).item() <= most_rows:
            band = stretch
        bands = self.steps.group_by(band.alias("band")).agg(
            low=context.min(),
            high=context.max(),
            steps=pl.len().cast(pl.Int64),
            median_us=pl.col("dur_us").median(),
        )
        return bands.sort("band").drop("band")


@cached
def generation(scope: Scope) -> Generation | None:
    if not (scope.all_runs["phase"] == Phase.DECODE).any():
        return None
    prompts = scope.runs.filter(in_phase(Phase.PREFILL))
    if prompts.is_empty():
        prompts = scope.all_runs.filter(in_phase(Phase.PREFILL))
    steps = scope.runs.filter(in_phase(Phase.DECODE))
    return Generation(prompts.select("context", "dur_us"), steps.select("context", "dur_us"))
