"""One profile."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ortview.analysis import model_fit
from ortview.analysis.inside import collapse_partitions, expand_partitions
from ortview.analysis.scope import Scope
from ortview.core.errors import OrtviewError
from ortview.findings import gates
from ortview.findings.gates import Gate, Limits
from ortview.subjects.base import Action, Section, Side, Subject
from ortview.views import findings, header, summary
from ortview.views.blocks import Block
from ortview.views.colouring import ColourBy

if TYPE_CHECKING:
    from ortview.charts.board import Board
    from ortview.subjects.timeline import Timeline


class ProfileSubject(Subject):
    def __init__(self, scope: Scope) -> None:
        self.scope, self.title = collapse_partitions(scope), scope.trace.name

    @property
    def files(self) -> list[Path]:
        return self.scope.files

    @property
    def warnings(self) -> list[str]:
        return [f"{self.title}: {notice.message}" for notice in model_fit.warnings(self.scope)]

    def header(self, colour_by: ColourBy | None = None) -> list[Block]:
        return header.header(self.scope, colour_by)

    def summary(self, top: int | None, groupings: Sequence[str] = ()) -> list[Block]:
        return summary.view(self.scope, summary.TOP if top is None else top)

    def document(self, top: int | None = None) -> dict[str, Any]:
        from ortview.render import documents

        return documents.summary(self.scope, top)

    def sections(self) -> list[Section]:
        from ortview.subjects.profile_sections import sections

        return sections(self.scope)

    @property
    def first_tab(self) -> str:
        has_only_nodes = len(self.scope.calls) > 0 and not findings.warning_count(self.scope)
        return "Slowest" if has_only_nodes else "Findings"

    def board(self, most_bars: int) -> "Board":
        from ortview.charts.overviews import profile_board

        return profile_board(self.scope, most_bars)

    def still_timeline(self) -> "Board":
        from ortview.charts.board import Board
        from ortview.charts.panels import run_timeline

        return Board().add(*run_timeline(self.scope))

    def sides(self) -> list[Side]:
        return [Side(self.title, expand_partitions(self.scope))]

    def timeline(self) -> "Timeline":
        from ortview.subjects.call_timeline import CallTimeline

        return CallTimeline(self.scope)

    def at_runs(self, runs: Sequence[int]) -> Subject:
        return ProfileSubject(self.scope.select(list(runs)))

    def actions(self, run: int | None) -> list[Action]:
        def compare(selection: str) -> Subject:
            from ortview.comparison.pair import Pair
            from ortview.subjects.comparison import ComparisonSubject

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
        from ortview.views import tables

        if name not in tables.EXPORTS:
            raise OrtviewError(f"The table {name} is for an application: name its folder.")
        return tables.EXPORTS[name](self.scope).select(pl.lit(self.title).alias("file"), pl.all())
