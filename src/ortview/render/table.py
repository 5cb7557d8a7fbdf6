"""A table in terminal cells. Rows are drawn on demand, so its cost does not grow with them."""

import polars as pl
from rich.cells import cell_len
from rich.segment import Segment

from ortview.core import strings
from ortview.render.cells import Line, Theme, fit
from ortview.views import glyphs, palette
from ortview.views.blocks import SWATCH, Column, Row, Table, row_colour

_GAP = 2
_SAMPLED_ROWS = 60
# Columns are dropped before names and texts get narrower than this.
_NARROWEST_NAME, _NAME_SHARE, _NARROWEST_TEXT = 28, 0.32, 16
_WIDEST = {"name": 90, "text": 64}
_BAR_CELLS = (6, 24)


class TableLayout:
    def __init__(self, table: Table, cells: int, theme: Theme) -> None:
        self.table, self._theme = table, theme
        self._narrowest = {
            "name": max(_NARROWEST_NAME, int(cells * _NAME_SHARE)),
            "text": _NARROWEST_TEXT,
        }
        self._text_cells = dict(zip(table.columns, self._measure(), strict=True))
        self._columns = list(table.columns)
        while self._needed() > cells and (rank := max(c.rank for c in self._columns)):
            self._columns = [column for column in self._columns if column.rank < rank]
        self._cells = {column: self._least(column) for column in self._columns}
        self._share_out(cells - self._needed())
        self._largest = {
            column.key: table.bar_scale(column)
            for column in self._columns
            if column.kind in ("bar", "change")
        }

    def _measure(self) -> list[int]:
        """From the first rows, a spread of the others, and the extremes of each column."""
        rows = self.table.rows
        picks = {*range(min(len(rows), _SAMPLED_ROWS)), *range(0, len(rows), len(rows) // 20 + 1)}
        for key in (
            {column.key for column in self.table.columns} if len(rows) > _SAMPLED_ROWS else ()
        ):
            sizes = rows[key].str.len_bytes() if rows[key].dtype == pl.String else rows[key]
            picks |= {sizes.arg_max() or 0, sizes.arg_min() or 0}
        sample = rows[sorted(picks)].to_dicts()
        return [
            max((cell_len(strings.visible(column.text(row))) for row in sample), default=0)
            + (len(SWATCH) if column.kind == "provider" and self._theme.colour else 0)
            for column in self.table.columns
        ]

    def _title(self, column: Column) -> str:
        key, descending = self.table.order or ("", True)
        return column.title + ("▾" if descending else "▴") * (key == column.key)

    def _least(self, column: Column) -> int:
        own = self._text_cells[column]
        own += {"bar": _BAR_CELLS[0] + 1, "change": _BAR_CELLS[0] + 3}.get(column.kind, 0)
        narrowest = column.narrowest or self._narrowest.get(column.kind, own)
        return max(min(own, narrowest), len(self._title(column)))

    def _needed(self) -> int:
        return sum(self._least(column) + _GAP for column in self._columns) - _GAP

    def _share_out(self, spare: int) -> None:
        """Spare cells go to names and texts in turn, then to bars. The widest gives any missing."""
        flexible = [column for column in self._columns if column.kind in _WIDEST]
        bars = [column for column in self._columns if column.kind in ("bar", "change")]
        most = {column: min(self._text_cells[column], _WIDEST[column.kind]) for column in flexible}
        most |= {column: self._text_cells[column] + _BAR_CELLS[1] + 1 for column in bars}
        for group in (flexible, bars):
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
            if column.kind in ("bar", "change"):
                title = title.rjust(self._text_cells[column])
            titles.append(fit(title, cells, right=column.kind == "number"))
        return [self._theme.text((" " * _GAP).join(titles), "muted")]

    def row(self, number: int) -> Line:
        row = self.table.rows.row(number, named=True)
        cells = [(Segment(" " * _GAP), *self._cell(column, row)) for column in self._columns]
        return [segment for cell in cells for segment in cell][1:]

    def _cell(self, column: Column, row: Row) -> Line:
        text, cells, theme = column.text(row), self._cells[column], self._theme
        if column.kind == "provider" and theme.colour:
            return [
                theme.text(SWATCH, palette.colour(row[column.key])),
                Segment(fit(text, cells - len(SWATCH))),
            ]
        if column.kind not in ("bar", "change"):
            return [Segment(fit(text, cells, column.kind == "name", column.kind == "number"))]
        text_cells = min(max(self._text_cells[column], cell_len(text)), cells - 2)
        number, room = Segment(fit(text, text_cells, right=True) + " "), cells - text_cells - 1
        share = row[column.key] / self._largest[column.key]
        if column.kind == "bar":
            return [number, theme.text(glyphs.bar(share, room), row_colour(row))]
        return [number, *self._diverging(share, room, row_colour(row))]

    def _diverging(self, share: float, cells: int, colour: str) -> Line:
        left = (cells - 1) // 2
        falling = glyphs.bar(-share, left, leftwards=True)
        rising = glyphs.bar(share, cells - 1 - left)
        return [
            self._theme.text(falling, colour),
            self._theme.text("│", "muted"),
            self._theme.text(rising, colour),
        ]
