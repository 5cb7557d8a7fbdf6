"""The parts of a comparison's figures."""

import numpy as np

from ortview.analysis.latency import opening_run
from ortview.analysis.typical_run import typical_run
from ortview.charts.board import Panel
from ortview.charts.marks import Bars, Dots
from ortview.charts.panels import HEADROOM, Items
from ortview.charts.style import hover
from ortview.charts.timeline import MOST_BARS, timeline_panel
from ortview.comparison.changes import Change, steps
from ortview.comparison.pair import SIDES, Pair
from ortview.core import strings, units
from ortview.core.rows import typed_rows
from ortview.core.trace import Array
from ortview.ort.labels import display_name
from ortview.timeline.places import run_window
from ortview.views import comparison, palette
from ortview.views.blocks import Heading, muted

_MOST_DOTS = 300
_WATERFALL_OPS = 6


def timelines(pair: Pair, most: int = MOST_BARS) -> Items:
    runs = [opening_run(scope) or 0 for scope in pair.scopes]
    span_us = max(
        run_window(scope.trace, run).span_us for scope, run in zip(pair.scopes, runs, strict=True)
    )
    items: Items = []
    for side, (scope, run) in enumerate(zip(pair.scopes, runs, strict=True)):
        panel = timeline_panel(scope.trace, run, span_us, most // 2)
        panel.follows_previous = bool(side)
        items += [
            Heading(
                f"Timeline of {SIDES[side]}", f"{strings.tail(pair.names[side], 60)}, run {run}"
            ),
            panel,
        ]
    return items


def waterfall(pair: Pair) -> Items:
    a_us, b_us = (typical_run(scope).latency_us for scope in pair.scopes)
    changed = steps(pair, _WATERFALL_OPS)
    deltas_us = np.array([delta_us for _, delta_us in changed])
    reached_us = a_us + np.cumsum(deltas_us)
    unit, scale = units.time_unit(top_us := max(a_us, *reached_us, 1))
    titles = ["A", *(display_name(name) for name, _ in changed), "B"]
    labels = [
        units.duration(a_us),
        *map(units.duration_change, deltas_us),
        units.duration(b_us),
    ]
    colours = [palette.SLOWER if delta_us > 0 else palette.FASTER for delta_us in deltas_us]
    # Every bar is drawn rightwards, so that its label is always on the right.
    starts_us = np.array([0, *np.minimum(reached_us, reached_us - deltas_us), 0])
    lengths_us = np.array([a_us, *np.abs(deltas_us), b_us])
    bars = Bars(
        range(len(titles)),
        (starts_us / scale).tolist(),
        (lengths_us / scale).tolist(),
        [palette.SIDES[0], *colours, palette.SIDES[1]],
        [hover(title, label) for title, label in zip(titles, labels, strict=True)],
        labels,
        references=[a_us, *deltas_us.tolist(), b_us],
    )
    x_range = min(float(starts_us.min()), 0) / scale, top_us / scale * HEADROOM
    return [
        Heading("From A to B", "how a typical run changes, by op"),
        Panel(titles, [bars], x_range, unit),
    ]


def distributions(pair: Pair) -> Items:
    times_us = [np.sort(scope.runs["dur_us"].to_numpy()) for scope in pair.scopes]
    unit, scale = units.time_unit(top_us := max(1, *(float(own[-1]) for own in times_us)))
    dots = []
    for side, own in enumerate(times_us):
        shown = own[np.linspace(0, len(own) - 1, min(len(own), _MOST_DOTS)).round().astype(int)]
        jitter = np.random.default_rng(0).uniform(-0.28, 0.28, len(shown)).round(2)
        hovers = [hover(SIDES[side], units.duration(time_us)) for time_us in shown.tolist()]
        rows, values = (side + jitter).tolist(), (shown / scale).tolist()
        dots.append(Dots(rows, values, palette.SIDES[side], hovers, SIDES[side]))
    note = (
        "one dot per run"
        if max(map(len, times_us)) <= _MOST_DOTS
        else f"{_MOST_DOTS} quantiles per side"
    )
    return [
        Heading("Latency", note),
        Panel(list(SIDES), dots, (0, top_us / scale * 1.05), unit, can_zoom=True),
    ]


def largest_changes(pair: Pair, by: str, top: int) -> Items:
    table = comparison.table(pair, by)
    rows, heading = (
        table.rows.head(max(top, 0)),
        Heading("Largest changes", f"by {table.columns[0].title}; grey is within the noise"),
    )
    if rows.is_empty():
        return [heading, muted(table.empty)]
    deltas_us = rows["delta_us"].to_numpy()
    titles = [display_name(name) for name in rows["name"]]
    hovers = [
        hover(
            strings.tail(title, 90),
            f"{units.duration(row.a_us)} → {units.duration(row.b_us)}",
            row.change,
            f"matched by {row.matched_by}" if row.matched_by else "",
        )
        for title, row in zip(titles, typed_rows(rows, Change), strict=True)
    ]
    return [heading, change_panel(titles, deltas_us, rows["colour"].to_list(), hovers)]


def change_panel(
    titles: list[str], deltas_us: Array, colours: list[str], hovers: list[str]
) -> Panel:
    unit, scale = units.time_unit(reach_us := float(np.abs(deltas_us).max()) or 1)
    labels = [units.duration_change(delta_us) for delta_us in deltas_us]
    bars = Bars.ranked((deltas_us / scale).tolist(), colours, hovers, labels)
    margin_us = reach_us * (HEADROOM - 1)
    low_us, high_us = float(deltas_us.min()), float(deltas_us.max())
    x_range = (
        (low_us - margin_us if low_us < 0 else 0) / scale,
        (high_us + margin_us if high_us >= 0 else 0) / scale,
    )
    return Panel(titles, [bars], x_range, unit)
