"""Styled text in terminal cells. Control characters from a profile are made visible here."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style

from ortview.core import strings
from ortview.ort.labels import shortened
from ortview.views import palette
from ortview.views.blocks import Span

Line = list[Segment]


@dataclass(frozen=True)
class Theme:
    dark: bool | None = None  # None where the terminal's background is not known
    colour: bool = True

    def style(self, tone: str) -> Style:
        return _style(tone, self.dark)

    def text(self, text: str, tone: str = "") -> Segment:
        return Segment(strings.visible(text), _style(tone, self.dark))

    def line(self, spans: Iterable[Span]) -> Line:
        """Without colour, backticks mark code."""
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
    return Style(color=palette.BY_TONE[tone].on(dark), bold=True if tone == "accent" else None)


@lru_cache(maxsize=256)
def solid(colour: str, text: str = palette.ON_COLOUR) -> Style:
    """Text on a colour. By reversing, so that it is still a bar where there is no colour."""
    return Style(color=colour, bgcolor=text, reverse=True)


def as_cursor_row(line: Line, cells: int, theme: Theme) -> Line:
    style = Style(bgcolor=palette.SCREEN["cursor"].on(theme.dark), bold=True)
    return list(Segment.apply_style(Segment.adjust_line_length(line, cells), style))


def width_of(line: Line) -> int:
    return sum(cell_len(segment.text) for segment in line)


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
