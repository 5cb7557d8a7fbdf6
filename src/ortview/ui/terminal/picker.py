"""Choose among the profiles in a folder."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from ortview.core import strings, units
from ortview.reader.folder import Entry, in_run_order
from ortview.render.blocks import Column, Heading, Kind, Table
from ortview.render.cells import Theme
from ortview.ui.terminal.frame import FrameScreen, Key, Layout
from ortview.ui.terminal.panes import Hints
from ortview.ui.terminal.sheet import SheetPane


class PickerScreen(FrameScreen):
    def __init__(
        self, entries: Sequence[Entry], open_files: Callable[[list[Path], bool], None]
    ) -> None:
        super().__init__()
        self._entries, self._open = entries, open_files
        self._marked: list[int] = []
        self._sheet, self._hint_line = SheetPane(on_choice=self._choose), Hints(self._hints)
        self._show()

    def panes(self, width: int, height: int, theme: Theme) -> Layout:
        return [(self._sheet, height - 1), (self._hint_line, 1)]

    def key_groups(self) -> dict[str, list[Key]]:
        marking = [
            Key("space", "Mark or unmark", self._mark),
            Key("a", "Mark all, or none", self._mark_all),
            Key("c", "Compare two marked files", self._compare),
        ]
        return {"Keys": [*marking, *self._sheet.keys()]}

    def _hints(self) -> list[tuple[str, str]]:
        opening = (
            f"open {len(self._marked)} as consecutive runs" if len(self._marked) > 1 else "open"
        )
        return [("enter", opening), ("space", "mark"), ("c", "compare two"), ("a", "mark all")]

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

    @property
    def _current(self) -> int:
        return int(self._sheet.current["entry"])

    def _mark(self) -> None:
        current = self._current
        self._marked = (
            [n for n in self._marked if n != current]
            if current in self._marked
            else [*self._marked, current]
        )
        self._show()
        self._sheet.move(1)

    def _mark_all(self) -> None:
        self._marked = [] if self._marked else list(range(len(self._entries)))
        self._show()

    def _choose(self) -> None:
        entries = in_run_order(
            [self._entries[number] for number in self._marked or [self._current]]
        )
        paths = [entry.path for entry in entries]
        self._open(paths, True)

    def _compare(self) -> None:
        chosen = (
            list(dict.fromkeys([*self._marked, self._current]))
            if len(self._marked) == 1
            else self._marked
        )
        if len(chosen) != 2:
            self.notify("Mark two files with the space bar: first A, then B.")
            return
        sources = [self._entries[number].path for number in chosen]
        self._open(sources, False)
