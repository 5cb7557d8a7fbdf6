"""Charts of what `tune` found."""

import math
from dataclasses import replace

from ortview.analysis.comparison.measured import ROUNDING_ERROR
from ortview.core import units
from ortview.render import figures, palette
from ortview.render.figures import Panel, Spec
from ortview.tuning.attempt import SearchResult
from ortview.tuning.timing.sweep import Size, best_size
from ortview.tuning.views import search
from ortview.views.comparison.experiment import error_text

_MOST_BARS = 12


def _with_limit(panel: Panel, limit: float) -> Panel:
    """Add a dotted line across a panel, at a value in the panel's unit."""
    line = {
        "type": "scatter",
        "mode": "lines",
        "x": [limit, limit],
        "y": [-0.5, len(panel.rows) - 0.5],
        "line": {"color": palette.NEUTRAL, "width": 1, "dash": "dot"},
        "hoverinfo": "skip",
    }
    x_range = 0, max(panel.x_range[1], limit * 1.05)
    return replace(panel, traces=[line, *panel.traces], x_range=x_range)


def speed_against_error(result: SearchResult) -> Spec:
    attempts = search.listed(result)[:_MOST_BARS]
    if not attempts:
        return figures.message("Nothing was timed.", "Speed and error")
    titles = [search.title(attempt, result) for attempt in attempts]
    colours = [search.colour(attempt, result) for attempt in attempts]
    speed = figures.ranking(
        "Speed of each candidate",
        titles,
        [1 / attempt.ratio for attempt in attempts],
        colours,
        [units.change(attempt.ratio) for attempt in attempts],
        note="the dotted line is the baseline",
        details=[[search.outcome(one, result), search.interval_text(one)] for one in attempts],
        unit_of=lambda _: ("×", 1),
    )
    errors = [(attempt.outputs and attempt.outputs.error) or 0 for attempt in attempts]
    if max(errors) <= ROUNDING_ERROR:
        return figures.stacked(_with_limit(speed, 1))
    longest = max(filter(math.isfinite, errors), default=0) or 1
    error = figures.ranking(
        "Error of each candidate",
        titles,
        [min(error, longest) for error in errors],
        colours,
        list(map(error_text, errors)),
        unit_of=lambda _: ("%", 0.01),
    )
    if math.isfinite(result.max_error):
        error = replace(
            _with_limit(error, result.max_error * 100), note="the dotted line is the limit"
        )
    return figures.stacked(_with_limit(speed, 1), error)


def throughput_against_latency(sizes: list[Size], max_latency_us: float | None) -> Spec:
    timed, best = [size for size in sizes if not size.error], best_size(sizes, max_latency_us)
    rates, p95s_us = [s.items_per_s or 0 for s in timed], [s.percentile_us(95) or 0 for s in timed]
    titles = [f"{size.dim}={size.size}" for size in timed]
    colours = [palette.FASTER if size is best else palette.ACCENT for size in timed]
    labels = list(map(units.number, rates))
    throughput = figures.ranking(
        "Items per second", titles, rates, colours, labels, unit_of=lambda _: ("", 1)
    )
    labels = list(map(units.duration, p95s_us))
    latency = figures.ranking("p95 latency", titles, p95s_us, colours, labels)
    if max_latency_us:
        limit = max_latency_us / units.time_unit(max(p95s_us))[1]
        latency = replace(_with_limit(latency, limit), note="the dotted line is the limit")
    return figures.stacked(throughput, latency)
