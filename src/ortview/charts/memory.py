"""Each allocator's bytes, within a run and across runs."""

from collections.abc import Sequence

import polars as pl

from ortview.analysis import latency, memory
from ortview.analysis.scope import Scope
from ortview.analysis.series import peak_rows
from ortview.charts import panels, style
from ortview.charts.board import Board, Panel
from ortview.charts.marks import Bars
from ortview.charts.style import Spec, hover, safe
from ortview.core import strings, units
from ortview.ort import providers
from ortview.ort.labels import display_name
from ortview.views import columns, palette
from ortview.views.blocks import Heading, muted
from ortview.views.memory import ABSENCE

_LARGEST_OUTPUTS = 12
_MEASURES = (("in_use_bytes", "in use", "solid"), ("held_bytes", "held", "dot"))
_FEW_RUNS = 8


def _largest_outputs(scope: Scope) -> Spec:
    rows = memory.by_node(scope).filter(pl.col("output_bytes") > 0).head(_LARGEST_OUTPUTS)
    board = Board().add(Heading("Largest outputs"), muted(ABSENCE))
    if rows.is_empty():
        return board.figure()
    sizes = rows["output_bytes"]
    unit, scale = units.size_unit(sizes[0])
    titles = [columns.node_label(*row) for row in rows.select("name", "op", "node").iter_rows()]
    hovers = [
        hover(title, display_name(op), strings.head(outputs or "", 90))
        for title, op, outputs in zip(titles, rows["op"], rows["outputs"], strict=True)
    ]
    colours = [palette.colour(part) for part in rows["part"]]
    labels = [units.size(size) for size in sizes]
    bars = Bars.ranked((sizes / scale).to_list(), colours, hovers, labels, rows["node"].to_list())
    return board.add(Panel(titles, [bars], (0, sizes[0] / scale * panels.HEADROOM), unit)).figure()


def _steps(
    x: pl.Series, sizes: pl.Series, scale: float, titles: Sequence[str] | pl.Series, what: str
) -> Spec:
    shown = peak_rows(sizes.to_numpy(), style.MOST_POINTS).tolist()
    return {
        "type": "scatter",
        "mode": "lines" if len(shown) > 1 else "markers",
        "x": x.gather(shown).to_list(),
        "y": (sizes.gather(shown) / scale).to_list(),
        "hovertext": [
            hover(strings.tail(titles[row], 90), f"{units.size(sizes[row])} {what}")
            for row in shown
        ],
        "hovertemplate": style.HOVER,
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
                calls["node"].gather(peak_rows(calls[key].to_numpy(), style.MOST_POINTS)).to_list()
            )
            over_runs = _steps(runs["run"], runs[key], size_scale, run_names, what)
            data += [in_run | look | {"showlegend": False}, over_runs | look | {"xaxis": "x2"}]
    axes = {
        "xaxis": style.axis(f"time in run {run} ({time_unit})", domain=[0, 0.62]),
        "xaxis2": style.axis("run", domain=[0.68, 1]),
        "yaxis": style.axis(f"memory ({size_unit})", rangemode="tozero"),
    }
    if len(trace.runs) < _FEW_RUNS:
        axes["xaxis2"]["dtick"] = 1
    return {"data": data, "layout": style.layout(300, "Memory", legend=style.LEGEND, **axes)}
