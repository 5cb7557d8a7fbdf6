"""Two recordings of a program."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ortview.analysis.application import gates
from ortview.analysis.application.changes import AppPair, SessionPair, pair_applications
from ortview.analysis.findings.gates import Gate, Limits
from ortview.analysis.timeline.tracks import on_one_scale
from ortview.render import figures
from ortview.render.blocks import Block, Figure
from ortview.render.figures import Panel, Spec
from ortview.views.application import document as application_documents
from ortview.views.application import overview, pair
from ortview.views.application.subject import ApplicationSubject
from ortview.views.application.timeline import ApplicationPairTree, Clock
from ortview.views.comparison.subject import ComparisonSubject
from ortview.views.profile.colouring import ColourBy
from ortview.views.profile.subject import ProfileSubject
from ortview.views.subject import Action, Child, Section, Side, Subject
from ortview.views.tree import Tree


def _child(paired: SessionPair) -> Child:
    """Return the comparison of its two profiles, or else the one profile that it has."""
    profiled = [session for session in (paired.a, paired.b) if session and session.scope]
    if paired.pair:
        return Child(paired.name, partial(ComparisonSubject, paired.pair))
    if profiled and profiled[-1].scope:
        return Child(paired.name, partial(ProfileSubject, profiled[-1].scope))
    return Child(paired.name, None)


class ApplicationComparisonSubject(Subject):
    def __init__(self, pairs: AppPair) -> None:
        self.pairs, self.title = pairs, " → ".join(pairs.names)
        self._clocks = [
            Clock(app, pair.session_numbers(pairs, side)) for side, app in enumerate(pairs.apps)
        ]

    @property
    def files(self) -> list[Path]:
        return self.pairs.a.paths + self.pairs.b.paths

    @property
    def warnings(self) -> list[str]:
        return [notice.message for app in self.pairs.apps for notice in app.warnings]

    def header(self, colour_by: ColourBy | None = None) -> list[Block]:
        return pair.header(self.pairs)

    def summary(self, top: int | None, groupings: Sequence[str] = ()) -> list[Block]:
        return pair.view(self.pairs, pair.TOP if top is None else top)

    def document(self, top: int | None = None) -> dict[str, Any]:
        return application_documents.comparison(self.pairs)

    def _changes(self, find: str) -> list[Block]:
        functions = pair.functions(self.pairs, find, overview.TOP_FUNCTIONS)
        return [*pair.parts(self.pairs, find), *([] if self.pairs.are_services else functions)]

    def sections(self) -> list[Section]:
        pairs, covers = self.pairs, "both recordings"
        return [
            Section("Changes", covers, self._changes),
            Section("Functions", "the time outside the runs", partial(pair.functions, pairs)),
            Section("Findings", covers, partial(pair.changed_findings, pairs)),
        ]

    def timeline_panels(self, most_bars: int) -> list[Panel]:
        pairs, names = self.pairs, pair.side_names(self.pairs)
        length_us = max(app.wall_us for app in pairs.apps)
        a, b = (
            clock.panel(name, length_us) for clock, name in zip(self._clocks, names, strict=True)
        )
        return [a, replace(b, follows_previous=True)]

    def overview(self, most_bars: int) -> list[Block]:
        chart = Figure(self.overview_figure(most_bars))
        return [*self.header(), *self._changes(""), chart, *pair.changed_findings(self.pairs)]

    def overview_figure(self, most_bars: int) -> Spec:
        return figures.stacked(*self.timeline_panels(most_bars))

    def sides(self) -> list[Side]:
        a, b = map(Clock.side, self._clocks, pair.side_names(self.pairs))
        return [
            a._replace(gauges=on_one_scale(a.gauges, b.gauges)),
            b._replace(gauges=on_one_scale(b.gauges, a.gauges)),
        ]

    def tree(self, find: str = "") -> Tree:
        return ApplicationPairTree(self.pairs, find)

    def children(self) -> list[Child]:
        return [
            _child(paired)._replace(is_repeat=self.pairs.is_repeat(paired))
            for paired in self.pairs.sessions
        ]

    def actions(self, run: int | None) -> list[Action]:
        a, b = self.pairs.apps

        def swap(_: str) -> Subject:
            return ApplicationComparisonSubject(pair_applications(b, a, self.pairs.smallest_change))

        return [
            Action("x", "Swap A and B", "swap", swap, replaces=True),
            Action("A", "Open A alone", "open A", lambda _: ApplicationSubject(a)),
            Action("B", "Open B alone", "open B", lambda _: ApplicationSubject(b)),
        ]

    def gates(self, limits: Limits) -> list[Gate]:
        return gates.compare(self.pairs, limits)
