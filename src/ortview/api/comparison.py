"""`ortview.compare` and its result."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ortview.analysis.scope import Scope
from ortview.analysis.selection import Selection
from ortview.api.loading import load
from ortview.api.profile import Profile
from ortview.comparison.changes import GROUP_COLUMNS, NODE_COLUMNS, changes
from ortview.comparison.pair import SMALLEST_CHANGE, Pair
from ortview.comparison.sides import are_models, open_pair
from ortview.comparison.verdict import conclusion
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, Target
from ortview.core.trace import Notice
from ortview.reader.source import Source
from ortview.render import console, documents
from ortview.views import comparison as presented

if TYPE_CHECKING:
    from ortview.notebook.plots import ComparisonPlots


class Comparison:
    """B against A. Get one from `compare`. It shows itself in a notebook.

    Times are microseconds in the mean run. In each table, the `delta_us` of the rows and the
    change outside nodes add up to the change in a run.
    """

    def __init__(self, pair: Pair) -> None:
        self._pair = pair

    @property
    def verdict(self) -> str:
        """What B is: "faster", "slower", "same" or "unclear"."""
        return conclusion(self._pair).verdict.value

    @property
    def ratio(self) -> float:
        """B's median latency over A's."""
        return conclusion(self._pair).ratio

    @property
    def ratio_interval(self) -> tuple[float, float] | None:
        """A 95% interval for `ratio`, or None if a side has one run."""
        return conclusion(self._pair).interval

    @property
    def caveats(self) -> list[Notice]:
        """Reasons for doubt, each with an `id` and a `message`."""
        return list(conclusion(self._pair).caveats)

    def outputs(self) -> pl.DataFrame:
        """For models: each output's name, max_error and cosine. Empty for profiles."""
        experiment = self._pair.experiment
        rows = experiment.outputs.differences if experiment else []
        schema = {
            "name": pl.String,
            "max_error": pl.Float64,
            "cosine": pl.Float64,
            "inputs": pl.Int64,
            "measure": pl.String,
            "top1": pl.Float64,
            "mismatch": pl.String,
            "why_unchecked": pl.String,
        }
        return pl.DataFrame(rows, schema, orient="row")

    def nodes(self) -> pl.DataFrame:
        """Matched nodes, largest change first. `a` and `b` list each side's names."""
        return changes(self._pair).select(NODE_COLUMNS)

    def ops(self) -> pl.DataFrame:
        """The change by op type. Matched nodes stay together; `change` says what they became."""
        return changes(self._pair, "op").select(GROUP_COLUMNS)

    def modules(self) -> pl.DataFrame:
        """The change by module, with repeated layers folded."""
        return changes(self._pair, "module").select(GROUP_COLUMNS)

    def providers(self) -> pl.DataFrame:
        """The change by provider, with copies and control flow apart."""
        return changes(self._pair, "provider").select(GROUP_COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        """What `ortview compare --format json` prints."""
        return documents.comparison(self._pair)

    @property
    def plot(self) -> "ComparisonPlots":
        """Plotly figures: timeline, waterfall, runs and changes."""
        from ortview.notebook.plots import ComparisonPlots

        return ComparisonPlots(self._pair)

    def explore(self) -> Any:
        """The viewer, as a widget, with both timelines. It needs `pip install anywidget`."""
        from ortview.notebook.overview import comparison_board
        from ortview.notebook.plots import explorer
        from ortview.web.page import comparison_page

        return explorer(comparison_page(self._pair), lambda: comparison_board(self._pair))

    def save_html(self, path: StrPath, *, force: bool = False) -> Path:
        """Write the comparison as one self-contained page. It works offline.

        It replaces an earlier report; with `force`, any other file but a profile.
        """
        from ortview.report.page import REPORT, save
        from ortview.web.page import comparison_page

        target = Target.checked(path, REPORT, self._pair.a.files + self._pair.b.files, force)
        save(comparison_page(self._pair), target)
        return target.path

    def __repr__(self) -> str:
        return console.plain(presented.view(self._pair))

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, Any]:
        from ortview.notebook.overview import comparison_bundle

        return comparison_bundle(self._pair) | {"text/plain": repr(self)}


def _scope(source: Profile | Source) -> Scope:
    profile = source if isinstance(source, Profile) else load(source)
    if not isinstance(profile, Profile):
        raise OrtviewError("That is an application. Compare its sessions, as in app[name].")
    return profile._scope


def compare(
    a: Profile | Source,
    b: Profile | Source | None = None,
    *,
    a_runs: Selection = None,
    b_runs: Selection = None,
    min_change: float = SMALLEST_CHANGE,
    **running: Any,
) -> Comparison:
    """Say what changed from A to B, by how much, and whether to believe it.

    a, b            Profiles, or anything that `load` takes; without `b`, two selections of `a`.
                    Or ONNX models, which are then timed in turn, checked and profiled
    a_runs, b_runs  each side's runs, as in `Profile.select`
    min_change      the smallest change worth reporting: 0.05 is 5%

    Models also take `budget_s` (60); `record`'s inputs, providers, dims, values, threads,
    optimization, config, plugins and custom_ops, for both; and b_providers, b_threads, b_config
    and b_python, for B alone.

    >>> c = ortview.compare("fp32.json", "int8.json")
    >>> c.verdict, c.ratio
    """
    if are_models(a, b):
        from ortview.api.model_comparison import measured_pair

        if a_runs is not None or b_runs is not None:
            raise OrtviewError("Runs can be selected in profiles, not in models.")
        return Comparison(measured_pair(a, b, min_change=min_change, **running))
    if running:
        raise TypeError(f"compare() of profiles has no argument {next(iter(running))!r}")
    open_b = None if b is None else lambda: _scope(b)
    return Comparison(open_pair(lambda: _scope(a), open_b, a_runs, b_runs, min_change))
