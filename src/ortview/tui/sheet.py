"""A scrolling view of blocks, with a cursor on its rows. Only visible rows are ever drawn."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView

from ortview.render.cells import Line, Theme, as_cursor_row
from ortview.render.sheet import Section, Sheet
from ortview.render.table import TableLayout
from ortview.tui.canvas import LineWidget, theme_of
from ortview.tui.keys import in_order
from ortview.views.blocks import Block, Table, Text

_MARGIN = 1  # for the cursor's mark, and again for the scroll bar


@dataclass
class Place:
    """What is remembered of a tab while another is shown."""

    cursor: int = -1  # a line
    top: int = 0
    orders: dict[tuple[str, ...], tuple[str, bool]] = field(default_factory=dict)  # by columns


class RowOf(NamedTuple):
    table: Table
    number: int

    def value(self, key: str) -> Any:
        return self.table.value(self.number, key)


def _identity(table: Table) -> tuple[str, ...]:
    return tuple(column.key for column in table.columns)


def _stops(section: Section) -> range:
    """The lines of a section on which the cursor can rest."""
    if isinstance(section.content, TableLayout):
        return range(section.first + 1, section.first + section.height)
    if isinstance(section.block, Text) and section.block.target is not None:
        return range(section.first, section.first + 1)
    return range(0)


class SheetView(ScrollView, LineWidget, can_focus=True, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = in_order(
        Binding("down,j", "move(1)", "Next row"),
        Binding("up,k", "move(-1)", "Previous row"),
        Binding("pagedown", "page(1)", "A page down"),
        Binding("pageup", "page(-1)", "A page up"),
        Binding("home", "move(-1_000_000_000)", "First row"),
        Binding("end", "move(1_000_000_000)", "Last row"),
        Binding("enter", "choose", "Go to this row"),
        Binding("s", "sort", "Sort by the next column"),
        Binding("S", "reverse", "Reverse the order"),
    )

    class Chosen(Message):
        """Enter, or a second click, on `current`."""

    class Moved(Message):
        """The cursor is on another row."""

    def __init__(self) -> None:
        super().__init__()
        self.place = Place()
        self._blocks: list[Block] = []
        self._laid_out: tuple[Sheet, int, Theme] | None = None

    def show(self, blocks: list[Block], place: Place | None = None) -> None:
        self.place.top = self.scroll_offset.y
        self.place, self._blocks = place or self.place, blocks
        self._lay_out()
        if self.scroll_offset.y != self.place.top:
            self.scroll_to(y=self.place.top, animate=False, immediate=True, force=True)

    def _lay_out(self) -> Sheet:
        orders = self.place.orders
        blocks = [
            block.sorted_by(*orders[_identity(block)])
            if isinstance(block, Table) and _identity(block) in orders
            else block
            for block in self._blocks
        ]
        width, theme = self._width, theme_of(self)
        sheet = Sheet(blocks, width - 2 * _MARGIN, theme)
        self._laid_out = sheet, width, theme
        self.virtual_size = Size(0, sheet.height)
        self.place.cursor = self._nearest_stop(self.place.cursor, 1)
        self.refresh()
        return sheet

    @property
    def _width(self) -> int:
        return self.size.width or self.app.size.width

    @property
    def sheet(self) -> Sheet:
        if self._laid_out and self._laid_out[1:] == (self._width, theme_of(self)):
            return self._laid_out[0]
        return self._lay_out()

    def _nearest_stop(self, y: int, direction: int) -> int:
        """The first stop from `y` on, in a direction; or the last one that there is that way."""
        stops = [lines for lines in map(_stops, self.sheet.sections) if lines]
        if not stops:
            return -1
        if direction > 0:
            return next((max(y, lines[0]) for lines in stops if y <= lines[-1]), stops[-1][-1])
        return next((min(y, lines[-1]) for lines in reversed(stops) if y >= lines[0]), stops[0][0])

    @property
    def current(self) -> RowOf | Text | None:
        if self.place.cursor < 0:
            return None
        first, _, block, content = self.sheet.section_at(self.place.cursor)
        if isinstance(content, TableLayout):
            return RowOf(content.table, self.place.cursor - first - 1)
        return block if isinstance(block, Text) else None

    def _layout_at(self, y: int) -> TableLayout | None:
        content = self.sheet.section_at(y).content if 0 <= y < self.sheet.height else None
        return content if isinstance(content, TableLayout) else None

    def line_source(self) -> Callable[[int], Line]:
        sheet, top, theme = self.sheet, self.scroll_offset.y, theme_of(self)

        def line_at(y: int) -> Line:
            if top + y >= sheet.height:
                return []
            # A table's header stays in view while its rows scroll.
            if y == 0 and (layout := self._layout_at(top)):
                return [Segment(" "), *layout.header()]
            if top + y != self.place.cursor:
                return [Segment(" "), *sheet.line(top + y)]
            line = [theme.text("▶", "accent"), *sheet.line(top + y)]
            return as_cursor_row(line, self.scrollable_content_region.width, theme)

        return line_at

    def _scroll(self, top: int) -> None:
        self.scroll_to(
            y=max(min(top, self.sheet.height), 0), animate=False, immediate=True, force=True
        )
        self.refresh()

    def move_to(self, y: int) -> None:
        self.place.cursor = y
        self._scroll(min(max(self.scroll_offset.y, y - self.size.height + 3), y - 2))

    def move_to_row(self, key: str, member: int) -> None:
        """To the first row whose `key` is this member, or a list with it."""
        for first, _, _, content in self.sheet.sections:
            if isinstance(content, TableLayout) and key in content.table.rows.columns:
                values = content.table.rows[key]
                is_own = (
                    values.list.contains(member) if values.dtype.is_nested() else values == member
                )
                for row in is_own.arg_true()[:1]:
                    if first + 1 + row != self.place.cursor:
                        self.move_to(first + 1 + row)

    def action_move(self, lines: int) -> None:
        """Text before the next row, or after the last, scrolls by instead of being skipped."""
        top, before = self.scroll_offset.y, self.place.cursor
        cursor = self._nearest_stop(before + lines, 1 if lines > 0 else -1)
        reach = abs(lines) + 2
        if cursor == before or not top - reach <= cursor < top + self.size.height + reach:
            self._scroll(top + lines)
        else:
            self.move_to(cursor)
            self.post_message(self.Moved())

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.size.height - 2, 1))

    def action_choose(self) -> None:
        if self.current is not None:
            self.post_message(self.Chosen())

    def _sort(self, layout: TableLayout, key: str, reverse: bool = False) -> None:
        table = layout.table
        descending = table.rows[key].dtype.is_numeric()
        if reverse and table.order:
            descending = not table.order[1]
        self.place.orders[_identity(table)] = key, descending
        self._lay_out()
        self.post_message(self.Moved())

    def action_sort(self) -> None:
        if layout := self._layout_at(self.place.cursor):
            keys = list(dict.fromkeys(column.key for column in layout.columns if column.sortable))
            now = layout.table.order[0] if layout.table.order else None
            self._sort(layout, keys[(keys.index(now) + 1) % len(keys)] if now in keys else keys[0])

    def action_reverse(self) -> None:
        if layout := self._layout_at(self.place.cursor):
            self._sort(layout, (layout.table.order or (layout.columns[0].key,))[0], reverse=True)

    def on_click(self, event: events.Click) -> None:
        y = self.scroll_offset.y + event.y
        if y >= self.sheet.height:
            return
        layout, section = self._layout_at(y), self.sheet.section_at(y)
        if layout and (event.y == 0 or y == section.first):
            column, order = layout.column_at(event.x - _MARGIN), layout.table.order
            if column.sortable:
                self._sort(layout, column.key, reverse=order is not None and order[0] == column.key)
        elif y == self.place.cursor and event.chain > 1:
            self.action_choose()
        elif y in _stops(section):
            self.place.cursor = y
            self.refresh()
            self.post_message(self.Moved())
