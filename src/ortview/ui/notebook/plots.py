"""The figures of each result's `plot`."""

from contextlib import suppress

from plotly import graph_objects

from ortview.render import figures
from ortview.ui.notebook import inline
from ortview.views.comparison import charts
from ortview.views.comparison.subject import ComparisonSubject
from ortview.views.profile import memory, providers, roofline, runs, slowest, threads, timeline
from ortview.views.profile.subject import ProfileSubject
from ortview.views.subject import Subject


class NotebookFigure(graph_objects.Figure):  # type: ignore[misc]
    """A Plotly figure that also leaves a still picture in a notebook, which nbconvert keeps."""

    def _ipython_display_(self) -> None:
        forms = dict(self._repr_mimebundle_())
        with suppress(LookupError, TypeError, ValueError):  # it may have traces of the user's
            forms = inline.figure_bundle(self.to_dict()) | forms
        inline.show([forms])


class Plots:
    """Plotly figures. Restyle them with `update_layout`."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    def __call__(self) -> NotebookFigure:
        """Chart the overview: the timeline, and where the time goes."""
        return NotebookFigure(self._subject.overview_figure(timeline.MOST_BARS))


class ProfilePlots(Plots):
    """Figures of a profile's selected runs."""

    _subject: ProfileSubject

    def timeline(self, run: int | None = None) -> NotebookFigure:
        """Chart one run, by default the typical one. Beyond 2,000 calls it shows time bins."""
        return NotebookFigure(timeline.timeline_figure(self._subject.scope, run))

    def slowest(self, by: str = "op", top: int = 15) -> NotebookFigure:
        """Chart the time per run by "op", "node", "shape" or "module"."""
        return NotebookFigure(figures.stacked(slowest.panel(self._subject.scope, by, top)))

    def providers(self) -> NotebookFigure:
        """Chart the time per run on each provider, and the parts of a run's time."""
        return NotebookFigure(providers.figure(self._subject.scope))

    def threads(self) -> NotebookFigure:
        """Chart how the calling thread spent its time in CPU nodes, and each worker's tasks."""
        return NotebookFigure(threads.figure(self._subject.scope))

    def runs(self) -> NotebookFigure:
        """Chart the latency of every run, marked by its phase."""
        return NotebookFigure(runs.by_run(self._subject.scope))

    def input_sizes(self) -> NotebookFigure:
        """Chart the latency of each selected run against the size of its input."""
        return NotebookFigure(runs.by_input_size(self._subject.scope))

    def modules(self) -> NotebookFigure:
        """Chart the module tree as a flame graph, with repeated layers folded."""
        return NotebookFigure(slowest.flame_graph(self._subject.scope))

    def roofline(self) -> NotebookFigure:
        """Chart each matrix product's GFLOP/s against its FLOPs per byte, under the peaks."""
        return NotebookFigure(roofline.roofline_figure(self._subject.scope))

    def memory(self) -> NotebookFigure:
        """Chart the bytes in use and held. Before ORT 1.28, it charts the largest outputs."""
        return NotebookFigure(memory.allocators(self._subject.scope))


class ComparisonPlots(Plots):
    """Figures of a comparison."""

    _subject: ComparisonSubject

    def timeline(self) -> NotebookFigure:
        """Chart each side's typical run, on one axis."""
        return NotebookFigure(figures.stacked(*self._subject.timeline_panels(timeline.MOST_BARS)))

    def waterfall(self) -> NotebookFigure:
        """Chart the steps from A's typical run to B's, by op."""
        return NotebookFigure(figures.stacked(charts.waterfall(self._subject.pair)))

    def runs(self) -> NotebookFigure:
        """Chart the two distributions of latency."""
        return NotebookFigure(figures.stacked(charts.distributions(self._subject.pair)))

    def changes(self, by: str = "node", top: int = 15) -> NotebookFigure:
        """Chart the largest changes by "node", "op", "module" or "provider"."""
        return NotebookFigure(figures.stacked(charts.largest_changes(self._subject.pair, by, top)))
