"""Where a timeline stands: its run, window and cursor. No widgets here."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ortview.analysis.catalogue import matching
from ortview.analysis.latency import opening_run
from ortview.analysis.scope import Scope
from ortview.core.trace import NONE, Array
from ortview.timeline import tracks
from ortview.timeline.window import (
    Window,
    call_window,
    run_window,
    session_window,
    visible_middle_us,
)

ZOOM_STEP = 1.6
PAN_STEP = 0.15
CLOSE_UP = 3
# Beyond this many times a run's length, the view is of the session rather than of the run.
_RUN_VIEW = 1.5


@dataclass(frozen=True)
class Marks:
    """What stands out in a lane, and what recedes."""

    cursor: int = NONE  # a call
    nodes: Collection[int] = ()
    wanted: Array | None = None  # by node


class Navigator:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.trace = scope, scope.trace
        self.node_of: Array = self.trace.calls["node"].to_numpy()
        self._start_us: Array = self.trace.calls["start_us"].to_numpy()
        self.wanted: Array | None = None  # by node, while there is a filter
        self._numbers: Array = self.trace.calls["call"].to_numpy()
        self._rows: tuple[Window, Array] | None = None
        self.window = session_window(self.trace)
        self.run: int | None = None
        self.cursor = NONE
        self.select(scope)

    def select(self, scope: Scope) -> None:
        self.scope = scope
        if (run := opening_run(scope)) is not None:
            self.go_to(run)

    def set_filter(self, text: str) -> None:
        self.wanted = matching(self.trace, text).to_numpy() if text.strip() else None
        self._rows = None
        self._keep_cursor_in_view()

    @property
    def marks(self) -> Marks:
        return Marks(self.cursor, wanted=self.wanted)

    @property
    def is_on_session(self) -> bool:
        if self.run is None:
            return True
        own = run_window(self.trace, self.run)
        return self.window.span_us > _RUN_VIEW * own.span_us or not own.touches(self.window)

    @property
    def _is_on_whole_run(self) -> bool:
        return self.run is not None and self.window == run_window(self.trace, self.run)

    @property
    def origin_us(self) -> float:
        """What the axis counts from."""
        return (
            0
            if self.run is None or self.is_on_session
            else run_window(self.trace, self.run).start_us
        )

    def _passing(self, calls: Array) -> Array:
        return calls if self.wanted is None else calls[self.wanted[self.node_of[calls]]]

    def rows(self) -> Array:
        """The calls in the window that pass the filter, in order of start."""
        window = self.window
        if self._rows is None or self._rows[0] != window:
            first, last = np.searchsorted(self._start_us, np.ceil(window).astype(np.int64))
            # Calls that began before the window and reach into it: at most one a lane.
            inside = Window(window.start_us + 0.01, window.end_us)
            lanes = [lane for lane in tracks.work_lanes(self.trace) if lane.kind == "host"]
            reaching = [lane.item[bar] for lane in lanes for bar in lane.within(inside)[:1]]
            earlier = np.sort(np.array([call for call in reaching if call < first], np.int32))
            self._rows = window, self._passing(np.concatenate([earlier, self._numbers[first:last]]))
        return self._rows[1]

    def go_to(self, run: int, node: int | None = None) -> None:
        """A whole run, with the cursor on a node, or on the costliest call."""
        self.cursor = tracks.call_to_show(self.trace, run, node)
        self.run = run if self.cursor == NONE else self.trace.calls["run"][self.cursor]
        self.fit_run()

    def step_run(self, step: int) -> None:
        """The same node, at the same zoom, in another run."""
        if self.run is None:
            return
        run = min(max(self.run + step, 0), len(self.trace.runs) - 1)
        span_us = self.window.span_us
        is_zoomed = span_us < run_window(self.trace, self.run).span_us - 1
        self.go_to(run, None if self.cursor == NONE else int(self.node_of[self.cursor]))
        if self.run != run:
            self.go_to(run)
        elif is_zoomed and self.cursor != NONE:
            middle_us = call_window(self.trace, self.cursor).middle_us
            self.show(Window(middle_us - span_us / 2, middle_us + span_us / 2))

    def point_at(self, call: int) -> None:
        """Put the cursor on a call, and bring it into the window."""
        own, run = call_window(self.trace, call), self.trace.calls["run"][call]
        was_whole_run = self._is_on_whole_run
        self.cursor, self.run = call, run
        if call not in self.rows():
            span_us = self.window.span_us
            start_us = own.start_us - span_us * (
                PAN_STEP if own.start_us < self.window.start_us else 0.5
            )
            moved = Window(start_us, start_us + span_us).within(session_window(self.trace))
            self.window = run_window(self.trace, run) if was_whole_run else moved

    def step_cursor(self, step: int) -> None:
        """Past the edge of a zoomed window, the window follows; a whole run keeps the cursor."""
        rows = self.rows()
        among = rows if self._is_on_whole_run or abs(step) > 1 else self._passing(self._numbers)
        if len(among):
            now = (
                self.cursor
                if self.cursor != NONE
                else np.searchsorted(self._start_us, int(self.window.start_us))
            )
            position = int(np.searchsorted(among, among.dtype.type(now))) + step
            self.point_at(int(among[min(max(position, 0), len(among) - 1)]))

    def show(self, window: Window) -> None:
        self.window = window.within(session_window(self.trace))
        self._keep_cursor_in_view()

    def zoom(self, factor: float, about_us: float | None = None) -> None:
        if about_us is None:
            cursor_us = visible_middle_us(self.trace, self.cursor, self.window)
            about_us = self.window.middle_us if cursor_us is None else cursor_us
        self.show(self.window.zoomed(factor, about_us))

    def pan(self, share: float) -> None:
        self.show(self.window.shifted(share * self.window.span_us))

    def fit_run(self) -> None:
        if self.run is not None:
            self.window = run_window(self.trace, self.run)
            self._keep_cursor_in_view()

    def fit_cursor(self) -> None:
        if self.cursor != NONE:
            self.show(call_window(self.trace, self.cursor).around(CLOSE_UP))

    def _keep_cursor_in_view(self) -> None:
        rows = self.rows()
        if len(rows):
            position = min(int(np.searchsorted(rows, rows.dtype.type(self.cursor))), len(rows) - 1)
            self.cursor = int(rows[position])
            self.run = self.trace.calls["run"][self.cursor]
