"""A program's sessions on one clock. Enter opens one as a profile."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ortview.applications.application import App
from ortview.timeline.track import Kind
from ortview.timeline.viewport import CLOSE_UP, PAN_STEP, ZOOM_STEP, Window
from ortview.tui.canvas import Panel
from ortview.tui.keys import in_order
from ortview.tui.lane_view import LaneRows, LaneView, lane_rows
from ortview.tui.messages import OpenProfile
from ortview.tui.sheet import Place, RowOf, SheetView
from ortview.tui.tabbed import TabbedScreen
from ortview.views import application
from ortview.views.blocks import Block

SESSIONS, FUNCTIONS, FINDINGS = _TABS = ("Sessions", "Functions", "Findings")
_AROUND_A_RUN = 1.1


def prepare_application(app: App) -> Callable[[], "ApplicationScreen"]:
    """Do the slow work, on the loading thread, and return a function that makes the screen."""
    application.sessions_table(app)
    header, rows = application.header(app), lane_rows(app)
    return lambda: ApplicationScreen(app, header, rows)


class ApplicationScreen(TabbedScreen):
    TABS = _TABS
    AUTO_FOCUS = "SheetView"
    BINDINGS: ClassVar[list[BindingType]] = in_order(
        *(Binding(str(n), f"tab('{name}')", f"{name} tab") for n, name in enumerate(_TABS, 1)),
        Binding("left,h,a", "pan(-1)", "Pan left"),
        Binding("right,l,d", "pan(1)", "Pan right"),
        Binding("plus,equals_sign,w", "zoom(-1)", "Zoom in"),
        Binding("minus", "zoom(1)", "Zoom out"),
        Binding("0,z", "fit_all", "Show the whole program"),
        Binding("right_square_bracket", "step_run(1)", "This session's next run"),
        Binding("left_square_bracket", "step_run(-1)", "This session's previous run"),
    )

    def __init__(self, app: App, header: list[Block], rows: list[LaneRows]) -> None:
        super().__init__()
        self.application, self._header = app, header
        self.lanes = LaneView(app, rows)

    def compose(self) -> ComposeResult:
        yield Panel(lambda: self._header, id="header")
        yield from (self.lanes, self.tab_bar, self.sheet, self.hint_line)

    def on_mount(self) -> None:
        self.update_tab()

    def on_resize(self) -> None:
        self.lanes.styles.height = self.lanes.fit_height(self.size.height * 2 // 5)

    def hints(self) -> list[tuple[str, str]]:
        return [
            ("enter", "open session"),
            ("[]", "its runs"),
            ("+-", "zoom"),
            ("0", "all"),
            ("1-3", "tabs"),
            ("←→", "pan"),
            ("/", "filter"),
            ("s", "sort"),
        ]

    def show_tab(self) -> None:
        blocks: list[Block]
        if self.tab == SESSIONS:
            blocks = [
                application.sessions_table(self.application, find=self.find),
                *application.functions(self.application, application.TOP_FUNCTIONS, self.find),
                *application.findings_of(self.application, in_full=False),
            ]
        elif self.tab == FUNCTIONS:
            blocks = application.functions_view(self.application, self.find)
        else:
            blocks = application.findings_in_full(self.application)
        self.sheet.show(blocks, self.places.setdefault(self.tab, Place()))
        self.set_focus(self.sheet)
        self._follow_cursor()

    @on(SheetView.Moved)
    def _follow_cursor(self) -> None:
        row = self.sheet.current
        if self.tab == SESSIONS and isinstance(row, RowOf):
            self.lanes.session = row.value("session")
            self.lanes.redraw()

    @on(SheetView.Chosen)
    def _open_session(self) -> None:
        if self.tab != SESSIONS or self.lanes.session is None:
            return
        session = self.application.sessions[self.lanes.session]
        if session.scope is None:
            self.notify("Its runs were timed, but it has no profile.")
            return
        run = None
        if self.lanes.time_window != self.lanes.viewport.bounds:
            run = session.profiled_run_at(self.lanes.time_window.middle_us)
        self.post_message(OpenProfile(session.scope, run))

    def _show(self, window: Window) -> None:
        self.lanes.viewport.show(window)
        self.lanes.redraw()

    def action_pan(self, direction: float) -> None:
        self.lanes.viewport.pan(direction * PAN_STEP)
        self.lanes.redraw()

    def action_zoom(self, direction: int) -> None:
        self._wheel(LaneView.Zoomed(ZOOM_STEP**direction, 0.5))

    def action_fit_all(self) -> None:
        self._show(self.lanes.viewport.bounds)

    def action_step_run(self, step: int) -> None:
        if self.lanes.session is None:
            return
        runs, window = self.application.sessions[self.lanes.session].runs, self.lanes.time_window
        if runs.is_empty():
            return
        middles_us = (runs["start_us"] + runs["dur_us"] / 2).to_numpy()
        if window == self.lanes.viewport.bounds:
            run = 0 if step > 0 else len(runs) - 1
        else:
            run = int(np.abs(middles_us - window.middle_us).argmin())
            start_us, dur_us, _ = runs.row(run)
            if window.touches(Window(start_us, start_us + dur_us)):
                run = min(max(run + step, 0), len(runs) - 1)
        start_us, dur_us, _ = runs.row(run)
        self._show(Window(start_us, start_us + dur_us).around(_AROUND_A_RUN))

    @on(LaneView.Picked)
    def _pick(self, event: LaneView.Picked) -> None:
        track, bar = event.track, event.bar
        if (session := self.lanes.session_of(track)) is not None:
            self.action_tab(SESSIONS)
            self.sheet.move_to_row("session", session)
            self._follow_cursor()
        own = Window(float(track.start_us[bar]), float(track.end_us[bar]))
        self._show(own.around(CLOSE_UP if track.kind is Kind.HOST else _AROUND_A_RUN))

    @on(LaneView.Zoomed)
    def _wheel(self, event: LaneView.Zoomed) -> None:
        viewport = self.lanes.viewport
        viewport.zoom(event.factor, viewport.time_at(event.at_share))
        self.lanes.redraw()

    @on(LaneView.Panned)
    def _drag(self, event: LaneView.Panned) -> None:
        self.action_pan(event.share / PAN_STEP)
