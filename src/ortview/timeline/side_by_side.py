"""Two timelines on one scale, each counted from the start of its run. No widgets here."""

from dataclasses import dataclass, field

from ortview.analysis.latency import opening_run
from ortview.analysis.scope import Scope
from ortview.core.trace import NONE, Trace
from ortview.timeline.navigator import Marks
from ortview.timeline.places import call_to_show, call_window, run_window
from ortview.timeline.viewport import CLOSE_UP, Viewport, Window


@dataclass
class Side:
    scope: Scope
    run: int
    viewport: Viewport = field(default_factory=lambda: Viewport(Window(0, 1)))
    marks: Marks = field(default_factory=Marks)
    is_on_session: bool = False

    @property
    def trace(self) -> Trace:
        return self.scope.trace

    @property
    def origin_us(self) -> float:
        return run_window(self.trace, self.run).start_us

    @property
    def window(self) -> Window:
        return self.viewport.window.shifted(self.origin_us)

    @property
    def cursor(self) -> Window | None:
        """The marked call, in the viewport's time."""
        if self.marks.cursor == NONE:
            return None
        return call_window(self.trace, self.marks.cursor).shifted(-self.origin_us)


class SideBySide:
    def __init__(self, scopes: tuple[Scope, Scope]) -> None:
        self.sides = [Side(scope, opening_run(scope) or 0) for scope in scopes]
        self.fit_runs()

    def fit_runs(self) -> None:
        longest_us = max(run_window(side.trace, side.run).span_us for side in self.sides)
        for side in self.sides:
            side.viewport = Viewport(Window(0, longest_us))

    def step_runs(self, step: int) -> None:
        for side in self.sides:
            runs = side.scope.node_runs
            if len(runs):
                side.run = int(runs[(int(runs.searchsorted(side.run)) + step) % len(runs)])
        self.fit_runs()

    def mark(self, a_nodes: list[int], b_nodes: list[int]) -> None:
        for side, nodes in zip(self.sides, (a_nodes, b_nodes), strict=True):
            cursor = call_to_show(side.trace, side.run, nodes[0]) if nodes else NONE
            side.marks = Marks(cursor, set(nodes), colours=side.marks.colours)

    def close_up(self) -> None:
        """One scale for both, but each side slides so that its own call is in the middle."""
        cursors = [side.cursor for side in self.sides if side.cursor]
        if not cursors:
            return
        span_us = max(1, *(cursor.span_us for cursor in cursors)) * CLOSE_UP
        for side in self.sides:
            side.viewport.centre_on((side.cursor or cursors[0]).middle_us, span_us)

    def pan(self, share: float) -> None:
        for side in self.sides:
            side.viewport.pan(share)

    def zoom(self, factor: float, at_share: float | None = None) -> None:
        """About a place across the width; by default, about each side's marked call."""
        for side in self.sides:
            window = side.viewport.window
            if at_share is not None:
                about_us = side.viewport.time_at(at_share)
            else:
                about_us = min(
                    max((side.cursor or window).middle_us, window.start_us), window.end_us
                )
            side.viewport.zoom(factor, about_us)
