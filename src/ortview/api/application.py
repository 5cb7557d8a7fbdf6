"""`ortview.Application`."""

from typing import TYPE_CHECKING

import polars as pl

from ortview.api.profile import Profile
from ortview.api.shown import Shown
from ortview.applications import findings, tables
from ortview.applications.application import App
from ortview.applications.wall_time import host
from ortview.core.errors import OrtviewError
from ortview.core.trace import Notice
from ortview.findings.finding import Finding
from ortview.subjects.application import ApplicationSubject

if TYPE_CHECKING:
    from ortview.notebook.plots import Plots  # noqa: F401


class Application(Shown[ApplicationSubject, "Plots[ApplicationSubject]"]):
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
        """A row for each session, the slowest first. Every run counts, warm-up included."""
        return tables.sessions(self._app)

    def runs(self) -> pl.DataFrame:
        """Every run, in microseconds from the program's start."""
        return tables.runs(self._app)

    def host(self) -> pl.DataFrame:
        """The time outside ONNX Runtime by function, estimated from samples."""
        return host(self._app)

    def findings(self) -> list[Finding]:
        """Those about the program as a whole, and then the warnings of each session."""
        return findings.all_findings(self._app)

    def __getitem__(self, name: str) -> Profile:
        scope = self._app.session(name).scope
        if scope is None:
            raise OrtviewError(f"The runs of {name} were timed, but it has no profile.")
        return Profile(scope)

    def __repr__(self) -> str:
        return super().__repr__() if self._loaded else "An application that is still being recorded"
