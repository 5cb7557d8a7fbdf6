"""`ortview.Profile`."""

from typing import TYPE_CHECKING, Any

import polars as pl

from ortview.analysis.findings.finding import Finding
from ortview.analysis.findings.rules import findings
from ortview.analysis.profile import join
from ortview.analysis.profile.scope import Scope, Selection
from ortview.api.result import Result
from ortview.core.trace import Notice
from ortview.ui.notebook.inline import text_bundle
from ortview.views.profile import document
from ortview.views.profile import findings as findings_view
from ortview.views.profile.subject import ProfileSubject

if TYPE_CHECKING:
    from ortview.ui.notebook.plots import ProfilePlots


class Findings(list[Finding]):
    """A plain list, which a notebook shows with each finding's evidence and remedy."""

    def __init__(self, scope: Scope) -> None:
        super().__init__(findings(scope))
        self._scope = scope

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        return text_bundle(findings_view.view(self._scope))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class Profile(Result):
    """A profile with a selection of its runs. Get one from `load`, `record` or `session`.

    It shows itself in a notebook, and prints as the summary. Tables are polars DataFrames, with
    times in microseconds: `run_time_us` and `run_share` describe the typical run, as the screens
    do. `self_us`, `device_us` and `calls` are totals over the selected runs.
    """

    _subject: ProfileSubject

    def __init__(self, scope: Scope) -> None:
        self._scope, self._subject = scope, ProfileSubject(scope)

    @property
    def plot(self) -> "ProfilePlots":
        """Plotly figures. `plot()` gives the overview, and its methods the others."""
        from ortview.ui.notebook.plots import ProfilePlots

        return ProfilePlots(self._subject)

    @property
    def warnings(self) -> list[Notice]:
        """What was repaired or lost when the file was read, each with an `id` and a `message`."""
        return join.warnings(self._scope)

    def select(self, runs: Selection) -> "Profile":
        """Return a new Profile of other runs, counted from 0 over the whole file.

        `runs` is "all", a phase ("warm-up", "steady", "prefill", "decode", "replay"), a number
        (-1 is the last), "2:10", or "0,3". None is the default: the steady or decode runs.
        """
        return Profile(self._scope.select(runs))

    def runs(self) -> pl.DataFrame:
        """Every run in the file, with its phase, its latency (`dur_us`) and whether `selected`."""
        return document.runs(self._scope)

    def calls(self) -> pl.DataFrame:
        """Return each execution of a node in the selected runs, in order of start."""
        return document.calls(self._scope)

    def nodes(self) -> pl.DataFrame:
        """Nodes, slowest first: by device time where the file has it, else by self time."""
        return document.nodes(self._scope)

    def ops(self, *, by_shape: bool = False) -> pl.DataFrame:
        """Op types on each provider, slowest first. `by_shape` splits them by input shapes."""
        return document.ops(self._scope, by_shape)

    def layers(self) -> pl.DataFrame:
        """Return the layers inside compiled partitions, and the kernels of nodes on a device,
        largest first.

        `basis` says whether a time is measured, estimated or from another run.
        """
        return document.layers(self._scope)

    def providers(self) -> pl.DataFrame:
        """Return the providers that ran nodes. An accelerator's figures include its copy nodes."""
        return document.providers(self._scope)

    def modules(self, *, fold: bool = True) -> pl.DataFrame:
        """Return the module tree, including submodules. `fold` merges layers into `layer.*`."""
        return document.modules(self._scope, fold)

    def sources(self) -> pl.DataFrame:
        """Return the time of each line of the model's source code, for a PyTorch export that has
        them.
        """
        return document.by_source(self._scope)

    def threads(self) -> pl.DataFrame:
        """Return the pool's threads (0 is the caller), with tasks taken and cores seen.

        Empty if none.
        """
        return document.threads(self._scope)

    def memory(self) -> pl.DataFrame:
        """Return each node's fullest call, by the bytes in use.

        Before ORT 1.28, by `output_bytes`.
        """
        return document.memory_by_node(self._scope)

    def findings(self) -> list[Finding]:
        """List what is wrong, what it costs and what to change.

        Warnings come first, each by its cost.
        """
        return Findings(self._scope)
