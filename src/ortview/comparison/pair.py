"""Two scopes, A and B: the input of every comparison."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ortview.analysis import hotspots
from ortview.analysis.budget import fitted_self_us
from ortview.analysis.latency import Latency, latency
from ortview.analysis.scope import Scope
from ortview.comparison.matching import Match, match
from ortview.comparison.nodes import Node, nodes_of
from ortview.core.cache import cached
from ortview.core.errors import OrtviewError

SMALLEST_CHANGE = 0.05
FEWEST_RUNS = 5
SIDES = ("A", "B")
_RELATED_SHARE = 0.5


def run_count(scope: Scope) -> int:
    """What a total over calls is divided by, so that nodes add up to the mean run."""
    return 1 if scope.is_replay else len(scope.runs)


@cached
def timed_nodes(scope: Scope) -> pl.DataFrame:
    """The selected nodes in execution order, with time_us: their part of the mean run."""
    total_us = np.bincount(scope.calls["node"], fitted_self_us(scope), len(scope.trace.nodes))
    nodes = hotspots.by_node(scope).sort("node")
    return nodes.with_columns(time_us=total_us[nodes["node"].to_numpy()] / run_count(scope))


@dataclass(frozen=True, eq=False)
class Pair:
    a: Scope
    b: Scope
    smallest_change: float = SMALLEST_CHANGE

    def __post_init__(self) -> None:
        if not (isinstance(self.smallest_change, int | float) and 0 <= self.smallest_change < 1):
            raise OrtviewError("The smallest change must be under 100%. In Python, 5% is 0.05.")
        for side, scope in zip(SIDES, self.scopes, strict=True):
            if not len(scope.selected):
                raise OrtviewError(f"{side}: {scope.trace.name} has no runs to compare.")

    @property
    def scopes(self) -> tuple[Scope, Scope]:
        return self.a, self.b

    @property
    def latencies(self) -> list[Latency]:
        return [found for scope in self.scopes if (found := latency(scope))]

    @cached_property
    def nodes(self) -> tuple[list[Node], list[Node]]:
        return nodes_of(self.a), nodes_of(self.b)

    @cached_property
    def matches(self) -> list[Match]:
        """None at all for unrelated models, whose few matches would be coincidences."""
        found = match(*self.nodes)
        by_count = [
            sum(len(m.sides[side]) for m in found) / max(len(self.nodes[side]), 1)
            for side in (0, 1)
        ]
        is_related = max(*self._time_shares(found), min(by_count)) >= _RELATED_SHARE
        return found if is_related else []

    @property
    def matched_share(self) -> tuple[float, float]:
        return self._time_shares(self.matches)

    def _time_shares(self, matches: list[Match]) -> tuple[float, float]:
        def share(side: int) -> float:
            time_us = timed_nodes(self.scopes[side])["time_us"].to_numpy()
            matched = [node.position for found in matches for node in found.sides[side]]
            if not time_us.sum():
                return len(matched) / max(len(time_us), 1)
            return 1 - float(np.delete(time_us, matched).sum() / time_us.sum())

        return share(0), share(1)

    def counterparts(self, side: int, node: int) -> list[int]:
        """The other side's nodes that match one of this side's."""
        return self._counterparts[side].get(node, [])

    @cached_property
    def _counterparts(self) -> list[dict[int, list[int]]]:
        return [
            {
                node.number: [other.number for other in found.sides[1 - side]]
                for found in self.matches
                for node in found.sides[side]
            }
            for side in (0, 1)
        ]
