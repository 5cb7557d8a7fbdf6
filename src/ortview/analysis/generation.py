"""A decoder's figures: prompts by their length, and steps by the length of their context."""

from dataclasses import dataclass

import polars as pl

from ortview.analysis.phases import Phase, in_phase
from ortview.analysis.scope import Scope
from ortview.core.cache import cached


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
        """The steps in bands of context length: low, high, steps and median_us."""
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
