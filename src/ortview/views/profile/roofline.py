"""How near the nodes come to the machine's peak compute and peak bandwidth."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from ortview.analysis.profile import budget, roofline
from ortview.analysis.profile.scope import Scope
from ortview.core import strings, units
from ortview.core.errors import option
from ortview.core.metadata import Peaks
from ortview.core.ort import ops, providers
from ortview.core.ort.names import display_name
from ortview.render import figures, palette
from ortview.render.blocks import Block, Column, Table, Text, muted, prose
from ortview.render.figures import Spec, hover, safe
from ortview.views.filtering import of_wanted_nodes
from ortview.views.profile import columns

_TITLE = "Roofline"
_LARGEST_PX, _SMALLEST_PX = 24, 6


def why_none(scope: Scope) -> str | None:
    if roofline.whole(scope):
        return None
    if launching := [*budget.untimed(scope), *budget.maybe_launching(scope)]:
        return (
            f"{providers.short(launching[0])} node times cover only the launch, so they cannot be "
            "compared with a peak."
        )
    if not scope.trace.has_shapes:
        return "The file has no shapes, so FLOPs cannot be estimated."
    if scope.trace.peaks is None:
        return (
            "The roofline needs the peak compute and bandwidth of the machine that made this file. "
            f"`ortview record` measures them, or you can give them with `{option('--ceilings')}`."
        )
    return " ".join(["No node can be compared with the machine's peak.", *_left_out(scope)])


def _left_out(scope: Scope) -> list[str]:
    sentences = []
    for reason, nodes in roofline.left_out(scope).items():
        ops = nodes.sort("run_time_us", descending=True)["op"].unique(maintain_order=True)
        sentences.append(
            f"Not included: {units.count(len(nodes), 'node')} ({units.listing(ops.to_list(), 2)}) "
            f"with {units.duration(float(nodes['run_time_us'].sum()))} per run, because {reason}."
        )
    return sentences


def _peaks_text(peaks: Peaks) -> str:
    rates = [rate for _, rate in peaks.gbytes_per_s]
    memory = units.span(lambda rate: units.number(round(rate)), min(rates), max(rates))
    return f"{units.number(round(peaks.gflops_per_s.get('float', 0)))} GFLOP/s, {memory} GB/s"


def whole_run(scope: Scope) -> list[Block]:
    whole, peaks = roofline.whole(scope), scope.trace.peaks
    if whole is None or peaks is None:
        return []
    text = (
        f"The nodes whose arithmetic or data can be estimated take {units.duration(whole.time_us)} "
        f"per run. At this machine's peak ({_peaks_text(peaks)}) they would take "
        f"{units.duration(whole.at_limit_us)}."
    )
    return [Text(prose(text)), *map(muted, _left_out(scope))]


def table(scope: Scope, find: str = "") -> Table:
    rows = of_wanted_nodes(scope, roofline.bounded(scope), find)
    rate = pl.col("bytes") * pl.col("calls_per_run") / pl.col("run_time_us") / 1e3
    shown = [
        columns.NODE,
        columns.OP,
        Column("time/run", "run_time_us", units.duration),
        columns.HEADROOM,
        replace(columns.OF_PEAK, rank=0),
        replace(columns.GFLOPS, rank=4),
        Column("GB/s", "gbytes_per_s", units.number, rank=4),
        columns.BYTES,
    ]
    return Table(shown, rows.with_columns(gbytes_per_s=rate), order=("run_headroom_us", True))


def _roof(
    name: str, gflops_per_s: float, gbytes_per_s: float, ends: list[float], dash: str
) -> Spec:
    knee = min(max(gflops_per_s / gbytes_per_s, ends[0]), ends[1])
    x = [ends[0], knee, ends[1]]
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": x,
        "y": [min(intensity * gbytes_per_s, gflops_per_s) for intensity in x],
        "line": {"color": palette.NEUTRAL, "width": 1.5, "dash": dash},
        "hoverinfo": "skip",
    }


def _points(category: ops.Category, nodes: pl.DataFrame, longest_us: float) -> Spec:
    sizes = np.sqrt(nodes["run_time_us"].to_numpy() / longest_us) * _LARGEST_PX
    metadata = nodes.select("name", "run_time_us", "gflops_per_s", "of_peak", "bound").iter_rows()
    return {
        "type": "scatter",
        "mode": "markers",
        "name": safe(category),
        "x": nodes["intensity"].to_list(),
        "y": nodes["gflops_per_s"].to_list(),
        "customdata": nodes["node"].to_list(),
        "marker": {
            "color": palette.BY_CATEGORY[category],
            "size": np.maximum(sizes, _SMALLEST_PX).tolist(),
            "opacity": 0.75,
        },
        "hovertext": [
            hover(
                strings.tail(display_name(name), 70),
                f"{units.duration(time_us)} a run, {units.number(rate)} GFLOP/s",
                f"{units.share(of_peak)} of the {bound} peak",
            )
            for name, time_us, rate, of_peak, bound in metadata
        ],
        "hovertemplate": figures.HOVER,
    }


def roofline_figure(scope: Scope) -> Spec:
    peaks = scope.trace.peaks
    if (why := why_none(scope)) or peaks is None:
        return figures.message(why or "", _TITLE)
    nodes = roofline.bounded(scope).filter(pl.col("gflops_per_s") > 0)
    if nodes.is_empty():
        return figures.message("No node multiplies matrices.", _TITLE)
    nodes = nodes.top_k(figures.MOST_POINTS, by="run_time_us").with_columns(
        intensity=pl.col("flops") / pl.col("bytes"),
        category=pl.col("op").replace_strict({op: ops.category(op).value for op in nodes["op"]}),
    )
    intensity, longest_us = nodes["intensity"].to_numpy(), nodes["run_time_us"].to_numpy().max()
    ends = [min(intensity.min() / 2, 0.25), max(intensity.max() * 2, 100)]
    rates = [rate for _, rate in peaks.gbytes_per_s]
    peak = peaks.gflops_per_s.get("float", 0)
    data = [_roof("limit, from memory", peak, rates[-1], ends, "solid")]
    if len(rates) > 1:
        data.append(_roof("from cache", peak, max(rates), ends, "dot"))
    if "int8" in peaks.gflops_per_s and nodes["op"].str.contains("Integer|Quant|^Q|Bits").any():
        data.append(_roof("in int8", peaks.gflops_per_s["int8"], rates[-1], ends, "dash"))
    for (category,), own in nodes.group_by("category", maintain_order=True):
        data.append(_points(ops.Category(category), own, longest_us))
    layout = figures.layout(
        340,
        _TITLE,
        xaxis=figures.log_axis("FLOPs per byte", range=list(map(math.log10, ends))),
        yaxis=figures.log_axis("GFLOP/s"),
        legend=figures.LEGEND,
    )
    return {"data": data, "layout": layout}
