"""What `ortview.compare` returns for two applications."""

from typing import TYPE_CHECKING

import polars as pl

from ortview.api.comparison import Comparison
from ortview.api.shown import Shown
from ortview.applications.changes import function_changes, part_changes, wall_conclusion
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.trace import Notice
from ortview.subjects.application_comparison import ApplicationComparisonSubject
from ortview.subjects.comparison import ComparisonSubject

if TYPE_CHECKING:
    from ortview.notebook.plots import Plots  # noqa: F401


class ApplicationComparison(
    Shown[ApplicationComparisonSubject, "Plots[ApplicationComparisonSubject]"]
):
    """Two recordings of a program. Get one from `compare`. It shows itself in a notebook, and
    `comparison["name"]` is the Comparison of one session's two profiles."""

    def __init__(self, subject: ApplicationComparisonSubject) -> None:
        self._subject, self._pairs = subject, subject.pairs

    @property
    def verdict(self) -> str:
        """What B's wall time is: "faster", "slower", "same" or "unclear"."""
        return wall_conclusion(self._pairs).verdict.value

    @property
    def wall_ratio(self) -> float:
        """B's wall time over A's."""
        return wall_conclusion(self._pairs).ratio

    @property
    def caveats(self) -> list[Notice]:
        """Reasons for doubt, each with an `id` and a `message`."""
        return list(wall_conclusion(self._pairs).caveats)

    def parts(self) -> pl.DataFrame:
        """Each session, start-up and the time outside, in microseconds of A's and B's wall time."""
        return part_changes(self._pairs).drop("session")

    def host(self) -> pl.DataFrame:
        """The time in each Python function outside the runs, with the largest change first."""
        return function_changes(self._pairs)

    def __getitem__(self, name: str) -> Comparison:
        pairs = {paired.name: paired.pair for paired in self._pairs.sessions if paired.pair}
        if name not in pairs:
            known = units.listing(list(pairs), 8) or "none"
            raise OrtviewError(f"{name!r} has no profile on both sides. These do: {known}.")
        return Comparison(ComparisonSubject(pairs[name]))
