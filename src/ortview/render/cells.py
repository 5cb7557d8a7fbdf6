"""Styled text, stacked bars and charts in terminal cells. Control characters show as pictures."""

import re
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style

from ortview.core import strings
from ortview.core.ort.names import shortened
from ortview.core.statistics import stretch_maxima
from ortview.render import palette
from ortview.render.blocks import SWATCH, Bar, Chart, Span

Line = list[Segment]
_PATTERNS = "█▓▒░#:"
_BOLD_TONES = ("accent", "warning", "bad")
_NARROWEST_BAR = 16
_SLIVER = 0.06
_CHART_ROWS = 4
_WIDEST_CHART = 120


@dataclass(frozen=True)
class Theme:
    dark: bool | None = None  # None where the terminal's background is not known
    colour: bool = True

    def style(self, tone: str) -> Style:
        return _style(tone, self.dark)

    def text(self, text: str, tone: str = "") -> Segment:
        return Segment(strings.visible(text), _style(tone, self.dark) if tone else None)

    def line(self, spans: Iterable[Span]) -> Line:
        """Style some spans. Without colour, backticks mark code."""
        return [
            self.text(f"`{text}`" if tone == "code" and not self.colour else text, tone)
            for text, tone in spans
        ]

    def shade(self, part: str) -> str:
        return palette.SCREEN[part].on(self.dark)


@lru_cache(maxsize=256)
def _style(tone: str, dark: bool | None) -> Style:
    if tone.startswith("#"):
        return Style(color=tone)
    if not tone:
        return Style()
    if tone == "strong":
        return Style(bold=True)
    if dark is None:
        return Style.parse(palette.ANSI_BY_TONE[tone])
    return Style(color=palette.BY_TONE[tone].on(dark), bold=tone in _BOLD_TONES or None)


@lru_cache(maxsize=256)
def solid(colour: str, text: str = palette.ON_COLOUR) -> Style:
    """Text on a colour. By reversing, so that it is still a bar where there is no colour."""
    return Style(color=colour, bgcolor=text, reverse=True)


def as_cursor_row(line: Line, cells: int, theme: Theme) -> Line:
    style = Style(bgcolor=palette.SCREEN["cursor"].on(theme.dark), bold=True)
    return list(Segment.apply_style(Segment.adjust_line_length(line, cells), style))


def width_of(line: Line) -> int:
    return cell_len("".join([segment.text for segment in line]))


@lru_cache(maxsize=4096)  # each frame asks for the same names again
def fit(text: str, cells: int, keep_end: bool = False, right: bool = False) -> str:
    """Exactly `cells` wide."""
    text = strings.visible(shortened(text, cells) if keep_end else text)
    if cells <= 0:
        return ""
    if cell_len(text) > cells:
        if keep_end:
            return "…" + set_cell_size(text[::-1], cells - 1)[::-1]
        return set_cell_size(text, cells - 1) + "…"
    padding = " " * (cells - cell_len(text))
    return padding + text if right else text + padding


def clipped(line: Line, cells: int) -> Line:
    if width_of(line) <= cells:
        return line
    return [*Segment.adjust_line_length(line, max(cells - 1, 0)), Segment("…")]


def wrap(line: Line, cells: int, indent: int = 0, hang: int = 0) -> list[Line]:
    lines: list[Line] = [[Segment(" " * indent)]]
    used, room = indent, max(cells - indent - hang, 8)
    for text, style, _ in line:
        for word in re.findall(r"\S+|\s+", text):
            for piece in chop_cells(word, room) if cell_len(word) > room else [word]:
                if used + cell_len(piece) > cells and used > indent + hang:
                    if piece.isspace():
                        used = cells
                        continue
                    lines.append([Segment(" " * (indent + hang))])
                    used = indent + hang
                lines[-1].append(Segment(piece, style))
                used += cell_len(piece)
    return [list(Segment.simplify(one)) for one in lines]


def flow(phrases: list[Line], cells: int, gap: int = 3, indent: int = 0) -> list[Line]:
    """Phrases side by side. Only one that is too long for a line is broken."""
    lines: list[Line] = []
    for phrase in phrases:
        if lines and width_of(lines[-1]) + gap + width_of(phrase) <= cells:
            lines[-1] += [Segment(" " * gap), *phrase]
        else:
            lines += wrap(phrase, cells, indent)
    return lines


