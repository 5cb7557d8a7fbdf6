"""Two scopes, A and B: the input of every comparison."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from ortview.analysis.comparison.matching import ComparedNode, Match, match, nodes_of
from ortview.analysis.comparison.measured import Experiment
from ortview.analysis.profile import rankings
from ortview.analysis.profile.budget import fitted_us, timed_on_device
from ortview.analysis.profile.catalogue import catalogue
from ortview.analysis.profile.latency import Latency, latency
from ortview.analysis.profile.scope import Scope, Selection
from ortview.core.cache import HasCache, cached
from ortview.core.errors import OrtviewError
from ortview.core.trace import Array
from ortview.reader.layers import without_layers

SMALLEST_CHANGE = 0.05
FEWEST_RUNS = 5
SIDES = ("A", "B")
_RELATED_SHARE = 0.5


def require_smallest_change(change: float) -> None:
    if not (isinstance(change, int | float) and 0 <= change < 1):
        raise OrtviewError("The smallest change must be under 100%. In Python, 5% is 0.05.")


def run_count(scope: Scope) -> int:
    """Give the number of runs by which totals are divided, so that nodes add up to the mean run."""
    return 1 if scope.is_replay else len(scope.runs)


def call_times_us(scope: Scope) -> Array:
    """Return each selected call's time without its outlier: on the device, where that is known."""
    on_device = scope.trace.nodes["provider"].is_in(timed_on_device(scope)).to_numpy()
    host_us = fitted_us(scope, "self_us") - fitted_us(scope, "outlier_us")
    device_us = (scope.calls["device_us"] - scope.calls["device_outlier_us"]).to_numpy()
    return np.where(on_device[scope.calls["node"].to_numpy()], device_us, host_us)


@cached
def timed_nodes(scope: Scope) -> pl.DataFrame:
    """List the selected nodes in execution order."""
    return rankings.by_node(scope).sort("node")


def _with_layers(scope: Scope) -> set[str]:
    """Return the providers whose partitions have layers."""
    return set(scope.trace.nodes["provider"].gather(scope.trace.layers["node"]))


def _without_layers(scope: Scope) -> set[str]:
    return set(catalogue(scope.trace).filter("partition")["provider"]) - _with_layers(scope)


@dataclass(frozen=True, eq=False)
class Pair(HasCache):
    a: Scope
    b: Scope
    smallest_change: float = SMALLEST_CHANGE
    experiment: Experiment | None = None  # then the verdict is its, and the profiles explain it

    def __post_init__(self) -> None:
        require_smallest_change(self.smallest_change)
        for side, scope in zip(SIDES, self.scopes, strict=True):
            if not len(scope.selected):
                raise OrtviewError(f"{side}: {scope.trace.name} has no runs to compare.")
        # A partition that is open on one side only is compared whole.
        a, b = self.scopes
        if _with_layers(a) & _without_layers(b) or _with_layers(b) & _without_layers(a):
            for side, scope in (("a", a), ("b", b)):
                whole = without_layers(scope.trace, set(scope.trace.layers["partition"]))
                object.__setattr__(self, side, replace(scope, trace=whole))

    @property
    def scopes(self) -> tuple[Scope, Scope]:
        return self.a, self.b

    @property
    def names(self) -> tuple[str, str]:
        """Two files of one name get as many of their folders as it takes to tell them apart."""
        a, b = self.a.trace, self.b.trace
        if a.name == b.name and a.paths and b.paths:
            a_folders, b_folders = (trace.paths[0].absolute().parent.parts for trace in (a, b))
            for depth in range(1, max(len(a_folders), len(b_folders)) + 1):
                if a_folders[-depth:] != b_folders[-depth:]:
                    return str(Path(*a_folders[-depth:], a.name)), str(
                        Path(*b_folders[-depth:], b.name)
                    )
        return a.name, b.name

    @property
    def latencies(self) -> list[Latency]:
        return [found for scope in self.scopes if (found := latency(scope))]

    @property
    @cached
    def nodes(self) -> tuple[list[ComparedNode], list[ComparedNode]]:
        return nodes_of(self.a), nodes_of(self.b)

    @property
    @cached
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
            time_us = timed_nodes(self.scopes[side])["run_time_us"].to_numpy()
            matched = [node.position for found in matches for node in found.sides[side]]
            if not time_us.sum():
                return len(matched) / max(len(time_us), 1)
            return 1 - float(np.delete(time_us, matched).sum() / time_us.sum())

        return share(0), share(1)

    def counterparts(self, side: int, node: int) -> list[int]:
        """Return the other side's nodes that match one of this side's."""
        return self._counterparts[side].get(node, [])

    @property
    @cached
    def _counterparts(self) -> list[dict[int, list[int]]]:
        return [
            {
                node.number: [other.number for other in found.sides[1 - side]]
                for found in self.matches
                for node in found.sides[side]
            }
            for side in (0, 1)
        ]


@contextmanager
def blamed_on(side: str) -> Iterator[None]:
    """Begin the message of any OrtviewError with the side that caused it."""
    try:
        yield
    except OrtviewError as error:
        raise type(error)(f"{side}: {error}") from error


def pair_of_runs(
    scopes: Sequence[Scope], a_runs: Selection, b_runs: Selection, smallest_change: float
) -> Pair:
    """Select the runs of A and B. By default, a lone profile's first run is A, and the rest B."""
    a, b = scopes[0], scopes[-1]
    with blamed_on("A"):
        if len(scopes) == 1 and a_runs is None and b_runs is None:
            if len(a.all_runs) < 2:
                raise OrtviewError(
                    f"{a.trace.name} has only one run, so there is nothing to compare. Name a "
                    "second profile."
                )
            a_runs, b_runs = 0, "1:" if 0 in a.selected else None
        a = a if a_runs is None else a.select(a_runs)
    with blamed_on("B"):
        b = b if b_runs is None else b.select(b_runs)
    return Pair(a, b, smallest_change)
