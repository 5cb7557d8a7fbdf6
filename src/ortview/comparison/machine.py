"""Whether the machine alone could explain a difference between two profiles."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis import noise, threads
from ortview.analysis.scope import Scope
from ortview.comparison.pair import Pair, timed_nodes
from ortview.core import statistics
from ortview.core.cache import cached
from ortview.core.facts import NOT_STORED

# Recordings of one model, seconds apart on a shared machine, have differed by 3.4 times.
MACHINE_LIMIT = 3.5
# Loops and lengths that depend on values make equal runs differ in their work.
_EQUAL_WORK = 1.25
# The machine slows some ops more than others, but leaves none as it was. On a log scale, these are
# how far the other ops must follow the change: in general, and where nothing at all was changed.
_LEAST_FOLLOWING, _LEAST_FOLLOWING_IF_IDENTICAL = 0.3, 0.1
_LEAST_SHIFT_IF_IDENTICAL = 1.8
_FEWEST_UNTOUCHED, _MUCH_UNTOUCHED = 3, 0.3
_TRUNCATED_US = 0.5


class Shifts(NamedTuple):
    """Logarithms of B's time over A's, with the sign of the run's change taken out."""

    overall: float  # weighted by time
    background: float  # of the nodes, or the op types, that had no part in the change
    leading: float  # of the node that added most to the change


@cached
def fixed_shape_nodes(scope: Scope) -> pl.Series:
    """For each of the selected nodes, in order: whether all its calls had the same shapes."""
    kinds = noise.like_calls(scope).group_by("node").len().sort("node")
    return kinds["len"] == 1


def _bytes_a_run(scope: Scope) -> float:
    groups = noise.like_calls(scope)
    size_bytes = scope.trace.shapes["output_bytes"].gather(groups["shape"]).fill_null(0)
    return float(((size_bytes + 1.0) * groups["calls"]).sum()) / scope.node_run_count


@cached
def is_unchanged(pair: Pair) -> bool:
    """Whether both sides ran the same nodes, on as much data, with as many threads."""
    a, b = (timed_nodes(scope) for scope in pair.scopes)
    identity = "name", "op", "provider"
    if a.is_empty() or not a.select(identity).equals(b.select(identity)):
        return False
    if pair.a.trace.has_shapes and pair.b.trace.has_shapes:
        is_fixed = fixed_shape_nodes(pair.a) & fixed_shape_nodes(pair.b)
        work_ratio = _bytes_a_run(pair.b) / _bytes_a_run(pair.a)
        if (is_fixed & (a["inputs"] != b["inputs"])).any() or abs(math.log(work_ratio)) > math.log(
            _EQUAL_WORK
        ):
            return False
    return threads.pool_size(pair.a) == threads.pool_size(pair.b)


def is_identical(pair: Pair) -> bool:
    """Whether two recordings are of one model file, release, settings and input shapes."""
    a, b = pair.a.trace.facts, pair.b.trace.facts
    if a is None or b is None or a.model_sha256 is None:
        return False
    if any(NOT_STORED in own.values() for own in (a.options, *a.provider_options.values())):
        return False
    keys = "model_sha256", "ort_version", "options", "provider_options", "inputs", "assumed_values"
    return all(getattr(a, key) == getattr(b, key) for key in keys) and is_unchanged(pair)


def _low_us(scope: Scope) -> pl.Series:
    """Each node's time in a run: on the host, from lower quartiles, which noise hardly reaches."""
    groups = noise.like_calls(scope).group_by("node")
    total_us = ((pl.col("low_us") + _TRUNCATED_US) * pl.col("calls")).sum()
    host_us = groups.agg(us=total_us).sort("node")["us"] / scope.node_run_count
    return (timed_nodes(scope)["run_device_us"] + _TRUNCATED_US).fill_null(host_us)


def shifts(pair: Pair, ratio: float) -> Shifts:
    """For an unchanged graph."""
    before, after = pair.scopes if ratio >= 1 else pair.scopes[::-1]
    nodes = timed_nodes(before).select("op", was=_low_us(before), now=_low_us(after))
    shift = (pl.col("now") / pl.col("was")).log().alias("shift")
    by_node = nodes.with_columns(shift)
    by_op = nodes.group_by("op").sum().with_columns(shift)
    larger_half = by_node.filter(pl.col("was") >= pl.col("was").median())
    return Shifts(
        overall=statistics.weighted_median(by_node["shift"].to_numpy(), nodes["was"].to_numpy()),
        background=float(min(np.median(larger_half["shift"]), np.median(by_op["shift"]))),
        leading=by_node["shift"][int((nodes["now"] - nodes["was"]).arg_max() or 0)],
    )


def shift_of_untouched_nodes(pair: Pair) -> float | None:
    """In a changed graph: B's time over A's in the nodes that did not change, if those took much of
    the time and moved alike."""
    if threads.pool_size(pair.a) != threads.pool_size(pair.b):
        return None
    identity = ["name", "op", "provider", "inputs"]
    a, b = (timed_nodes(scope).select(*identity, us=_low_us(scope)) for scope in pair.scopes)
    both = a.unique(identity, keep="none").join(b.unique(identity, keep="none"), on=identity)
    if len(both) < _FEWEST_UNTOUCHED or both["us"].sum() < _MUCH_UNTOUCHED * float(a["us"].sum()):
        return None
    logs = (both["us_right"] / both["us"]).log().to_numpy()
    overall = statistics.weighted_median(logs, both["us"].to_numpy())
    return math.exp(overall) if np.median(logs) * overall >= _LEAST_FOLLOWING * overall**2 else None


def could_be_the_machine(pair: Pair, ratio: float, doubt: float) -> bool:
    """`doubt` is the factor by which noise may have raised the slower side's times; 1 if quiet."""
    change = abs(math.log(ratio))
    if change > math.log(MACHINE_LIMIT):
        return False
    if not is_unchanged(pair):
        shift = shift_of_untouched_nodes(pair)
        if shift is None:
            return False
        beyond_shift = ratio / shift if ratio > 1 else shift / ratio
        return beyond_shift <= 1 + pair.smallest_change
    found = shifts(pair, ratio)
    if found.leading > math.log(MACHINE_LIMIT * doubt) and found.background < change / 2:
        return False
    if doubt > 1:
        return True
    if is_identical(pair):
        is_large = found.leading > math.log(_LEAST_SHIFT_IF_IDENTICAL)
        return not is_large or found.background >= _LEAST_FOLLOWING_IF_IDENTICAL * change
    return found.background >= _LEAST_FOLLOWING * change
