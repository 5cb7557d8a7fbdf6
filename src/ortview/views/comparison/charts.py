"""A comparison's charts, and its tracks of change."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from ortview.analysis.comparison import changes as bands
from ortview.analysis.comparison.changes import changes, steps
from ortview.analysis.comparison.pair import SIDES, Pair
from ortview.analysis.profile.budget import typical_run
from ortview.analysis.profile.latency import opening_run
from ortview.analysis.timeline.track import Track, TrackKind
from ortview.analysis.timeline.tracks import stretches
from ortview.analysis.timeline.viewport import run_window
from ortview.core import strings, units
from ortview.core.cache import cached
from ortview.core.ort.names import display_name
from ortview.render import figures, palette
from ortview.render.blocks import Table
from ortview.render.figures import Panel, hover
from ortview.views.comparison import changes as comparison
from ortview.views.profile.colouring import shared_colouring
from ortview.views.profile.timeline import run_panel

_LONGEST_LABEL = 44
_MOST_DOTS = 300
_WATERFALL_OPS = 6


def timelines(pair: Pair, most_bars: int) -> list[Panel]:
    runs = [opening_run(scope) or 0 for scope in pair.scopes]
    span_us = max(run_window(pair.scopes[side].trace, runs[side]).span_us for side in (0, 1))
    titles = [f"{SIDES[side]}  {strings.tail(pair.names[side], 50)}" for side in (0, 1)]
    shared = partial(
        run_panel, span_us=span_us, tree_rows=0, colour_by=shared_colouring(pair.scopes)
    )
    a, b = (shared(pair.scopes[side], runs[side], most_bars // 2, titles[side]) for side in (0, 1))
    return [a, replace(b, follows_previous=True)]


def waterfall(pair: Pair) -> Panel:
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
    bars = figures.bars(
        range(len(titles)),
        (starts_us / scale).tolist(),
        (lengths_us / scale).tolist(),
        [palette.SIDES[0], *colours, palette.SIDES[1]],
        [hover(title, label) for title, label in zip(titles, labels, strict=True)],
        labels,
        customdata=[a_us, *deltas_us.tolist(), b_us],
    )
    x_range = min(float(starts_us.min()), 0) / scale, top_us / scale * figures.HEADROOM
    return Panel("From A to B", titles, [bars], x_range, unit, "how a typical run changes, by op")


def distributions(pair: Pair) -> Panel:
    times_us = [np.sort(scope.runs["dur_us"].to_numpy()) for scope in pair.scopes]
    unit, scale = units.time_unit(top_us := max(1, *(float(own[-1]) for own in times_us)))
    dots = []
    for side, own in enumerate(times_us):
        shown = own[np.linspace(0, len(own) - 1, min(len(own), _MOST_DOTS)).round().astype(int)]
        jitter = np.random.default_rng(0).uniform(-0.28, 0.28, len(shown)).round(2)
        dots.append(
            {
                "type": "scatter",
                "mode": "markers",
                "x": (shown / scale).tolist(),
                "y": (side + jitter).tolist(),
                "marker": {"color": palette.SIDES[side], "size": 7, "opacity": 0.6},
                "hovertext": [hover(SIDES[side], units.duration(us)) for us in shown.tolist()],
                "hovertemplate": figures.HOVER,
            }
        )
    has_every_run = max(map(len, times_us)) <= _MOST_DOTS
    note = "one dot per run" if has_every_run else f"{_MOST_DOTS} quantiles per side"
    return Panel("Latency", list(SIDES), dots, (0, top_us / scale * 1.05), unit, note, True)


def largest_changes(pair: Pair, by: str, top: int) -> Panel:
    table = comparison.table(pair, by)
    return change_panel(f"Largest changes by {table.columns[0].title}", table, top)


def change_panel(title: str, table: Table, top: int) -> Panel:
    """Chart the first rows of a table that has a name in its first column, and a change."""
    rows = table.rows.head(max(top, 0))
    times = rows.select("a_us", "b_us").iter_rows()
    # A label that lists several ops has the main one first, so it is cut at its end.
    labels = map(display_name, rows[table.columns[0].key])
    return figures.ranking(
        title,
        [label if "/" in label else strings.head(label, _LONGEST_LABEL) for label in labels],
        rows["delta_us"].to_list(),
        rows["colour"].to_list(),
        list(map(units.duration_change, rows["delta_us"])),
        note="grey may be noise",
        details=[[f"{units.duration(a_us)} → {units.duration(b_us)}"] for a_us, b_us in times],
    )


def _label(name: str, a_us: float, b_us: float) -> str:
    """Give a name, and after a colon its change in a typical run."""
    change = comparison.ratio_text(a_us, b_us) or ("gone" if a_us else "new")
    return f"{display_name(name).rpartition('/')[2]}: {change}"


@cached
def change_tracks(pair: Pair, side: int) -> list[Track]:
    """Make the tracks of changes: by module, if the model has modules, and then by node."""
    tables = [rows for rows in (bands.by_module(pair), changes(pair, "node")) if len(rows)]
    return [one for level, rows in enumerate(tables) for one in _tracks(pair, side, rows, level)]


def _tracks(pair: Pair, side: int, rows: pl.DataFrame, level: int) -> list[Track]:
    trace = pair.scopes[side].trace
    labels = [_label(*row) for row in rows.select("name", "a_us", "b_us").iter_rows()]
    colours = np.array(rows.select(comparison.CHANGE_COLOUR).to_series().to_list(), object)
    row_of_node = bands.row_of_each_node(rows, side, len(trace.nodes))
    return [
        track.as_kind(TrackKind.CHANGE, "change", level, colours)
        for track in stretches(trace, row_of_node, labels)
    ]
