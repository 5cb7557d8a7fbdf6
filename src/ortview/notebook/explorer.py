"""The live widget: a timeline and the slowest nodes, linked, with a node's details."""

from typing import Any

import ipywidgets
import numpy as np
import polars as pl
from plotly.graph_objects import FigureWidget

from ortview.analysis import hotspots
from ortview.analysis.catalogue import matching
from ortview.analysis.latency import opening_run
from ortview.analysis.scope import Scope
from ortview.charts import panels, style
from ortview.charts.board import Board, Panel, row_axis
from ortview.charts.timeline import MOST_BARS, calls_in_view, frame_of, track_marks, tracks_of
from ortview.core import units
from ortview.core.trace import NONE
from ortview.render import html
from ortview.timeline.places import call_to_show, call_window, run_window
from ortview.timeline.tracks import MODULE_LEVELS
from ortview.timeline.viewport import Window
from ortview.views import columns, detail, header, palette
from ortview.views.blocks import Heading, muted

_TOP = 10
_MARK = {"width": 3, "color": palette.MARK_ON_ANY}
# Plotly swaps the axes when a trace's orientation changes, so even an empty one has it.
_EMPTY: dict[str, style.Spec] = {
    "bar": {"orientation": "h", "x": [], "y": [], "base": [], "text": []},
    "heatmap": {"z": [[]], "showscale": False},
}


