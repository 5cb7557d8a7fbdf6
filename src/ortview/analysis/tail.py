"""What the slowest runs have in common."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis import spacing
from ortview.analysis.run_inputs import input_elements
from ortview.analysis.scope import Scope, calls_of
from ortview.analysis.typical_run import typical_run
from ortview.analysis.warm_up import extra_time_by_node
from ortview.core.trace import Array

_SLOW_RATIO = 2
_FEWEST_SLOW_RUNS = 2
_LARGER_RATIO = 1.5
# A trait explains the tail if most slow runs have it, and few of the others do.
_MOST, _FEW = 0.75, 0.35
_MOST_RUNS_EXAMINED = 50


class Trait(Enum):
    LARGER_INPUTS = auto()
    OVERLAP = auto()
    PAUSE = auto()
    ONE_NODE = auto()


class Tail(NamedTuple):
    runs: Array  # the slow ones
    trait: Trait | None
    with_trait: int  # how many of the slow runs have it
    nodes: pl.DataFrame  # where their extra time went


def _slowed_by(scope: Scope, node: int, runs: Array) -> int:
    """In how many of the runs one node accounts for most of the extra time."""
    typical = typical_run(scope)

    def node_us(chosen: Array) -> Array:
        calls = calls_of(scope.trace, chosen).filter(node=node)
        by_run: Array = np.bincount(calls["run"], calls["self_us"], len(scope.trace.runs))[chosen]
        return by_run

    extra_us = scope.trace.runs["dur_us"].to_numpy()[runs] - typical.latency_us
    usual_us = node_us(typical.runs[:_MOST_RUNS_EXAMINED]).mean()
    return int(np.count_nonzero(node_us(runs) - usual_us > extra_us / 2))


def tail(scope: Scope) -> Tail | None:
    dur_us = scope.runs["dur_us"].to_numpy()
    is_slow = dur_us >= max(_SLOW_RATIO * np.median(dur_us), np.quantile(dur_us, 0.95))
    slow = scope.selected[is_slow]
    if len(slow) < _FEWEST_SLOW_RUNS:
        return None
    nodes = extra_time_by_node(scope, slow, typical_run(scope).runs)
    elements = input_elements(scope.trace)[scope.selected]
    traits = {
        Trait.LARGER_INPUTS: elements > _LARGER_RATIO * np.median(elements),
        Trait.OVERLAP: spacing.overlapping_others(scope.trace)[scope.selected] > 0,
        Trait.PAUSE: spacing.idle_before_us(scope.trace)[scope.selected] >= spacing.PAUSE_US,
    }
    for trait, has_it in traits.items():
        if has_it[is_slow].mean() >= _MOST and has_it[~is_slow].mean() <= _FEW:
            return Tail(slow, trait, int(has_it[is_slow].sum()), nodes)
    if len(nodes):
        node = nodes["node"][0]
        count = _slowed_by(scope, node, slow)
        # Any delay is likely to fall on a node that fills most of every run.
        calls = scope.calls.select("node", "self_us")
        is_small = calls.filter(node=node)["self_us"].sum() < _MOST * float(calls["self_us"].sum())
        if count >= max(_MOST * len(slow), 3) and is_small:
            return Tail(slow, Trait.ONE_NODE, count, nodes.head(1))
    return Tail(slow, None, 0, nodes)
