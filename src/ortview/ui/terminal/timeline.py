"""The state of any subject's timeline: its window, its open rows, its cursor and its selection."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ortview.analysis.profile.latency import opening_run
from ortview.analysis.timeline import tracks
from ortview.analysis.timeline.track import Mark, Track, TrackKind
from ortview.analysis.timeline.tree import Branch, CallRow, Row
from ortview.analysis.timeline.viewport import (
    CLOSE_UP,
    Viewport,
    Window,
    calls_in_run,
    run_window,
    session_window,
)
from ortview.core.errors import OrtviewError
from ortview.core.trace import NONE, Array
from ortview.views.filtering import wanted_nodes
from ortview.views.profile.colouring import node_colours, shared_colouring
from ortview.views.subject import Side, Subject

_AROUND_A_RUN = 1.02
_LIVE_SPAN_US = 60_000_000


class Lane(NamedTuple):
    title: str
    tracks: list[Track | None]  # one for each side

    @property
    def any_track(self) -> Track:
        return next(track for track in self.tracks if track is not None)


def _titles(row: Row) -> list[str]:
    return [one.title for one in row.line()]


class Timeline:
    """A comparison shows one run of each side, and counts the time from the starts of both."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.sides = subject, subject.sides()
        self.runs = [opening_run(side.scope) for side in self.sides]
        self.has_runs = any(run is not None for run in self.runs)
        self.colour_by = shared_colouring([side.scope for side in self.sides])
        self.shows_gauges = not self.has_runs
        self.has_moved = False
        self.marks: list[Mark] = []  # the selected bar of each side that has one
        self._room = 0  # for rows, which decides how many are open at first
        self._shifts_us = [0.0] * len(self.sides)
        self._lanes: tuple[Hashable, list[Lane]] = None, []
        self.fit_run()
        self.set_filter("")

    @property
    def _compares_runs(self) -> bool:
        return self.has_runs and len(self.sides) > 1

    def _run_window(self, side: int) -> Window:
        run, own = self.runs[side], self.sides[side]
        if own.length_us is not None:
            return Window(0, own.length_us)
        return session_window(own.scope.trace) if run is None else run_window(own.scope.trace, run)

    def window(self, side: int) -> Window:
        return self.viewport.window.shifted(self._shifts_us[side])

    @property
    def runs_in_view(self) -> list[int | None]:
        """Each side's run, or None once the window reaches beyond it."""
        window, run = self.viewport.window, self._run_window(0).around(_AROUND_A_RUN)
        is_within = run.start_us <= window.start_us and window.end_us <= run.end_us
        return self.runs if is_within or self._compares_runs else [None] * len(self.sides)

    def origin_us(self, side: int) -> float:
        """Give the time from which a side's axis counts."""
        return 0 if self.runs_in_view[side] is None else self._run_window(side).start_us

    def fit_run(self) -> None:
        runs = [self._run_window(side) for side in range(len(self.sides))]
        if self._compares_runs or not self.has_runs:
            self._shifts_us = [run.start_us for run in runs]
            self.viewport = Viewport(Window(0, max(run.span_us for run in runs)))
            if self.subject.is_live:
                self.viewport.show(Window(runs[0].end_us - _LIVE_SPAN_US, runs[0].end_us))
        else:
            self.viewport = Viewport(session_window(self.sides[0].scope.trace))
            self.viewport.show(runs[0])
        self._whole_run = self.viewport.window

    def fit_all(self) -> None:
        self.viewport.show(self.viewport.bounds)

    def _follow_window(self) -> None:
        """Make the run under the middle of the window the one on screen, once that is close."""
        window, trace = self.viewport.window, self.sides[0].scope.trace
        if self.runs_in_view[0] is None and self.runs[0] is not None:
            run = max(int(trace.runs["start_us"].search_sorted(int(window.middle_us))) - 1, 0)
            if run != self.runs[0] and window.span_us < 2 * run_window(trace, run).span_us:
                self.runs = [run]
                self._list_rows(self.row)

    def pan(self, share: float) -> None:
        self.viewport.pan(share)
        self._follow_window()

    def zoom(self, factor: float, at_share: float | None = None) -> None:
        """Zoom about a place in the window, or else about the selection if that is in view."""
        window = self.viewport.window
        about_us = self.viewport.time_at(0.5 if at_share is None else at_share)
        if at_share is None and self.marks:
            marked = self.marks[0].window.shifted(-self._shifts_us[self.marks[0].side])
            if marked.touches(window):
                about_us = min(max(marked.middle_us, window.start_us), window.end_us)
        self.viewport.zoom(factor, about_us)
        self._follow_window()

    def close_up(self) -> None:
        """Zoom to the selected bars, or else to the cursor's row. Both sides start together."""
        spans = {mark.side: mark.window for mark in self.marks}
        for side, run in enumerate(self.runs if self.row and not spans else ()):
            if self.row and (track := self.row.track(side, run)):
                spans[side] = Window(float(track.start_us[0]), float(track.end_us[-1]))
        if not spans:
            return
        self.fit_run()
        starts_us = {side: span.start_us - self._shifts_us[side] for side, span in spans.items()}
        start_us = starts_us[min(starts_us)]
        if self._compares_runs and len(spans) > 1:
            self._shifts_us[1] += starts_us[1] - start_us
        close = Window(start_us, start_us + max(span.span_us for span in spans.values()))
        if self.has_runs and self.viewport.window.touches(close):
            whole = Viewport(
                Window(self._whole_run.start_us, max(self._whole_run.end_us, close.end_us))
            )
            whole.show(close.around(CLOSE_UP if self.marks else _AROUND_A_RUN))
            self.viewport.show(whole.window)
        else:
            self.viewport.show(close.around(CLOSE_UP))

    def _tracks(self, side: Side, run: int | None) -> list[Track]:
        shown = tracks.work_tracks(side.scope.trace)
        if self.shows_gauges:
            shown = [*shown, *tracks.gauge_tracks(side.scope.trace), *side.gauges]
        shown = shown if run is None else tracks.of_run(shown, run)
        if self.has_runs and (wanted := wanted_nodes(side.scope, self.find)) is not None:
            shown = [track.take(np.append(wanted, False)[track.all_nodes]) for track in shown]
        return [*tracks.session_tracks(side.scope.trace), *shown] if run is None else shown

    def lanes(self) -> list[Lane]:
        """List the tracks above the tree. Under a filter, they keep only the nodes that pass."""
        key = *self.runs_in_view, self.shows_gauges, self.find
        if self._lanes[0] != key:
            lanes: list[Lane] = []
            for number, own in enumerate(map(self._tracks, self.sides, self.runs_in_view)):
                for track in own:
                    free = (
                        one
                        for one in lanes
                        if one.title == track.title and one.tracks[number] is None
                    )
                    if (lane := next(free, None)) is None:
                        lanes.append(lane := Lane(track.title, [None] * len(self.sides)))
                    lane.tracks[number] = track
            self._lanes = key, lanes
        return self._lanes[1]

    def colours(self, side: int) -> Array:
        return node_colours(self.sides[side].scope, self.colour_by)

    @property
    def row(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def is_open(self, row: Row) -> bool:
        return row in self._opened or row in self._revealed

    def _list_rows(self, cursor: Row | None) -> None:
        """List the open rows anew. The cursor goes to a row, or to the nearest one above it."""
        self.rows = self.tree.open_rows(self._opened | self._revealed, self.runs[0])
        line = [row for row in (cursor.line() if cursor else []) if row in self.rows]
        self.go_to_row(self.rows.index(line[-1]) if line else 0)

    def set_filter(self, text: str) -> None:
        self.find, self.tree = text, self.subject.tree(text)
        self._opened: set[Row] = set()
        self._revealed: set[Row] = set()  # open only while the selection is inside them
        self.open_to_fit(self._room)

    def open_to_fit(self, room: int) -> None:
        self._room, (self._opened, cursor) = room, self.tree.opening(room)
        self._list_rows(cursor)

    def go_to_row(self, number: int) -> None:
        """Move the cursor. On a node or a call, it selects the longest bar on each side."""
        self.cursor, self.marks = max(min(number, len(self.rows) - 1), 0), []
        row = self.row
        if isinstance(row, CallRow) or (isinstance(row, Branch) and row.is_leaf):
            for side, run in enumerate(self.runs):
                if track := row.track(side, run):
                    self.marks.append(
                        Mark(side, track, int((track.end_us - track.start_us).argmax()))
                    )

    def step(self, rows: int) -> None:
        self.has_moved = True
        self.go_to_row(self.cursor + rows)

    def toggle(self) -> bool:
        """Open or fold the cursor's row, and say whether it can be opened at all."""
        row, self.has_moved = self.row, True
        if row is None or not row.can_open(self.runs[0]):
            return False
        self._opened, self._revealed = (self._opened | self._revealed) ^ {row}, set()
        self._list_rows(row)
        return True

    def fold_parent(self) -> None:
        if self.row and self.row.depth:
            self._list_rows(self.row.parent)
            self.toggle()

    def go_to_run(self, runs: Sequence[int | None]) -> None:
        self.runs, self.has_moved = list(runs), True
        self.fit_run()
        self._list_rows(self.row)

    def _step_bar(self, step: int) -> None:
        """Select the next run that has nodes, in the row of one of an application's sessions."""
        side = self.marks[0].side if self.marks else len(self.sides) - 1
        track = self.row.track(side, None) if self.row else None
        if track is None or not len(bars := np.flatnonzero(track.runs != NONE)):
            raise OrtviewError("This row has no runs with nodes.")
        place = len(bars) - 1 if step < 0 else 0
        if self.marks:
            place = int(np.searchsorted(track.end_us[bars], self.marks[0].window.end_us)) + step
        self.select(Mark(side, track, int(bars[min(max(place, 0), len(bars) - 1)])))
        if not self.window(side).touches(self.marks[0].window):
            self.viewport.show(
                self.viewport.window.shifted(
                    self.marks[0].window.middle_us - self.window(side).middle_us
                )
            )

    def step_run(self, step: int) -> None:
        if not self.has_runs:
            self._step_bar(step)
            return
        runs: list[int | None] = []
        for side, run in zip(self.sides, self.runs, strict=True):
            among = (
                side.scope.node_runs if self._compares_runs else np.arange(len(side.scope.all_runs))
            )
            place = min(max(int(among.searchsorted(run or 0)) + step, 0), len(among) - 1)
            runs.append(int(among[place]) if len(among) else run)
        self.go_to_run(runs)

    def reveal(self, side: int, node: int, call: int = NONE) -> None:
        """Put the cursor on a node, and select one of its calls. By default that is the longest."""
        row = self.tree.root
        if not row.holds(side, node):
            raise OrtviewError("The tree has no row for that node. Escape clears the filter.")
        while isinstance(row, Branch) and row.branches:
            row = next(child for child in row.branches if child.holds(side, node))
        self._revealed, self.has_moved = set(row.line()[:-1]), True
        self._list_rows(row)
        if call != NONE:
            trace = self.sides[side].scope.trace
            own = Mark(side, tracks.of_calls(trace, trace.calls.slice(call, 1)), 0)
            self.marks = [own, *(mark for mark in self.marks if mark.side != side)]

    def select(self, mark: Mark) -> None:
        """Select exactly this bar, with its run and its row."""
        self.has_moved = True
        if self.has_runs and mark.run not in (NONE, self.runs[mark.side]):
            self.runs = [
                mark.run if side == mark.side else run for side, run in enumerate(self.runs)
            ]
        if mark.call != NONE and self.has_runs:
            node = int(mark.track.all_nodes[mark.bar])
            if not isinstance(self.row, CallRow) or self.row.call != mark.call:
                self.reveal(mark.side, node)
        elif self.has_runs:
            self.go_to_run(self.runs)
            return
        elif mark.track.kind is TrackKind.LATENCY:
            sessions = [self.tree.values(row, self.runs).get("session") for row in self.rows]
            self.cursor = sessions.index(mark.session) if mark.session in sessions else self.cursor
        self.marks = [
            mark,
            *(other for other in self.marks if other.side != mark.side and self.has_runs),
        ]

    def step_call(self, step: int) -> None:
        """Select the call that starts after the selected one, or before it."""
        side = self.marks[0].side if self.marks else 0
        run, root = self.runs[side], self.tree.root
        if run is None or not isinstance(root, Branch):
            return
        calls = calls_in_run(self.sides[side].scope.trace, run)
        calls = calls.filter(np.isin(calls["node"].to_numpy(), root.nodes(side)))
        place = int(calls["call"].search_sorted(self.marks[0].call)) + step if self.marks else 0
        if 0 <= place < len(calls):
            self.reveal(side, calls["node"][place], calls["call"][place])

    def continue_from(self, before: "Timeline") -> None:
        """Show what the timeline of an earlier state of the same subject showed."""
        self.colour_by, self.shows_gauges = before.colour_by, before.shows_gauges
        self._room = before._room
        self.set_filter(before.find)
        if before.has_moved:
            opened = [_titles(row) for row in before.rows if before.is_open(row)]
            self._opened, rows = set(), list(self.tree.root.children(None))
            for row in rows:  # it grows as rows open
                if _titles(row) in opened:
                    self._opened.add(row)
                    rows += row.children(before.runs[0])
            self.go_to_run(before.runs)
            same = (row for row in rows if before.row and _titles(row) == _titles(before.row))
            self._list_rows(next(same, None))
            self.marks = self.marks if self.has_runs else before.marks
        if before.viewport.window != before._whole_run:
            self.viewport.show(before.viewport.window)
