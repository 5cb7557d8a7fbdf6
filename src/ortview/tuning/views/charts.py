"""Figures of what `tune` found."""

import math

from ortview.core import units
from ortview.render import figures, palette
from ortview.render.figures import Spec, hover, safe
from ortview.tuning.attempt import Attempt, SearchResult
from ortview.tuning.timing.sweep import Size, best_size
from ortview.tuning.views import search
from ortview.views.comparison.experiment import error_text, metric_title

_MOST_BARS = 12
_ROW_PX = 28
_BARS: Spec = {"type": "bar", "orientation": "h", "textposition": "outside", "cliponaxis": False}
_ROWS = figures.axis(autorange="reversed", automargin=True, type="category")
_LINE: Spec = {
    "type": "line",
    "line": {"color": palette.NEUTRAL, "width": 1, "dash": "dot"},
    "yref": "paper",
    "y0": 0,
    "y1": 1,
    "layer": "below",
}


def _error(attempt: Attempt) -> float | None:
    return attempt.outputs.error if attempt.outputs else 0


def speed_against_error(result: SearchResult) -> Spec:
    """A row for each candidate, with its speed-up beside its error. A scatter plot would pile the
    labels of all the lossless candidates on one spot."""
    attempts = search.listed(result)[:_MOST_BARS]
    if not attempts:
        return figures.message("Nothing was timed.", "Speed and error")
    errors = list(map(_error, attempts))
    finite = [error for error in errors if error and math.isfinite(error)]
    longest_error = (
        max([*finite, 2 * result.max_error if math.isfinite(result.max_error) else 0]) or 1
    )
    speedups = [1 / attempt.ratio for attempt in attempts]
    bars = _BARS | {
        "y": [safe(search.title(attempt, result)) for attempt in attempts],
        "marker": {"color": [search.colour(attempt, result) for attempt in attempts]},
        "hovertext": [
            hover(search.title(one, result), search.outcome(one, result), search.interval_text(one))
            for one in attempts
        ],
        "hovertemplate": figures.HOVER,
    }
    error_bars = [min(error or 0, longest_error) * 100 for error in errors]
    data = [
        bars | {"x": speedups, "text": list(map(units.times, speedups))},
        bars | {"x": error_bars, "text": list(map(error_text, errors)), "xaxis": "x2"},
    ]
    metric = next((attempt.outputs.metric for attempt in attempts if attempt.outputs), "max")
    limit = min(result.max_error, 2 * longest_error) * 100
    layout = figures.layout(
        120 + _ROW_PX * len(attempts),
        "Speed and error of each candidate",
        xaxis=figures.axis(
            "speed-up (dotted: baseline)",
            ticksuffix="×",
            domain=[0, 0.55],
            range=[0, max(*speedups, 1) * 1.22],
        ),
        xaxis2=figures.axis(
            f"{safe(metric_title(metric))} (dotted: limit)",
            ticksuffix="%",
            domain=[0.62, 1],
            range=[0, longest_error * 130],
        ),
        yaxis=_ROWS,
        showlegend=False,
        shapes=[_LINE | {"x0": 1, "x1": 1}, _LINE | {"xref": "x2", "x0": limit, "x1": limit}],
    )
    return {"data": data, "layout": layout}


def throughput_against_latency(sizes: list[Size], max_latency_us: float | None) -> Spec:
    """A row for each size, with its throughput beside its p95."""
    timed, best = [size for size in sizes if not size.error], best_size(sizes, max_latency_us)
    rates, p95s_us = [s.items_per_s or 0 for s in timed], [s.percentile_us(95) or 0 for s in timed]
    unit, scale_us = units.time_unit(longest_us := max(*p95s_us, max_latency_us or 0))
    bars = _BARS | {
        "y": [safe(f"{size.dim}={size.size}") for size in timed],
        "marker": {"color": [palette.FASTER if size is best else palette.ACCENT for size in timed]},
        "hoverinfo": "skip",
    }
    latencies = [p95_us / scale_us for p95_us in p95s_us]
    data = [
        bars | {"x": rates, "text": list(map(units.number, rates))},
        bars | {"x": latencies, "text": list(map(units.duration, p95s_us)), "xaxis": "x2"},
    ]
    limit = (max_latency_us or 0) / scale_us
    layout = figures.layout(
        120 + _ROW_PX * len(timed),
        "Throughput and latency of each size",
        xaxis=figures.axis("items per second", domain=[0, 0.55], range=[0, max(rates) * 1.25]),
        xaxis2=figures.axis(
            f"p95 latency ({unit}{'; dotted: limit' if limit else ''})",
            domain=[0.62, 1],
            range=[0, longest_us / scale_us * 1.4],
        ),
        yaxis=_ROWS,
        showlegend=False,
        shapes=[_LINE | {"xref": "x2", "x0": limit, "x1": limit}] if limit else [],
    )
    return {"data": data, "layout": layout}
