"""A table in terminal cells. Rows are drawn on demand, so its cost does not grow with them."""

import polars as pl
from rich.cells import cell_len
from rich.segment import Segment

from ortview.core import strings
from ortview.render import palette
from ortview.render.blocks import SWATCH, Cell, Column, Kind, Table, TableRow
from ortview.render.cells import Line, Theme, fit

_GAP = 2
_SAMPLED_ROWS = 48  # about a screenful
# Columns are dropped before names and texts get narrower than this.
_NARROWEST_NAME, _NAME_SHARE, _NARROWEST_TEXT = 28, 0.32, 16
_WIDEST = {Kind.NAME: 90, Kind.TEXT: 64}
_BAR_CELLS = (6, 24)


class TableLayout:
    def __init__(self, table: Table, cells: int, theme: Theme) -> None:
        self.table, self._theme = table, theme
        self._page: tuple[int, list[TableRow]] = -1, []  # the rows that were last formatted
        self._narrowest = {
            Kind.NAME: max(_NARROWEST_NAME, int(cells * _NAME_SHARE)),
            Kind.TEXT: _NARROWEST_TEXT,
        }
        self._text_cells = dict(zip(table.columns, self._measure(), strict=True))
        self._columns = list(table.columns)
        while self._needed() > cells and (rank := max(c.rank for c in self._columns)):
            self._columns = [column for column in self._columns if column.rank < rank]
        self._cells = {column: self._least(column) for column in self._columns}
        self._share_out(cells - self._needed())
        self._largest = {
            column.key: table.bar_scale(column) for column in self._columns if column.kind.has_bar
        }

    def _measure(self) -> list[int]:
        """Size the columns by the first rows, a spread of the others, and each column's
        extremes.
        """
        rows, columns = self.table.rows, self.table.columns
        picks = {*range(min(len(rows), _SAMPLED_ROWS)), *range(0, len(rows), len(rows) // 20 + 1)}
        if len(rows) > _SAMPLED_ROWS:
            for key in {column.key for column in columns}:
                sizes = rows[key].str.len_bytes() if rows[key].dtype == pl.String else rows[key]
                picks |= {sizes.arg_max() or 0, sizes.arg_min() or 0}
        sample, widths = Table(columns, rows[sorted(picks)]), []
        for column in columns:
            texts = set(sample.texts(column))
            width = max((cell_len(strings.visible(text)) for text in texts), default=0)
            has_swatch = column.kind is Kind.PROVIDER and self._theme.colour
            widths.append(width + len(SWATCH) if has_swatch else width)
        return widths

    def _title(self, column: Column) -> str:
        key, descending = self.table.order or ("", True)
        if key != column.key:
            return column.title
        return column.title + ("▾" if descending else "▴")

    def _least(self, column: Column) -> int:
        own = self._text_cells[column]
        own += {Kind.BAR: _BAR_CELLS[0] + 1, Kind.CHANGE: _BAR_CELLS[0] + 3}.get(column.kind, 0)
        narrowest = column.narrowest or self._narrowest.get(column.kind, own)
        return max(min(own, narrowest), len(self._title(column)))

    def _needed(self) -> int:
        return sum(self._least(column) + _GAP for column in self._columns) - _GAP

    def _share_out(self, spare: int) -> None:
        """Spare cells go to names and texts in turn, then to bars. The widest gives any missing."""
        flexible = [column for column in self._columns if column.kind in _WIDEST]
        bars = [column for column in self._columns if column.kind.has_bar]
        most = {column: min(self._text_cells[column], _WIDEST[column.kind]) for column in flexible}
        most |= {column: self._text_cells[column] + _BAR_CELLS[1] + 1 for column in bars}
        # A name loses little by being cut, so a text that would lose much is served first.
        for group in ([column for column in flexible if column.narrowest], flexible, bars):
            while spare > 0 and (hungry := [c for c in group if self._cells[c] < most[c]]):
                for column in hungry[:spare]:
                    self._cells[column] += 1
                    spare -= 1
        for _ in range(-spare if flexible else 0):
            widest = max(flexible, key=self._cells.__getitem__)
            self._cells[widest] = max(self._cells[widest] - 1, 6)

    def column_at(self, x: int) -> Column:
        for column in self._columns:
            x -= self._cells[column] + _GAP
            if x < 0:
                break
        return column

    @property
    def columns(self) -> list[Column]:
        return self._columns

    def header(self) -> Line:
        titles = []
        for column in self._columns:
            title, cells = self._title(column), self._cells[column]
            if column.kind.has_bar:
                title = title.rjust(self._text_cells[column])
            titles.append(fit(title, cells, right=column.kind is Kind.NUMBER))
        return [self._theme.text((" " * _GAP).join(titles), "muted")]

    def row(self, number: int) -> Line:
        page, place = divmod(number, _SAMPLED_ROWS)
        if self._page[0] != page:
            rows = self.table.drawn_rows(self._columns, page * _SAMPLED_ROWS, _SAMPLED_ROWS)
            self._page = page, rows
        row = self._page[1][place]
        line: Line = []
        for column, cell in zip(self._columns, row.cells, strict=True):
            if line:
                line.append(Segment(" " * _GAP))
            line += self._cell(column, cell, row.colour)
        return line

    def _cell(self, column: Column, cell: Cell, colour: str) -> Line:
        text, cells, theme = cell.text, self._cells[column], self._theme
        if column.kind is Kind.PROVIDER and theme.colour:
            return [
                theme.text(SWATCH, palette.colour(cell.value)),
                Segment(fit(text, cells - len(SWATCH))),
            ]
        if not column.kind.has_bar:
            return [Segment(fit(text, cells, column.kind is Kind.NAME, column.kind is Kind.NUMBER))]
        text_cells = min(max(self._text_cells[column], cell_len(text)), cells - 2)
        number, room = Segment(fit(text, text_cells, right=True) + " "), cells - text_cells - 1
        share = cell.value / self._largest[column.key]
        if column.kind is Kind.BAR:
            return [number, theme.text(palette.bar(share, room), colour)]
        return [number, *self._diverging(share, room, colour)]

    def _diverging(self, share: float, cells: int, colour: str) -> Line:
        left = (cells - 1) // 2
        falling = palette.bar(-share, left, leftwards=True)
        rising = palette.bar(share, cells - 1 - left)
        return [
            self._theme.text(falling, colour),
            self._theme.text("│", "muted"),
            self._theme.text(rising, colour),
        ]
