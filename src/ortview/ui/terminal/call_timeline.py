"""The timeline of one profile, whose cursor is on a call."""

from collections.abc import Sequence

from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline import tracks
from ortview.analysis.timeline.navigator import Navigator
from ortview.analysis.timeline.track import Track
from ortview.analysis.timeline.tracks import gauge_tracks
from ortview.analysis.timeline.viewport import Viewport, Window, run_at, visible_middle_us
from ortview.core.trace import NONE
from ortview.ui.terminal.timeline import (
    Axis,
    Timeline,
    TimelineLine,
    TrackLine,
    fitting_modules,
    track_lines,
    wanted_height,
)
from ortview.views.profile.colouring import ColourBy, default_colouring, node_colours


class CallTimeline(Timeline):
    navigator: Navigator
    colourings = tuple(ColourBy)
    shows_gauges = False

    def __init__(self, scope: Scope) -> None:
        self.navigator = navigator = Navigator(scope)
        session = tracks.session_track(navigator.trace)
        self._session = [session] if session else []
        tracks.module_tracks(navigator.trace, navigator.run)
        self.recolour(default_colouring(scope))

    @property
    def viewports(self) -> list[Viewport]:
        return [self.navigator.viewport]

    def recolour(self, by: ColourBy) -> None:
        self.colour_by, navigator = by, self.navigator
        navigator.colours = None if by is ColourBy.PROVIDER else node_colours(navigator.scope, by)

    @property
    def _gauges(self) -> list[Track]:
        return gauge_tracks(self.navigator.trace) if self.shows_gauges else []

    def height(self, screen_lines: int) -> int:
        navigator, most = self.navigator, (screen_lines - 5) * 3 // 10
        return wanted_height(navigator.trace, navigator.run, len(self._session), most) + len(
            self._gauges
        )

    def lines(self, height: int) -> list[TimelineLine]:
        navigator, trace = self.navigator, self.navigator.trace
        modules, work = tracks.module_tracks(trace, navigator.run), tracks.work_tracks(trace)
        room = max(height - 1 - len(work) - len(self._gauges), 0)
        outlines = fitting_modules(modules, room)
        if room > len(modules) or navigator.is_on_session:
            outlines = [*self._session, *modules][:room]
        pointer_us = visible_middle_us(trace, navigator.cursor, navigator.window)
        return [
            Axis(navigator.window, navigator.origin_us, pointer_us),
            *track_lines(outlines + work + self._gauges, navigator.window, navigator.marks),
        ]

    def pan(self, share: float) -> None:
        self.navigator.pan(share)

    def zoom(self, factor: float, at_share: float | None = None) -> None:
        about_us = None if at_share is None else self.navigator.viewport.time_at(at_share)
        self.navigator.zoom(factor, about_us)

    def fit_all(self) -> None:
        self.navigator.show(self.navigator.viewport.bounds)

    def fit_run(self) -> None:
        self.navigator.fit_run()

    def close_up(self) -> None:
        self.navigator.fit_cursor()

    def step_run(self, step: int) -> None:
        self.navigator.step_run(step)

    def go_to_runs_at(self, instants_us: Sequence[float]) -> None:
        if instants_us and len(self.navigator.trace.runs):
            self.navigator.go_to(run_at(self.navigator.trace, instants_us[0]))

    def pick(self, line: TrackLine, bar: int) -> None:
        """A call gets the cursor. A module or a run fills the window."""
        track = line.track
        if (call := int(track.call[bar])) != NONE:
            self.navigator.point_at(call)
        else:
            self.navigator.show(
                Window(float(track.start_us[bar]), float(track.end_us[bar])).around(1)
            )
