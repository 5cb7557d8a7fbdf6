"""Tracks, bars and the time axis as terminal lines. Pure functions of a window and a width."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from ortview.analysis.timeline.track import Track, TrackKind, cell_contents
from ortview.analysis.timeline.viewport import Window, ticks
from ortview.core import units
from ortview.core.trace import NONE, Array
from ortview.render import palette
from ortview.render.cells import Line, Theme, fit, solid
from ortview.render.palette import LEFT_EIGHTHS, LOWER_EIGHTHS
from ortview.views.profile.timeline import bar_label

_CELLS_A_TICK = 12
_SHORTEST_LABEL = 3
# A row's bars stay below the full height, so that the rows stay apart.
_ROW_LEVELS, _HALVES = " ▁▂▃▄▅▆", " ▀▄█"


class Look(NamedTuple):
    """How a track is drawn."""

    window: Window
    cells: int
    node_colours: Array
    theme: Theme
    selected_call: int = NONE


@lru_cache(maxsize=1024)
def _sliver(eighths: int, at_right: bool, colour: str, theme: Theme) -> Segment:
    """There are few right-hand blocks, so the others are left-hand ones reversed."""
    if at_right and eighths in (1, 4):
        return Segment("▕" if eighths == 1 else "▐", theme.style(colour))
    if at_right:
        return Segment(LEFT_EIGHTHS[8 - eighths], theme.style(colour) + Style(reverse=True))
    return Segment(LEFT_EIGHTHS[eighths], theme.style(colour))


def _colours(track: Track, bars: Array, look: Look) -> list[str]:
    if track.is_outline:
        return [palette.LEVELS[track.level].on(look.theme.dark)] * len(bars)
    if (colours := track.own_colours(bars)) is not None:
        return colours
    own = palette.colour(track.colour_key or palette.ACCENT)
    if not len(look.node_colours):
        return [own] * len(bars)
    by_bar = look.node_colours[track.all_nodes[bars]]
    if track.kind is not TrackKind.PART:  # a row has only calls, and the cursor marks it
        by_bar[track.call[bars] == look.selected_call] = look.theme.shade("mark")
        by_bar[track.call[bars] == NONE] = own
    found: list[str] = by_bar.tolist()
    return found


def _texts(glyphs: str, levels: Array) -> list[str]:
    """Write each row of a table of levels as one string."""
    rows: list[str] = np.array(list(glyphs))[levels].view(f"U{levels.shape[1]}")[:, 0].tolist()
    return rows


def _coloured(text: str, used: Array, colours: Sequence[str], look: Look) -> Line:
    """Colour the cells that are used, in few segments, since each costs Textual several steps."""
    line = []
    start, current = 0, ""
    for x, colour in zip(used.tolist(), colours, strict=True):
        if colour != current:
            line.append(Segment(text[start:x], look.theme.style(current)))
            start, current = x, colour
    return [*line, Segment(text[start:], look.theme.style(current))]


def row_lines(tracks: Sequence[Track | None], look: Look) -> list[Line]:
    """Draw the bars of a tree's rows. A cell is as high as the row's share of its time."""
    in_view = [
        track
        for track in tracks
        if track and look.window.touches(Window(track.start_us[0], track.end_us[-1]))
    ]
    lines: dict[Track | None, Line] = {}
    if in_view:
        filled, bars = cell_contents(in_view, look.window, look.cells)
        heights = np.maximum(np.ceil(filled * (len(_ROW_LEVELS) - 1) - 0.3), 1).astype(int)
        texts = _texts(_ROW_LEVELS, np.where(bars == NONE, 0, heights))
        for track, text, own in zip(in_view, texts, bars, strict=True):
            (used,) = (own != NONE).nonzero()
            lines[track] = _coloured(text, used, _colours(track, own[used], look), look)
    return [lines.get(track, []) for track in tracks]


def dots(track: Track, look: Look, lines: int) -> tuple[Array, Array, Array]:
    """Place the runs in view on a log scale. Give their bars, cells and half lines."""
    assert track.gauge
    within, window = track.within(look.window), look.window
    bars = np.arange(within.start, within.stop)
    x = ((track.start_us[bars] - window.start_us) / window.span_us * look.cells).astype(int)
    low, high = np.log([track.gauge.bottom, track.gauge.top])
    height = (np.log(track.gauge.values[bars].clip(1)) - low) / (high - low)
    return (
        bars,
        x.clip(0, look.cells - 1),
        ((1 - height) * 2 * lines).astype(int).clip(0, 2 * lines - 1),
    )


def dot_lines(track: Track, look: Look, lines: int) -> list[Line]:
    bars, x, y = dots(track, look, lines)
    halves, owners = np.zeros((2 * lines, look.cells), int), np.zeros((lines, look.cells), int)
    halves[y, x], owners[y // 2, x] = 1, bars
    levels, drawn = halves[::2] + 2 * halves[1::2], []
    for text, own_levels, own in zip(_texts(_HALVES, levels), levels, owners, strict=True):
        used = np.flatnonzero(own_levels)
        drawn.append(_coloured(text, used, _colours(track, own[used], look), look))
    return drawn


def track_line(track: Track, look: Look) -> Line:
    window, cells, theme = look.window, look.cells, look.theme
    if not len(track):
        return []
    (filled,), (bars,) = cell_contents([track], window, cells)
    if track.gauge and track.kind is TrackKind.GAUGE:
        heights = np.clip(np.rint(track.gauge.values[bars] / track.gauge.top * 8), 1, 8)
        levels = np.where(bars == NONE, 0, heights).astype(int)
        text = "".join(LOWER_EIGHTHS[level] for level in levels)
        return [theme.text(text, palette.colour(track.colour_key))]
    eighths = np.where(bars == NONE, 0, np.maximum(np.rint(filled * 8), 1)).astype(int).tolist()
    colours = _colours(track, np.maximum(bars, 0), look)
    middles_us = window.start_us + (np.arange(cells) + 0.5) * window.span_us / cells
    leans_right = (track.start_us[bars] + track.end_us[bars]) / 2 > middles_us
    ink = theme.shade("text") if track.is_outline else palette.ON_COLOUR
    gap = theme.shade("background")
    line: Line = []
    x, solid_before = 0, 0
    for (bar, level), group in groupby(zip(bars.tolist(), eighths, strict=True)):
        width = len(list(group))
        if level == 0:
            line.append(Segment(" " * width))
        elif level < 8:
            line += [
                _sliver(level, bool(leans_right[at]), colours[at], theme)
                for at in range(x, x + width)
            ]
        else:
            # An edge between every two one-cell bars would only look like hatching.
            edge = "▏" if solid_before and max(width, solid_before) > 1 else ""
            room = width - len(edge)
            label = bar_label(track, bar, room) if room >= _SHORTEST_LABEL else ""
            line.append(Segment(edge, solid(colours[x], gap)))
            if track.kind is TrackKind.LAYERS:
                line.append(Segment(fit(label, min(cell_len(label), room)), solid(colours[x], ink)))
                line.append(theme.text("▒" * (room - cell_len(label)), colours[x]))
            else:
                line.append(Segment(fit(label, room), solid(colours[x], ink)))
        x += width
        solid_before = width if level == 8 else 0
    return list(Segment.simplify(line))


def axis_text(window: Window, origin_us: float, cells: int) -> str:
    offsets = ticks(window, origin_us, max(cells // _CELLS_A_TICK, 3))
    unit, scale = units.time_unit(max(map(abs, offsets), default=0))
    decimals = next(n for n in range(7) if all(round(us) * 10**n % scale == 0 for us in offsets))
    text = ""
    for offset_us in offsets:
        x = int((origin_us + offset_us - window.start_us) / window.span_us * cells)
        label = f"▏{offset_us / scale:,.{decimals}f} {unit} " if offset_us else "▏0 "
        if len(text) <= x <= cells - cell_len(label) + 1:
            text = text.ljust(x) + label
    return text.ljust(cells)[:cells]
