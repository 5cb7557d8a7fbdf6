"""The tracks of a timeline under an axis, with the mouse's gestures on them."""

from dataclasses import dataclass
from typing import Protocol

from textual import events
from textual.message import Message

from ortview.core.trace import NONE, Trace
from ortview.render.cells import Line, Theme
from ortview.timeline import tracks
from ortview.timeline.navigator import Marks
from ortview.timeline.places import run_window, visible_middle_us
from ortview.timeline.track import Kind, Track
from ortview.timeline.viewport import ZOOM_STEP, Window
from ortview.tui import paint
from ortview.tui.canvas import Canvas

GUTTER = 9


class Viewpoint(Protocol):
    """What is in view."""

    @property
    def trace(self) -> Trace: ...
    @property
    def run(self) -> int | None: ...
    @property
    def window(self) -> Window: ...
    @property
    def origin_us(self) -> float: ...
    @property
    def is_on_session(self) -> bool: ...
    @property
    def marks(self) -> Marks: ...


class TrackView(Canvas):
    @dataclass
    class Picked(Message):
        view: "TrackView"
        track: Track
        bar: int

    @dataclass
    class Zoomed(Message):
        factor: float
        at_share: float  # of the width

    @dataclass
    class Panned(Message):
        share: float

    def __init__(self, view: Viewpoint, one_run: bool = False) -> None:
        """With `one_run`, other runs stay hidden even where the window reaches them."""
        super().__init__()
        self.view, self._one_run = view, one_run
        self._drag_x: int | None = None
        self._was_dragged = False

    def _outlines(self) -> tuple[list[Track], list[Track]]:
        """The session's track, unless only one run is shown, and those of the modules."""
        session = None if self._one_run else tracks.session_track(self.view.trace)
        return [session] if session else [], tracks.module_tracks(self.view.trace, self.view.run)

    def fit_height(self, most: int) -> int:
        """An axis, the tracks of work, and as many outlines above them as there is room for."""
        needed = 1 + len(tracks.work_tracks(self.view.trace))
        wanted = needed + sum(map(len, self._outlines()))
        return min(wanted, max(most, min(needed, most + 4), 2))

    def shown(self, height: int) -> list[Track]:
        (session, modules), work = self._outlines(), tracks.work_tracks(self.view.trace)
        room = max(height - 1 - len(work), 0)
        if room > len(modules) or self.view.is_on_session:
            outlines = [*session, *modules][:room]
        elif room == 1:
            outlines = [modules[(len(modules) - 1) // 2]]  # usually the layers, which say the most
        else:
            outlines = modules[:room]
        if self._one_run and self.view.run is not None:
            own = run_window(self.view.trace, self.view.run)
            return [track.only(own) for track in outlines + work]
        return outlines + work

    def draw(self, width: int, height: int, theme: Theme) -> list[Line]:
        view, cells = self.view, max(width - GUTTER, 1)
        marks = view.marks
        pointer_us = visible_middle_us(view.trace, marks.cursor, view.window)
        lines = [
            [
                paint.gutter("", GUTTER, theme),
                *paint.axis_line(view.window, view.origin_us, cells, pointer_us, theme),
            ]
        ]
        shown = self.shown(height)
        first_module = next((track for track in shown if track.kind is Kind.MODULE), None)
        for track in shown[: height - 1]:
            title = "modules" if track is first_module else track.title
            gutter = paint.gutter(title, GUTTER, theme, "muted" if track.is_outline else "")
            lines.append([gutter, *paint.track_line(track, view.window, cells, marks, theme)])
        if len(shown) > height - 1:
            more = len(shown) - height + 2
            lines[-1] = [theme.text(f"and {more} more tracks: enlarge the terminal", "muted")]
        return lines

    @property
    def _cells(self) -> int:
        return max(self.size.width - GUTTER, 1)

    def on_click(self, event: events.Click) -> None:
        shown, x = self.shown(self.size.height), event.x - GUTTER
        if not self._was_dragged and 0 < event.y <= len(shown) and 0 <= x < self._cells:
            track = shown[event.y - 1]
            if (bar := int(track.cells(self.view.window, self._cells)[1][x])) != NONE:
                self.post_message(self.Picked(self, track, bar))

    def _wheel(self, event: events.MouseEvent, factor: float) -> None:
        event.stop()
        self.post_message(self.Zoomed(factor, max(event.x - GUTTER + 0.5, 0) / self._cells))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event, ZOOM_STEP**-0.5)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event, ZOOM_STEP**0.5)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._drag_x, self._was_dragged = event.screen_x, False
        self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._drag_x is not None and event.screen_x != self._drag_x:
            self.post_message(self.Panned((self._drag_x - event.screen_x) / self._cells))
            self._drag_x, self._was_dragged = event.screen_x, True

    def on_mouse_up(self) -> None:
        self._drag_x = None
        self.release_mouse()
