"""The Memory tab: the memory in use and held, within a run and across runs."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ortview.analysis.profile import latency, memory
from ortview.analysis.profile.latency import opening_run
from ortview.analysis.profile.scope import Scope
from ortview.core import strings, units
from ortview.core.ort import providers
from ortview.core.ort.names import node_label
from ortview.core.statistics import peak_rows
from ortview.render import figures, palette
from ortview.render.blocks import (
    Block,
    Chart,
    Column,
    Destination,
    Figure,
    FigureLink,
    Heading,
    Span,
    Table,
    Text,
    muted,
)
from ortview.render.figures import Spec, hover, safe
from ortview.views.filtering import of_wanted_nodes
from ortview.views.profile import columns
from ortview.views.profile.header import no_nodes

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
_RUN = Column("run", "run")
_FULLEST = 8
_LARGEST_OUTPUTS = 12
_MEASURES = (("in_use_bytes", "in use", "solid"), ("held_bytes", "held", "dot"))
_FEW_RUNS = 8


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


def _peaks(scope: Scope) -> list[Block]:
    """Say in which call each allocator was fullest. A call's own buffers are gone after it."""
    blocks: list[Block] = []
    for peak in memory.peak_calls(scope.trace).iter_rows(named=True):
        name = node_label(peak["name"], peak["op"], peak["node"])
        text = (
            f"The peak of {units.size(peak['peak_bytes'])} on {providers.short(peak['provider'])} "
        )
        text += f"was reached by the end of {name}, in run {peak['run']}."
        if peak["peak_bytes"] > peak["in_use_bytes"]:
            text += f" After that call, {units.size(peak['in_use_bytes'])} was in use."
        target = Destination(peak["node"], peak["run"], call=peak["call"])
        blocks.append(Text([Span(text)], target=target))
    return blocks


def view(scope: Scope, find: str = "") -> list[Block]:
    run = opening_run(scope)
    if (reason := no_nodes(scope)) or run is None:
        return [reason] if reason else []
    nodes = of_wanted_nodes(scope, memory.by_node(scope), find)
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
    growth = of_wanted_nodes(scope, memory.arena_growth(scope.trace), find)
    grown = [_RUN, Column("grew by", "grown_bytes", units.size), _HELD]
    return [
        Heading("Memory", "the tensors in use, and the memory that each provider's arena holds"),
        Table(
            [replace(columns.PROVIDER, rank=0), _IN_USE, _HELD, peak],
            memory.by_provider(scope),
            "None in these runs.",
        ),
        *_peaks(scope),
        *_charts(scope, run),
        Heading("Most memory in use", "measured just after each node"),
        Table(
            [columns.NODE, columns.OP, _RUN, _IN_USE, columns.OUTPUT_SIZE, columns.OUTPUTS], nodes
        ).head(None if find else _FULLEST),
        Heading("Nodes that grew the arena", "in any run, including warm-up"),
        Table([columns.NODE, columns.OP, *grown], growth, "No node grew it."),
    ]


def _largest_outputs(scope: Scope) -> Spec:
    rows = memory.by_node(scope).filter(pl.col("output_bytes") > 0).head(_LARGEST_OUTPUTS)
    if rows.is_empty():
        return figures.message(ABSENCE, "Memory")
    panel = figures.ranking(
        "Largest outputs",
        [node_label(*row) for row in rows.select("name", "op", "node").iter_rows()],
        rows["output_bytes"].to_list(),
        list(map(palette.colour, rows["part"])),
        list(map(units.size, rows["output_bytes"])),
        note="the file has no memory statistics",
        unit_of=units.size_unit,
    )
    return figures.stacked(panel)


def _steps(
    x: pl.Series, sizes: pl.Series, scale: float, titles: Sequence[str] | pl.Series, what: str
) -> Spec:
    shown = peak_rows(sizes.to_numpy(), figures.MOST_POINTS).tolist()
    return {
        "type": "scatter",
        "mode": "lines" if len(shown) > 1 else "markers",
        "x": x.gather(shown).to_list(),
        "y": (sizes.gather(shown) / scale).to_list(),
        "hovertext": [
            hover(strings.tail(titles[row], 90), f"{units.size(sizes[row])} {what}")
            for row in shown
        ],
        "hovertemplate": figures.HOVER,
    }


def allocators(scope: Scope) -> Spec:
    trace, run = scope.trace, latency.opening_run(scope)
    if run is None or not memory.has_memory(trace):
        return _largest_outputs(scope)
    within, across = memory.across_run(trace, run), memory.by_run(trace)
    time_unit, time_scale = units.time_unit(trace.runs["dur_us"][run])
    size_unit, size_scale = units.size_unit(float(across["held_bytes"].to_numpy().max()))
    data = []
    for (provider,), runs in across.group_by("provider", maintain_order=True):
        calls = within.filter(pl.col("provider") == provider)
        node_names = trace.nodes["name"].gather(calls["node"])
        run_names = "run " + runs["run"].cast(pl.String)
        for key, what, dash in _MEASURES:
            name = safe(f"{providers.short(provider)} {what}")
            line = {"color": palette.colour(provider), "dash": dash, "shape": "hv"}
            look = {"name": name, "legendgroup": name, "line": line}
            in_run = _steps(calls["at_us"] / time_scale, calls[key], size_scale, node_names, what)
            in_run["customdata"] = (
                calls["node"]
                .gather(peak_rows(calls[key].to_numpy(), figures.MOST_POINTS))
                .to_list()
            )
            over_runs = _steps(runs["run"], runs[key], size_scale, run_names, what)
            data += [in_run | look | {"showlegend": False}, over_runs | look | {"xaxis": "x2"}]
    axes = {
        "xaxis": figures.axis(f"time in run {run} ({time_unit})", domain=[0, 0.62]),
        "xaxis2": figures.axis("run", domain=[0.68, 1]),
        "yaxis": figures.axis(f"memory ({size_unit})", rangemode="tozero"),
    }
    if len(trace.runs) < _FEW_RUNS:
        axes["xaxis2"]["dtick"] = 1
    return {"data": data, "layout": figures.layout(300, "Memory", legend=figures.LEGEND, **axes)}


def charts(scope: Scope) -> list[Figure]:
    has_chart = len(scope.calls) and memory.has_memory(scope.trace)
    return [Figure(allocators(scope), FigureLink.NODE)] if has_chart else []
