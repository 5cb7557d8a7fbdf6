"""The tracks of a timeline under an axis."""

from typing import Protocol

from ortview.core.trace import Trace
from ortview.render.cells import Line, Theme
from ortview.timeline import tracks
from ortview.timeline.navigator import Marks
from ortview.timeline.places import run_window, visible_middle_us
from ortview.timeline.track import Kind, Track
from ortview.timeline.viewport import Window
from ortview.tui import paint
from ortview.tui.track_canvas import GUTTER, TrackCanvas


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


class TrackView(TrackCanvas):
    def __init__(self, view: Viewpoint, one_run: bool = False) -> None:
        """With `one_run`, other runs stay hidden even where the window reaches them."""
        super().__init__()
        self.view, self._one_run = view, one_run

    @property
    def time_window(self) -> Window:
        return self.view.window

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
