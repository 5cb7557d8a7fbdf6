"""An application's lanes under an axis: each session's runs, and their nodes."""

from typing import NamedTuple

import numpy as np

from ortview.applications.application import App
from ortview.applications.lanes import lanes, nodes_within
from ortview.core import strings
from ortview.render.cells import Line, Theme
from ortview.timeline.navigator import Marks
from ortview.timeline.track import Track
from ortview.timeline.viewport import Viewport, Window
from ortview.tui import paint
from ortview.tui.track_canvas import GUTTER, TrackCanvas
from ortview.views import application
from ortview.views.colouring import default_colouring, node_colours

# Where a lane has one line, its nodes replace its runs once a run fills this share of the width.
_CLOSE_UP = 0.4


class LaneRows(NamedTuple):
    session: int | None
    runs: Track
    nodes: Track | None = None
    marks: Marks = Marks()


def lane_rows(app: App) -> list[LaneRows]:
    found = []
    for lane in lanes(app):
        rows = LaneRows(lane.session, application.coloured(lane))
        if lane.session is not None and (scope := app.sessions[lane.session].scope):
            rows = rows._replace(
                nodes=nodes_within(app.sessions[lane.session], lane.track),
                marks=Marks(colours=node_colours(scope, default_colouring(scope))),
            )
        found.append(rows)
    return found


class LaneView(TrackCanvas):
    def __init__(self, app: App, rows: list[LaneRows]) -> None:
        super().__init__()
        self.lanes = rows
        self.viewport = Viewport(Window(0, max(app.wall_us, 1)))
        self.session: int | None = None  # under the cursor

    @property
    def gutter_cells(self) -> int:
        longest = max(len(lane.runs.title) for lane in self.lanes)
        return max(min(longest + 1, self.size.width // 5), GUTTER)

    @property
    def time_window(self) -> Window:
        return self.viewport.window

    @property
    def _height_with_nodes(self) -> int:
        return 1 + len(self.lanes) + sum(lane.nodes is not None for lane in self.lanes)

    def fit_height(self, most: int) -> int:
        if self._height_with_nodes <= most:
            return self._height_with_nodes
        return min(1 + len(self.lanes), max(most, 3))

    def _is_close_up(self, runs: Track) -> bool:
        window, bars = self.time_window, runs.within(self.time_window)
        lengths_us = (runs.end_us - runs.start_us)[bars.start : bars.stop]
        is_zoomed = window != self.viewport.bounds
        return is_zoomed and bool(np.any(lengths_us >= _CLOSE_UP * window.span_us))

    def _lines(self, height: int) -> list[tuple[LaneRows, Track]]:
        lines = []
        for lane in self.lanes:
            if lane.nodes is not None and height >= self._height_with_nodes:
                lines += [(lane, lane.runs), (lane, lane.nodes)]
            elif lane.nodes is not None and self._is_close_up(lane.runs):
                lines.append((lane, lane.nodes))
            else:
                lines.append((lane, lane.runs))
        # The lane under the cursor stays in view.
        own = next((n for n, (lane, _) in enumerate(lines) if lane.session == self.session), 0)
        return lines[max(own - height + 2, 0) :][: height - 1]

    def shown(self, height: int) -> list[Track]:
        return [track for _, track in self._lines(height)]

    def session_of(self, track: Track) -> int | None:
        return next(lane.session for lane in self.lanes if track in (lane.runs, lane.nodes))

    def draw(self, width: int, height: int, theme: Theme) -> list[Line]:
        left, window = self.gutter_cells, self.time_window
        cells = max(width - left, 1)
        lines = [[paint.gutter("", left, theme), *paint.axis_line(window, 0, cells, None, theme)]]
        above = None
        for lane, track in self._lines(height):
            if lane is above:
                title = paint.gutter("  nodes", left, theme)
            else:
                is_current = lane.session is not None and lane.session == self.session
                name = strings.tail(strings.visible(lane.runs.title), left - 1)
                title = paint.gutter(name, left, theme, "accent" if is_current else "")
            lines.append([title, *paint.track_line(track, window, cells, lane.marks, theme)])
            above = lane
        return lines
