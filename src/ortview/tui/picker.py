"""Choose among the profiles in a folder."""

import time
from collections.abc import Callable
from typing import ClassVar

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from ortview.core import strings, units
from ortview.reader.folder import Entry, in_run_order
from ortview.tui.canvas import Hints
from ortview.tui.keys import in_order
from ortview.tui.request import Request
from ortview.tui.sheet import RowOf, SheetView
from ortview.views.blocks import Column, Heading, Kind, Table


class PickerScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = in_order(
        Binding("space", "mark", "Mark or unmark"),
        Binding("a", "mark_all", "Mark all, or none"),
        Binding("c", "compare", "Compare two marked files"),
    )

    def __init__(
        self, entries: list[Entry], request: Request, open_request: Callable[[Request], None]
    ) -> None:
        super().__init__()
        self._entries, self._request, self._open = entries, request, open_request
        self._marked: list[int] = []
        self._sheet = SheetView()

    def compose(self) -> ComposeResult:
        yield self._sheet
        yield Hints(self._hints)

    def _hints(self) -> list[tuple[str, str]]:
        opening = (
            f"open {len(self._marked)} as consecutive runs" if len(self._marked) > 1 else "open"
        )
        return [("enter", opening), ("space", "mark"), ("c", "compare two"), ("a", "mark all")]

    def on_mount(self) -> None:
        self._show()

    def _show(self) -> None:
        marked = set(self._marked)
        rows = pl.DataFrame(
            {
                "entry": range(len(self._entries)),
                "marked": [number in marked for number in range(len(self._entries))],
                "file": [strings.visible(entry.path.name) for entry in self._entries],
                "size_bytes": [entry.size_bytes for entry in self._entries],
                "modified_s": [entry.modified_s for entry in self._entries],
            }
        )
        columns = [
            Column("", "marked", lambda is_marked: "[x]" if is_marked else "[ ]", Kind.TEXT),
            Column("file", "file", kind=Kind.NAME),
            Column("size", "size_bytes", units.size),
            Column(
                "modified",
                "modified_s",
                lambda at_s: time.strftime("%Y-%m-%d %H:%M", time.localtime(at_s)),
            ),
        ]
        folder = str(self._entries[0].path.parent.resolve())
        heading = Heading(units.count(len(rows), "profile"), f"in {strings.tail(folder, 60)}")
        self._sheet.show([heading, Table(columns, rows, order=("modified_s", True))])
        self.query_one(Hints).redraw()

    @property
    def _current(self) -> int:
        row = self._sheet.current
        return int(row.value("entry")) if isinstance(row, RowOf) else 0

    def action_mark(self) -> None:
        current = self._current
        self._marked = (
            [n for n in self._marked if n != current]
            if current in self._marked
            else [*self._marked, current]
        )
        self._show()
        self._sheet.action_move(1)

    def action_mark_all(self) -> None:
        self._marked = [] if self._marked else list(range(len(self._entries)))
        self._show()

    @on(SheetView.Chosen)
    def _choose(self) -> None:
        entries = in_run_order(
            [self._entries[number] for number in self._marked or [self._current]]
        )
        self._open(self._request._replace(sources=[entry.path for entry in entries]))

    def action_compare(self) -> None:
        chosen = (
            list(dict.fromkeys([*self._marked, self._current]))
            if len(self._marked) == 1
            else self._marked
        )
        if len(chosen) != 2:
            self.notify("Mark two files with the space bar: first A, then B.")
            return
        sources = [self._entries[number].path for number in chosen]
        self._open(
            Request(
                list(sources), True, self._request.runs, self._request.runs, self._request.extras
            )
        )
