"""Memory in use and held, from the allocator's figures."""

from dataclasses import replace

import polars as pl

from ortview.analysis import hotspots, memory
from ortview.analysis.latency import opening_run
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.ort import providers
from ortview.views import columns, palette
from ortview.views.blocks import Block, Chart, Column, Heading, Table, muted
from ortview.views.header import no_nodes

ABSENCE = (
    "The file has no memory statistics. Either the session's memory arena was off, or "
    "ONNX Runtime was older than 1.28."
)
_IN_USE = Column(
    "in use",
    "in_use_bytes",
    units.size,
    meaning="The live tensors in the provider's allocator, just after the node",
)
_HELD = Column("held", "held_bytes", units.size, meaning="What the arena has taken from the system")
_FULLEST = 8


def _charts(scope: Scope, run: int) -> list[Block]:
    within, across = memory.across_run(scope.trace, run), memory.by_run(scope.trace)
    run_us = scope.trace.runs["dur_us"][run]
    charts: list[Block] = []
    for provider in across["provider"].unique(maintain_order=True):
        name, colour, own = (
            providers.short(provider),
            palette.colour(provider),
            pl.col("provider") == provider,
        )
        if len(calls := within.filter(own)):
            in_use = memory.in_use_over_time(calls, run_us)
            charts.append(
                Chart(
                    f"{name} memory in use during run {run}",
                    in_use,
                    units.size,
                    colour,
                    ("0", units.duration(run_us)),
                )
            )
        if len(runs := across.filter(own)) > 1:
            ends = f"run {runs['run'][0]}", f"run {runs['run'][-1]}"
            charts.append(
                Chart(
                    f"{name} memory held after each run",
                    runs["held_bytes"].to_numpy(),
                    units.size,
                    palette.NEUTRAL,
                    ends,
                )
            )
    return charts


def view(scope: Scope, find: str = "") -> list[Block]:
    run = opening_run(scope)
    if (reason := no_nodes(scope)) or run is None:
        return [reason] if reason else []
    nodes = hotspots.keep_matching(scope, memory.by_node(scope), find)
    if not memory.has_memory(scope.trace):
        outputs = Table(
            [columns.NODE, columns.OP, columns.PROVIDER, columns.OUTPUT_SIZE, columns.OUTPUTS],
            nodes,
        )
        has_sizes = nodes["output_bytes"].is_not_null().any() or bool(find)
        if not has_sizes:
            return [muted(ABSENCE)]
        return [muted(ABSENCE), Heading("Largest outputs"), outputs]
    peak = Column("peak since start", "peak_bytes", units.size, rank=1)
    growth = hotspots.keep_matching(scope, memory.arena_growth(scope.trace), find)
    grown = [Column("run", "run"), Column("grew by", "grown_bytes", units.size), _HELD]
    return [
        Heading("Memory", "the tensors in use, and the memory that each provider's arena holds"),
        Table(
            [replace(columns.PROVIDER, rank=0), _IN_USE, _HELD, peak],
            memory.by_provider(scope),
            "None in these runs.",
        ),
        *_charts(scope, run),
        Heading("Most memory in use", "measured just after each node"),
        Table(
            [columns.NODE, columns.OP, _IN_USE, columns.OUTPUT_SIZE, columns.OUTPUTS], nodes
        ).head(None if find else _FULLEST),
        Heading("Nodes that grew the arena", "in any run, including warm-up"),
        Table([columns.NODE, columns.OP, *grown], growth, "No node grew it."),
    ]
