"""Two profiles' timelines on one scale, each counted from the start of its run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ortview.analysis.comparison.pair import SIDES, Pair
from ortview.analysis.profile.latency import opening_run
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline import tracks
from ortview.analysis.timeline.navigator import Marks
from ortview.analysis.timeline.track import Track
from ortview.analysis.timeline.viewport import (
    CLOSE_UP,
    Viewport,
    Window,
    call_to_show,
    call_window,
    run_at,
    run_window,
    visible_middle_us,
)
from ortview.core.trace import NONE
from ortview.ui.terminal.timeline import (
    Axis,
    Timeline,
    TimelineLine,
    TrackLine,
    fitting_modules,
    track_lines,
    wanted_height,
)
from ortview.views.comparison import changes as comparison
from ortview.views.comparison.charts import change_tracks
from ortview.views.profile.colouring import ColourBy, default_colouring, node_colours
from ortview.views.subject import TableValues

_FEW_NODES = 24


@dataclass
class RunView:
    scope: Scope
    run: int
    viewport: Viewport = field(default_factory=lambda: Viewport(Window(0, 1)))
    marks: Marks = field(default_factory=Marks)

    @property
    def run_window(self) -> Window:
        return run_window(self.scope.trace, self.run)

    @property
    def window(self) -> Window:
        return self.viewport.window.shifted(self.run_window.start_us)

    @property
    def cursor(self) -> Window | None:
        """The marked call, in the viewport's time."""
        if self.marks.cursor == NONE:
            return None
        return call_window(self.scope.trace, self.marks.cursor).shifted(-self.run_window.start_us)


class PairTimeline(Timeline):
    colourings = tuple(ColourBy)

    def __init__(self, pair: Pair) -> None:
        self._pair, self._most = pair, 0
        self.views = [RunView(scope, opening_run(scope) or 0) for scope in pair.scopes]
        self._marked: list[list[int]] = [[], []]
        defaults = set(map(default_colouring, pair.scopes))
        self.recolour(defaults.pop() if len(defaults) == 1 else ColourBy.PROVIDER)
        self.fit_all()

    @property
    def viewports(self) -> list[Viewport]:
        return [view.viewport for view in self.views]

    def recolour(self, by: ColourBy) -> None:
        self.colour_by = by
        for view in self.views:
            colours = None if by is ColourBy.PROVIDER else node_colours(view.scope, by)
            view.marks = replace(view.marks, colours=colours)

    def _heights(self, most: int) -> list[int]:
        return [wanted_height(view.scope.trace, view.run, 0, most) for view in self.views]

    def height(self, screen_lines: int) -> int:
        self._most = screen_lines // 9
        return sum(self._heights(self._most)) + len(self.views) + len(self._changes)

    @property
    def _changes(self) -> list[Track]:
        """Under B's nodes: by module, until the window is close enough to show nodes."""
        levels, view = change_tracks(self._pair, 1), self.views[1]
        is_close = bool(levels) and len(levels[-1].within(view.window)) <= _FEW_NODES
        return levels[-1:] if is_close else levels[:1]

    def lines(self, height: int) -> list[TimelineLine]:
        lines: list[TimelineLine] = []
        for side, (view, own_height) in enumerate(
            zip(self.views, self._heights(self._most), strict=True)
        ):
            trace, window, run = view.scope.trace, view.window, view.run_window
            work = tracks.work_tracks(trace)
            modules = tracks.module_tracks(trace, view.run)
            shown = fitting_modules(modules, own_height - 1 - len(work)) + work
            lines += [
                comparison.side_line(self._pair, side, view.run),
                Axis(window, run.start_us, visible_middle_us(trace, view.marks.cursor, window)),
                *track_lines(
                    [t.only(run) for t in shown[: own_height - 1]], window, view.marks, side
                ),
            ]
        view = self.views[1]
        changes = [track.only(view.run_window) for track in self._changes]
        return lines + track_lines(changes, view.window, Marks(), side=1)

    def fit_all(self) -> None:
        longest_us = max(view.run_window.span_us for view in self.views)
        for view in self.views:
            view.viewport = Viewport(Window(0, longest_us))

    def step_run(self, step: int) -> None:
        for view in self.views:
            runs = view.scope.node_runs
            if len(runs):
                view.run = int(runs[(int(runs.searchsorted(view.run)) + step) % len(runs)])
        self.fit_all()
        self._mark(self._marked)

    def go_to_runs_at(self, instants_us: Sequence[float]) -> None:
        for view, instant_us in zip(self.views, instants_us, strict=False):
            view.run = run_at(view.scope.trace, instant_us)
        self.fit_all()

    def _mark(self, nodes: list[list[int]]) -> None:
        self._marked = nodes
        for view, own in zip(self.views, nodes, strict=True):
            cursor = call_to_show(view.scope.trace, view.run, own[0]) if own else NONE
            view.marks = Marks(cursor, set(own), colours=view.marks.colours)

    def follow(self, row: TableValues) -> None:
        self._mark([row.get("a_nodes", []), row.get("b_nodes", [])])
        if any(viewport.window != viewport.bounds for viewport in self.viewports):
            self._line_up(self.viewports[0].window.span_us)

    def _line_up(self, span_us: float) -> None:
        """Slide each side so that both marked calls start at the same place."""
        cursors = [view.cursor for view in self.views if view.cursor]
        if not cursors:
            return
        longest_us = max(cursor.span_us for cursor in cursors)
        lead_us = min(max(span_us - longest_us, 0) / 2, *(cursor.start_us for cursor in cursors))
        for view in self.views:
            start_us = (view.cursor or cursors[0]).start_us - lead_us
            view.viewport.show(Window(start_us, start_us + span_us))

    def pick(self, line: TrackLine, bar: int) -> tuple[str, int] | None:
        call = int(line.track.call[bar])
        if call == NONE:
            return None
        node = line.track.trace.calls["node"][call]
        nodes = [[node], self._pair.counterparts(line.side, node)]
        self._mark(nodes[::-1] if line.side else nodes)
        return f"{SIDES[line.side].lower()}_nodes", node

    def close_up(self) -> None:
        if cursors := [view.cursor for view in self.views if view.cursor]:
            self._line_up(max(1, *(cursor.span_us for cursor in cursors)) * CLOSE_UP)

    def zoom(self, factor: float, at_share: float | None = None) -> None:
        """By default, about each side's marked call."""
        if at_share is not None:
            super().zoom(factor, at_share)
            return
        for view in self.views:
            window = view.viewport.window
            middle_us = (view.cursor or window).middle_us
            view.viewport.zoom(factor, min(max(middle_us, window.start_us), window.end_us))
