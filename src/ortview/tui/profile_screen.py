"""The screen of one profile."""

from collections.abc import Callable
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ortview.analysis import hotspots
from ortview.analysis.inside import closed, opened
from ortview.analysis.latency import opening_run
from ortview.analysis.modules import has_modules
from ortview.analysis.scope import Scope
from ortview.timeline import tracks
from ortview.timeline.navigator import Navigator
from ortview.tui.canvas import Panel
from ortview.tui.keys import in_order
from ortview.tui.messages import OpenComparison
from ortview.tui.sheet import Place, RowOf, SheetView
from ortview.tui.tabbed import RUNS_SYNTAX, TabbedScreen
from ortview.tui.timeline_pane import TimelinePane
from ortview.views import findings, header, memory, provider_use, runs, slowest, threads
from ortview.views.blocks import Block, Heading, Phrases, Span, Target, Text
from ortview.views.colouring import ColourBy, default_colouring, node_colours

TIMELINE, SLOWEST, FINDINGS = "Timeline", "Slowest", "Findings"
_VIEWS: dict[str, Callable[[Scope, str], list[Block]]] = {
    "Providers": provider_use.view,
    "Threads": threads.view,
    "Memory": memory.view,
    FINDINGS: findings.view,
    "Runs": runs.view,
}
_TABS = (TIMELINE, SLOWEST, *_VIEWS)
_HINTS = {
    TIMELINE: [("↑↓", "call"), ("←→", "pan"), ("+-", "zoom"), ("[]", "run"), ("enter", "details")],
    SLOWEST: [("g", "group"), ("s", "sort"), ("enter", "timeline")],
    FINDINGS: [("enter", "evidence"), ("y", "copy remedy")],
}


def _warm_up(scope: Scope) -> None:
    """Work out what the first screen needs. It is then cached."""
    header.header(scope)
    hotspots.by_node(opened(scope))


def prepare_profile(scope: Scope, run: int | None = None) -> Callable[[], "ProfileScreen"]:
    """Do the slow work, on the loading thread, and return a function that makes the screen."""
    scope = closed(scope)
    navigator = Navigator(scope)
    if run is not None:
        navigator.go_to(run)
    _warm_up(scope)
    tracks.session_track(navigator.trace)
    tracks.module_tracks(navigator.trace, navigator.run)
    return lambda: ProfileScreen(scope, navigator)


