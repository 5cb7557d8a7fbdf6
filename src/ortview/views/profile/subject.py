"""One profile as a subject, with its tabs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ortview.analysis.findings import gates
from ortview.analysis.findings.gates import Gate, Limits
from ortview.analysis.profile import join, sources
from ortview.analysis.profile.budget import providers_seen
from ortview.analysis.profile.latency import latency, opening_run
from ortview.analysis.profile.memory import has_memory
from ortview.analysis.profile.placement import accelerators
from ortview.analysis.profile.scope import Scope
from ortview.analysis.profile.threads import pool as pool_of
from ortview.analysis.profile.threads import pool_size
from ortview.core.errors import OrtviewError
from ortview.render import figures
from ortview.render.blocks import Block, Figure, FigureLink, Heading, Table
from ortview.render.figures import Panel, Spec
from ortview.views.profile import (
    findings,
    header,
    hotspot,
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
from ortview.views.profile.tree import ProfileTree
from ortview.views.subject import Action, Section, Side, Subject
from ortview.views.tree import OPEN_ROWS, Tree

_SLOW_RUN = 2  # times the median
_OWN_TABS = {"headroom": "Roofline"}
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
        return "Modules" if len(self.scope.calls) else "Findings"

    def tree(self, find: str = "") -> Tree:
        return ProfileTree(self.scope, find)

    def next_step(self) -> list[Block]:
        return hotspot.next_step(self.scope)

    def timeline_panels(self, most_bars: int) -> list[Panel]:
        run = opening_run(self.scope)
        has_calls = run is not None and len(self.scope.trace.calls)
        return [timeline.run_panel(self.scope, run or 0, most_bars)] if has_calls else []

    def overview(self, most_bars: int) -> list[Block]:
        scope, pool = self.scope, pool_of(self.scope)
        blocks = [*self.header(), Figure(self.overview_figure(most_bars))]
        if pool and pool.cpu_us:
            bar = replace(threads.pool_bar(scope, pool), total="as shares of the run")
            blocks += [Heading("Threads", threads.description(pool)), bar]
        explained = hotspot.view(scope, is_stated=True)
        return [*blocks, *explained, *findings.brief(scope), *findings.next_step(scope)]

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

    def opened_at(self, run: int) -> Subject:
        """Select a slow run alone, since the typical run's figures would not explain it."""
        timing, dur_us = latency(self.scope), self.scope.trace.runs["dur_us"][run]
        return self.at_runs([run]) if timing and dur_us > _SLOW_RUN * timing.median_us else self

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


def _tree_view(scope: Scope, find: str) -> list[Block]:
    return [ProfileTree(scope, find).table(OPEN_ROWS, [opening_run(scope)])]


def _findings_view(scope: Scope, find: str) -> list[Block]:
    if find:
        return findings.view(scope, find)
    found = [findings.view(scope), hotspot.view(scope)]
    first, second = found if findings.warning_count(scope) else found[::-1]
    return [*header.notices(scope), *first, *second]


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
            is_thin=by == "headroom" and limits.why_none(scope) is not None,
        )
        for by in slowest.groupings(scope)
    ]
    return [
        of_nodes(title="Modules", blocks=partial(_tree_view, scope), is_tree=True),
        *rankings,
        of_nodes(
            title="Providers",
            blocks=partial(providers.view, scope),
            is_thin=len(providers_seen(scope)) < 2 and not accelerators(scope),
        ),
        of_nodes(
            title="Threads",
            blocks=partial(threads.view, scope),
            figures=partial(threads.charts, scope),
            is_thin=(pool_size(scope) or 1) < 2,
        ),
        of_nodes(
            title="Memory",
            blocks=partial(memory.view, scope),
            figures=partial(memory.charts, scope),
            is_thin=not has_memory(scope.trace),
        ),
        Section(
            "Findings",
            covers,
            partial(_findings_view, scope),
            warnings=partial(findings.warning_count, scope),
        ),
        Section("Runs", "every run", partial(runs.view, scope), partial(runs.charts, scope)),
    ]


def _brief_ranking(scope: Scope, by: str, top: int) -> Table:
    """Rank by the figures of a typical run alone. The other views have the spread."""
    table = slowest.table(scope, by).head(top)
    shown = [column for column in table.columns if column.key not in _DETAIL_KEYS]
    return replace(table, columns=shown, order=None)


def view(scope: Scope, top: int = TOP) -> list[Block]:
    """Summarise a profile: the latency, where it goes, what is wrong, and what to run next."""
    blocks = header.overview(scope)
    if reason := header.no_nodes(scope):
        return [*blocks, reason, *findings.brief(scope)]
    blocks += [*hotspot.view(scope), *findings.brief(scope), *findings.next_step(scope)]
    blocks += providers.harmless_in_brief(scope)
    blocks += [slowest.heading(scope, "op"), _brief_ranking(scope, "op", top)]
    blocks += [Heading(slowest.TITLES["node"]), _brief_ranking(scope, "node", top)]
    if sources.stacks(scope):
        blocks += [Heading(slowest.TITLES["source"]), _brief_ranking(scope, "source", top)]
    if top > TOP:
        blocks += [*slowest.top_modules(scope, top), *limits.whole_run(scope)]
    blocks += runs.shapes(scope, min(top, 3) or 1)
    return [*blocks, *setting(scope)]
