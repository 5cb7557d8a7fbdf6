"""A comparison's tree: each module, op and node with its time in A and in B."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ortview.analysis.comparison import changes as analysis
from ortview.analysis.comparison.changes import Change
from ortview.analysis.comparison.pair import Pair
from ortview.analysis.timeline.track import Mark
from ortview.analysis.timeline.tree import Branch, Row
from ortview.core import units
from ortview.core.ort.names import shortened
from ortview.core.trace import typed_row
from ortview.render import palette
from ortview.render.blocks import Block, Column, Phrases, Span
from ortview.views.comparison import changes
from ortview.views.filtering import wanted_nodes
from ortview.views.profile import columns
from ortview.views.tree import Runs, Tree, Values


class ComparisonTree(Tree):
    root: Branch

    def __init__(self, pair: Pair, find: str = "") -> None:
        self._pair, leaves = pair, analysis.leaves(pair)
        wanted = None
        if find.strip():
            wanted = np.zeros(len(leaves.names) + 1, bool)
            for scope, leaf in zip(pair.scopes, leaves.of_node, strict=True):
                wanted[leaf[wanted_nodes(scope, find)]] = True
            wanted = wanted[:-1]
        else:
            self.empty = "Neither side has node events."
        self.root = leaves.root(wanted)
        self.title += " (no outliers)" if any(map(columns.outliers, pair.scopes)) else ""
        self._is_noise: dict[Row, bool | None] = {}

    def columns(self, runs: Runs) -> list[Column]:
        return [*changes.TIMES, replace(changes.CHANGE, title="change")]

    def _within_noise(self, row: Branch) -> bool | None:
        """Siblings are judged together, since that guards against chance among many."""
        if row.is_leaf:
            is_noise: bool | None = analysis.in_order(self._pair)["within_noise"][
                row.costliest_leaf
            ]
            return is_noise
        if row not in self._is_noise and isinstance(row.parent, Branch):
            siblings = [one for one in row.parent.branches if not one.is_leaf]
            members = ([one.nodes(side) for one in siblings] for side in (0, 1))
            self._is_noise.update(
                zip(siblings, analysis.within_noise(self._pair, *members), strict=True)
            )
        return self._is_noise[row]

    def values(self, row: Row, runs: Runs) -> Values:
        assert isinstance(row, Branch)
        (a_us, b_us), is_noise = row.times_us, self._within_noise(row)
        tone, colour = ("bad", palette.SLOWER) if b_us > a_us else ("good", palette.FASTER)
        if is_noise:
            tone, colour = "muted", palette.NEUTRAL
        times = {"a_us": a_us, "b_us": b_us, "delta_us": b_us - a_us, "within_noise": is_noise}
        return times | {"tone": tone, "colour": colour, "name": row.title}

    def weight(self, row: Row) -> float:
        return (
            abs(row.times_us[1] - row.times_us[0])
            if isinstance(row, Branch) and not row.is_rest
            else 0
        )

    def details(self, row: Row, marks: Sequence[Mark], in_full: bool = False) -> list[Block]:
        assert isinstance(row, Branch)
        rows = analysis.in_order(self._pair)
        if row.is_leaf:
            calls = {mark.side: mark.call for mark in marks}
            return changes.row_detail(
                self._pair, typed_row(rows, row.costliest_leaf, Change), calls
            )
        times_us = row.of.times_us[row.leaves]
        largest = typed_row(rows, int(row.leaves[np.abs(np.diff(times_us)).argmax()]), Change)
        title = Span("/".join(one.title for one in row.line()), "strong")
        change = changes.ratio_text(row.times_us[0], row.times_us[1], self._within_noise(row))
        most = f"{shortened(largest.label, 50)}, {units.duration_change(largest.delta_us)}"
        return [
            Phrases([[title], changes.from_to("typical run", *row.times_us), [Span(change)]]),
            Phrases(
                [[Span("largest change ", "muted"), Span(most)], [Span(largest.change, "muted")]]
            ),
        ]
