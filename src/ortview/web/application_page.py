"""An application in the viewer: its lanes on one clock, and a page for each costly session."""

from dataclasses import dataclass, replace

import numpy as np

from ortview.analysis.scope import Scope
from ortview.applications.application import App
from ortview.applications.lanes import MOST_SESSIONS, Lane, lanes, nodes_within
from ortview.charts import application as charts
from ortview.charts.board import Board
from ortview.core import strings
from ortview.core.trace import NONE, empty_trace
from ortview.render import html
from ortview.timeline.track import Kind
from ortview.views import application
from ortview.views.blocks import muted
from ortview.views.colouring import ColourBy, default_colouring, node_colours
from ortview.web.packing import Json, Packer
from ortview.web.page import Limits, Page, profile_page
from ortview.web.section_data import section_data
from ortview.web.sections import Section
from ortview.web.session_data import session_data
from ortview.web.track_data import longest, one_track


@dataclass(frozen=True)
class ApplicationPage(Page):
    app: App

    def _lane_tracks(self, packer: Packer, lane: Lane, most_bars: int) -> tuple[list[Json], int]:
        """Its runs and their nodes, and how many bars are left out."""
        no_nodes = Scope.of(lane.track.trace)
        runs = longest(application.coloured(lane), most_bars)
        tracks = [one_track(packer, runs, no_nodes) | {"opens": lane.session}]
        left_out = len(lane.track) - len(runs)
        session = None if lane.session is None else self.app.sessions[lane.session]
        if session and session.scope and (every := nodes_within(session, lane.track)):
            kept = longest(every, most_bars)
            named = replace(
                kept,
                trace=no_nodes.trace,
                kind=Kind.NODES,
                call=np.full(len(kept), NONE),
                label=kept.nodes(np.arange(len(kept))),
                labels=application.node_names(session.scope),
                label_colours=node_colours(session.scope, default_colouring(session.scope)),
            )
            tracks.append(one_track(packer, named, no_nodes) | {"opens": lane.session})
            left_out += len(every) - len(kept)
        return tracks, left_out

    def _clock(self, packer: Packer, most_bars: int) -> Json:
        """The whole application, in the form of one session without nodes."""
        shown = lanes(self.app)
        packed = [self._lane_tracks(packer, lane, most_bars // len(shown)) for lane in shown]
        detail = {
            "tracks": [track for tracks, _ in packed for track in tracks],
            "runs": None,
            "barsLeftOut": sum(left_out for _, left_out in packed),
        }
        data = session_data(packer, Scope.of(empty_trace("")), self.app.name, None)
        return data | {"extent": [0, max(self.app.wall_us, 1)], "detail": detail}

    def packed_within(self, limits: Limits) -> bytes:
        packer, sessions = Packer(), self.app.sessions[:MOST_SESSIONS]
        each = limits._replace(calls=limits.calls // 2 // max(len(sessions), 1), run_rows=0)
        pages = [
            {
                "name": strings.visible(session.name),
                "offset": session.offset_us,
                "packed": session.scope
                and packer.raw(profile_page(session.scope).packed_within(each)),
            }
            for session in sessions
        ]
        return packer.pack(
            {
                "kind": self.kind,
                "header": html.fragment(self.header),
                "firstTab": self.first_tab,
                "colourBy": ColourBy.PROVIDER,
                "sessions": [self._clock(packer, limits.calls // 2)],
                "sections": [section_data(packer, one, limits.rows) for one in self.sections],
                "sectionsOfRuns": {},
                "pages": pages,
            }
        )


def application_page(app: App) -> Page:
    covers = "every run, with the profiler on"
    sessions = [application.sessions_table(app)]
    only_some = f"The first {MOST_SESSIONS} open here. For another, make a report of its file."
    sections = [
        Section(
            "Sessions",
            covers,
            [*sessions, muted(only_some)] if len(app.sessions) > MOST_SESSIONS else sessions,
        ),
        Section("Functions", "the time outside ONNX Runtime", application.functions_view(app)),
        Section("Findings", covers, application.findings_in_full(app)),
    ]
    return ApplicationPage(
        kind="application",
        title=app.name,
        header=application.header(app),
        sessions=[],
        sections=sections,
        sections_of_runs=lambda _: [],
        still_timeline=lambda: Board().add(charts.timeline(app)),
        first_tab="Sessions",
        app=app,
    )
