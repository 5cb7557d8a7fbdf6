"""A scrolling pane of blocks, with a cursor on its rows. Only visible rows are ever drawn."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rich.segment import Segment

from ortview.render.blocks import Block, Table, Text
from ortview.render.cells import Line, Theme, as_cursor_row
from ortview.render.console import Sheet, SheetPart
from ortview.render.table import TableLayout
from ortview.ui.terminal.frame import Key, Pane, row_keys

_MARGIN = 1  # for the cursor's mark, and again for the scroll bar
_WHEEL_LINES = 3
_MOST_KEPT_LINES = 1000


@dataclass
class SheetPosition:
    """What is remembered of a tab while another is shown."""

    cursor: int = -1  # a line
    top: int = 0
    orders: dict[tuple[str, ...], tuple[str, bool]] = field(default_factory=dict)  # by columns


def _identity(table: Table) -> tuple[str, ...]:
    return tuple(column.key for column in table.columns)


def _stops(part: SheetPart) -> range:
    """Return the lines on which the cursor can rest."""
    if isinstance(part.content, TableLayout):
        return range(part.first + 1, part.first + part.height)
    if isinstance(part.block, Text) and part.block.target is not None:
        return range(part.first, part.first + 1)
    return range(0)


class SheetPane(Pane):
    margins = (0, 0)

    def __init__(self, on_choice: Callable[[], object] = list) -> None:
        self.position = SheetPosition()
        self._on_choice = on_choice
        self._blocks: list[Block] = []
        self._laid_out: tuple[Sheet, int, Theme] | None = None
        self._lines: dict[int, Line] = {}

    def keys(self) -> list[Key]:
        page = max(self.height - 2, 1)
        return [
            *row_keys(self.move, page),
            Key("enter", "Go to this row", self._on_choice),
            Key("s", "Sort by the next column", self._sort_by_next),
            Key("S", "Reverse the order", self._reverse),
        ]

    def show(self, blocks: list[Block], position: SheetPosition | None = None) -> None:
        self.position, self._blocks, self._laid_out = position or self.position, blocks, None

    @property
    def sheet(self) -> Sheet:
        if self._laid_out is None or self._laid_out[1:] != (self.width, self.theme):
            orders = self.position.orders
            blocks = [
                block.sorted_by(*orders[_identity(block)])
                if isinstance(block, Table) and _identity(block) in orders
                else block
                for block in self._blocks
            ]
            sheet = Sheet(blocks, self.width - 2 * _MARGIN, self.theme)
            if self._laid_out and self.position.cursor >= 0:
                self.position.cursor = sheet.same_line(self._laid_out[0], self.position.cursor)
            self._laid_out, self._lines = (sheet, self.width, self.theme), {}
            self.position.cursor = self._nearest_stop(self.position.cursor, 1)
        return self._laid_out[0]

    def _nearest_stop(self, y: int, direction: int) -> int:
        """Return the first stop from `y` on, in a direction; or the last one that there is that
        way.
        """
        stops = [lines for lines in map(_stops, self.sheet.sections) if lines]
        if not stops:
            return -1
        if direction > 0:
            return next((max(y, lines[0]) for lines in stops if y <= lines[-1]), stops[-1][-1])
        return next((min(y, lines[-1]) for lines in reversed(stops) if y >= lines[0]), stops[0][0])

    @property
    def current(self) -> dict[str, Any]:
        """The values of the row under the cursor, or what its paragraph points at."""
        sheet, cursor = self.sheet, self.position.cursor
        if cursor < 0:
            return {}
        first, _, block, content = sheet.section_at(cursor)
        if isinstance(content, TableLayout):
            return content.table.rows.row(cursor - first - 1, named=True)
        assert isinstance(block, Text) and block.target
        target = {key: value for key, value in block.target._asdict().items() if value is not None}
        return {**target, "remedy": block.remedy}

    def _layout_at(self, y: int) -> TableLayout | None:
        content = self.sheet.section_at(y).content if 0 <= y < self.sheet.height else None
        return content if isinstance(content, TableLayout) else None

    def _line(self, y: int) -> Line:
        if y not in self._lines:
            if len(self._lines) > _MOST_KEPT_LINES:
                self._lines.clear()
            self._lines[y] = self.sheet.line(y)
        if y != self.position.cursor:
            return [Segment(" "), *self._lines[y]]
        line = [self.theme.text("▶", "accent"), *self._lines[y]]
        return as_cursor_row(line, self.width - _MARGIN, self.theme)

    def draw(self) -> list[Line]:
        total = self.sheet.height
        self._scroll(self.position.top)
        top = self.position.top
        lines = [self._line(y) for y in range(top, min(top + self.height, total))]
        if lines and (layout := self._layout_at(top)):  # a header stays while its rows scroll
            lines[0] = [Segment(" "), *layout.header()]
        if total > self.height:
            length = max(self.height**2 // total, 1)
            first = round(top / (total - self.height) * (self.height - length))
            thumb = self.theme.text("▐", self.theme.shade("faded"))
            for y in range(first, first + length):
                lines[y] = [*Segment.adjust_line_length(lines[y], self.width - _MARGIN), thumb]
        return lines

    def _scroll(self, top: int) -> None:
        self.position.top = max(min(top, self.sheet.height - self.height), 0)

    def _move_to(self, y: int) -> None:
        self.position.cursor = y
        self._scroll(min(max(self.position.top, y - self.height + 2), y - min(2, self.height - 1)))

    def move(self, lines: int) -> None:
        """Text before the next row, or after the last, scrolls by instead of being skipped."""
        _ = self.sheet  # laying it out places the cursor
        top, before = self.position.top, self.position.cursor
        cursor = self._nearest_stop(before + lines, 1 if lines > 0 else -1)
        reach = abs(lines) + 2
        if cursor == before or not top - reach <= cursor < top + self.height + reach:
            self._scroll(top + lines)
        else:
            self._move_to(cursor)

    def _sort(self, table: Table, key: str, reverse: bool = False) -> None:
        descending = table.rows[key].dtype.is_numeric()
        if reverse and table.order:
            descending = not table.order[1]
        self.position.orders[_identity(table)], self._laid_out = (key, descending), None

    def _sort_by_next(self) -> None:
        if self.current and (layout := self._layout_at(self.position.cursor)):
            keys = list(dict.fromkeys(column.key for column in layout.columns if column.sortable))
            now = layout.table.order[0] if layout.table.order else ""
            place = keys.index(now) + 1 if now in keys else 0
            self._sort(layout.table, keys[place % len(keys)])

    def _reverse(self) -> None:
        if self.current and (layout := self._layout_at(self.position.cursor)):
            self._sort(layout.table, (layout.table.order or (layout.columns[0].key,))[0], True)

    def wheel(self, x: int, steps: int) -> None:
        self._scroll(self.position.top + steps * _WHEEL_LINES)

    def click(self, x: int, y: int, count: int) -> None:
        line = self.position.top + y
        if x >= self.width - _MARGIN:  # on the scroll bar
            self._scroll(round(y / max(self.height - 1, 1) * (self.sheet.height - self.height)))
        if line >= self.sheet.height or x >= self.width - _MARGIN:
            return
        layout, part = self._layout_at(line), self.sheet.section_at(line)
        if layout and (y == 0 or line == part.first):
            column, order = layout.column_at(x - _MARGIN), layout.table.order
            if column.sortable:
                self._sort(layout.table, column.key, order is not None and order[0] == column.key)
        elif line == self.position.cursor and count > 1:
            self._on_choice()
        elif line in _stops(part):
            self.position.cursor = line
