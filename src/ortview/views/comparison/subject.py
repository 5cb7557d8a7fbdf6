"""Two profiles, or two models that were timed against each other."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ortview.analysis.comparison.changes import Change
from ortview.analysis.comparison.gates import comparison_gates
from ortview.analysis.comparison.pair import SIDES, Pair
from ortview.analysis.comparison.verdict import changed_findings
from ortview.analysis.findings.gates import Gate, Limits
from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.core.trace import NONE
from ortview.render import figures
from ortview.render.blocks import Block, Figure, FigureLink, Heading, muted
from ortview.render.figures import Panel, Spec
from ortview.views.comparison import changes, charts, experiment
from ortview.views.comparison.tree import ComparisonTree
from ortview.views.profile import header
from ortview.views.profile.colouring import ColourBy
from ortview.views.profile.recording import recording
from ortview.views.profile.subject import ProfileSubject
from ortview.views.subject import Action, Section, Side, Subject, TableValues
from ortview.views.tree import OPEN_ROWS, Tree

_OVERVIEW_ROWS = 5
_TABS = {"node": "Nodes", "op": "Ops", "provider": "Providers"}


class ComparisonSubject(Subject):
    def __init__(self, pair: Pair) -> None:
        self.pair, self.title = pair, " → ".join(strings.tail(name, 40) for name in pair.names)
        self.row_details = self._row_details

    @property
    def files(self) -> list[Path]:
        return self.pair.a.files + self.pair.b.files

    @property
    def warnings(self) -> list[str]:
        both = [text for scope in self.pair.scopes for text in ProfileSubject(scope).warnings]
        return list(dict.fromkeys(both))

    def header(self, colour_by: ColourBy | None = None) -> list[Block]:
        return changes.header_blocks(self.pair, colour_by)

    def summary(self, top: int | None, groupings: Sequence[str] = ()) -> list[Block]:
        rows = changes.TOP if top is None else top
        return changes.view(self.pair, rows, tuple(groupings) or ("node",))

    def document(self, top: int | None = None) -> dict[str, Any]:
        from ortview.views.profile import document as documents

        return documents.comparison(self.pair)

    def _changes(self, by: str, find: str) -> list[Block]:
        return [changes.accounting(self.pair), changes.table(self.pair, by, find)]

    def _findings(self, find: str) -> list[Block]:
        pair = self.pair
        stated = [*changes.caveats(pair), *changes.moved(pair), *changes.measured(pair)]
        return [*stated, *changes.findings(pair, find)]

    def tree(self, find: str = "") -> Tree:
        return ComparisonTree(self.pair, find)

    def _tree_view(self, find: str) -> list[Block]:
        return [self.tree(find).table(OPEN_ROWS, [None, None])]

    def next_step(self) -> list[Block]:
        pair = self.pair
        return [*changes.next_step(pair), *changes.main_changes(pair), changes.accounting(pair)]

    def _latency_figures(self) -> list[Figure]:
        return [
            Figure(figures.stacked(charts.waterfall(self.pair)), FigureLink.OP),
            Figure(figures.stacked(charts.distributions(self.pair))),
        ]

    def _recordings(self, _: str) -> list[Block]:
        blocks: list[Block] = []
        for side, name, scope in zip(SIDES, self.pair.names, self.pair.scopes, strict=True):
            stated = recording(scope)[1:] or [muted("This file was not recorded by ortview.")]
            blocks += [Heading(side, name), *stated]
        return blocks

    def sections(self) -> list[Section]:
        pair = self.pair
        covers = f"A: {header.selection(pair.a)}; B: {header.selection(pair.b)}"
        sections = [Section("Modules", covers, self._tree_view, follows_run=True, is_tree=True)]
        sections += [
            Section(title, covers, partial(self._changes, by), follows_run=True)
            for by, title in _TABS.items()
        ]
        sections += [
            Section("Findings", covers, self._findings),
            Section("Latency", covers, lambda _: changes.latencies(pair), self._latency_figures),
            Section("Recordings", "both files", self._recordings),
        ]
        if pair.experiment and (outputs := experiment.outputs_table(pair.experiment.outputs, None)):
            sections.append(Section("Outputs", "every input set", lambda _: outputs))
        return sections

    def _row_details(self, row: TableValues) -> list[Block]:
        if "a_nodes" not in row:
            return []
        return changes.row_detail(self.pair, Change(*(row[field] for field in Change._fields)))

    def timeline_panels(self, most_bars: int) -> list[Panel]:
        return charts.timelines(self.pair, most_bars)

    def overview(self, most_bars: int) -> list[Block]:
        chart = Figure(self.overview_figure(most_bars))
        came, went = changed_findings(self.pair)
        step = changes.next_step(self.pair, names_the_finding=False)
        # The header has the first caveat.
        found = [one for one in changes.caveats(self.pair)[1:] if one not in step]
        if came or went or found:
            found[:0] = changes.finding_changes(came, went)
        return [*self.header(), chart, *found, *([Heading("Next"), *step] if step else [])]

    def overview_figure(self, most_bars: int) -> Spec:
        by_op = charts.largest_changes(self.pair, "op", _OVERVIEW_ROWS)
        return figures.stacked(by_op, *self.timeline_panels(most_bars))

    def sides(self) -> list[Side]:
        from ortview.views.comparison.charts import change_tracks

        sides = []
        for side, scope in enumerate(self.pair.scopes):
            matches = np.full(len(scope.trace.nodes), NONE)
            for number, match in enumerate(self.pair.matches):
                matches[[node.number for node in match.sides[side]]] = number
            sides.append(
                Side(
                    f"{SIDES[side]}  {self.pair.names[side]}",
                    scope,
                    changes=change_tracks(self.pair, side),
                    matches=matches,
                )
            )
        return sides

    def at_runs(self, runs: Sequence[int]) -> Subject:
        pair = self.pair
        return ComparisonSubject(replace(pair, a=pair.a.select(runs[0]), b=pair.b.select(runs[1])))

    def actions(self, run: int | None) -> list[Action]:
        pair = self.pair

        def swap(_: str) -> Subject:
            if pair.experiment:
                raise OrtviewError("The outputs were checked with A as the baseline.")
            return ComparisonSubject(replace(pair, a=pair.b, b=pair.a))

        def select_a(runs: str) -> Subject:
            return ComparisonSubject(replace(pair, a=pair.a.select(runs)))

        def select_b(runs: str) -> Subject:
            return ComparisonSubject(replace(pair, b=pair.b.select(runs)))

        return [
            Action("r", "Select A's runs", "A's runs", select_a, "runs of A", replaces=True),
            Action("R", "Select B's runs", "B's runs", select_b, "runs of B", replaces=True),
            Action("x", "Swap A and B", "swap", swap, replaces=True),
            Action("A", "Open A alone", "open A", lambda _: ProfileSubject(pair.a)),
            Action("B", "Open B alone", "open B", lambda _: ProfileSubject(pair.b)),
        ]

    def gates(self, limits: Limits) -> list[Gate]:
        return comparison_gates(self.pair, limits)
