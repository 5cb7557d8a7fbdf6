"""The Timeline tab: runs, tracks, the waterfall and the detail pane, on one cursor and one zoom."""

from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from ortview.analysis import join
from ortview.core.trace import NONE
from ortview.timeline.navigator import Navigator
from ortview.timeline.places import call_to_show
from ortview.timeline.viewport import PAN_STEP, ZOOM_STEP, Window
from ortview.tui.canvas import Panel
from ortview.tui.keys import in_order
from ortview.tui.popup import Popup
from ortview.tui.run_strip import RunStrip
from ortview.tui.track_view import TrackView
from ortview.tui.waterfall import Waterfall
from ortview.views import detail
from ortview.views.blocks import Block

_TALL = 30
_AROUND = 5  # the usual lines of header, tabs and hints, so that the first layout is the last


class TimelinePane(Vertical, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = in_order(
        Binding("down,j", "step(1)", "Next call"),
        Binding("up,k", "step(-1)", "Previous call"),
        Binding("full_stop", "step_call(1)", "Next call, even a folded one"),
        Binding("comma", "step_call(-1)", "Previous call, even a folded one"),
        Binding("pagedown", "page(1)", "A page down"),
        Binding("pageup", "page(-1)", "A page up"),
        Binding("home", "step(-1_000_000_000)", "First call in view"),
        Binding("end", "step(1_000_000_000)", "Last call in view"),
        Binding("left,h,a", "pan(-1)", "Pan left"),
        Binding("right,l,d", "pan(1)", "Pan right"),
        Binding("plus,equals_sign,w", "zoom(-1)", "Zoom in"),
        Binding("minus,s", "zoom(1)", "Zoom out"),
        Binding("f", "fit_cursor", "Zoom to this call"),
        Binding("0", "fit_run", "Show the whole run"),
        Binding("z", "fit_session", "Show the whole session"),
        Binding("right_square_bracket", "step_run(1)", "Next run"),
        Binding("left_square_bracket", "step_run(-1)", "Previous run"),
        Binding("enter", "details", "All about this call"),
        Binding("i", "walk(True)", "Go to a producer"),
        Binding("o", "walk(False)", "Go to a consumer"),
        Binding("n", "walk_sideways", "Next producer or consumer"),
    )

    def __init__(self, navigator: Navigator) -> None:
        super().__init__()
        self.navigator = navigator
        self._runs, self._tracks = RunStrip(navigator), TrackView(navigator)
        self._waterfall, self._detail = (
            Waterfall(navigator),
            Panel(self._brief_details, id="detail"),
        )
        self._alternatives: list[int] = []  # the nodes that the last `i` or `o` could have reached

    def compose(self) -> ComposeResult:
        self._arrange(self.app.size.height - _AROUND)
        yield from (self._runs, self._tracks, self._waterfall, self._detail)

    def _details(self) -> list[Block]:
        navigator = self.navigator
        return [] if navigator.cursor == NONE else detail.view(navigator.scope, navigator.cursor)

    def _brief_details(self) -> list[Block]:
        return (
            self._details() if self.size.height >= _TALL else detail.run_together(self._details())
        )

    def on_resize(self, event: events.Resize) -> None:
        self._arrange(event.size.height)

    def _arrange(self, height: int) -> None:
        detail_lines = 7 if self.navigator.scope.graph else 5
        self._runs.styles.height = 2 if height >= _TALL else 1
        self._tracks.styles.height = self._tracks.fit_height(height * 3 // 10)
        self._detail.styles.height = detail_lines if height >= _TALL else 4

    def redraw(self) -> None:
        for canvas in (self._runs, self._tracks, self._waterfall, self._detail):
            canvas.redraw()

    def action_step(self, rows: int) -> None:
        self.navigator.step_row(rows)
        self.redraw()

    def action_step_call(self, step: int) -> None:
        self.navigator.step_cursor(step)
        self.redraw()

    def action_page(self, direction: int) -> None:
        self.action_step(direction * max(self._waterfall.size.height - 2, 2))

    def action_pan(self, direction: int) -> None:
        self.navigator.pan(direction * PAN_STEP)
        self.redraw()

    def action_zoom(self, direction: int) -> None:
        self.navigator.zoom(ZOOM_STEP**direction)
        self.redraw()

    def action_fit_cursor(self) -> None:
        self.navigator.fit_cursor()
        self.redraw()

    def action_fit_run(self) -> None:
        self.navigator.fit_run()
        self.redraw()

    def action_fit_session(self) -> None:
        self.navigator.show(self.navigator.viewport.bounds)
        self.redraw()

    def action_step_run(self, step: int) -> None:
        self.navigator.step_run(step)
        self.redraw()

    def action_details(self) -> None:
        if blocks := self._details():
            self.app.push_screen(Popup(blocks))

    def action_walk(self, upstream: bool) -> None:
        navigator, joined = self.navigator, join.join(self.navigator.scope)
        if joined is None:
            self.notify("A profile has no edges. Open it with --model MODEL.onnx to follow them.")
        elif navigator.cursor != NONE:
            self._alternatives = joined.neighbours(
                int(navigator.node_of[navigator.cursor]), upstream
            )
            self.action_walk_sideways()

    def action_walk_sideways(self) -> None:
        if not self._alternatives or self.navigator.run is None:
            self.notify("There is no node that way.", timeout=2)
            return
        node = self._alternatives[0]
        self._alternatives = [*self._alternatives[1:], node]
        self.navigator.point_at(call_to_show(self.navigator.trace, self.navigator.run, node))
        self.redraw()

    @on(RunStrip.Picked)
    def _pick_run(self, event: RunStrip.Picked) -> None:
        self.navigator.go_to(event.run)
        self.redraw()

    @on(TrackView.Picked)
    def _pick_bar(self, event: TrackView.Picked) -> None:
        """A call gets the cursor; a module or a run fills the window."""
        track, bar = event.track, event.bar
        if (call := int(track.call[bar])) != NONE:
            self.navigator.point_at(call)
        else:
            self.navigator.show(
                Window(float(track.start_us[bar]), float(track.end_us[bar])).around(1)
            )
        self.redraw()

    @on(TrackView.Zoomed)
    def _wheel(self, event: TrackView.Zoomed) -> None:
        self.navigator.zoom(event.factor, self.navigator.viewport.time_at(event.at_share))
        self.redraw()

    @on(TrackView.Panned)
    def _drag(self, event: TrackView.Panned) -> None:
        self.navigator.pan(event.share)
        self.redraw()

    @on(Waterfall.Picked)
    def _pick_call(self, event: Waterfall.Picked) -> None:
        self.navigator.point_at(event.call)
        self.redraw()

    @on(Waterfall.Unfolded)
    def _unfold(self, event: Waterfall.Unfolded) -> None:
        self.navigator.show(event.window.around(1))
        self.redraw()

    @on(Waterfall.Scrolled)
    def _scroll_calls(self, event: Waterfall.Scrolled) -> None:
        self.action_step(event.rows)
