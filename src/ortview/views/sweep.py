"""What `tune --sweep` found."""

import polars as pl

from ortview.core import units
from ortview.experiments.sweep import Size, best_size
from ortview.views import palette
from ortview.views.blocks import Block, Column, Heading, Kind, Phrases, Span, Table, figure, warning


def _headline(sizes: list[Size], max_latency_us: float | None) -> Phrases:
    best, limit = best_size(sizes, max_latency_us), units.duration(max_latency_us)
    if best is None:
        return Phrases([[Span(f"No size keeps its p95 within {limit}", "warning")]])
    title = f"Most items with p95 within {limit}: " if max_latency_us else "Most items: "
    return Phrases(
        [
            [Span(title, "muted"), Span(f"{best.dim}={best.size}", "good")],
            figure("items/s", units.number(best.items_per_s)),
            figure("p95", units.duration(best.percentile_us(95))),
        ]
    )


def view(sizes: list[Size], max_latency_us: float | None) -> list[Block]:
    timed, best = [one for one in sizes if not one.error], best_size(sizes, max_latency_us)
    rows = pl.DataFrame(
        {
            "size": [one.size for one in timed],
            "median_us": [one.percentile_us(50) for one in timed],
            "p95_us": [one.percentile_us(95) for one in timed],
            "items_per_s": [one.items_per_s for one in timed],
            "runs": [one.runs for one in timed],
            "colour": [palette.FASTER if one is best else palette.ACCENT for one in timed],
        }
    )
    shown = [
        Column(sizes[0].dim, "size", units.number),
        Column("median", "median_us", units.duration),
        Column("p95", "p95_us", units.duration),
        Column("items/s", "items_per_s", units.number, Kind.BAR),
        Column("runs", "runs", units.number, rank=1),
    ]
    return [
        _headline(sizes, max_latency_us),
        Heading("Sizes", "unprofiled, in turn"),
        Table(shown, rows),
        *(warning(f"{one.dim}={one.size}: {one.error}.") for one in sizes if one.error),
    ]
