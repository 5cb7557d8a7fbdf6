"""The timeline of one program or of two: a lane for each session's runs, with their nodes."""

import numpy as np

from ortview.analysis.application.lanes import runs_in
from ortview.analysis.timeline.track import Track, TrackKind
from ortview.analysis.timeline.viewport import CLOSE_UP, Viewport, Window
from ortview.render.blocks import Phrases, Span
from ortview.ui.terminal.timeline import Axis, Timeline, TimelineLine, TrackLine
from ortview.views.subject import Side, TableValues

# Where a lane has one line, its nodes replace its runs once a run fills this share of the width.
_CLOSE_UP = 0.4
_AROUND_A_RUN = 1.1


class LaneTimeline(Timeline):
    def __init__(self, sides: list[Side]) -> None:
        self._sides = sides
        whole = Window(0, max(side.length_us or 1 for side in sides))
        self._viewports = [Viewport(whole) for _ in sides]
        self._session: int | None = None  # under the table's cursor
        self.title_cells = max(len(lane.runs.title) for side in sides for lane in side.lanes)
        self._frame_lines = 1 if len(sides) == 1 else 2  # an axis, and a title

    @property
    def viewports(self) -> list[Viewport]:
        return self._viewports

    def _height(self, side: Side, with_nodes: bool) -> int:
        nodes = sum(lane.nodes is not None for lane in side.lanes) if with_nodes else 0
        return self._frame_lines + len(side.lanes) + nodes

    def height(self, screen_lines: int) -> int:
        most, count = screen_lines * 2 // 5, len(self._sides)
        with_nodes = count * max(self._height(side, True) for side in self._sides)
        if with_nodes <= most:
            return with_nodes
        plain = max(self._height(side, False) for side in self._sides)
        return count * min(plain, max(most // count, self._frame_lines + 2))

    def _is_close_up(self, runs: Track, viewport: Viewport) -> bool:
        window, bars = viewport.window, runs.within(viewport.window)
        lengths_us = runs.end_us[bars.start : bars.stop] - runs.start_us[bars.start : bars.stop]
        return window != viewport.bounds and bool(np.any(lengths_us >= _CLOSE_UP * window.span_us))

    def _track_lines(self, number: int, height: int) -> list[TrackLine]:
        side, viewport, lines = self._sides[number], self._viewports[number], []
        for lane in side.lanes:
            tone = "accent" if lane.opens is not None and lane.opens == self._session else ""
            line = TrackLine(
                lane.runs.title, lane.runs, viewport.window, lane.marks, tone, number, lane.opens
            )
            if lane.nodes is not None and height >= self._height(side, True):
                lines += [line, line._replace(title="  nodes", track=lane.nodes, tone="muted")]
            elif lane.nodes is not None and self._is_close_up(lane.runs, viewport):
                lines.append(line._replace(track=lane.nodes))
            else:
                lines.append(line)
        # The lane under the cursor stays in view.
        room = height - self._frame_lines
        own = next((n for n, line in enumerate(lines) if line.opens == self._session), 0)
        return lines[max(own - room + 1, 0) :][:room]

    def lines(self, height: int) -> list[TimelineLine]:
        lines: list[TimelineLine] = []
        for number, side in enumerate(self._sides):
            tracks = self._track_lines(number, height // len(self._sides))
            if len(self._sides) > 1:
                title = [[Span(side.name, "strong")]]
                if len(tracks) < len(side.lanes):
                    shown = f"{len(tracks)} of {len(side.lanes)} lanes; select a session to see it"
                    title.append([Span(shown, "muted")])
                lines.append(Phrases(title))
            lines += [Axis(self._viewports[number].window, 0), *tracks]
        return lines

    def follow(self, row: TableValues) -> None:
        self._session = row.get("session", self._session)

    def _next_run(self, side: Side, viewport: Viewport, step: int) -> Window | None:
        spans = [runs_in(lane.runs) for lane in side.lanes if lane.opens == self._session]
        if self._session is None or not sum(map(len, spans)):
            return None
        start_us = np.concatenate([track.start_us for track in spans])
        end_us = np.concatenate([track.end_us for track in spans])
        order, window = np.argsort(start_us), viewport.window
        place = 0 if step > 0 else len(order) - 1
        if window != viewport.bounds:
            place = int(np.abs((start_us + end_us)[order] / 2 - window.middle_us).argmin())
            if window.touches(Window(start_us[order[place]], end_us[order[place]])):
                place = min(max(place + step, 0), len(order) - 1)
        return Window(float(start_us[order[place]]), float(end_us[order[place]]))

    def step_run(self, step: int) -> None:
        """To the session's next run on each side, both starting at the same place."""
        sides = zip(self._sides, self._viewports, strict=True)
        runs = [self._next_run(side, viewport, step) for side, viewport in sides]
        if known := [run for run in runs if run]:
            length_us = max(run.span_us for run in known)
            for run, viewport in zip(runs, self._viewports, strict=True):
                start_us = (run or known[0]).start_us
                viewport.show(Window(start_us, start_us + length_us).around(_AROUND_A_RUN))

    def pick(self, line: TrackLine, bar: int) -> tuple[str, int] | None:
        track = line.track
        own = Window(float(track.start_us[bar]), float(track.end_us[bar]))
        for viewport in self._viewports:
            viewport.show(own.around(CLOSE_UP if track.kind is TrackKind.HOST else _AROUND_A_RUN))
        child = line.opens
        for lane in self._sides[line.side].lanes:
            if lane.runs is track and lane.opens_by_label is not None:
                child = int(lane.children(track)[bar])
        if child is None:
            return None
        self._session = child
        return "session", child