class ProfileScreen(TabbedScreen):
    TABS = _TABS
    AUTO_FOCUS = "TimelinePane"
    BINDINGS: ClassVar[list[BindingType]] = in_order(
        *(Binding(str(n), f"tab('{name}')", f"{name} tab") for n, name in enumerate(_TABS, 1)),
        Binding("r", "choose_runs", "Select runs"),
        Binding("g", "regroup", "Group the slowest by…"),
        Binding("C", "recolour", "Colour by provider, op or module"),
        Binding("y", "copy", "Copy the remedy or name"),
        Binding("c", "compare", "Compare this run with…"),
    )

    def __init__(self, scope: Scope, navigator: Navigator) -> None:
        super().__init__()
        self.scope, self.navigator = scope, navigator
        self._header_panel = Panel(lambda: self._header, id="header")
        self._colour_by(default_colouring(scope))
        self.pane = TimelinePane(navigator)
        self.opening_window = navigator.window
        self.grouping = "node"
        self._came_from: str | None = None

    def _colour_by(self, by: ColourBy) -> None:
        self.colour_by, self._header = by, header.header(self.scope, by)
        is_own = by is ColourBy.PROVIDER  # a track's own colour
        self.navigator.colours = None if is_own else node_colours(opened(self.scope), by)

    def action_recolour(self) -> None:
        ways = list(ColourBy)
        self._colour_by(ways[(ways.index(self.colour_by) + 1) % len(ways)])
        self._header_panel.resize_to_fit()
        self.update_tab()

    def continue_from(self, partial: TabbedScreen) -> None:
        super().continue_from(partial)
        if not isinstance(partial, ProfileScreen):
            return
        self.grouping = partial.grouping
        self.navigator.set_filter(partial.find)
        self._colour_by(partial.colour_by)
        before = partial.navigator
        if before.run is not None and before.window != partial.opening_window:
            self.navigator.go_to(before.run)
            self.navigator.show(before.window)

    def on_mount(self) -> None:
        if self.tab != TIMELINE:
            self.update_tab()

    def tab_labels(self) -> dict[str, str]:
        warnings = findings.warning_count(self.scope)
        return super().tab_labels() | ({FINDINGS: f"{FINDINGS} ({warnings})"} if warnings else {})

    def compose(self) -> ComposeResult:
        yield self._header_panel
        yield self.tab_bar
        yield self.pane
        self.sheet.display = False
        yield self.sheet
        yield self.hint_line

    def hints(self) -> list[tuple[str, str]]:
        hints = [*_HINTS.get(self.tab, [("enter", "timeline"), ("s", "sort")])]
        hints += [("/", "filter"), ("1-7", "tabs"), ("r", "runs")]
        if self.tab != TIMELINE:
            return hints
        if self._came_from:
            hints.insert(0, ("esc", "back"))
        if self.scope.graph:
            hints.append(("i o", "producer, consumer"))
        return [
            *hints,
            ("C", f"colour: {self.colour_by}"),
            ("f", "close-up"),
            ("0", "whole run"),
            ("z", "session"),
            ("c", "compare"),
        ]

    def _slowest(self) -> list[Block]:
        blocks = slowest.view(self.scope, self.grouping, self.find)
        if not isinstance(blocks[0], Heading):
            return blocks
        choices = [
            Span(f"[{by}]", "accent") if by == self.grouping else Span(f" {by} ", "muted")
            for by in slowest.groupings(self.scope)
        ]
        if self.grouping == "module" and has_modules(opened(self.scope)):
            blocks.insert(1, slowest.flame(self.scope, self.find))
        return [
            Phrases([[Span("by ", "muted"), *choices], [Span(blocks[0].note, "muted")]]),
            *blocks[1:],
        ]

    def show_tab(self) -> None:
        is_timeline = self.tab == TIMELINE
        if self.pane.display != is_timeline:
            self.pane.display, self.sheet.display = is_timeline, not is_timeline
        if is_timeline:
            self.pane.redraw()
        else:
            blocks = (
                self._slowest() if self.tab == SLOWEST else _VIEWS[self.tab](self.scope, self.find)
            )
            key = self.grouping if self.tab == SLOWEST else self.tab
            self.sheet.show(blocks, self.places.setdefault(key, Place()))
            self._came_from = None
        self.set_focus(self.pane if is_timeline else self.sheet)

    def set_filter(self, text: str) -> None:
        super().set_filter(text)
        self.navigator.set_filter(text)

    def action_back(self) -> None:
        if self._came_from and self.tab == TIMELINE and not self.is_prompting:
            self.action_tab(self._came_from)
        else:
            super().action_back()

    def action_regroup(self) -> None:
        if self.tab == SLOWEST:
            groupings = slowest.groupings(self.scope)
            self.grouping = groupings[(groupings.index(self.grouping) + 1) % len(groupings)]
        self.action_tab(SLOWEST)

    def action_choose_runs(self) -> None:
        self.ask("runs", RUNS_SYNTAX, self._select)

    def _select(self, text: str) -> None:
        scope = self.scope.select(text)

        def show(_: None) -> None:
            self.scope = scope
            self.navigator.select(scope)
            self._colour_by(self.colour_by)
            self._header_panel.resize_to_fit()
            self.show_tab()
            self.tab_bar.redraw()

        self.in_background("selecting", lambda: _warm_up(scope), show)

    def action_compare(self) -> None:
        if len(self.scope.all_runs) < 2:
            self.notify("This profile has no second run to compare with.")
            return
        self.ask(f"compare run {self.navigator.run} with runs", RUNS_SYNTAX, self._compare_with)

    def _compare_with(self, text: str) -> None:
        from ortview.comparison.pair import Pair
        from ortview.views import comparison

        pair = Pair(self.scope.select(self.navigator.run), self.scope.select(text))

        def show(_: object) -> None:
            self.post_message(OpenComparison(pair))

        self.in_background("comparing", lambda: comparison.warm_up(pair), show)

    def action_copy(self) -> None:
        current = self.sheet.current if self.tab != TIMELINE else None
        if isinstance(current, Text) and current.remedy:
            what, text = "the remedy", current.remedy
        elif isinstance(current, RowOf) and current.value("name") is not None:
            what, text = "the name", current.value("name")
        elif self.tab == TIMELINE and self.navigator.cursor >= 0:
            what, text = (
                "the name",
                self.navigator.trace.nodes["name"][
                    int(self.navigator.node_of[self.navigator.cursor])
                ],
            )
        else:
            return
        self.app.copy_to_clipboard(text)
        self.notify(f"Copied {what}, if the terminal allows it.", timeout=2)

    @on(SheetView.Chosen)
    def _jump(self) -> None:
        current = self.sheet.current
        if isinstance(current, RowOf):
            node, run = current.value("node"), current.value("run")
        else:
            node, run = current.target if current and current.target else Target()
        if run is None:
            is_selected = self.navigator.run in self.scope.node_runs
            run = self.navigator.run if is_selected else opening_run(self.scope)
        if run is None:
            return
        origin = self.tab
        self.navigator.go_to(run, node)
        self.action_tab(TIMELINE)
        self._came_from = origin
        self.update_tab()
