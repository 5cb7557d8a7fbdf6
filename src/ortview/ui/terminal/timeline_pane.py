"""Any subject's timeline: its tracks under their axis, and the keys and gestures that move it."""

from collections.abc import Callable

from ortview.analysis.timeline.tracks import gauge_tracks
from ortview.analysis.timeline.viewport import PAN_STEP, ZOOM_STEP
from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.core.trace import NONE
from ortview.render.cells import Line, flow
from ortview.ui.terminal import paint
from ortview.ui.terminal.frame import Key, Pane
from ortview.ui.terminal.timeline import Axis, Timeline, TimelineLine, TrackLine

GUTTER = 9


class TimelinePane(Pane):
    def __init__(self, timeline: Timeline, on_pick: Callable[[str, int], None]) -> None:
        self.timeline, self._on_pick = timeline, on_pick

    def keys(self) -> list[Key]:
        timeline = self.timeline
        gauges = [Key("m", "Show or hide the thread and memory tracks", self._switch_gauges)]
        return [
            *(gauges if timeline.shows_gauges is not None else []),
            Key("left,h,a", "Pan left", lambda: timeline.pan(-PAN_STEP)),
            Key("right,l,d", "Pan right", lambda: timeline.pan(PAN_STEP)),
            Key("plus,equals_sign,w", "Zoom in", lambda: timeline.zoom(1 / ZOOM_STEP)),
            Key("minus,s", "Zoom out", lambda: timeline.zoom(ZOOM_STEP)),
            Key("f", "Zoom to the selection", timeline.close_up),
            Key("0", "Show the whole run", timeline.fit_run),
            Key("z", "Show everything", timeline.fit_all),
            Key("right_square_bracket", "Next run", lambda: timeline.step_run(1)),
            Key("left_square_bracket", "Previous run", lambda: timeline.step_run(-1)),
        ]

    def _switch_gauges(self) -> None:
        navigator = self.timeline.navigator
        if navigator and not gauge_tracks(navigator.trace):
            raise OrtviewError("This profile has no thread-pool or memory statistics.")
        self.timeline.shows_gauges = not self.timeline.shows_gauges

    @property
    def _gutter(self) -> int:
        return max(min(self.timeline.title_cells + 1, self.width // 5), GUTTER)

    @property
    def _cells(self) -> int:
        return max(self.width - self._gutter, 1)

    def _painted(self, line: TimelineLine) -> Line:
        theme, left, cells = self.theme, self._gutter, self._cells
        if isinstance(line, Axis):
            axis = paint.axis_line(line.window, line.origin_us, cells, line.pointer_us, theme)
            return [paint.gutter("", left, theme), *axis]
        if isinstance(line, TrackLine):
            title = line.title if left == GUTTER else strings.tail(line.title, left - 1)
            bars = paint.track_line(line.track, line.window, cells, line.marks, theme)
            return [paint.gutter(title, left, theme, line.tone), *bars]
        return flow([theme.line(phrase) for phrase in line.items], self.width)[0]

    def draw(self) -> list[Line]:
        lines = self.timeline.lines(self.height)
        painted = list(map(self._painted, lines[: self.height]))
        if len(lines) > self.height:
            more = len(lines) - self.height + 1
            painted[-1] = [
                self.theme.text(f"Enlarge the terminal to see {more} more tracks.", "muted")
            ]
        return painted

    def click(self, x: int, y: int, count: int) -> None:
        lines, cell = self.timeline.lines(self.height), x - self._gutter
        line = lines[y] if y < len(lines) else None
        if isinstance(line, TrackLine) and 0 <= cell < self._cells:
            bar = int(line.track.cells(line.window, self._cells)[1][cell])
            if bar != NONE and (row := self.timeline.pick(line, bar)):
                self._on_pick(*row)

    def wheel(self, x: int, steps: int) -> None:
        self.timeline.zoom(ZOOM_STEP ** (steps / 2), max(x - self._gutter + 0.5, 0) / self._cells)

    def drag(self, cells: int) -> None:
        self.timeline.pan(cells / self._cells)
