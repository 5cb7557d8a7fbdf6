"""A profile's tree: the time of each module, op, node and call."""

from collections.abc import Sequence

from ortview.analysis.profile import budget, modules
from ortview.analysis.profile.budget import share_of_run
from ortview.analysis.profile.latency import opening_run
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline.track import Mark
from ortview.analysis.timeline.tree import Branch, CallRow, Row, profile_leaves
from ortview.core import units
from ortview.core.ort.names import shortened
from ortview.render.blocks import Block, Column, Kind, Phrases, Span, Text, figure
from ortview.views.filtering import wanted_nodes
from ortview.views.profile import columns, detail, header
from ortview.views.tree import Runs, Tree, Values

_MOST_OPS = 5


class ProfileTree(Tree):
    root: Branch

    def __init__(self, scope: Scope, find: str = "") -> None:
        self._scope, self._typical_run = scope, opening_run(scope)
        self._has_outliers = bool(columns.outliers(scope))
        self.root = profile_leaves(scope).root(wanted_nodes(scope, find))
        self.title = "module" if modules.has_modules(scope) else "part"
        self.title += " (no outliers)" if self._has_outliers else ""
        self.empty = header.why_no_nodes(scope) or self.empty

    def _differs_from_typical(self, run: int | None) -> bool:
        """Say whether a run's bars have other lengths than the typical times beside them
        suggest.
        """
        return run is not None and (run != self._typical_run or self._has_outliers)

    def columns(self, runs: Runs) -> list[Column]:
        time = "host/run" if budget.untimed(self._scope) else "time/run"
        has_launches = self.root.of.launches_us is not None
        shown = [
            Column(
                "work" if has_launches else time,
                "run_time_us",
                units.duration,
                meaning="Its time in a typical run",
            ),
            columns.SHARE,
            Column("mostly", "op", kind=Kind.TEXT, rank=1, meaning="Its costliest op"),
        ]
        if self._differs_from_typical(runs[0]):
            shown[2:] = [Column(f"run {runs[0]}", "in_run_us", units.duration), shown[2]]
        if has_launches:
            meaning = "The host's time to launch its work on the device"
            shown.insert(-1, Column("launch", "launch_us", units.duration, rank=1, meaning=meaning))
        return shown

    def values(self, row: Row, runs: Runs) -> Values:
        values: Values = dict.fromkeys(("in_run_us", "launch_us")) | {"op": ""}
        if isinstance(row, CallRow) or self._differs_from_typical(runs[0]):
            track = row.track(0, runs[0])
            values["in_run_us"] = float(track.filled_before_us[-1]) if track else 0
        if not isinstance(row, Branch):
            time_us = values["in_run_us"]
            return values | {
                "run_time_us": time_us,
                "run_share": share_of_run(self._scope, time_us),
            }
        if (launch_us := row.of.launches_us) is not None:
            values["launch_us"] = float(launch_us[row.leaves].sum()) or None
        node, time_us = row.costliest_leaf, row.times_us[0]
        return values | {
            "run_time_us": time_us,
            "run_share": share_of_run(self._scope, time_us),
            "op": row.op_times_us[0][0],
            "node": node if row.is_leaf else None,
            "name": self._scope.trace.nodes["name"][node] if row.is_leaf else row.title,
        }

    def weight(self, row: Row) -> float:
        return row.size_us if isinstance(row, Branch) and not row.is_rest else 0

    def _of_group(self, row: Branch) -> list[Block]:
        scope, time_us = self._scope, row.times_us[0]
        time = f"{units.duration(time_us)} ({units.share(share_of_run(scope, time_us))})"
        title = Span("/".join(one.title for one in row.line()), "strong")
        ops = [figure(op, units.duration(us)) for op, us in row.op_times_us[:_MOST_OPS]]
        node = row.costliest_leaf
        slowest = f"{shortened(row.of.names[node], 60)}, {units.duration(row.of.times_us[node, 0])}"
        return [
            Phrases(
                [[title], figure("typical run", time), [Span(units.count(len(row.leaves), "node"))]]
            ),
            Phrases(ops),
            Phrases(
                [[Span("slowest node ", "muted"), Span(slowest)], *detail.source_line(scope, node)]
            ),
        ]

    def details(self, row: Row, marks: Sequence[Mark], in_full: bool = False) -> list[Block]:
        if isinstance(row, Branch) and not row.is_leaf:
            return self._of_group(row)
        if marks:
            return detail.view(self._scope, marks[0].call, in_full)
        return [Text([Span(row.title, "strong"), Span("  It did not run in this run.", "muted")])]
