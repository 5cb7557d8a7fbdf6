"""The lanes of a timeline: an axis, module rows, and a row for each provider."""

from dataclasses import dataclass
from typing import Protocol

from textual import events
from textual.message import Message

from ortview.core.trace import NONE, Trace
from ortview.render.cells import Line, Theme
from ortview.timeline import tracks
from ortview.timeline.navigator import ZOOM_STEP, Marks
from ortview.timeline.tracks import Lane
from ortview.timeline.window import Window, run_window, visible_middle_us
from ortview.tui import paint
from ortview.tui.canvas import Canvas

GUTTER = 9


class Viewpoint(Protocol):
    """What lanes need to know to draw themselves."""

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


class Lanes(Canvas):
    @dataclass
    class Picked(Message):
        lanes: "Lanes"
        lane: Lane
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

    def fit_height(self, most: int) -> int:
        """An axis, the work lanes, and as many rows above them as there is room for."""
        trace = self.view.trace
        work, above = (
            len(tracks.work_lanes(trace)),
            (not self._one_run) + len(tracks.module_lanes(trace, self.view.run)),
        )
        return min(1 + work + above, max(most, min(1 + work, most + 4), 2))

    def shown(self, height: int) -> list[Lane]:
        trace, work = self.view.trace, tracks.work_lanes(self.view.trace)
        room = max(height - 1 - len(work), 0)
        session = [*filter(None, [tracks.session_lane(trace)])]
        modules = tracks.module_lanes(trace, self.view.run)
        if self._one_run and self.view.run is not None:
            own, session = run_window(trace, self.view.run), []
            modules, work = ([lane.only(own) for lane in lanes] for lanes in (modules, work))
        if room > len(modules) or self.view.is_on_session:
            return [*[*session, *modules][:room], *work]
        # With room for one row, the middle level, usually the layers, says the most.
        return [*(modules[:room] if room != 1 else modules[(len(modules) - 1) // 2 :][:1]), *work]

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
        lanes = self.shown(height)
        for number, lane in enumerate(lanes[: height - 1]):
            is_first_module = lane.kind == "module" and (
                not number or lanes[number - 1].kind != "module"
            )
            tone = "muted" if lane.kind in ("module", "session") else ""
            title = paint.gutter("modules" if is_first_module else lane.title, GUTTER, theme, tone)
            lines.append(
                [title, *paint.lane_line(view.trace, lane, view.window, cells, marks, theme)]
            )
        if len(lanes) > height - 1:
            lines[-1] = [
                theme.text(
                    f"and {len(lanes) - height + 2} more lanes: enlarge the terminal", "muted"
                )
            ]
        return lines

    @property
    def _cells(self) -> int:
        return max(self.size.width - GUTTER, 1)

    def on_click(self, event: events.Click) -> None:
        lanes, x = self.shown(self.size.height), event.x - GUTTER
        if not self._was_dragged and 0 < event.y <= len(lanes) and 0 <= x < self._cells:
            lane = lanes[event.y - 1]
            if (bar := int(lane.cells(self.view.window, self._cells)[1][x])) != NONE:
                self.post_message(self.Picked(self, lane, bar))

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
