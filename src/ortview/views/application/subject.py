"""A whole program."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.application import gates, wall_time
from ortview.analysis.application.application import App, Session
from ortview.analysis.application.lanes import lanes, nodes_within, profile_runs
from ortview.analysis.application.wall_time import host
from ortview.analysis.findings.gates import Gate, Limits
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline.navigator import Marks
from ortview.analysis.timeline.track import Track, TrackKind
from ortview.core.errors import OrtviewError
from ortview.core.trace import NONE, Array, empty_trace
from ortview.render import figures
from ortview.render.blocks import Block, Figure
from ortview.render.figures import Panel, Spec
from ortview.views.application import overview
from ortview.views.application import overview as application
from ortview.views.profile.colouring import ColourBy, default_colouring, node_colours
from ortview.views.profile.subject import ProfileSubject
from ortview.views.subject import Child, Section, Side, Subject

_OWN_TABLES = {"sessions": wall_time.sessions, "runs": wall_time.runs, "host": host}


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
        from ortview.views.application import document as application_documents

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

    def timeline_panels(self, most_bars: int) -> list[Panel]:
        return [application.timeline_panel(self.app, "Timeline")]

    def overview(self, most_bars: int) -> list[Block]:
        chart = Figure(self.overview_figure(most_bars))
        sessions = application.sessions_table(self.app, application.TOP)
        functions = application.functions(self.app, application.TOP_FUNCTIONS)
        found = application.findings_of(self.app, in_full=False)
        return [*self.header(), chart, sessions, *functions, *found]

    def overview_figure(self, most_bars: int) -> Spec:
        return figures.stacked(*self.timeline_panels(most_bars))

    def sides(self) -> list[Side]:
        return [application_side(self.app, self.title, range(len(self.app.sessions)))]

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


class SessionLane(NamedTuple):
    opens: int | None  # a child of the subject; None for the program itself
    runs: Track
    scope: Scope | None = None
    nodes: Track | None = None
    marks: Marks = Marks()
    opens_by_label: Array | None = None  # where several sessions share the lane
    session: Session | None = None

    def children(self, track: Track) -> Array:
        """For each bar of one of its tracks, the child that it opens, or NONE."""
        if self.opens_by_label is not None and track.label is not None:
            children: Array = self.opens_by_label[track.label]
            return children
        return np.full(len(track), NONE if self.opens is None else self.opens)

    def child_runs(self, track: Track) -> Array:
        """For each bar of one of its tracks, the run of the child's profile, or NONE."""
        if self.session is None:
            return np.full(len(track), NONE)
        if track.kind is TrackKind.HOST:
            runs: Array = track.trace.calls["run"].to_numpy()[track.call]
            return runs
        return profile_runs(self.session, track.start_us, track.end_us)


def session_lanes(app: App, children: Sequence[int]) -> list[SessionLane]:
    shown = []
    for lane in lanes(app):
        if lane.session is None:
            opens = None if lane.sessions is None else np.array(children)[lane.sessions]
            shown.append(SessionLane(None, overview.coloured(lane), opens_by_label=opens))
            continue
        session, child = app.sessions[lane.session], children[lane.session]
        own = SessionLane(
            child,
            overview.coloured(lane._replace(session=child)),
            session.scope,
            session=session,
        )
        if session.scope:
            colours = node_colours(session.scope, default_colouring(session.scope))
            own = own._replace(
                nodes=nodes_within(session, lane.track), marks=Marks(colours=colours)
            )
        shown.append(own)
    return shown
