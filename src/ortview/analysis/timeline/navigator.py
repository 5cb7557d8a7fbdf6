"""Where a timeline stands: its run, its window and its cursor."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ortview.analysis.profile.latency import opening_run
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline import tracks
from ortview.analysis.timeline.track import TrackKind
from ortview.analysis.timeline.viewport import (
    CLOSE_UP,
    PAN_STEP,
    Viewport,
    Window,
    call_to_show,
    call_window,
    run_window,
    session_window,
    visible_middle_us,
)
from ortview.core.cache import cached
from ortview.core.trace import NONE, Array, Trace

# A call of this share of the window keeps its row, even if the rows must then scroll.
_LARGE = 0.02
_FEWEST_TO_FOLD = 3
_MANY_CALLS = 20_000
# Beyond this many times a run's length, the view is of the session rather than of the run.
_RUN_VIEW = 1.5
_OF_CALLS = (TrackKind.HOST, TrackKind.LAYERS)


@cached
def _longest_calls(trace: Trace) -> Array:
    """A hundredth of them, in order of start."""
    dur_us = trace.calls["dur_us"].to_numpy()
    return np.flatnonzero(dur_us >= np.quantile(dur_us[:: len(dur_us) // _MANY_CALLS + 1], 0.99))


@cached
def time_before_us(trace: Trace) -> Array:
    """For each call, the self time of all before it."""
    return np.append(0, np.cumsum(trace.calls["self_us"].to_numpy()))


def unfolded(trace: Trace, calls: Array, window: Window, room: int, cursor: int) -> Array:
    """Positions in `calls`. With a row for each fold, they about fill `room` rows."""
    if len(calls) <= max(2 * room, _FEWEST_TO_FOLD):
        return np.arange(len(calls))
    candidates = calls
    if len(calls) > _MANY_CALLS:
        longest = _longest_calls(trace)
        first, last = np.searchsorted(longest, [calls[-1] - len(calls), calls[-1]])
        within = longest[first:last]
        candidates = within if len(within) > room else calls
    dur_us = trace.calls["dur_us"].to_numpy()[candidates]
    count = max((room - 1) // 2, int(np.count_nonzero(dur_us >= _LARGE * window.span_us)), 1)
    count = min(count, len(candidates) - 1)
    kept = np.append(candidates[np.argpartition(-dur_us, count)[:count]], cursor)
    places = np.unique(np.minimum(np.searchsorted(calls, kept.astype(calls.dtype)), len(calls) - 1))
    # A fold of one call would save nothing.
    edges = np.concatenate([[-1], places, [len(calls)]])
    return np.union1d(places, edges[:-1][np.diff(edges) == 2] + 1)


@dataclass(frozen=True)
class Marks:
    """What stands out in a track, and what recedes."""

    cursor: int = NONE  # a call
    nodes: Collection[int] = ()
    wanted: Array | None = None  # by node
    colours: Array | None = None  # by node, in place of the track's own


class Navigator:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.trace = scope, scope.trace
        self.node_of: Array = self.trace.calls["node"].to_numpy()
        self._start_us: Array = self.trace.calls["start_us"].to_numpy()
        self.wanted: Array | None = None  # by node, while there is a filter
        self._numbers: Array = self.trace.calls["call"].to_numpy()
        self._rows: tuple[Window, Array] | None = None
        self.viewport = Viewport(session_window(self.trace))
        self.run: int | None = None
        self.cursor = NONE
        self.colours: Array | None = None  # by node
        self.room = 1 << 30  # rows, beyond which short calls are folded
        self.select(scope)

    def select(self, scope: Scope) -> None:
        self.scope = scope
        if (run := opening_run(scope)) is not None:
            self.go_to(run)

    def set_filter(self, wanted: Array | None) -> None:
        self.wanted = wanted
        self._rows = None
        self._keep_cursor_in_view()

    @property
    def window(self) -> Window:
        return self.viewport.window

    @property
    def marks(self) -> Marks:
        return Marks(self.cursor, wanted=self.wanted, colours=self.colours)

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
        if self.run is None or self.is_on_session:
            return 0
        return run_window(self.trace, self.run).start_us

    def _passing(self, calls: Array) -> Array:
        return calls if self.wanted is None else calls[self.wanted[self.node_of[calls]]]

    def rows(self) -> Array:
        """The calls in the window that pass the filter, in order of start."""
        window = self.window
        if self._rows is None or self._rows[0] != window:
            first, last = np.searchsorted(self._start_us, np.ceil(window).astype(np.int64))
            # Calls that began before the window and reach into it: at most one a track.
            inside = Window(window.start_us + 0.01, window.end_us)
            hosts = [track for track in tracks.work_tracks(self.trace) if track.kind in _OF_CALLS]
            reaching = [track.call[bar] for track in hosts for bar in track.within(inside)[:1]]
            earlier = np.sort(np.array([call for call in reaching if call < first], np.int32))
            self._rows = window, self._passing(np.concatenate([earlier, self._numbers[first:last]]))
        return self._rows[1]

    def unfolded(self) -> Array:
        """The positions in `rows` that are listed singly. A filter lists all that it finds."""
        if self.wanted is not None:
            return np.arange(len(self.rows()))
        return unfolded(self.trace, self.rows(), self.window, self.room, self.cursor)

    def step_row(self, step: int) -> None:
        """To another call that is listed singly, past the folded ones."""
        listed = self.rows()[self.unfolded()] if self.wanted is None else self.rows()
        position = int(np.searchsorted(listed, listed.dtype.type(self.cursor)))
        wanted = min(max(position + step, 0), len(listed) - 1)
        is_to_an_end = abs(step) > len(self.rows())
        if len(listed) == len(self.rows()) or wanted == position or is_to_an_end:
            self.step_cursor(step)
        else:
            self.point_at(int(listed[wanted]))

    def go_to(self, run: int, node: int | None = None) -> None:
        """A whole run, with the cursor on a node, or on the costliest call."""
        self.cursor = call_to_show(self.trace, run, node)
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
            self.viewport.centre_on(call_window(self.trace, self.cursor).middle_us, span_us)
            self._keep_cursor_in_view()

    def point_at(self, call: int) -> None:
        """Put the cursor on a call, and bring it into the window."""
        own, run = call_window(self.trace, call), self.trace.calls["run"][call]
        was_whole_run = self._is_on_whole_run
        self.cursor, self.run = call, run
        if call in self.rows():
            return
        if was_whole_run:
            self.viewport.show(run_window(self.trace, run))
            return
        span_us = self.window.span_us
        lead = PAN_STEP if own.start_us < self.window.start_us else 0.5
        self.viewport.show(Window(0, span_us).shifted(own.start_us - lead * span_us))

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
        self.viewport.show(window)
        self._keep_cursor_in_view()

    def zoom(self, factor: float, about_us: float | None = None) -> None:
        if about_us is None:
            cursor_us = visible_middle_us(self.trace, self.cursor, self.window)
            about_us = self.window.middle_us if cursor_us is None else cursor_us
        self.viewport.zoom(factor, about_us)
        self._keep_cursor_in_view()

    def pan(self, share: float) -> None:
        self.viewport.pan(share)
        self._keep_cursor_in_view()

    def fit_run(self) -> None:
        if self.run is not None:
            self.show(run_window(self.trace, self.run))

    def fit_cursor(self) -> None:
        if self.cursor != NONE:
            self.show(call_window(self.trace, self.cursor).around(CLOSE_UP))

    def _keep_cursor_in_view(self) -> None:
        rows = self.rows()
        if len(rows):
            position = min(int(np.searchsorted(rows, rows.dtype.type(self.cursor))), len(rows) - 1)
            self.cursor = int(rows[position])
            self.run = self.trace.calls["run"][self.cursor]
