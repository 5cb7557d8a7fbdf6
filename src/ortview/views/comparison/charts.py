"""A comparison's charts, and its tracks of change."""

import numpy as np
import polars as pl

from ortview.analysis.comparison import changes as bands
from ortview.analysis.comparison.changes import Change, changes, steps
from ortview.analysis.comparison.pair import SIDES, Pair
from ortview.analysis.profile.budget import typical_run
from ortview.analysis.profile.latency import opening_run
from ortview.analysis.timeline.track import Track, TrackKind
from ortview.analysis.timeline.tracks import stretches
from ortview.analysis.timeline.viewport import run_window
from ortview.core import strings, units
from ortview.core.cache import cached
from ortview.core.ort.names import display_name
from ortview.core.trace import Array, typed_rows
from ortview.render import palette
from ortview.render.blocks import Heading, muted
from ortview.render.board import Panel
from ortview.render.figures import Bars, Dots, hover
from ortview.views.comparison import changes as comparison
from ortview.views.profile.panels import HEADROOM, Items
from ortview.views.profile.timeline import MOST_BARS, timeline_panel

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


def _label(name: str, a_us: float, b_us: float) -> str:
    change = "new"
    if a_us:
        change = f"{b_us / a_us - 1:+.0%}" if b_us else "gone"
    return f"{display_name(name).rpartition('/')[2]} {change}"


def _track(pair: Pair, side: int, rows: pl.DataFrame, level: int) -> Track:
    trace = pair.scopes[side].trace
    labels = [_label(*row) for row in rows.select("name", "a_us", "b_us").iter_rows()]
    colours = rows.select(comparison.CHANGE_COLOUR).to_series().to_list()
    row_of_node = bands.row_of_each_node(rows, side, len(trace.nodes))
    track = stretches(trace, None, row_of_node, labels)
    return track.as_kind(TrackKind.CHANGE, "change", level, np.array(colours, object))


@cached
def change_tracks(pair: Pair, side: int) -> list[Track]:
    """By module, if the model has modules, and then by node."""
    tables = [rows for rows in (bands.by_module(pair), changes(pair, "node")) if len(rows)]
    return [_track(pair, side, rows, level) for level, rows in enumerate(tables)]
