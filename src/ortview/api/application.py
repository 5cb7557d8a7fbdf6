"""`ortview.Application`, and the comparison of two."""

import polars as pl

from ortview.analysis.application import findings, wall_time
from ortview.analysis.application.application import App
from ortview.analysis.application.changes import function_changes, part_changes, wall_conclusion
from ortview.analysis.application.wall_time import host
from ortview.analysis.findings.finding import Finding
from ortview.api.comparison import Comparison
from ortview.api.profile import Profile
from ortview.api.result import Result
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.trace import Notice
from ortview.views.application.pair_subject import ApplicationComparisonSubject
from ortview.views.application.subject import ApplicationSubject
from ortview.views.comparison.subject import ComparisonSubject


class Application(Result):
    """A program's sessions on one clock. Get one from `watch`, or `load` a folder that `ortview
    run` wrote. It shows itself in a notebook, and `app["name"]` is a session's Profile."""

    def __init__(self, app: App | None = None) -> None:
        self._loaded = app

    @property
    def _app(self) -> App:
        if self._loaded is None:
            raise OrtviewError("The application is ready only after its `with` block.")
        return self._loaded

    @property
    def _subject(self) -> ApplicationSubject:  # type: ignore[override]
        return ApplicationSubject(self._app)

    @property
    def warnings(self) -> list[Notice]:
        """What is missing or was repaired, each with an `id` and a `message`."""
        return list(self._app.warnings)

    def sessions(self) -> pl.DataFrame:
        """Return a row for each session, the slowest first. Every run counts, warm-up included."""
        return wall_time.sessions(self._app)

    def runs(self) -> pl.DataFrame:
        """Every run, in microseconds from the program's start."""
        return wall_time.runs(self._app)

    def host(self) -> pl.DataFrame:
        """Return the time outside ONNX Runtime by function, estimated from samples."""
        return host(self._app)

    def findings(self) -> list[Finding]:
        """List the findings about the program as a whole, and then the warnings of each session."""
        return findings.all_findings(self._app)

    def __getitem__(self, name: str) -> Profile:
        scope = self._app.session(name).scope
        if scope is None:
            raise OrtviewError(f"The runs of {name} were timed, but it has no profile.")
        return Profile(scope)

    def __repr__(self) -> str:
        return super().__repr__() if self._loaded else "An application that is still being recorded"


class ApplicationComparison(Result):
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
        """Return each session, start-up and the time outside, in microseconds of A's and B's wall
        time.
        """
        return part_changes(self._pairs).drop("session")

    def host(self) -> pl.DataFrame:
        """Give the time in each Python function outside the runs, with the largest change first."""
        return function_changes(self._pairs)

    def __getitem__(self, name: str) -> Comparison:
        pairs = {paired.name: paired.pair for paired in self._pairs.sessions if paired.pair}
        if name not in pairs:
            known = units.listing(list(pairs), 8) or "none"
            raise OrtviewError(f"{name!r} has no profile on both sides. These do: {known}.")
        return Comparison(ComparisonSubject(pairs[name]))
