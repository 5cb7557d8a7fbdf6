"""Two profiles: the verdict, both timelines on one scale, and the table of changes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical

from ortview.analysis.latency import opening_run
from ortview.comparison.changes import changes
from ortview.comparison.pair import SIDES, Pair
from ortview.core.trace import NONE, Trace
from ortview.timeline import tracks
from ortview.timeline.navigator import CLOSE_UP, PAN_STEP, ZOOM_STEP, Marks
from ortview.timeline.window import Window, call_window, run_window
from ortview.tui.canvas import Canvas, Panel
from ortview.tui.lanes import Lanes
from ortview.tui.sheet import Place, SheetView
from ortview.tui.tabbed import RUNS_SYNTAX, TabbedScreen
from ortview.views import comparison
from ortview.views.blocks import Block

_GROUPINGS = {"Nodes": "node", "Ops": "op", "Modules": "module", "Providers": "provider"}
_TABS = (*_GROUPINGS, "Notes")
_WIDE, _TALL = 140, 36


@dataclass
class _Side:
    """One side's viewpoint. Both have the same `span`, each counted from the start of its run."""

    trace: Trace
    run: int
    span: Window
    marks: Marks
    is_on_session: bool = False

    @property
    def origin_us(self) -> float:
        return run_window(self.trace, self.run).start_us

    @property
    def window(self) -> Window:
        return self.span.shifted(self.origin_us)


def prepare_comparison(pair: Pair) -> Callable[[], "CompareScreen"]:
    """Do the slow work, on the loading thread, and return a function that makes the screen."""
    comparison.overview(pair)
    changes(pair)
    for scope in pair.scopes:
        tracks.work_lanes(scope.trace)
        tracks.module_lanes(scope.trace, opening_run(scope))
    return lambda: CompareScreen(pair)


