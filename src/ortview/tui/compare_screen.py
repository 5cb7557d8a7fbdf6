"""Two profiles: the verdict, both timelines on one scale, and the table of changes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical

from ortview.analysis.latency import opening_run
from ortview.comparison.changes import Change
from ortview.comparison.pair import SIDES, Pair
from ortview.core.rows import typed_row
from ortview.core.trace import NONE
from ortview.timeline import tracks
from ortview.timeline.navigator import Marks
from ortview.timeline.side_by_side import SideBySide
from ortview.timeline.viewport import PAN_STEP, ZOOM_STEP
from ortview.tui.canvas import Canvas, Panel
from ortview.tui.keys import in_order
from ortview.tui.messages import OpenProfile
from ortview.tui.sheet import Place, RowOf, SheetView
from ortview.tui.tabbed import RUNS_SYNTAX, TabbedScreen
from ortview.tui.track_view import TrackView
from ortview.views import comparison
from ortview.views.blocks import Block
from ortview.views.colouring import ColourBy, default_colouring, node_colours

_GROUPINGS = {"Nodes": "node", "Ops": "op", "Modules": "module", "Providers": "provider"}
_TABS = (*_GROUPINGS, "Notes")
_TALL = 36


def prepare_comparison(pair: Pair) -> Callable[[], "CompareScreen"]:
    """Do the slow work, on the loading thread, and return a function that makes the screen."""
    comparison.warm_up(pair)
    for scope in pair.scopes:
        tracks.work_tracks(scope.trace)
        tracks.module_tracks(scope.trace, opening_run(scope))
    return lambda: CompareScreen(pair)


def _timelines(pair: Pair) -> SideBySide:
    timelines = SideBySide(pair.scopes)
    if all(default_colouring(scope) is ColourBy.OP for scope in pair.scopes):
        for side in timelines.sides:
            side.marks = Marks(colours=node_colours(side.scope, ColourBy.OP))
    return timelines


class CompareScreen(TabbedScreen):
    TABS = _TABS
    AUTO_FOCUS = "SheetView"
    BINDINGS: ClassVar[list[BindingType]] = in_order(
        *(Binding(str(n), f"tab('{name}')", f"{name} tab") for n, name in enumerate(_TABS, 1)),
        Binding("left,h,a", "pan(-1)", "Pan left"),
        Binding("right,l,d", "pan(1)", "Pan right"),
        Binding("plus,equals_sign,w", "zoom(-1)", "Zoom in"),
        Binding("minus", "zoom(1)", "Zoom out"),
        Binding("0", "fit_runs", "Show the whole runs"),
        Binding("right_square_bracket", "step_runs(1)", "Next selected runs"),
        Binding("left_square_bracket", "step_runs(-1)", "Previous selected runs"),
        Binding("r", "choose_runs(0)", "Select A's runs"),
        Binding("R", "choose_runs(1)", "Select B's runs"),
        Binding("x", "swap", "Swap A and B"),
        Binding("A", "open_side(0)", "Open A alone"),
        Binding("B", "open_side(1)", "Open B alone"),
    )

    def __init__(self, pair: Pair) -> None:
        super().__init__()
        self.pair = pair
        self.timelines = _timelines(pair)
        self.views = [TrackView(side, one_run=True) for side in self.timelines.sides]

    def compose(self) -> ComposeResult:
        yield Panel(self._header, id="header")
        with Container(id="sides"):
            for side, view in enumerate(self.views):
                with Vertical():
                    yield Panel(partial(self._title, side), id=f"title-{SIDES[side]}")
                    yield view
        yield self.tab_bar
        yield self.sheet
        yield Panel(self._row_detail, id="row")
        yield self.hint_line

    def _header(self) -> list[Block]:
        pair = self.pair
        return [
            comparison.headline(pair),
            *comparison.measured(pair),
            *comparison.bars(pair),
            *comparison.caveats(pair),
            *comparison.moved(pair),
        ]

    @property
    def _change(self) -> Change | None:
        row = self.sheet.current
        return typed_row(row.table.rows, row.number, Change) if isinstance(row, RowOf) else None

    def _row_detail(self) -> list[Block]:
        return comparison.row_detail(self._change) if self._change else []

    def _title(self, side: int) -> list[Block]:
        return [comparison.side_line(self.pair, side, self.timelines.sides[side].run)]

    def on_mount(self) -> None:
        self.update_tab()

    def on_resize(self, event: events.Resize) -> None:
        self._arrange()

    def _arrange(self) -> None:
        self.query_one("#row").styles.height = 4 if self.size.height >= _TALL else 2
        for view in self.views:
            view.styles.height = view.fit_height(self.size.height // 9)

    def hints(self) -> list[tuple[str, str]]:
        moves = [
            ("↑↓", "row"),
            ("enter", "close-up"),
            ("+-", "zoom"),
            ("←→", "pan"),
            ("1-5", "tabs"),
            ("/", "filter"),
        ]
        return [
            *moves,
            ("0", "whole run"),
            ("s", "sort"),
            ("r R", "runs of A, B"),
            ("x", "swap"),
            ("A B", "open one"),
        ]

    def show_tab(self) -> None:
        pair = self.pair
        if self.tab in _GROUPINGS:
            blocks: list[Block] = [
                comparison.accounting(pair),
                comparison.table(pair, _GROUPINGS[self.tab], self.find),
            ]
        else:
            blocks = [
                *comparison.caveats(pair),
                *comparison.moved(pair),
                *comparison.findings(pair),
            ]
        self.sheet.show(blocks, self.places.setdefault(self.tab, Place()))
        self.set_focus(self.sheet)
        self._mark_row()

    def _redraw(self) -> None:
        for canvas in self.query("#sides Canvas, #row").results(Canvas):
            canvas.redraw()

    @on(SheetView.Moved)
    def _mark_row(self) -> None:
        if change := self._change:
            self.timelines.mark(change.a_nodes, change.b_nodes)
        else:
            self.timelines.mark([], [])
        self._redraw()

    @on(SheetView.Chosen)
    def _close_up(self) -> None:
        self.timelines.close_up()
        self._redraw()

    def action_pan(self, direction: float) -> None:
        self.timelines.pan(direction * PAN_STEP)
        self._redraw()

    def action_zoom(self, direction: int) -> None:
        self.timelines.zoom(ZOOM_STEP**direction)
        self._redraw()

    def action_fit_runs(self) -> None:
        self.timelines.fit_runs()
        self._redraw()

    def action_step_runs(self, step: int) -> None:
        self.timelines.step_runs(step)
        self._mark_row()

    def _compare(self, pair: Pair) -> None:
        self.in_background(
            "comparing", lambda: comparison.warm_up(pair), lambda _: self._show(pair)
        )

    def _show(self, pair: Pair) -> None:
        self.pair, self.places = pair, {}
        self.timelines = _timelines(pair)
        for view, side in zip(self.views, self.timelines.sides, strict=True):
            view.view = side
        self.query_one("#header", Panel).resize_to_fit()
        self._arrange()
        self.update_tab()

    def action_swap(self) -> None:
        if self.pair.experiment:
            self.notify("The models were timed, and their errors taken, with A as the reference.")
            return
        self._compare(replace(self.pair, a=self.pair.b, b=self.pair.a))

    def action_choose_runs(self, side: int) -> None:
        def select(text: str) -> None:
            a, b = (
                scope.select(text) if n == side else scope
                for n, scope in enumerate(self.pair.scopes)
            )
            self._compare(replace(self.pair, a=a, b=b))

        self.ask(f"runs of {SIDES[side]}", RUNS_SYNTAX, select)

    def action_open_side(self, side: int) -> None:
        self.post_message(OpenProfile(self.pair.scopes[side]))

    @on(TrackView.Picked)
    def _pick(self, event: TrackView.Picked) -> None:
        side, call = int(event.view is self.views[1]), int(event.track.call[event.bar])
        if call == NONE:
            return
        node = event.track.trace.calls["node"][call]
        self.sheet.move_to_row(f"{SIDES[side].lower()}_nodes", node)
        if side == 0:
            self.timelines.mark([node], self.pair.counterparts(side, node))
        else:
            self.timelines.mark(self.pair.counterparts(side, node), [node])
        self._redraw()

    @on(TrackView.Zoomed)
    def _wheel(self, event: TrackView.Zoomed) -> None:
        self.timelines.zoom(event.factor, event.at_share)
        self._redraw()

    @on(TrackView.Panned)
    def _drag(self, event: TrackView.Panned) -> None:
        self.action_pan(event.share / PAN_STEP)
