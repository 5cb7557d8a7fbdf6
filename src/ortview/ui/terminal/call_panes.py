"""What surrounds a timeline whose calls can be listed: its runs, the list, and the details."""

from collections.abc import Callable

from ortview.analysis.profile import join
from ortview.analysis.timeline.navigator import Navigator
from ortview.analysis.timeline.viewport import call_to_show
from ortview.core.errors import OrtviewError
from ortview.core.trace import NONE
from ortview.render.blocks import Block
from ortview.ui.terminal.frame import Key, Layout, Pane
from ortview.ui.terminal.panes import BlockPane, RulePane
from ortview.ui.terminal.run_strip import RunStrip
from ortview.ui.terminal.waterfall import Waterfall
from ortview.views.profile import detail

_TALL = 30
_FAR = 1_000_000_000


class CallPanes:
    def __init__(self, navigator: Navigator, pop_up: Callable[[list[Block]], None]) -> None:
        self.navigator, self._pop_up = navigator, pop_up
        self._runs, self._waterfall = RunStrip(navigator), Waterfall(navigator)
        self._rule, self._detail = RulePane(), BlockPane()
        self._detailed: tuple[int, bool] | None = None
        self._alternatives: list[int] = []  # the nodes that the last `i` or `o` could have reached

    def keys(self) -> list[Key]:
        navigator, page = self.navigator, max(self._waterfall.height - 2, 2)
        return [
            Key("down,j", "Next call", lambda: navigator.step_row(1)),
            Key("up,k", "Previous call", lambda: navigator.step_row(-1)),
            Key("full_stop", "Next call, even a folded one", lambda: navigator.step_cursor(1)),
            Key("comma", "Previous call, even a folded one", lambda: navigator.step_cursor(-1)),
            Key("pagedown", "A page down", lambda: navigator.step_row(page)),
            Key("pageup", "A page up", lambda: navigator.step_row(-page)),
            Key("home", "First call in view", lambda: navigator.step_row(-_FAR)),
            Key("end", "Last call in view", lambda: navigator.step_row(_FAR)),
            Key("enter", "All details of this call", self._show_details),
            Key("i", "Go to a producer", lambda: self._walk(upstream=True)),
            Key("o", "Go to a consumer", lambda: self._walk(upstream=False)),
            Key("n", "Next producer or consumer", self._walk_sideways),
        ]

    def hints(self) -> list[tuple[str, str]]:
        hints = [("↑↓", "call"), ("←→", "pan"), ("+-", "zoom"), ("[]", "run"), ("enter", "details")]
        return [*hints, ("i o", "producer, consumer")] if self.navigator.scope.graph else hints

    def _details(self) -> list[Block]:
        navigator = self.navigator
        return [] if navigator.cursor == NONE else detail.view(navigator.scope, navigator.cursor)

    def _show_details(self) -> None:
        if blocks := self._details():
            self._pop_up(blocks)

    def layout(self, tracks: tuple[Pane, int], height: int) -> Layout:
        is_tall = height >= _TALL
        runs, details = 1, 3
        if is_tall:
            runs, details = 2, 6 if self.navigator.scope.graph else 4
        if self._detailed != (self.navigator.cursor, is_tall):
            self._detailed = self.navigator.cursor, is_tall
            self._detail.show_later(
                lambda: self._details() if is_tall else detail.run_together(self._details())
            )
        calls = max(height - runs - tracks[1] - 1 - details, 0)
        return [
            (self._runs, runs),
            tracks,
            (self._waterfall, calls),
            (self._rule, 1),
            (self._detail, details),
        ]

    def _walk(self, upstream: bool) -> None:
        navigator, joined = self.navigator, join.join(self.navigator.scope)
        if joined is None:
            raise OrtviewError(
                "A profile does not say how nodes are connected. Open it with --model MODEL.onnx "
                "to follow them."
            )
        if navigator.cursor != NONE:
            node = int(navigator.node_of[navigator.cursor])
            self._alternatives = joined.neighbours(node, upstream)
            self._walk_sideways()

    def _walk_sideways(self) -> None:
        if not self._alternatives or self.navigator.run is None:
            raise OrtviewError("There is no node in that direction.")
        node = self._alternatives[0]
        self._alternatives = [*self._alternatives[1:], node]
        self.navigator.point_at(call_to_show(self.navigator.trace, self.navigator.run, node))
