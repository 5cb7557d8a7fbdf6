"""Blocks laid out as terminal lines, for printing or for scrolling through."""

import os
from bisect import bisect
from itertools import groupby
from typing import NamedTuple, TextIO

from rich.segment import Segment, Segments

from ortview.core.streams import is_terminal
from ortview.render.blocks import Bar, Block, Chart, Code, Heading, Phrases, Table, Text
from ortview.render.cells import Line, Theme, bar_lines, chart_lines, flow, wrap
from ortview.render.table import TableLayout

_PLAIN_CELLS = 100
_WIDEST_CELLS = 140


class SheetPart(NamedTuple):
    first: int  # line
    height: int
    block: Block | None
    content: list[Line] | TableLayout


class Sheet:
    def __init__(
        self, blocks: list[Block], cells: int, theme: Theme, is_tight: bool = False
    ) -> None:
        """Lay out some blocks. `is_tight` gives up minor facts to save lines."""
        self.sections: list[SheetPart] = []
        self._is_tight = is_tight
        self._cells, self._theme = max(cells, 20), theme
        for is_bar, group in groupby(blocks, lambda block: isinstance(block, Bar)):
            together = list(group)
            if is_bar:
                bars = [block for block in together if isinstance(block, Bar)]
                self._add(None, bar_lines(bars, self._cells, theme, is_tight))
            else:
                for block in together:
                    self._add_block(block)
        self._firsts = [section.first for section in self.sections]

    @property
    def height(self) -> int:
        return self.sections[-1].first + self.sections[-1].height if self.sections else 0

    def _add(self, block: Block | None, content: list[Line] | TableLayout) -> None:
        height = len(content.table.rows) + 1 if isinstance(content, TableLayout) else len(content)
        if height:
            self.sections.append(SheetPart(self.height, height, block, content))

    def _add_block(self, block: Block) -> None:
        theme, cells = self._theme, self._cells
        if self.sections and (
            isinstance(block, Heading | Chart) or (isinstance(block, Text) and block.spaced)
        ):
            self._add(None, [[]])
        match block:
            case Heading():
                words = [theme.text(block.text, "accent"), theme.text(f"  {block.note}", "muted")]
                self._add(block, wrap(words, cells, hang=2))
            case Text():
                self._add(block, wrap(theme.line(block.spans), cells, block.indent, block.hang))
            case Phrases():
                items = [theme.line(item) for item in block.items]
                lines = flow(items, cells)
                if self._is_tight:
                    essential = items[: len(items) - block.optional]
                    lines = lines[: len(flow(essential, cells))]
                self._add(block, lines)
            case Code():
                # Never wrapped: it must survive being copied.
                self._add(
                    block,
                    [
                        [Segment(" " * block.indent), theme.text(line, "code")]
                        for line in block.lines
                    ],
                )
            case Chart():
                self._add(block, chart_lines(block, cells, theme))

            case Table():
                if len(block.rows):
                    self._add(block, TableLayout(block, cells, theme))
                if block.hidden or block.rows.is_empty():
                    note = f"and {block.hidden:,} more" if block.hidden else block.empty
                    self._add(None, [[theme.text(note, "muted")]])

    def section_at(self, y: int) -> SheetPart:
        return self.sections[max(bisect(self._firsts, y) - 1, 0)]

    def same_line(self, other: "Sheet", y: int) -> int:
        """Find the line of this sheet that was line `y` of the same blocks at another width."""
        number = max(bisect(other._firsts, y) - 1, 0)
        own = self.sections[min(number, len(self.sections) - 1)]
        return own.first + y - other.sections[number].first

    def line(self, y: int) -> Line:
        first, _, _, content = self.section_at(y)
        if isinstance(content, TableLayout):
            return content.row(y - first - 1) if y > first else content.header()
        return content[y - first]

    def lines(self) -> list[Line]:
        return [self.line(y) for y in range(self.height)]


def _trimmed(line: Line) -> Line:
    line = list(line)
    while line and not (line[-1].style and line[-1].style.reverse) and not line[-1].text.strip():
        line.pop()
    if line and not (line[-1].style and line[-1].style.reverse):
        line[-1] = Segment(line[-1].text.rstrip(), line[-1].style)
    return line


def plain(blocks: list[Block], cells: int = _PLAIN_CELLS) -> str:
    lines = Sheet(blocks, cells, Theme(colour=False)).lines()
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines)


def for_stream(blocks: list[Block], stream: TextIO) -> str:
    """Render blocks for a stream. A terminal gets colour, and its own width."""
    if not (is_terminal(stream) or os.environ.get("FORCE_COLOR")):
        return plain(blocks)
    from rich.console import Console

    console = Console(file=stream)
    theme = Theme(colour=bool(console.color_system) and not console.no_color)
    lines = Sheet(blocks, min(console.width, _WIDEST_CELLS), theme).lines()
    with console.capture() as captured:
        segments = [segment for line in lines for segment in (*_trimmed(line), Segment.line())]
        console.print(Segments(segments), crop=False, end="")
    return captured.get().removesuffix("\n")
