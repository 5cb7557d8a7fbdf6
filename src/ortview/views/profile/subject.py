"""One profile as a subject, with its tabs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ortview.analysis.findings import gates
from ortview.analysis.findings.gates import Gate, Limits
from ortview.analysis.profile import join, roofline
from ortview.analysis.profile.layers import collapse_partitions, expand_partitions
from ortview.analysis.profile.memory import has_memory
from ortview.analysis.profile.modules import has_modules
from ortview.analysis.profile.scope import Scope
from ortview.core.errors import OrtviewError
from ortview.render.blocks import Block, Heading, Table
from ortview.views.profile import findings, header, memory, providers, runs, slowest, threads
from ortview.views.profile import roofline as limits
from ortview.views.profile.colouring import ColourBy
from ortview.views.profile.recording import setting
from ortview.views.subject import Action, Figure, FigureLink, Section, Side, Subject, figures_of

if TYPE_CHECKING:
    from ortview.render.board import Board

_OWN_TABS = {"module": "Modules", "headroom": "Roofline"}
TOP = 5
_DETAIL_KEYS = ("cumulative_share", "median_us", "p95_us", "gflops_per_s", "of_peak")


class ProfileSubject(Subject):
    def __init__(self, scope: Scope) -> None:
        self.scope, self.title = collapse_partitions(scope), scope.trace.name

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

    def board(self, most_bars: int) -> "Board":
        from ortview.views.profile.overviews import profile_board

        return profile_board(self.scope, most_bars)

    def still_timeline(self) -> "Board":
        from ortview.render.board import Board
        from ortview.views.profile.panels import run_timeline

        return Board().add(*run_timeline(self.scope))

    def sides(self) -> list[Side]:
        return [Side(self.title, expand_partitions(self.scope))]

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


def _ranking(scope: Scope, by: str, find: str) -> list[Block]:
    blocks = slowest.view(scope, by, find)
    if by == "module" and has_modules(expand_partitions(scope)):
        blocks.insert(1, slowest.flame(scope, find))
    return blocks


def _ranking_figures(scope: Scope, by: str) -> list[Figure]:
    from ortview.views.profile.roofline import roofline_figure
    from ortview.views.profile.slowest import flame_graph

    if by == "module" and has_modules(expand_partitions(scope)):
        return [Figure("the flame graph", flame_graph(scope), FigureLink.NODE)]
    if by == "headroom" and roofline.whole(scope):
        return [Figure("the roofline", roofline_figure(scope), FigureLink.NODE)]
    return []


def _memory_figures(scope: Scope) -> list[Figure]:
    from ortview.views.profile.memory import allocators

    if len(scope.calls) and has_memory(scope.trace):
        return [Figure("the memory chart", allocators(scope), FigureLink.NODE)]
    return []


def _run_figures(scope: Scope) -> list[Figure]:
    from ortview.views.profile.runs import by_input_size, by_run, with_input_sizes

    figures = [Figure("the chart of latency by run", by_run(scope), FigureLink.RUN)]
    if with_input_sizes(scope)["elements"].n_unique() > 1:
        title = "the chart of latency by input size"
        figures.append(Figure(title, by_input_size(scope), FigureLink.RUN))
    return figures


def _thread_figures(scope: Scope) -> list[Block | Figure]:
    from ortview.views.profile import threads_chart

    return figures_of(threads_chart.work_and_waiting(scope), FigureLink.OP) + figures_of(
        threads_chart.worker_load(scope)
    )


def sections(scope: Scope) -> list[Section]:
    covers = header.selection(scope)
    of_nodes = partial(Section, covers=covers, follows_run=True)
    rankings = [
        of_nodes(
            title=by,
            blocks=partial(_ranking, scope, by),
            figures=partial(_ranking_figures, scope, by),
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
            figures=partial(_thread_figures, scope),
        ),
        of_nodes(
            title="Memory",
            blocks=partial(memory.view, scope),
            figures=partial(_memory_figures, scope),
        ),
        Section(
            "Findings",
            covers,
            partial(findings.view, scope),
            warnings=findings.warning_count(scope),
        ),
        Section("Runs", "every run", partial(runs.view, scope), partial(_run_figures, scope)),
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