class Explorer(ipywidgets.VBox):  # type: ignore[misc]
    """One figure serves every state: each further one would store 5 MB in a saved notebook."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._trace, self._node = scope, scope.trace, NONE
        self._is_drawing = False
        run, last = opening_run(scope) or 0, len(scope.trace.runs) - 1
        narrow = {"description_width": "initial"}
        self._run = ipywidgets.IntSlider(
            run,
            min=0,
            max=last,
            description="run",
            continuous_update=False,
            style=narrow,
            disabled=not last,
        )
        self._find = ipywidgets.Text(
            description="filter", placeholder="name, op or provider", style=narrow
        )
        self._status, self._details = ipywidgets.HTML(), ipywidgets.HTML()
        self._details.add_class("ortview-details")
        self._details.value = html.fragment(
            [muted("Drag to zoom, double-click to zoom out, and click a bar for its details.")]
        )
        self._figure = self._make_figure(run)
        head = ipywidgets.HTML(
            f"<style>{html.inline_styles()}</style>{html.fragment(header.header(scope))}"
        )
        controls = ipywidgets.HBox(
            [self._run, self._find, self._status], layout={"flex_flow": "row wrap"}
        )
        super().__init__([head, controls, self._figure, self._details])
        self._run.observe(lambda _: self._show_run(), "value")
        self._find.observe(lambda _: self._draw(), "value")
        self._figure.layout.on_change(self._zoomed, "xaxis.range")
        self._show_run()

    def _make_figure(self, run: int) -> FigureWidget:
        lanes = tracks_of(self._trace, run)
        # Each lane has bars and bins, of which one is empty at any time.
        count = len(lanes) + MODULE_LEVELS - sum(lane.kind == "module" for lane in lanes)
        slots = [{"type": kind, **empty} for _ in range(count) for kind, empty in _EMPTY.items()]

        ranking = self._ranking()
        board = Board().add(
            Heading("Timeline"),
            Panel([lane.title for lane in lanes], [], (0, 1), "", can_zoom=True),
        )
        ranking.rows = [f"{row:>40}" for row in ranking.rows]  # room for whatever a filter finds
        board.add(Heading("Slowest nodes", f"per run; {columns.timing_note(self._scope)}"), ranking)
        figure = FigureWidget(board.figure() | {"data": [*slots, *board.figure()["data"]]})
        figure._config = figure._config | style.CONFIG | {"doubleClick": "reset"}
        for trace in figure.data:
            if trace.type == "bar":
                trace.on_click(self._clicked)
        return figure

    def _ranking(self) -> Panel:
        """The slowest, and the marked node if it is not among them."""
        nodes = hotspots.by_node(self._scope, self._find.value)
        rows, marked = nodes.head(_TOP), nodes.filter(pl.col("node") == self._node)
        if len(marked) and self._node not in rows["node"]:
            rows = pl.concat([rows.head(_TOP - 1), marked])
        panel = panels.ranking(rows, "node")
        panel.rows += [""] * (min(_TOP, len(hotspots.by_node(self._scope))) - len(rows))
        return panel

    def _show_run(self) -> None:
        self._window = run_window(self._trace, self._run.value)
        self._frame = frame_of(self._trace, self._run.value, self._window.span_us)
        self._draw()

    def _zoomed(self, _: Any, x_range: tuple[float, float] | None) -> None:
        if x_range and not self._is_drawing:
            start_us, end_us = (self._frame.origin_us + x * self._frame.scale_us for x in x_range)
            self._window = Window(start_us, max(end_us, start_us + 1))
            self._draw()

    def _clicked(self, trace: Any, points: Any, _: Any = None) -> None:
        if not points.point_inds or (picked := trace.customdata[points.point_inds[0]]) == NONE:
            return
        call = int(picked)
        if trace.xaxis != "x":
            call = call_to_show(self._trace, self._run.value, int(picked))
            own = call_window(self._trace, call)
            self._run.value = self._trace.calls["run"][call]
            if not own.touches(self._window):
                self._window = self._window.shifted(own.middle_us - self._window.middle_us)
        self._node = self._trace.calls["node"][call]
        self._details.value = html.fragment(detail.view(self._scope, call))
        self._draw()

    def _marked(self, spec: style.Spec, nodes: list[int]) -> style.Spec:
        line = spec["marker"]["line"]
        spec["marker"]["line"] = {
            key: [
                value if node == self._node != NONE else line.get(key, style.TRANSPARENT)
                for node in nodes
            ]
            for key, value in _MARK.items()
        }
        return spec

    def _draw(self) -> None:
        trace, window, run = self._trace, self._window, self._run.value
        lanes, ranking = tracks_of(trace, run), self._ranking()
        if self._find.value.strip():
            wanted = matching(trace, self._find.value).to_numpy()
            lanes = [
                lane if lane.is_outline else lane.take(wanted[lane.nodes(np.arange(len(lane)))])
                for lane in lanes
            ]
        self._is_drawing = True
        try:
            self._set_axes([lane.title for lane in lanes], ranking)
            self._set_traces(
                [mark.trace() for mark in track_marks(lanes, window, self._frame)],
                ranking.marks[0].trace(),
            )
        finally:
            self._is_drawing = False
        calls = calls_in_view(lanes, window)
        state = f"{header.run_caption(self._scope, run)}; {units.count(calls, 'event')} in view"
        state += ", in bins: zoom in for each" * (calls > MOST_BARS)
        self._status.value = html.fragment([muted(state, indent=2)])

    def _set_axes(self, lane_titles: list[str], ranking: Panel) -> None:
        frame, layout = self._frame, self._figure.layout
        x_range = [(time_us - frame.origin_us) / frame.scale_us for time_us in self._window]
        with self._figure.batch_update():
            layout.xaxis.update(range=x_range, ticksuffix=f" {frame.unit}", autorange=False)
            layout.yaxis.update(row_axis(lane_titles))
            layout.xaxis2.update(range=ranking.x_range, ticksuffix=f" {ranking.unit}")
            layout.yaxis2.update(row_axis(ranking.rows))

    def _set_traces(self, lanes: list[style.Spec], ranking: style.Spec) -> None:
        node_of = self._trace.calls["node"].to_numpy()
        *slots, last = self._figure.data
        self._refill(last, self._marked(ranking, ranking["customdata"]))
        for number, slot in enumerate(slots):
            spec = lanes[number // 2] if number // 2 < len(lanes) else {}
            if spec.get("type") != slot.type:
                spec = _EMPTY[slot.type]
            elif slot.type == "bar":
                nodes = [NONE if call == NONE else node_of[call] for call in spec["customdata"]]
                spec = self._marked(spec, nodes)
            self._refill(slot, spec)

    def _refill(self, trace: Any, spec: style.Spec) -> None:
        # A batch for each trace: in a batch of several, the browser drops what did not change.
        with self._figure.batch_update():
            trace.update({key: value for key, value in spec.items() if key != "type"})
