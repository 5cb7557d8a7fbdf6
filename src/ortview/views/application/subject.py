"""A whole program."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ortview.analysis.application import gates, wall_time
from ortview.analysis.application.application import App, Session
from ortview.analysis.application.folder import FolderReader, open_folder
from ortview.analysis.application.wall_time import host
from ortview.analysis.findings.gates import Gate, Limits
from ortview.core.errors import OrtviewError
from ortview.render import figures
from ortview.render.blocks import Block, Figure
from ortview.render.figures import Panel, Spec
from ortview.views.application import over_time
from ortview.views.application import overview as application
from ortview.views.application.timeline import ApplicationTree, Clock
from ortview.views.profile.colouring import ColourBy
from ortview.views.profile.subject import ProfileSubject
from ortview.views.subject import Child, Section, Side, Subject
from ortview.views.tree import Tree

_OWN_TABLES = {"sessions": wall_time.sessions, "runs": wall_time.runs, "host": host}


def _of_session(session: Session) -> Subject:
    assert session.scope is not None
    return ProfileSubject(session.scope)


class ApplicationSubject(Subject):
    def __init__(self, app: App, reader: FolderReader | None = None) -> None:
        self.app, self.title, self.is_live = app, app.name, app.is_live
        self._clock = Clock(app, range(len(app.sessions)))
        self._reader = reader

    def refreshed(self) -> Subject:
        folder = self.app.paths[0].parent
        reader = self._reader or FolderReader(folder, is_following=True)
        app = reader.read()
        return ApplicationSubject(app if app.is_live else open_folder(folder), reader)

    @property
    def files(self) -> list[Path]:
        return self.app.paths

    @property
    def warnings(self) -> list[str]:
        return [notice.message for notice in self.app.warnings]

    def header(self, colour_by: ColourBy | None = None) -> list[Block]:
        return application.header(self.app)

    def summary(self, top: int | None, groupings: Sequence[str] = ()) -> list[Block]:
        return application.summary(self.app, top)

    def document(self, top: int | None = None) -> dict[str, Any]:
        from ortview.views.application import document as application_documents

        return application_documents.summary(self.app, top)

    def _sessions(self, find: str) -> list[Block]:
        return [
            application.sessions_table(self.app, find=find),
            *application.functions(self.app, application.TOP_FUNCTIONS, find),
        ]

    def sections(self) -> list[Section]:
        app, covers = self.app, "the whole recording"
        return [
            Section("Sessions", covers, self._sessions),
            Section("Slowest runs", covers, partial(over_time.slowest_runs, app)),
            Section(
                "Memory",
                covers,
                partial(over_time.memory, app),
                partial(over_time.memory_charts, app),
                is_thin=app.memory.is_empty(),
            ),
            Section(
                "Functions", "the time outside the runs", partial(application.functions_view, app)
            ),
            Section(
                "Findings",
                covers,
                partial(application.findings_in_full, app),
                warnings=partial(application.warning_count, app),
            ),
        ]

    def timeline_panels(self, most_bars: int) -> list[Panel]:
        return [self._clock.panel("Timeline")]

    def tree(self, find: str = "") -> Tree:
        return ApplicationTree(self.app, find)

    def next_step(self) -> list[Block]:
        return application.next_step(self.app)

    def overview(self, most_bars: int) -> list[Block]:
        chart = Figure(self.overview_figure(most_bars))
        sessions = application.sessions_table(self.app, application.TOP)
        # A cell is narrow, and the findings follow in full.
        sessions = replace(sessions, columns=[c for c in sessions.columns if c.key != "finding"])
        functions = application.functions(self.app, application.TOP_FUNCTIONS)
        found = application.findings_of(self.app, in_full=False)
        return [*self.header(), chart, sessions, *functions, *found]

    def overview_figure(self, most_bars: int) -> Spec:
        return figures.stacked(*self.timeline_panels(most_bars))

    def sides(self) -> list[Side]:
        return [self._clock.side(self.title)]

    def children(self) -> list[Child]:
        return [
            Child(
                one.name, partial(_of_session, one) if one.trace else None, one in self.app.repeats
            )
            for one in self.app.sessions
        ]

    def gates(self, limits: Limits) -> list[Gate]:
        return gates.check(self.app, limits)

    def exported(self) -> App:
        return self.app

    def table(self, name: str) -> pl.DataFrame:
        """Return a table.

        A profile's is given for every run of every session, on the program's clock.
        """
        if name in _OWN_TABLES:
            return _OWN_TABLES[name](self.app).select(pl.lit(self.title).alias("program"), pl.all())
        parts = []
        for session in self.app.sessions:
            if session.every_run:
                rows = ProfileSubject(session.every_run).table(name)
                if "start_us" in rows.columns:
                    rows = rows.with_columns(pl.col("start_us") + session.offset_us)
                parts.append(rows.with_columns(session=pl.lit(session.name)))
        if not parts:
            raise OrtviewError(f"No session has a profile with runs, so there are no {name}.")
        return pl.concat(parts, how="vertical_relaxed")
