"""How two models were timed, and how their outputs differ."""

import math

import polars as pl

from ortview.comparison.measured import Experiment, OutputCheck
from ortview.core import units
from ortview.views.blocks import Block, Column, Heading, Kind, Phrases, Span, Table, figure

# Below this, a difference is the rounding of 32-bit floats.
_ROUNDING = 1e-4


def error_text(max_error: float | None) -> str:
    if max_error is None:
        return units.MISSING
    if math.isinf(max_error):
        return "other shape"
    if max_error == 0:
        return "0"
    return f"{max_error:.0e}" if max_error < 0.001 else units.share(max_error)


def cosine_text(cosine: float | None) -> str:
    return units.MISSING if cosine is None else f"{cosine:.4f}"


def _outputs(check: OutputCheck, made_up_inputs: list[str]) -> list[list[Span]]:
    error = check.max_error
    if error is None:
        return [[Span(f"outputs not compared: {check.why_unchecked}", "warning")]]
    if math.isinf(error):
        items = [[Span("outputs differ in shape or finiteness", "warning")]]
    elif error <= _ROUNDING:
        items = [figure("outputs", f"equal to {error_text(error)}" if error else "identical")]
    else:
        items = [figure("outputs differ by", error_text(error))]
        if check.cosine is not None:
            items.append(figure("cosine", cosine_text(check.cosine)))
    if made_up_inputs:
        items.append([Span("on made-up inputs", "muted")])
    if check.is_random:
        items.append([Span("the model is random in itself; seeded for this check", "muted")])
    return items


def overview(experiment: Experiment) -> list[Block]:
    timing = experiment.timing
    method = f"{timing.pairs:,} pairs of blocks, {timing.rounds} processes a side"
    cpu_times = f"{units.duration(timing.a.cpu_us)} → {units.duration(timing.b.cpu_us)}"
    return [
        Phrases([[Span(f"unprofiled, in turn: {method}", "muted")], figure("CPU time", cpu_times)]),
        Phrases(_outputs(experiment.outputs, experiment.made_up_inputs)),
    ]


def outputs_table(check: OutputCheck, most: int | None) -> list[Block]:
    """Where one line cannot say it all."""
    if len(check.differences) < 2 or (check.max_error or 0) <= _ROUNDING:
        return []
    schema = {"name": pl.String, "max_error": pl.Float64, "cosine": pl.Float64}
    rows = pl.DataFrame(check.differences, schema, orient="row")
    rows = rows.with_columns(pl.col("max_error").fill_null(math.inf))
    shown = [
        Column("output", "name", kind=Kind.NAME),
        Column("largest error", "max_error", error_text),
        Column("cosine", "cosine", cosine_text),
    ]
    worst_first = rows.sort("max_error", descending=True, maintain_order=True)
    return [Heading("Outputs"), Table(shown, worst_first).head(most)]
