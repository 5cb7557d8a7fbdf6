"""A whole program."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ortview.analysis.scope import Scope
from ortview.applications import gates, tables
from ortview.applications.application import App
from ortview.applications.wall_time import host
from ortview.core.errors import OrtviewError
from ortview.core.trace import empty_trace
from ortview.findings.gates import Gate, Limits
from ortview.subjects.base import Child, Section, Side, Subject
from ortview.subjects.lane_timeline import LaneTimeline, session_lanes
from ortview.subjects.profile import ProfileSubject
from ortview.subjects.timeline import Timeline
from ortview.views import application
from ortview.views.blocks import Block
from ortview.views.colouring import ColourBy

if TYPE_CHECKING:
    from ortview.charts.board import Board

_OWN_TABLES = {"sessions": tables.sessions, "runs": tables.runs, "host": host}


def application_side(app: App, name: str, children: Sequence[int]) -> Side:
    """`children` has, for each session, the number of the child that it opens."""
    return Side(name, Scope.of(empty_trace("")), session_lanes(app, children), max(app.wall_us, 1))


class ApplicationSubject(Subject):
    def __init__(self, app: App) -> None:
        self.app, self.title = app, app.name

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
        from ortview.render import application_documents

        return application_documents.summary(self.app, top)

    def _sessions(self, find: str) -> list[Block]:
        return [
            application.sessions_table(self.app, find=find),
            *application.functions(self.app, application.TOP_FUNCTIONS, find),
        ]

    def sections(self) -> list[Section]:
        app, covers = self.app, "every run, with the profiler on"
        return [
            Section("Sessions", covers, self._sessions),
            Section(
                "Functions", "the time outside the runs", partial(application.functions_view, app)
            ),
            Section(
                "Findings",
                covers,
                partial(application.findings_in_full, app),
                warnings=application.warning_count(app),
            ),
        ]

    def board(self, most_bars: int) -> "Board":
        from ortview.charts.application import overview

        return overview(self.app)

    def still_timeline(self) -> "Board":
        from ortview.charts.application import timeline
        from ortview.charts.board import Board

        return Board().add(timeline(self.app))

    def sides(self) -> list[Side]:
        return [application_side(self.app, self.title, range(len(self.app.sessions)))]

    def timeline(self) -> Timeline:
        return LaneTimeline(self.sides())

    def children(self) -> list[Child]:
        return [
            Child(
                session.name,
                partial(ProfileSubject, session.scope) if session.scope else None,
                [session.offset_us],
            )
            for session in self.app.sessions
        ]

    def gates(self, limits: Limits) -> list[Gate]:
        return gates.check(self.app, limits)

    def exported(self) -> App:
        return self.app

    def table(self, name: str) -> pl.DataFrame:
        """A profile's table is given for every run of every session, on the program's clock."""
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
