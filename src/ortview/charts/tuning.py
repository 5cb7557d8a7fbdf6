"""Figures of what `tune` found."""

import math

from ortview.charts import style
from ortview.charts.style import Spec, hover, safe
from ortview.core import units
from ortview.experiments.attempt import Attempt
from ortview.experiments.ranking import Setting
from ortview.experiments.search import Found
from ortview.experiments.sweep import Size, best_size
from ortview.views import palette, search
from ortview.views.experiment import error_text

# A log axis has no zero, and 32-bit floats round about here.
_SMALLEST_ERROR = 1e-7
_MOST_LABELS = 6


def _point_label(attempt: Attempt, found: Found) -> str:
    if attempt is found.best:
        return "best"
    is_gain = search.result(attempt, found).startswith("faster")
    return safe(attempt.title) if is_gain and attempt in found.timed[:_MOST_LABELS] else ""


def speed_against_error(found: Found, max_error: float) -> Spec:
    title = "Speed against error"
    shown = [one for one in found.timed if math.isfinite(one.max_error or 0) and one.estimate]
    if not shown:
        return style.message("Nothing could be timed.", title)
    speeds = [1 / one.ratio for one in shown]
    intervals = [one.estimate.interval for one in shown if one.estimate]
    trace = {
        "type": "scatter",
        "mode": "markers+text",
        "x": [max(one.max_error or 0, _SMALLEST_ERROR) for one in shown],
        "y": speeds,
        "error_y": {
            "array": [1 / low - speed for (low, _), speed in zip(intervals, speeds, strict=True)],
            "arrayminus": [s - 1 / high for (_, high), s in zip(intervals, speeds, strict=True)],
            "color": style.GRID,
            "width": 0,
        },
        "text": [_point_label(one, found) for one in shown],
        "textposition": "middle right",
        "cliponaxis": False,
        "marker": {
            "color": list(map(search.colour, shown)),
            "size": [14 if one is found.best else 9 for one in shown],
        },
        "hovertext": [
            hover(
                one.title,
                f"{units.times(1 / one.ratio)} the speed ({search.interval_text(one)})",
                f"error {error_text(one.max_error)}: {search.result(one, found)}",
            )
            for one in shown
        ],
        "hovertemplate": style.HOVER,
    }
    line = {"type": "line", "line": {"color": palette.NEUTRAL, "width": 1, "dash": "dot"}}
    limit = max(max_error, _SMALLEST_ERROR)
    layout = style.layout(
        340,
        title,
        xaxis=style.axis(
            "largest error; the dotted line is the limit",
            type="log",
            range=[-7.3, 2],
            tickvals=[_SMALLEST_ERROR, 1e-5, 1e-3, 1e-2, 1e-1, 1],
            ticktext=["none", "0.001%", "0.1%", "1%", "10%", "100%"],
        ),
        yaxis=style.axis(
            "speed", ticksuffix="×", range=[min(*speeds, 1) * 0.9, max(*speeds, 1) * 1.12]
        ),
        shapes=[
            line | {"xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1},
            line | {"yref": "paper", "x0": limit, "x1": limit, "y0": 0, "y1": 1},
        ],
    )
    return {"data": [trace], "layout": layout}


def throughput_against_latency(sizes: list[Size], max_latency_us: float | None) -> Spec:
    timed, best = [one for one in sizes if not one.error], best_size(sizes, max_latency_us)
    p95s_us = [one.percentile_us(95) or 0 for one in timed]
    unit, scale_us = units.time_unit(max(p95s_us))
    trace = {
        "type": "scatter",
        "mode": "lines+markers+text",
        "x": [p95_us / scale_us for p95_us in p95s_us],
        "y": [one.items_per_s for one in timed],
        "text": [str(one.size) for one in timed],
        "textposition": "top center",
        "cliponaxis": False,
        "line": {"color": palette.ACCENT},
        "marker": {
            "color": [palette.FASTER if one is best else palette.ACCENT for one in timed],
            "size": [14 if one is best else 9 for one in timed],
        },
        "hovertext": [
            hover(f"{one.dim}={one.size}", f"{units.number(one.items_per_s)} items/s")
            for one in timed
        ],
        "hovertemplate": style.HOVER,
    }
    layout = style.layout(
        320,
        f"Items a second against latency, by {sizes[0].dim}",
        xaxis=style.axis(f"p95 latency ({unit})", rangemode="tozero"),
        yaxis=style.axis("items/s", rangemode="tozero"),
    )
    if max_latency_us:
        limit, line = max_latency_us / scale_us, {"color": palette.NEUTRAL, "dash": "dot"}
        place = {"yref": "paper", "x0": limit, "x1": limit, "y0": 0, "y1": 1}
        layout["shapes"] = [{"type": "line", "line": line, **place}]
    return {"data": [trace], "layout": layout}


def ranking(settings: list[Setting]) -> Spec:
    timed = [one for one in settings if one.median_us]
    unit, scale_us = units.time_unit(timed[0].median_us or 0)
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": [(one.median_us or 0) / scale_us for one in timed],
        "y": [safe(one.title) for one in timed],
        "marker": {"color": [palette.colour(one.provider) for one in timed]},
    }
    y_axis = style.axis(autorange="reversed", automargin=True)
    layout = style.layout(
        100 + 26 * len(timed), "Median latency", xaxis=style.axis(unit), yaxis=y_axis
    )
    return {"data": [trace], "layout": layout}
