"""`ortview.Application`."""

from pathlib import Path
from typing import Any

import polars as pl

from ortview.api.profile import Profile
from ortview.applications import findings, tables
from ortview.applications.application import App
from ortview.applications.wall_time import host
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, Target
from ortview.core.trace import Notice
from ortview.findings.finding import Finding
from ortview.render import application_documents, console
from ortview.views import application


class Application:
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
    def warnings(self) -> list[Notice]:
        """What is missing or was repaired, each with an `id` and a `message`."""
        return list(self._app.warnings)

    def sessions(self) -> pl.DataFrame:
        """A row for each session, the costliest first. Every run counts, warm-up included."""
        return tables.sessions(self._app)

    def runs(self) -> pl.DataFrame:
        """Every run, in microseconds from the program's start."""
        return tables.runs(self._app)

    def host(self) -> pl.DataFrame:
        """The time outside ONNX Runtime by function, estimated from samples."""
        return host(self._app)

    def findings(self) -> list[Finding]:
        """Those about the program as a whole. Each session's Profile has its own."""
        return [one.finding(rule_id) for rule_id, one in findings.diagnoses(self._app).items()]

    def __getitem__(self, name: str) -> Profile:
        scope = self._app.session(name).scope
        if scope is None:
            raise OrtviewError(f"The runs of {name} were timed, but it has no profile.")
        return Profile(scope)

    def to_dict(self) -> dict[str, Any]:
        """What `ortview summary FOLDER --format json` prints."""
        return application_documents.summary(self._app)

    def explore(self) -> Any:
        """The viewer, as a widget. It needs `pip install anywidget`."""
        from ortview.charts.application import overview
        from ortview.notebook.plots import explorer
        from ortview.web.application_page import application_page

        return explorer(application_page(self._app), lambda: overview(self._app))

    def save_html(self, path: StrPath, *, force: bool = False) -> Path:
        """Write one self-contained page. It works offline."""
        from ortview.report.page import REPORT, save
        from ortview.web.application_page import application_page

        target = Target.checked(path, REPORT, self._app.paths, force)
        save(application_page(self._app), target)
        return target.path

    def __repr__(self) -> str:
        if self._loaded is None:
            return "An application that is still being watched"
        return console.plain(application.summary(self._app))

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, Any]:
        from ortview.notebook.overview import application_bundle

        return application_bundle(self._app) | {"text/plain": repr(self)}
