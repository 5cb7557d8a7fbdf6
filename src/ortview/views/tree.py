"""A subject's tree, with the figures beside its rows. Every frontend shows this same tree."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import polars as pl

from ortview.analysis.timeline.track import Mark
from ortview.analysis.timeline.tree import Branch, Row
from ortview.core.trace import NONE
from ortview.render.blocks import Block, Column, Kind, Table

Values = dict[str, Any]  # of one row, by the keys of the columns
Runs = Sequence[int | None]  # for each side, the run in view

OPEN_ROWS = 14  # that a page shows at first
_MOST_ROWS = 3_000


class Tree:
    title = "module"  # of the first column
    empty = "Nothing matches the filter."
    worth_opening = 0.15  # of the whole tree's weight
    root: Row

    def columns(self, runs: Runs) -> list[Column]:
        raise NotImplementedError

    def values(self, row: Row, runs: Runs) -> Values:
        """Give a row's figures. `tone` colours the last one, and `session` is what it opens."""
        raise NotImplementedError

    def weight(self, row: Row) -> float:
        """Say how much a row matters. The tree opens along the heaviest rows."""
        return 0

    def details(self, row: Row, marks: Sequence[Mark], in_full: bool = False) -> list[Block]:
        """Describe a row, with the bar that is selected on each side."""
        return []

    def open_rows(
        self, opened: Collection[Row], run: int | None, top: Row | None = None
    ) -> list[Row]:
        """List the rows that are in view while some of them are open."""
        rows: list[Row] = []
        for row in (top or self.root).children(run):
            rows += [row, *self.open_rows(opened, run, row)] if row in opened else [row]
        return rows

    def _all_that_fit(self) -> set[Row]:
        opened: set[Row] = set()
        rows = [row for row in self.root.children(None) if isinstance(row, Branch)]
        for row in rows:  # it grows as it is read, so the levels open in turn
            if not row.is_leaf and len(rows) + len(row.branches) <= _MOST_ROWS:
                opened.add(row)
                rows += row.branches
        return opened

    def table(self, room: int, runs: Runs) -> Table:
        """Give the whole tree as a table. `is_open` marks the path that fits in `room` rows."""
        first_open = self.opening(room)[0]
        rows = self.open_rows(self._all_that_fit(), None)
        numbers: dict[Row | None, int] = {row: number for number, row in enumerate(rows)}
        records = [
            self.values(row, runs)
            | {
                "title": row.title,
                "depth": row.depth,
                "parent": numbers.get(row.parent, NONE),
                "is_open": row in first_open,
            }
            for row in rows
        ]
        row_of_node = []
        if isinstance(self.root, Branch):
            row_of_leaf = np.full(len(self.root.of.names) + 1, NONE)
            for number, row in enumerate(rows):
                assert isinstance(row, Branch)
                row_of_leaf[row.leaves] = number
            row_of_node = [row_of_leaf[leaf] for leaf in self.root.of.of_node]
        columns = [Column(self.title, "title", kind=Kind.TREE), *self.columns(runs)]
        frame = pl.DataFrame(records, infer_schema_length=None)
        return Table(columns if records else [], frame, self.empty, row_of_node=row_of_node)

    def _children_to_show(self, row: Row, room: int) -> Sequence[Row]:
        """Give a row's children, folded to fit, unless the folded row would be the largest."""
        if not isinstance(row, Branch):
            return row.children(None)
        row.fit_children(room)
        largest = max(row.branches, key=lambda child: child.size_us, default=None)
        return () if largest and largest.is_rest else row.branches

    def opening(self, room: int) -> tuple[set[Row], Row | None]:
        """Open the heaviest rows, while all the rows fit. Give them, and the row for the cursor."""
        if isinstance(self.root, Branch):
            self.root.fit_children(room)
        rows = list(self.root.children(None))
        opened: set[Row] = set()
        least, used = self.worth_opening * sum(map(self.weight, rows)), len(rows)
        waiting, cursor = sorted(rows, key=self.weight), max(rows, key=self.weight, default=None)
        while waiting:
            row = cursor if cursor in waiting else waiting[-1]
            waiting.remove(row)
            if row is not cursor and self.weight(row) <= least:
                continue
            children = self._children_to_show(row, room - used)
            # The heaviest top row may push rows out of view, if they matter little.
            below = rows[rows.index(row) + 1 :] if row is cursor and not row.depth else None
            is_first = below is not None and sum(map(self.weight, below)) < least / 3
            if children and (used + len(children) <= room or is_first):
                opened.add(row)
                used += len(children)
                waiting = sorted([*waiting, *children], key=self.weight)
                if row is cursor and isinstance(row, Branch):
                    heaviest = max(children, key=self.weight)
                    cursor = heaviest if self.weight(heaviest) > least else row
        return opened, cursor
