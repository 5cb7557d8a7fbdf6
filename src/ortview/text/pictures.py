"""Stacked bars and charts in terminal cells."""

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment

from ortview.analysis.timeline import peaks
from ortview.present import glyphs
from ortview.present.blocks import SWATCH, Bar, Chart
from ortview.text.cells import Line, Theme, fit, flow, solid, width_of

_PATTERNS = "█▓▒░#:"
_NARROWEST_BAR = 16
_SLIVER = 0.06
_CHART_ROWS = 4
_WIDEST_CHART = 120


def _cells_of(values: list[float], cells: int) -> list[int]:
    """Rounded together, so that they still add up."""
    edges = np.rint(np.cumsum([0, *values]) / (sum(values) or 1) * cells).astype(int)
    return [int(width) for width in np.diff(edges)]


def _legend(bar: Bar, cells: int, theme: Theme) -> list[Line]:
    """Slivers give way before the legend takes a second line."""
    total = sum(part.value for part in bar.parts)
    lead = [[theme.text(bar.total, "strong")]] if bar.total else []
    items = {
        n: [
            theme.text(
                SWATCH if theme.colour else f"{_PATTERNS[n % len(_PATTERNS)]} ", part.colour
            ),
            theme.text(f"{part.label} "),
            theme.text(part.text, "strong"),
        ]
        for n, part in enumerate(bar.parts)
    }
    for n in sorted(items, key=lambda n: bar.parts[n].value):
        is_too_long = sum(width_of(item) + 2 for item in [*lead, *items.values()]) - 2 > cells
        if is_too_long and bar.parts[n].is_minor and bar.parts[n].value < _SLIVER * total:
            del items[n]
    return [*lead, *items.values()]


def _stack(bar: Bar, cells: int, theme: Theme) -> Line:
    values = [part.value for part in bar.parts]
    used = max(round(cells * sum(values) / bar.extent), 1) if bar.extent else cells
    line = []
    for n, (part, width) in enumerate(zip(bar.parts, _cells_of(values, used), strict=True)):
        if not theme.colour:
            line.append(Segment(_PATTERNS[n % len(_PATTERNS)] * width))
        elif width:
            label = part.label if cell_len(part.label) < width else ""
            line.append(Segment(("▏" if n else " ") + fit(label, width - 1), solid(part.colour)))
    return [*line, Segment(" " * (cells - width_of(line)))]


def bar_lines(bars: list[Bar], cells: int, theme: Theme) -> list[Line]:
    """Bars that stand together have the same left and right edge."""
    gutter = max(cell_len(bar.title) for bar in bars) + 1
    legends = [_legend(bar, cells - gutter, theme) for bar in bars]
    room = cells - gutter - max(sum(width_of(item) + 2 for item in legend) for legend in legends)
    lines = []
    for bar, legend in zip(bars, legends, strict=True):
        title = theme.text(fit(bar.title, gutter), "muted")
        if room >= _NARROWEST_BAR:
            beside = [segment for item in legend for segment in (Segment("  "), *item)]
            lines.append([title, *_stack(bar, room, theme), *beside])
        else:
            lines += [[title, *_stack(bar, cells - gutter, theme)], *flow(legend, cells, 2, gutter)]
    return lines


def chart_lines(chart: Chart, cells: int, theme: Theme) -> list[Line]:
    low, top, gutter = float(chart.values.min()), float(chart.values.max()), 9
    title = [theme.text(chart.title, "strong")]
    if chart.format(low) == chart.format(top):
        return [[*title, theme.text(f"  {chart.format(top)} throughout", "muted")]]
    # Weights dwarf what changes, so a chart that never falls far starts at its own floor.
    floor = low if low > top / 2 and not chart.from_zero else 0
    room = max(min(cells - gutter, _WIDEST_CHART), 8)
    values = peaks(chart.values, room)[1]
    rows = glyphs.columns(
        values[np.arange(room) * len(values) // room] - floor, top - floor, _CHART_ROWS
    )
    labels = [chart.format(top), *[""] * (_CHART_ROWS - 2), chart.format(floor) if floor else "0"]
    lines = [
        [
            theme.text(fit(label, gutter - 1, right=True) + " ", "muted"),
            theme.text(row, chart.colour),
        ]
        for label, row in zip(labels, rows, strict=True)
    ]
    first, last = chart.ends
    return [
        title,
        *lines,
        [theme.text(" " * gutter + first + last.rjust(room - len(first)), "muted")],
    ]
