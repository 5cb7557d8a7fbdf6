"""What a result shows in a notebook's cell, and the figures of its `plot`."""

import json
import sys
from typing import Any, Generic, TypeVar

from plotly.graph_objects import Figure

from ortview.render.board import Board
from ortview.render.figures import CONFIG
from ortview.render.svg import svg
from ortview.views.comparison import charts
from ortview.views.comparison.subject import ComparisonSubject
from ortview.views.profile import figures
from ortview.views.profile.memory import allocators
from ortview.views.profile.roofline import roofline_figure
from ortview.views.profile.runs import by_input_size, by_run
from ortview.views.profile.slowest import flame_graph
from ortview.views.profile.subject import ProfileSubject
from ortview.views.profile.timeline import MOST_BARS
from ortview.views.subject import Subject

OwnSubject = TypeVar("OwnSubject", bound=Subject)
PLOTLY_TYPE = "application/vnd.plotly.v1+json"
# A saved notebook is indented, and JupyterLab adds a picture; together they stay under 1 MB.
_MOST_BYTES = 650_000


class Plots(Generic[OwnSubject]):
    """Plain Plotly figures. Restyle them with `update_layout`."""

    def __init__(self, subject: OwnSubject) -> None:
        self._subject = subject

    def __call__(self) -> Figure:
        """The overview that a notebook shows."""
        return Figure(self._subject.overview_figure())


class ProfilePlots(Plots[ProfileSubject]):
    """Figures of a profile's selected runs."""

    def timeline(self, run: int | None = None) -> Figure:
        """One run, by default the typical one. Beyond 2,000 calls it shows time bins."""
        return Figure(figures.timeline(self._subject.scope, run))

    def slowest(self, by: str = "op", top: int = 15) -> Figure:
        """Time per run by "op", "node", "shape" or "module": device time where there is any."""
        return Figure(figures.slowest(self._subject.scope, by, top))

    def providers(self) -> Figure:
        """Time per run on each provider, and the parts of a run's time."""
        return Figure(figures.by_provider(self._subject.scope))

    def threads(self) -> Figure:
        """How the calling thread spent CPU nodes' time, and the tasks of each worker."""
        return Figure(figures.pool(self._subject.scope))

    def runs(self) -> Figure:
        """The latency of every run, marked by phase."""
        return Figure(by_run(self._subject.scope))

    def input_sizes(self) -> Figure:
        """The latency of each selected run against the size of its input."""
        return Figure(by_input_size(self._subject.scope))

    def modules(self) -> Figure:
        """The module tree as an icicle, with repeated layers folded."""
        return Figure(flame_graph(self._subject.scope))

    def roofline(self) -> Figure:
        """Each matrix product's GFLOP/s against its FLOPs per byte, with the machine's peaks."""
        return Figure(roofline_figure(self._subject.scope))

    def memory(self) -> Figure:
        """Bytes in use and held, in a run and across runs. Before ORT 1.28, the largest outputs."""
        return Figure(allocators(self._subject.scope))


class ComparisonPlots(Plots[ComparisonSubject]):
    """Figures of a comparison."""

    def timeline(self) -> Figure:
        """Each side's typical run, on one axis."""
        return Figure(Board().add(*charts.timelines(self._subject.pair)).figure())

    def waterfall(self) -> Figure:
        """From A's typical run to B's, by op type."""
        return Figure(Board().add(*charts.waterfall(self._subject.pair)).figure())

    def runs(self) -> Figure:
        """The two distributions of latency."""
        return Figure(Board().add(*charts.distributions(self._subject.pair)).figure())

    def changes(self, by: str = "node", top: int = 15) -> Figure:
        """The largest changes by "node", "op", "module" or "provider"."""
        return Figure(Board().add(*charts.largest_changes(self._subject.pair, by, top)).figure())


def bundle(subject: Subject) -> dict[str, Any]:
    """The figure, and a still picture for where it cannot run."""
    for most_bars in (MOST_BARS, 0):
        board = subject.board(most_bars)
        forms = {
            PLOTLY_TYPE: board.figure() | {"config": CONFIG},
            "image/svg+xml": svg(board),
        }
        if len(json.dumps(forms, indent=1)) <= _MOST_BYTES:
            break
    if "google.colab" in sys.modules:  # Colab knows only Plotly's own HTML
        from plotly.graph_objects import Figure

        return forms | dict(Figure(board.figure())._repr_mimebundle_())
    return forms
