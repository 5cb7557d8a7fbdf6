"""Figures of what `tune` found."""

import math

from ortview.charts import style
from ortview.charts.style import Spec, hover, safe
from ortview.core import units
from ortview.experiments.attempt import Attempt, SearchResult
from ortview.experiments.sweep import Size, best_size
from ortview.views import palette, search
from ortview.views.experiment import error_text, metric_title

_MOST_BARS = 12
_ROW_PX = 28


def _error(attempt: Attempt) -> float | None:
    return attempt.outputs.error if attempt.outputs else 0


def speed_against_error(result: SearchResult) -> Spec:
    """A row for each candidate, with its speed-up beside its error. A scatter plot would pile the
    labels of all the lossless candidates on one spot."""
    attempts = result.timed[:_MOST_BARS]
    if result.is_ranking:
        attempts = sorted([*attempts, result.baseline], key=lambda attempt: attempt.ratio)
    if not attempts:
        return style.message("Nothing was timed.", "Speed and error")
    errors = list(map(_error, attempts))
    finite = [error for error in errors if error and math.isfinite(error)]
    longest_error = max([*finite, 2 * result.max_error]) or 1
    speedups = [1 / attempt.ratio for attempt in attempts]
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [safe(search.title(attempt, result)) for attempt in attempts],
        "marker": {"color": [search.colour(attempt, result) for attempt in attempts]},
        "textposition": "outside",
        "cliponaxis": False,
        "hovertext": [
            hover(search.title(one, result), search.outcome(one, result), search.interval_text(one))
            for one in attempts
        ],
        "hovertemplate": style.HOVER,
    }
    error_bars = [min(error or 0, longest_error) * 100 for error in errors]
    data = [
        bars | {"x": speedups, "text": list(map(units.times, speedups))},
        bars | {"x": error_bars, "text": list(map(error_text, errors)), "xaxis": "x2"},
    ]
    metric = next((attempt.outputs.metric for attempt in attempts if attempt.outputs), "max")
    line: Spec = {"type": "line", "line": {"color": palette.NEUTRAL, "width": 1, "dash": "dot"}}
    line |= {"yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    limit = result.max_error * 100
    layout = style.layout(
        120 + _ROW_PX * len(attempts),
        "Speed and error of each candidate",
        xaxis=style.axis(
            "speed-up (dotted: baseline)",
            ticksuffix="×",
            domain=[0, 0.55],
            range=[0, max(*speedups, 1) * 1.22],
        ),
        xaxis2=style.axis(
            f"{safe(metric_title(metric))} (dotted: limit)",
            ticksuffix="%",
            domain=[0.62, 1],
            range=[0, longest_error * 130],
        ),
        yaxis=style.axis(autorange="reversed", automargin=True, type="category"),
        shapes=[line | {"x0": 1, "x1": 1}, line | {"xref": "x2", "x0": limit, "x1": limit}],
    )
    return {"data": data, "layout": layout}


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
