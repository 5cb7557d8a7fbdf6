"""Blocks laid out as numbered terminal lines, for printing or for scrolling through."""

from bisect import bisect
from itertools import groupby
from typing import NamedTuple

from rich.segment import Segment

from ortview.render.cell_charts import bar_lines, chart_lines, flame_lines
from ortview.render.cells import Line, Theme, flow, wrap
from ortview.render.table import TableLayout
from ortview.views.blocks import Bar, Block, Chart, Code, Flame, Heading, Phrases, Table, Text


class SheetPart(NamedTuple):
    first: int  # line
    height: int
    block: Block | None
    content: list[Line] | TableLayout


class Sheet:
    def __init__(
        self, blocks: list[Block], cells: int, theme: Theme, is_tight: bool = False
    ) -> None:
        """`is_tight` gives up minor facts to save lines."""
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
            case Flame():
                self._add(block, flame_lines(block, cells, theme))
            case Table():
                if len(block.rows):
                    self._add(block, TableLayout(block, cells, theme))
                if block.hidden or block.rows.is_empty():
                    note = f"and {block.hidden:,} more" if block.hidden else block.empty
                    self._add(None, [[theme.text(note, "muted")]])

    def section_at(self, y: int) -> SheetPart:
        return self.sections[max(bisect(self._firsts, y) - 1, 0)]

    def same_line(self, other: "Sheet", y: int) -> int:
        """Where line `y` of the same blocks at another width is in this sheet."""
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
