"""Tracks, bars and the time axis as terminal lines. Pure functions of a window and a width."""

from itertools import groupby

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from ortview.analysis.timeline.navigator import Marks
from ortview.analysis.timeline.track import Track, TrackKind
from ortview.analysis.timeline.viewport import Window, ticks
from ortview.core import strings, units
from ortview.core.trace import NONE, Array
from ortview.render import palette
from ortview.render.cells import Line, Theme, fit, solid, width_of
from ortview.render.palette import LEFT_EIGHTHS, LOWER_EIGHTHS
from ortview.views.profile.timeline import bar_label

_CELLS_A_TICK = 12
_SHORTEST_LABEL = 3


def _sliver(eighths: int, at_right: bool, colour: str, theme: Theme) -> Segment:
    """There are few right-hand blocks, so the others are left-hand ones reversed."""
    if at_right and eighths in (1, 4):
        return Segment("▕" if eighths == 1 else "▐", theme.style(colour))
    if at_right:
        return Segment(LEFT_EIGHTHS[8 - eighths], theme.style(colour) + Style(reverse=True))
    return Segment(LEFT_EIGHTHS[eighths], theme.style(colour))


def _colours(track: Track, bars: Array, marks: Marks, theme: Theme) -> list[str]:
    if track.is_outline:
        return [palette.LEVELS[track.level].on(theme.dark)] * len(bars)
    if colours := track.own_colours(bars):
        return colours
    own = palette.colour(track.colour_key)

    def colour(call: int, node: int) -> str:
        if call == NONE:
            return own
        if call == marks.cursor or node in marks.nodes:
            return theme.shade("mark")
        if marks.wanted is not None and not marks.wanted[node]:
            return theme.shade("faded")
        return own if marks.colours is None else str(marks.colours[node])

    return list(map(colour, track.call[bars].tolist(), track.nodes(bars).tolist()))


def track_line(track: Track, window: Window, cells: int, marks: Marks, theme: Theme) -> Line:
    if not len(track):
        return []
    filled, bars = track.cells(window, cells)
    if track.gauge:
        heights = np.clip(np.rint(track.gauge.values[bars] / track.gauge.top * 8), 1, 8)
        levels = np.where(bars == NONE, 0, heights).astype(int)
        text = "".join(LOWER_EIGHTHS[level] for level in levels)
        return [theme.text(text, palette.colour(track.colour_key))]
    eighths = np.where(bars == NONE, 0, np.maximum(np.rint(filled * 8), 1)).astype(int).tolist()
    colours = _colours(track, np.maximum(bars, 0), marks, theme)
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


def span_line(span: Window, window: Window, cells: int, colour: str, theme: Theme) -> Line:
    """One bar, to an eighth of a cell, and never less than that."""
    scale = cells * 8 / window.span_us
    start = min(max(round((span.start_us - window.start_us) * scale), 0), cells * 8 - 1)
    end = min(max(round((span.end_us - window.start_us) * scale), start + 1), cells * 8)
    line = [Segment(" " * (start // 8))]
    if end - start < 8 and (end - 1) // 8 == start // 8:
        return [*line, _sliver(end - start, start % 8 + end % 8 > 8 or end % 8 == 0, colour, theme)]
    if start % 8:
        line.append(_sliver(8 - start % 8, True, colour, theme))
    body = "█" * (end // 8 - (start + 7) // 8) + LEFT_EIGHTHS[end % 8].strip()
    return [*line, theme.text(body, colour)]


def hatched(bar: Line) -> Line:
    """For a layer, whose place in its partition's call was not measured."""
    return [
        Segment("▒" * len(part.text), part.style and Style(color=part.style.color))
        if part.text.strip()
        else part
        for part in bar
    ]


def low_bar(
    host: Line, span: Window | None, window: Window, cells: int, colour: str, theme: Theme
) -> Line:
    """After `host`: for the device's work that a call launched, or for folded calls."""
    if span is None or not span.touches(window):
        return host
    start, end = (int((time_us - window.start_us) / window.span_us * cells) for time_us in span)
    start = max(start, width_of(host))
    length = min(max(end - start, 1), cells - start)
    return [*host, Segment(" " * (start - width_of(host))), theme.text("▄" * length, colour)]


def axis_text(window: Window, origin_us: float, cells: int, filler: str = " ") -> str:
    offsets = ticks(window, origin_us, max(cells // _CELLS_A_TICK, 3))
    unit, scale = units.time_unit(max(map(abs, offsets), default=0))
    decimals = next(n for n in range(7) if all(round(us) * 10**n % scale == 0 for us in offsets))
    text = ""
    for offset_us in offsets:
        x = int((origin_us + offset_us - window.start_us) / window.span_us * cells)
        label = f"▏{offset_us / scale:,.{decimals}f} {unit} " if offset_us else "▏0 "
        if len(text) <= x <= cells - cell_len(label) + 1:
            text = text.ljust(x, filler) + label
    return text.ljust(cells, filler)[:cells]


def axis_line(
    window: Window, origin_us: float, cells: int, pointer_us: float | None, theme: Theme
) -> Line:
    """Ticks, and a mark over the cursor, which a narrow bar could not show by itself."""
    text = axis_text(window, origin_us, cells)
    if pointer_us is None or not window.start_us <= pointer_us <= window.end_us:
        return [theme.text(text, "muted")]
    x = min(int((pointer_us - window.start_us) / window.span_us * cells), cells - 1)
    # A label with a hole in it would mislead, so it goes altogether.
    start = text.rfind("▏", 0, x + 1)
    end = text.find("  ", start) if "  " in text[start:] else len(text)
    if start >= 0 and x < end:
        text = text[:start] + " " * (end - start) + text[end:]
    return [
        theme.text(text[:x], "muted"),
        theme.text("▼", "strong"),
        theme.text(text[x + 1 :], "muted"),
    ]


def gutter(title: str, cells: int, theme: Theme, tone: str = "muted") -> Segment:
    return theme.text(fit(strings.visible(title), cells - 1) + " ", tone)
