"""`Profile.plot`, `Comparison.plot` and `Profile.explore`."""

import importlib.util
from collections.abc import Callable
from typing import Any

from plotly.graph_objects import Figure

from ortview.analysis.scope import Scope
from ortview.charts import comparing, figures
from ortview.charts.board import Board
from ortview.charts.latency import by_run
from ortview.charts.memory import allocators
from ortview.charts.modules import flame_graph
from ortview.charts.roofline import roofline_figure
from ortview.charts.style import Spec
from ortview.charts.svg import svg
from ortview.comparison.pair import Pair
from ortview.core.errors import OrtviewError
from ortview.web.page import Page


def as_figure(spec: Spec) -> Figure:
    return Figure(spec)


class ProfilePlots:
    """Plain Plotly figures of a profile's selected runs. Restyle them with `update_layout`."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def timeline(self, run: int | None = None) -> Figure:
        """One run, by default the typical one. Beyond 2,000 calls it shows time bins."""
        return Figure(figures.timeline(self._scope, run))

    def slowest(self, by: str = "op", top: int = 15) -> Figure:
        """Time per run by "op", "node", "shape" or "module": device time where there is any."""
        return Figure(figures.slowest(self._scope, by, top))

    def providers(self) -> Figure:
        """Time per run on each provider, and the parts of a run's time."""
        return Figure(figures.by_provider(self._scope))

    def threads(self) -> Figure:
        """How the calling thread spent CPU nodes' time, and the tasks of each worker."""
        return Figure(figures.pool(self._scope))

    def runs(self) -> Figure:
        """The latency of every run, marked by phase."""
        return Figure(by_run(self._scope))

    def modules(self) -> Figure:
        """The module tree as an icicle, with repeated layers folded."""
        return Figure(flame_graph(self._scope))

    def roofline(self) -> Figure:
        """Each product's rate against its FLOPs a byte, under the machine's limits."""
        return Figure(roofline_figure(self._scope))

    def memory(self) -> Figure:
        """Bytes in use and held, in a run and across runs. Before ORT 1.28, the largest outputs."""
        return Figure(allocators(self._scope))


class ComparisonPlots:
    """Plain Plotly figures of a comparison."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair

    def timeline(self) -> Figure:
        """Each side's typical run, on one axis."""
        return Figure(Board().add(*comparing.timelines(self._pair)).figure())

    def waterfall(self) -> Figure:
        """From A's mean run to B's, by op type."""
        return Figure(Board().add(*comparing.waterfall(self._pair)).figure())

    def runs(self) -> Figure:
        """The two distributions of latency."""
        return Figure(Board().add(*comparing.distributions(self._pair)).figure())

    def changes(self, by: str = "node", top: int = 15) -> Figure:
        """The largest changes by "node", "op", "module" or "provider"."""
        return Figure(Board().add(*comparing.largest_changes(self._pair, by, top)).figure())


def explorer(page: Page, still: Callable[[], Board]) -> Any:
    if importlib.util.find_spec("anywidget") is None:
        raise OrtviewError(
            "explore() needs the `notebook` extra. Run `pip install anywidget` where Jupyter "
            "runs, then restart Jupyter. The figures of `plot` work without it."
        )
    from ortview.notebook.explorer import Explorer

    return Explorer(page, lambda: svg(still()))
