"""All that the viewer shows of a profile or a comparison, and its packed form."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ortview.analysis.inside import opened
from ortview.analysis.latency import opening_run
from ortview.analysis.scope import Scope
from ortview.charts import comparing, panels
from ortview.charts.board import Board
from ortview.comparison.pair import SIDES, Pair
from ortview.core import strings
from ortview.core.trace import NONE
from ortview.render import html
from ortview.views import comparison, findings, header
from ortview.views.blocks import Block
from ortview.views.colouring import ColourBy, default_colouring
from ortview.web import sections
from ortview.web.packing import Json, Packer
from ortview.web.section_data import section_data
from ortview.web.sections import Section
from ortview.web.session_data import session_data
from ortview.web.track_data import notable_runs, track_data


class Limits(NamedTuple):
    calls: int  # a session
    rows: int | None  # a table, and the nodes that keep their names
    run_rows: int  # over all the runs whose own tables are carried


# Each is tried in turn, until the page is small enough.
_LIMITS = (
    Limits(400_000, None, 6_000),
    Limits(120_000, 60_000, 0),
    Limits(60_000, 10_000, 0),
    Limits(10_000, 1_000, 0),
    Limits(1_000, 50, 0),
)
_MOST_RUNS_WITH_TABLES = 24


class Session(NamedTuple):
    name: str
    scope: Scope
    extra: Callable[[Packer], Json] = lambda _: {}


@dataclass(frozen=True)
class Page:
    kind: str
    title: str
    header: list[Block]
    sessions: list[Session]
    sections: list[Section]
    # The sections that follow the timeline, given the run that each session shows.
    sections_of_runs: Callable[[list[int]], list[Section]]
    still_timeline: Callable[[], Board]
    first_tab: str

    @property
    def opening_runs(self) -> list[int]:
        return [opening_run(session.scope) or 0 for session in self.sessions]

    def pack(self, most_bytes: int, with_tables_of_runs: bool) -> bytes:
        for limits in _LIMITS:
            packed = self.packed_within(
                limits if with_tables_of_runs else limits._replace(run_rows=0)
            )
            if len(packed) <= most_bytes:
                break
        return packed

    def packed_within(self, limits: Limits) -> bytes:
        packer, most_calls = Packer(), limits.calls // len(self.sessions)
        colourings = {default_colouring(session.scope) for session in self.sessions}
        return packer.pack(
            {
                "kind": self.kind,
                "header": html.fragment(self.header),
                "firstTab": self.first_tab,
                "colourBy": colourings.pop() if len(colourings) == 1 else ColourBy.PROVIDER,
                "sessions": [
                    session_data(packer, scope, name, limits.rows)
                    | {"detail": track_data(packer, scope, most_calls)}
                    | extra(packer)
                    for name, scope, extra in self.sessions
                ],
                "sections": [section_data(packer, one, limits.rows) for one in self.sections],
                "sectionsOfRuns": {
                    " ".join(map(str, runs)): self._run_sections(packer, runs)
                    for runs in self._runs_with_tables(limits)
                },
            }
        )

    def _runs_with_tables(self, limits: Limits) -> list[list[int]]:
        notable = [notable_runs(session.scope) for session in self.sessions]
        if len(self.sessions) > 1:
            wanted = [[runs[0] for runs in notable]] if all(notable) else []
        else:
            count = min(len(self.sessions[0].scope.trace.runs), _MOST_RUNS_WITH_TABLES)
            wanted = [[run] for run in dict.fromkeys([*notable[0], *range(count)])]
        nodes = sum(len(session.scope.trace.nodes) for session in self.sessions)
        return wanted[: min(limits.run_rows // max(nodes, 1), _MOST_RUNS_WITH_TABLES)]

    def _run_sections(self, packer: Packer, runs: list[int]) -> list[Json]:
        return [section_data(packer, one, None) for one in self.sections_of_runs(runs)]

    def pack_run_sections(self, runs: list[int]) -> bytes:
        """For a page that has a kernel to ask, like the next."""
        packer = Packer()
        return packer.pack({"sections": self._run_sections(packer, runs)})

    def pack_tracks(self, session: int, run: int) -> bytes:
        packer = Packer()
        return packer.pack(track_data(packer, self.sessions[session].scope, _LIMITS[0].calls, run))


def profile_page(scope: Scope) -> Page:
    has_nodes_to_show = len(scope.calls) > 0 and not findings.warning_count(scope)
    return Page(
        kind="profile",
        title=scope.trace.name,
        header=header.header(scope),
        sessions=[Session(scope.trace.name, opened(scope))],
        sections=sections.profile_sections(scope),
        sections_of_runs=lambda runs: sections.node_sections(scope.select(runs), f"run {runs[0]}"),
        still_timeline=lambda: Board().add(*panels.run_timeline(scope)),
        first_tab="Slowest" if has_nodes_to_show else "Findings",
    )


def _matches(pair: Pair, side: int) -> Callable[[Packer], Json]:
    """For each node, a number that the nodes which it matches have too."""

    def packed(packer: Packer) -> Json:
        match = np.full(len(pair.scopes[side].trace.nodes), NONE)
        for number, found in enumerate(pair.matches):
            match[[node.number for node in found.sides[side]]] = number
        return {"match": packer.numbers(match)}

    return packed


def comparison_page(pair: Pair) -> Page:
    def sections_of_runs(runs: list[int]) -> list[Section]:
        one_run_each = replace(pair, a=pair.a.select(runs[0]), b=pair.b.select(runs[1]))
        return sections.change_sections(one_run_each, f"A: run {runs[0]}; B: run {runs[1]}")

    return Page(
        kind="comparison",
        title=" → ".join(strings.tail(name, 40) for name in pair.names),
        header=comparison.overview(pair),
        sessions=[
            Session(f"{SIDES[side]}  {pair.names[side]}", scope, _matches(pair, side))
            for side, scope in enumerate(pair.scopes)
        ],
        sections=sections.comparison_sections(pair),
        sections_of_runs=sections_of_runs,
        still_timeline=lambda: Board().add(*comparing.timelines(pair)),
        first_tab="Changes",
    )


def page_of(shown: Scope | Pair) -> Page:
    return comparison_page(shown) if isinstance(shown, Pair) else profile_page(shown)