def _cells_of(values: list[float], cells: int) -> list[int]:
    """Rounded together, so that they still add up."""
    edges = np.rint(np.cumsum([0, *values]) / (sum(values) or 1) * cells).astype(int)
    return [int(width) for width in np.diff(edges)]


def _key(bar: Bar, n: int, theme: Theme) -> Line:
    part, swatch = bar.parts[n], SWATCH if theme.colour else f"{_PATTERNS[n % len(_PATTERNS)]} "
    return [
        theme.text(swatch, part.colour),
        theme.text(f"{part.label} "),
        theme.text(part.text, "strong"),
    ]


def _width(legend: list[Line]) -> int:
    return sum(width_of(item) + 2 for item in legend)


def _legend(
    bar: Bar, theme: Theme, cells: int, named: Collection[int] = (), must_fit: bool = False
) -> list[Line]:
    """Write the keys of the parts that are not `named` in the bar.

    Minor slivers may be left out.
    """
    total = sum(part.value for part in bar.parts)
    lead = [[theme.text(bar.total, "strong")]] if bar.total else []
    keys = {n: _key(bar, n, theme) for n in range(len(bar.parts)) if n not in named}
    slivers = {n for n in keys if bar.parts[n].is_minor and bar.parts[n].value < _SLIVER * total}
    for n in sorted(keys, key=lambda n: (n not in slivers, bar.parts[n].value)):
        if (must_fit or n in slivers) and _width([*lead, *keys.values()]) > cells:
            del keys[n]
    return [*lead, *keys.values()]


def _stack(
    bar: Bar, cells: int, theme: Theme, with_figures: bool = False
) -> tuple[Line, list[int]]:
    """Return the bar, and the parts that had room for their label."""
    values = [part.value for part in bar.parts]
    used = max(round(cells * sum(values) / bar.extent), 1) if bar.extent else cells
    line, named = [], []
    for n, (part, width) in enumerate(zip(bar.parts, _cells_of(values, used), strict=True)):
        label = f"{part.label} {part.text}" if with_figures else part.label
        if with_figures and part.is_minor and cell_len(label) >= width:
            label = f"{part.label.split()[0].rstrip(',')} {part.text}"
        if not theme.colour:
            line.append(Segment(_PATTERNS[n % len(_PATTERNS)] * width))
        elif width:
            if cell_len(label) < width:
                named.append(n)
            text = ("▏" if n else " ") + fit(label if n in named else "", width - 1)
            line.append(Segment(text, solid(part.colour)))
    return [*line, Segment(" " * (cells - width_of(line)))], named


def _beside(legend: list[Line]) -> Line:
    return [segment for item in legend for segment in (Segment("  "), *item)]


def bar_lines(bars: list[Bar], cells: int, theme: Theme, is_tight: bool = False) -> list[Line]:
    """Bars that stand together have the same left and right edge."""
    gutter = max(cell_len(bar.title) for bar in bars) + 1
    cells -= gutter
    legends = [_legend(bar, theme, cells + 2) for bar in bars]
    room = cells - max(map(_width, legends))
    lines = []
    for bar, legend in zip(bars, legends, strict=True):
        title = theme.text(fit(bar.title, gutter), "muted")
        if room >= _NARROWEST_BAR:
            lines.append([title, *_stack(bar, room, theme)[0], *_beside(legend)])
        elif is_tight:
            stack, named = _stack(bar, cells * 2 // 5, theme, with_figures=True)
            rest = _legend(bar, theme, cells - width_of(stack), named, must_fit=True)
            lines.append([title, *stack, *_beside(rest)])
        else:
            if not theme.colour:  # a pattern cannot be recognised without its key
                legend = _legend(bar, theme, sys.maxsize)
            lines += [
                [title, *_stack(bar, cells, theme)[0]],
                *flow(legend, cells + gutter, 2, gutter),
            ]
    return lines


def chart_lines(chart: Chart, cells: int, theme: Theme) -> list[Line]:
    low, top, gutter = float(chart.values.min()), float(chart.values.max()), 9
    title = [theme.text(chart.title, "strong")]
    if chart.format(low) == chart.format(top):
        return [[*title, theme.text(f"  {chart.format(top)} throughout", "muted")]]
    room = max(min(cells - gutter, _WIDEST_CHART), 8)
    values = stretch_maxima(chart.values, room)[1]
    rows = palette.columns(values[np.arange(room) * len(values) // room], top, _CHART_ROWS)
    labels = [chart.format(top), *[""] * (_CHART_ROWS - 2), "0"]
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
