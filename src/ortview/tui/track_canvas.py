"""What all views of tracks share: the mouse's gestures on them."""

from dataclasses import dataclass

from textual import events
from textual.message import Message

from ortview.core.trace import NONE
from ortview.timeline.track import Track
from ortview.timeline.viewport import ZOOM_STEP, Window
from ortview.tui.canvas import Canvas

GUTTER = 9


class TrackCanvas(Canvas):
    """An axis, and then a line for each track."""

    @dataclass
    class Picked(Message):
        view: "TrackCanvas"
        track: Track
        bar: int

    @dataclass
    class Zoomed(Message):
        factor: float
        at_share: float  # of the width

    @dataclass
    class Panned(Message):
        share: float

    def __init__(self) -> None:
        super().__init__()
        self._drag_x: int | None = None
        self._was_dragged = False

    @property
    def gutter_cells(self) -> int:
        return GUTTER

    @property
    def time_window(self) -> Window:
        raise NotImplementedError

    def shown(self, height: int) -> list[Track]:
        raise NotImplementedError

    @property
    def _cells(self) -> int:
        return max(self.size.width - self.gutter_cells, 1)

    def on_click(self, event: events.Click) -> None:
        shown, x = self.shown(self.size.height), event.x - self.gutter_cells
        if not self._was_dragged and 0 < event.y <= len(shown) and 0 <= x < self._cells:
            track = shown[event.y - 1]
            if (bar := int(track.cells(self.time_window, self._cells)[1][x])) != NONE:
                self.post_message(self.Picked(self, track, bar))

    def _wheel(self, event: events.MouseEvent, factor: float) -> None:
        event.stop()
        self.post_message(
            self.Zoomed(factor, max(event.x - self.gutter_cells + 0.5, 0) / self._cells)
        )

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