class CompareScreen(TabbedScreen):
    TABS = _TABS
    AUTO_FOCUS = "SheetView"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(n), f"tab('{name}')", f"{name} tab") for n, name in enumerate(_TABS, 1)),
        Binding("left,h,a", "pan(-1)", "Pan left"),
        Binding("right,l,d", "pan(1)", "Pan right"),
        Binding("plus,equals_sign,w", "zoom(-1)", "Zoom in"),
        Binding("minus", "zoom(1)", "Zoom out"),
        Binding("0", "fit_runs", "Show the whole runs"),
        Binding("right_square_bracket", "step_runs(1)", "Next selected runs"),
        Binding("left_square_bracket", "step_runs(-1)", "Previous selected runs"),
        Binding("r", "choose_runs(0)", "Select A's runs", priority=True),
        Binding("R", "choose_runs(1)", "Select B's runs", priority=True),
        Binding("x", "swap", "Swap A and B"),
        Binding("A", "open_side(0)", "Open A alone"),
        Binding("B", "open_side(1)", "Open B alone"),
    ]

    def __init__(self, pair: Pair) -> None:
        super().__init__()
        self.pair = pair
        self.lanes = [Lanes(side, one_run=True) for side in self._opening_sides()]

    def _opening_sides(self) -> list[_Side]:
        self.sides = [
            _Side(s.trace, opening_run(s) or 0, Window(0, 1), Marks()) for s in self.pair.scopes
        ]
        self._show(self._whole())
        return self.sides

    def compose(self) -> ComposeResult:
        yield Panel(self._header, id="header")
        with Container(id="sides"):
            for side, lanes in enumerate(self.lanes):
                with Vertical():
                    yield Panel(lambda side=side: self._title(side), id=f"title-{SIDES[side]}")  # type: ignore[misc]
                    yield lanes
        yield self.tab_bar
        yield self.sheet
        yield Panel(self._row_detail, id="row")
        yield self.hint_line

    def _header(self) -> list[Block]:
        pair = self.pair
        return [
            comparison.headline(pair),
            *comparison.bars(pair),
            *comparison.caveats(pair),
            *comparison.moved(pair),
        ]

    def _row_detail(self) -> list[Block]:
        row = self.sheet.current
        return comparison.row_detail(row) if isinstance(row, dict) else []

    def _title(self, side: int) -> list[Block]:
        return [comparison.side_line(self.pair, side, self.sides[side].run)]

    def on_mount(self) -> None:
        self.update_tab()

    def on_resize(self, event: events.Resize) -> None:
        self._arrange()

    def _arrange(self) -> None:
        is_wide = self.size.width >= _WIDE
        self.set_class(is_wide, "wide")
        self.query_one("#row").styles.height = 4 if self.size.height >= _TALL else 2
        for lanes in self.lanes:
            lanes.styles.height = lanes.fit_height(self.size.height // (5 if is_wide else 9))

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
        if not self.is_prompting:
            self.set_focus(self.sheet)
        self._mark_row()

    def _redraw(self) -> None:
        for canvas in self.query("#sides Canvas, #row").results(Canvas):
            canvas.redraw()

    def _whole(self) -> Window:
        return Window(0, max(run_window(side.trace, side.run).span_us for side in self.sides))

    def _show(self, span: Window) -> None:
        for side in self.sides:
            side.span = span.within(self._whole())
        self._redraw()

    def _mark(self, nodes: list[list[int]]) -> None:
        for side, own in zip(self.sides, nodes, strict=True):
            side.marks = Marks(
                tracks.call_to_show(side.trace, side.run, own[0]) if own else NONE, set(own)
            )
        self._redraw()

    @on(SheetView.Moved)
    def _mark_row(self) -> None:
        row = self.sheet.current
        self._mark([row["a_nodes"], row["b_nodes"]] if isinstance(row, dict) else [[], []])

    def _cursors(self) -> list[Window]:
        found = [(side, side.marks.cursor) for side in self.sides if side.marks.cursor != NONE]
        return [call_window(side.trace, call).shifted(-side.origin_us) for side, call in found]

    @on(SheetView.Chosen)
    def _close_up(self) -> None:
        """One scale for both, but each side slides so that its own call is in the middle."""
        if cursors := self._cursors():
            span_us = max(max(own.span_us for own in cursors), 1) * CLOSE_UP
            middles_us = iter([own.middle_us for own in cursors])
            for side in self.sides:
                middle_us = next(middles_us) if side.marks.cursor != NONE else cursors[0].middle_us
                side.span = Window(middle_us - span_us / 2, middle_us + span_us / 2).within(
                    self._whole()
                )
            self._redraw()

    def _move(self, move: Callable[[_Side], Window]) -> None:
        for side in self.sides:
            side.span = move(side).within(self._whole())
        self._redraw()

    def action_pan(self, direction: float) -> None:
        self._move(lambda side: side.span.shifted(direction * PAN_STEP * side.span.span_us))

    def action_zoom(self, direction: int) -> None:
        def about_us(side: _Side) -> float:
            if side.marks.cursor == NONE:
                return side.span.middle_us
            middle_us = call_window(side.trace, side.marks.cursor).middle_us - side.origin_us
            return min(max(middle_us, side.span.start_us), side.span.end_us)

        self._move(lambda side: side.span.zoomed(ZOOM_STEP**direction, about_us(side)))

    def action_fit_runs(self) -> None:
        self._show(self._whole())

    def action_step_runs(self, step: int) -> None:
        for side, scope in zip(self.sides, self.pair.scopes, strict=True):
            if len(runs := scope.node_runs):
                side.run = int(runs[(int(runs.searchsorted(side.run)) + step) % len(runs)])
        self._show(self._whole())
        self._mark_row()

    def _compare(self, pair: Pair) -> None:
        self.pair, self.places = pair, {}
        for lanes, side in zip(self.lanes, self._opening_sides(), strict=True):
            lanes.view = side
        self.query_one("#header", Panel).resize_to_fit()
        self._arrange()
        self.update_tab()

    def action_swap(self) -> None:
        self._compare(replace(self.pair, a=self.pair.b, b=self.pair.a))

    async def action_choose_runs(self, side: int) -> None:
        def select(text: str) -> None:
            a, b = (
                scope.select(text) if n == side else scope
                for n, scope in enumerate(self.pair.scopes)
            )
            self._compare(replace(self.pair, a=a, b=b))

        await self.ask(f"runs of {SIDES[side]}", RUNS_SYNTAX, select)

    def action_open_side(self, side: int) -> None:
        from ortview.tui.profile_screen import prepare_profile

        self.app.push_screen(prepare_profile(self.pair.scopes[side])())

    @on(Lanes.Picked)
    def _pick(self, event: Lanes.Picked) -> None:
        side = self.lanes.index(event.lanes)
        trace = self.sides[side].trace
        if (call := tracks.call_of(trace, event.lane, event.bar)) != NONE:
            node = trace.calls["node"][call]
            self.sheet.move_to_row(f"{SIDES[side].lower()}_nodes", node)
            self._mark([[node], self.pair.counterparts(side, node)][:: -1 if side else 1])

    @on(Lanes.Zoomed)
    def _wheel(self, event: Lanes.Zoomed) -> None:
        self._move(
            lambda side: side.span.zoomed(
                event.factor, side.span.start_us + event.at_share * side.span.span_us
            )
        )

    @on(Lanes.Panned)
    def _drag(self, event: Lanes.Panned) -> None:
        self.action_pan(event.share / PAN_STEP)
