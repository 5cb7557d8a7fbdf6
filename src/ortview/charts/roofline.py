"""The roofline: each product's rate against its FLOPs a byte, under the machine's limits."""

import math

import numpy as np
import polars as pl

from ortview.analysis import roofline
from ortview.analysis.scope import Scope
from ortview.charts import style
from ortview.charts.style import Spec, hover, safe
from ortview.core import strings, units
from ortview.ort import ops
from ortview.ort.labels import display_name
from ortview.views import limits, palette

_TITLE = "Roofline"
_LARGEST_PX, _SMALLEST_PX = 24, 6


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
    facts = nodes.select("name", "run_time_us", "gflops_per_s", "of_peak", "bound").iter_rows()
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
            for name, time_us, rate, of_peak, bound in facts
        ],
        "hovertemplate": style.HOVER,
    }


def roofline_figure(scope: Scope) -> Spec:
    ceilings = scope.trace.ceilings
    if (why := limits.why_none(scope)) or ceilings is None:
        return style.message((why or "").replace("`", "").replace(". ", ".\n"), _TITLE)
    nodes = roofline.bounded(scope).filter(pl.col("gflops_per_s") > 0)
    if nodes.is_empty():
        return style.message("No node multiplies matrices.", _TITLE)
    nodes = nodes.top_k(style.MOST_POINTS, by="run_time_us").with_columns(
        intensity=pl.col("flops") / pl.col("bytes"),
        category=pl.col("op").replace_strict({op: ops.category(op).value for op in nodes["op"]}),
    )
    intensity, longest_us = nodes["intensity"].to_numpy(), nodes["run_time_us"].to_numpy().max()
    ends = [min(intensity.min() / 2, 0.25), max(intensity.max() * 2, 100)]
    rates = [rate for _, rate in ceilings.gbytes_per_s]
    peak = ceilings.gflops_per_s.get("float", 0)
    data = [_roof("limit, from memory", peak, rates[-1], ends, "solid")]
    if len(rates) > 1:
        data.append(_roof("from cache", peak, max(rates), ends, "dot"))
    if "int8" in ceilings.gflops_per_s and nodes["op"].str.contains("Integer|Quant|^Q|Bits").any():
        data.append(_roof("in int8", ceilings.gflops_per_s["int8"], rates[-1], ends, "dash"))
    for (category,), own in nodes.group_by("category", maintain_order=True):
        data.append(_points(ops.Category(category), own, longest_us))
    layout = style.layout(
        340,
        _TITLE,
        xaxis=style.log_axis("FLOPs per byte", range=list(map(math.log10, ends))),
        yaxis=style.log_axis("GFLOP/s"),
        legend=style.LEGEND,
    )
    return {"data": data, "layout": layout}
