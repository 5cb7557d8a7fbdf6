"""One profile as a subject, with its tabs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ortview.analysis.findings import gates
from ortview.analysis.findings.gates import Gate, Limits
from ortview.analysis.profile import join
from ortview.analysis.profile.latency import opening_run
from ortview.analysis.profile.scope import Scope
from ortview.core.errors import OrtviewError
from ortview.render import figures
from ortview.render.blocks import Block, Figure, FigureLink, Heading, Table
from ortview.render.figures import Panel, Spec
from ortview.views.profile import (
    findings,
    header,
    memory,
    providers,
    runs,
    slowest,
    threads,
    timeline,
)
from ortview.views.profile import roofline as limits
from ortview.views.profile.colouring import ColourBy
from ortview.views.profile.recording import setting
from ortview.views.subject import Action, Section, Side, Subject

_OWN_TABS = {"module": "Modules", "headroom": "Roofline"}
TOP = 5
_DETAIL_KEYS = ("cumulative_share", "median_us", "p95_us", "gflops_per_s", "of_peak")


class ProfileSubject(Subject):
    def __init__(self, scope: Scope) -> None:
        self.scope, self.title = scope, scope.trace.name

    @property
    def files(self) -> list[Path]:
        return self.scope.files

    @property
    def warnings(self) -> list[str]:
        return [f"{self.title}: {notice.message}" for notice in join.warnings(self.scope)]

    def header(self, colour_by: ColourBy | None = None) -> list[Block]:
        return header.header(self.scope, colour_by)

    def summary(self, top: int | None, groupings: Sequence[str] = ()) -> list[Block]:
        return view(self.scope, TOP if top is None else top)

    def document(self, top: int | None = None) -> dict[str, Any]:
        from ortview.views.profile import document as documents

        return documents.summary(self.scope, top)

    def sections(self) -> list[Section]:

        return sections(self.scope)

    @property
    def first_tab(self) -> str:
        has_only_nodes = len(self.scope.calls) > 0 and not findings.warning_count(self.scope)
        return "Slowest" if has_only_nodes else "Findings"

    def timeline_panels(self, most_bars: int) -> list[Panel]:
        run = opening_run(self.scope)
        has_calls = run is not None and len(self.scope.trace.calls)
        return [timeline.run_panel(self.scope, run or 0, most_bars)] if has_calls else []

    def overview(self, most_bars: int) -> list[Block]:
        scope = self.scope
        blocks = [*header.overview(scope), Figure(self.overview_figure(most_bars))]
        return [*blocks, *findings.brief(scope)]

    def overview_figure(self, most_bars: int) -> Spec:
        if why := header.why_no_nodes(self.scope):
            return figures.message(why, self.title)
        return figures.stacked(
            *self.timeline_panels(most_bars), slowest.panel(self.scope, "op", TOP)
        )

    def sides(self) -> list[Side]:
        return [Side(self.title, self.scope)]

    def at_runs(self, runs: Sequence[int]) -> Subject:
        return ProfileSubject(self.scope.select(list(runs)))

    def actions(self, run: int | None) -> list[Action]:
        def compare(selection: str) -> Subject:
            from ortview.analysis.comparison.pair import Pair
            from ortview.views.comparison.subject import ComparisonSubject

            if len(self.scope.all_runs) < 2:
                raise OrtviewError("This profile has no second run to compare with.")
            return ComparisonSubject(Pair(self.scope.select(run), self.scope.select(selection)))

        def select(selection: str) -> Subject:
            return ProfileSubject(self.scope.select(selection))

        return [
            Action("r", "Select runs", "runs", select, "runs", replaces=True),
            Action(
                "c", "Compare this run with…", "compare", compare, f"compare run {run} with runs"
            ),
        ]

    def gates(self, limits: Limits) -> list[Gate]:
        return gates.check(self.scope, limits)

    def exported(self) -> Scope:
        return self.scope

    def table(self, name: str) -> pl.DataFrame:
        from ortview.views.profile import document as tables

        if name not in tables.EXPORTS:
            raise OrtviewError(f"The table {name} is for an application: name its folder.")
        return tables.EXPORTS[name](self.scope).select(pl.lit(self.title).alias("file"), pl.all())


def _ranking_charts(scope: Scope, by: str) -> list[Figure]:
    has_roofline = by == "headroom" and limits.why_none(scope) is None
    return [Figure(limits.roofline_figure(scope), FigureLink.NODE)] if has_roofline else []


def sections(scope: Scope) -> list[Section]:
    covers = header.selection(scope)
    of_nodes = partial(Section, covers=covers, follows_run=True)
    rankings = [
        of_nodes(
            title=by,
            blocks=partial(slowest.view, scope, by),
            figures=partial(_ranking_charts, scope, by),
            group="Slowest",
            own_tab=_OWN_TABS.get(by, ""),
        )
        for by in slowest.groupings(scope)
    ]
    return [
        *rankings,
        of_nodes(title="Providers", blocks=partial(providers.view, scope)),
        of_nodes(
            title="Threads",
            blocks=partial(threads.view, scope),
            figures=partial(threads.charts, scope),
        ),
        of_nodes(
            title="Memory",
            blocks=partial(memory.view, scope),
            figures=partial(memory.charts, scope),
        ),
        Section(
            "Findings",
            covers,
            partial(findings.view, scope),
            warnings=findings.warning_count(scope),
        ),
        Section("Runs", "every run", partial(runs.view, scope), partial(runs.charts, scope)),
    ]


def _brief_ranking(scope: Scope, by: str, top: int) -> Table:
    """Only the figures of a typical run. The other views have the spread."""
    table = slowest.table(scope, by).head(top)
    shown = [column for column in table.columns if column.key not in _DETAIL_KEYS]
    return replace(table, columns=shown, order=None)


def view(scope: Scope, top: int = TOP) -> list[Block]:
    """The answer first: the latency, where it goes, what is wrong, and what to run next."""
    blocks = header.overview(scope)
    if reason := header.no_nodes(scope):
        return [*blocks, reason, *findings.brief(scope)]
    blocks += [*findings.brief(scope), *findings.next_step(scope)]
    blocks += providers.harmless_in_brief(scope)
    blocks += [slowest.heading(scope, "op"), _brief_ranking(scope, "op", top)]
    blocks += [Heading(slowest.TITLES["node"]), _brief_ranking(scope, "node", top)]
    if top > TOP:
        blocks += [*slowest.top_modules(scope, top), *limits.whole_run(scope)]
    blocks += runs.shapes(scope, min(top, 3) or 1)
    return [*blocks, *setting(scope)]
