"""`ortview.compare` and its result."""

import os
from typing import TYPE_CHECKING, Any, cast, overload

import polars as pl

from ortview.analysis.comparison.changes import GROUP_COLUMNS, NODE_COLUMNS, changes
from ortview.analysis.comparison.pair import SMALLEST_CHANGE
from ortview.analysis.comparison.verdict import conclusion
from ortview.analysis.profile.scope import Selection
from ortview.api.loading import load
from ortview.api.profile import Profile
from ortview.api.result import Result
from ortview.core.errors import OrtviewError
from ortview.core.files import is_model
from ortview.core.streams import progress_line
from ortview.core.trace import Notice
from ortview.reader.source import Source
from ortview.views.comparison.subject import ComparisonSubject
from ortview.views.opening import is_folder, open_two

if TYPE_CHECKING:
    from ortview.api.application import Application, ApplicationComparison
    from ortview.ui.notebook.plots import ComparisonPlots
    from ortview.views.application.pair_subject import ApplicationComparisonSubject


class Comparison(Result):
    """B against A. Get one from `compare`. It shows itself in a notebook.

    Times are microseconds in a typical run, as on the screens. In each table, the `delta_us` of
    the rows and the change outside the nodes add up to the change in that run.
    """

    _subject: ComparisonSubject

    def __init__(self, subject: ComparisonSubject) -> None:
        self._subject, self._pair = subject, subject.pair

    @property
    def plot(self) -> "ComparisonPlots":
        """Plotly figures. `plot()` gives the overview, and its methods the others."""
        from ortview.ui.notebook.plots import ComparisonPlots

        return ComparisonPlots(self._subject)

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
        """List each output's name, max_error and cosine. There are rows only for two models."""
        experiment = self._pair.experiment
        rows = experiment.outputs.differences if experiment else []
        schema: dict[str, Any] = {
            "name": pl.String,
            "max_error": pl.Float64,
            "cosine": pl.Float64,
            "inputs": pl.Int64,
            "measure": pl.String,
            "top1": pl.Float64,
            "mismatch": pl.String,
            "why_unchecked": pl.String,
            "worst_values": pl.List(pl.Float64),
        }
        return pl.DataFrame(rows, schema, orient="row")

    def nodes(self) -> pl.DataFrame:
        """Matched nodes, largest change first. `a` and `b` list each side's names."""
        return changes(self._pair).select(NODE_COLUMNS)

    def ops(self) -> pl.DataFrame:
        """Return the change by op type.

        Matched nodes stay together; `change` says what they became.
        """
        return changes(self._pair, "op").select(GROUP_COLUMNS)

    def modules(self) -> pl.DataFrame:
        """Return the change by module, with repeated layers folded."""
        return changes(self._pair, "module").select(GROUP_COLUMNS)

    def providers(self) -> pl.DataFrame:
        """Return the change by provider, with copies and control flow apart."""
        return changes(self._pair, "provider").select(GROUP_COLUMNS)


def _source(side: Any) -> Any:
    """Sessions and lists of files are loaded here, since only Python can name them."""
    if isinstance(side, str | bytes | os.PathLike) and not is_folder(side):
        return side
    return (side if isinstance(side, Result) else load(side))._subject


@overload
def compare(
    a: "Application", b: "Application", *, min_change: float = ...
) -> "ApplicationComparison": ...
@overload
def compare(
    a: Profile | Source, b: Profile | Source | None = None, **options: Any
) -> Comparison: ...
def compare(
    a: Any,
    b: Any = None,
    *,
    a_runs: Selection = None,
    b_runs: Selection = None,
    min_change: float = SMALLEST_CHANGE,
    **running: Any,
) -> "Comparison | ApplicationComparison":
    """Say what changed from A to B, by how much, and whether to believe it.

    a, b            Profiles, or anything that `load` takes; without `b`, two selections of `a`.
                    Or two ONNX models, which are then checked, profiled and timed interleaved.
                    Or two Applications or their folders, which give an ApplicationComparison
    a_runs, b_runs  each side's runs, as in `Profile.select`
    min_change      the smallest change worth reporting: 0.05 is 5%

    Models also take `budget_s` (60); `record`'s inputs, providers, dims, values, threads,
    optimization, config, plugins and custom_ops, for both; and b_providers, b_threads, b_config
    and b_python, for B alone.

    >>> c = ortview.compare("fp32.json", "int8.json")
    >>> c.verdict, c.ratio
    """
    if b is not None and is_model(a) != is_model(b):
        raise OrtviewError("Compare two models or two profiles, not one of each.")
    if is_model(a):
        from ortview.tuning.comparing import measured_pair

        if a_runs is not None or b_runs is not None:
            raise OrtviewError("Runs can be selected in profiles, not in models.")
        return Comparison(ComparisonSubject(measured_pair(a, b, min_change=min_change, **running)))
    if running:
        raise TypeError(f"compare() of profiles has no argument {next(iter(running))!r}")
    sources = [_source(side) for side in (a, b) if side is not None]
    with progress_line() as line:
        subject = open_two(sources, line.reading, False, a_runs, b_runs, min_change=min_change)
    if isinstance(subject, ComparisonSubject):
        return Comparison(subject)
    from ortview.api.application import ApplicationComparison

    return ApplicationComparison(cast("ApplicationComparisonSubject", subject))
