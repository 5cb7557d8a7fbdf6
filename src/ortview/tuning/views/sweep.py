"""What `tune --sweep` found."""

import polars as pl

from ortview.core import units
from ortview.render import palette
from ortview.render.blocks import (
    Block,
    Column,
    Heading,
    Kind,
    Phrases,
    Span,
    Table,
    figure,
    warning,
)
from ortview.tuning.timing.sweep import Size, best_size


def _headline(sizes: list[Size], max_latency_us: float | None) -> Phrases:
    best, limit = best_size(sizes, max_latency_us), units.duration(max_latency_us)
    if best is None:
        return Phrases([[Span(f"No size keeps its p95 within {limit}", "warning")]])
    title = (
        f"Highest throughput with p95 within {limit}: "
        if max_latency_us
        else "Highest throughput: "
    )
    return Phrases(
        [
            [Span(title, "muted"), Span(f"{best.dim}={best.size}", "good")],
            figure("items/s", units.number(best.items_per_s)),
            figure("p95", units.duration(best.percentile_us(95))),
        ]
    )


def view(sizes: list[Size], max_latency_us: float | None) -> list[Block]:
    timed, best = [size for size in sizes if not size.error], best_size(sizes, max_latency_us)
    rows = pl.DataFrame(
        {
            "size": [size.size for size in timed],
            "median_us": [size.percentile_us(50) for size in timed],
            "p95_us": [size.percentile_us(95) for size in timed],
            "items_per_s": [size.items_per_s for size in timed],
            "runs": [size.runs for size in timed],
            "colour": [palette.FASTER if size is best else palette.ACCENT for size in timed],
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
        Heading("Sizes", "timed interleaved, without the profiler"),
        Table(shown, rows),
        *(warning(f"{size.dim}={size.size}: {size.error}.") for size in sizes if size.error),
    ]
