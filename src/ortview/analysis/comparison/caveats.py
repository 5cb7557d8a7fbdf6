"""What the reader of a comparison must know, such as whether the machine could explain it."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.comparison.matching import MatchedBy
from ortview.analysis.comparison.measured import Experiment, Timing
from ortview.analysis.comparison.pair import FEWEST_RUNS, SIDES, Pair, timed_nodes
from ortview.analysis.findings.trust import noise_evidence
from ortview.analysis.profile import budget, failures, noise, threads
from ortview.analysis.profile.scope import Scope
from ortview.core import statistics, units
from ortview.core.cache import cached
from ortview.core.metadata import NOT_STORED
from ortview.core.ort import providers
from ortview.core.ort.names import display_name
from ortview.core.trace import Basis, Notice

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
    """Say, for each selected node in order, whether all its calls had the same shapes."""
    kinds = noise.like_calls(scope).group_by("node").len().sort("node")
    return kinds["len"] == 1


def _bytes_a_run(scope: Scope) -> float:
    groups = noise.like_calls(scope)
    size_bytes = scope.trace.shapes["output_bytes"].gather(groups["shape"]).fill_null(0)
    return float(((size_bytes + 1.0) * groups["calls"]).sum()) / scope.node_run_count


@cached
def is_unchanged(pair: Pair) -> bool:
    """Say whether both sides ran the same nodes, on as much data, with as many threads."""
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
    """Say whether two recordings are of one model file, release, settings and input shapes."""
    a, b = pair.a.trace.metadata, pair.b.trace.metadata
    if a is None or b is None or a.model_sha256 is None:
        return False
    if any(NOT_STORED in own.values() for own in (a.options, *a.provider_options.values())):
        return False
    keys = "model_sha256", "ort_version", "options", "provider_options", "inputs", "assumed_values"
    return all(getattr(a, key) == getattr(b, key) for key in keys) and is_unchanged(pair)


def _low_us(scope: Scope) -> pl.Series:
    """Return each node's time in a run: on the host, from lower quartiles, which noise hardly
    reaches.
    """
    groups = noise.like_calls(scope).group_by("node")
    total_us = ((pl.col("low_us") + _TRUNCATED_US) * pl.col("calls")).sum()
    host_us = groups.agg(us=total_us).sort("node")["us"] / scope.node_run_count
    return (timed_nodes(scope)["run_device_us"] + _TRUNCATED_US).fill_null(host_us)


def shifts(pair: Pair, ratio: float) -> Shifts:
    """Measure how the nodes' times shifted between two recordings of an unchanged graph."""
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
    """Return B's time over A's in the nodes of a changed graph that did not change, if those took
    much of the time and moved alike.
    """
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
    """Say whether the machine could have caused a change.

    `doubt` is the factor by which noise may have raised the slower side's times; 1 if quiet.
    """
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


def _sides(flags: list[bool]) -> str:
    return " and ".join(side for side, flag in zip(SIDES, flags, strict=True) if flag)


def failed_runs(pair: Pair) -> Notice | None:
    failed = [failures.has_failures(scope) for scope in pair.scopes]
    if not any(failed):
        return None
    return Notice("failed-runs", f"Runs of {_sides(failed)} failed, so their times mean nothing.")


def stopped_early(pair: Pair) -> Notice | None:
    """Some ops list their outputs even when they raise, so a failed run can look complete."""
    a, b = (_top_level_nodes(scope) for scope in pair.scopes)
    if not b or len(b) >= len(a) or b != a[: len(b)]:
        return None
    name, op = b[-1]
    return Notice(
        "failed-runs",
        f"B runs only the first {len(b):,} of A's {len(a):,} nodes, and stops at "
        f"{display_name(name or op)}. Its runs probably raised an error there.",
    )


def _top_level_nodes(scope: Scope) -> list[tuple[str, str]]:
    nodes = timed_nodes(scope)["node"]
    return scope.trace.nodes[nodes].filter(depth=0).select("name", "op").rows()


def wrong_outputs(experiment: Experiment) -> Notice | None:
    if experiment.outputs.interface_changes:
        return Notice("interface-differs", "B would break a program that calls A.")
    if experiment.outputs.exceeds(experiment.max_error):
        return Notice("outputs-differ", "The outputs of A and B differ.")
    if not experiment.outputs.is_complete:
        return Notice("outputs-unchecked", "Some outputs were not checked.")
    return None


def few_runs(pair: Pair) -> Notice | None:
    a, b = (timing.runs for timing in pair.latencies)
    if min(a, b) >= FEWEST_RUNS:
        return None
    counts = f"A has {units.count(a, 'run')} and B has {b:,}"
    return Notice("few-runs", f"{counts}. That is too few to tell a real change from noise.")


def noisy(pair: Pair) -> list[Notice]:
    return [
        Notice("noisy", f"The machine was probably busy during {side}: {noise_evidence(scope)[0]}.")
        for side, scope in zip(SIDES, pair.scopes, strict=True)
        if noise.is_noisy(scope)
    ]


def busy(timing: Timing) -> Notice:
    return Notice(
        "busy",
        f"The machine was busy: runs waited for a core {units.share(timing.waiting_share)} of the "
        "time. That affected A and B equally, but both will be faster on a quiet machine.",
    )


def like_shift(pair: Pair, ratio: float) -> Notice:
    if is_identical(pair):
        message = (
            "A and B ran the same model with the same settings, so the machine caused the "
            "difference."
        )
        return Notice("like-shift", message)
    if is_unchanged(pair):
        subject = "The graph is unchanged, and its nodes"
        factor = math.exp(abs(shifts(pair, ratio).overall))
    else:
        subject, shift = (
            "The nodes that did not change",
            shift_of_untouched_nodes(pair) or 1,
        )
        factor = max(shift, 1 / shift)
    message = f"{subject} are all about {units.times(factor)} {'slower' if ratio > 1 else 'faster'}"
    return Notice(
        "like-shift", f"{message}. A change in the machine's load or clock could cause that."
    )


def _shapes(pair: Pair) -> Notice | None:
    # Shapes that vary within a side say nothing about the inputs of the other.
    a_is_fixed, b_is_fixed = (fixed_shape_nodes(scope).to_list() for scope in pair.scopes)
    differing = []
    for match in pair.matches:
        a, b = match.sides[0][0], match.sides[1][0]
        is_comparable = (
            match.how is MatchedBy.NAME and a_is_fixed[a.position] and b_is_fixed[b.position]
        )
        if is_comparable and a.dims and b.dims and math.prod(a.dims) != math.prod(b.dims):
            differing.append([str(list(dims)).replace(" ", "") for dims in (a.dims, b.dims)])
    if differing:
        in_a, in_b = differing[0]
        message = (
            f"Shapes differ in {units.count(len(differing), 'node')} ({in_a} in A, {in_b} in B)"
        )
        return Notice("shapes", f"{message}, so the two probably had different inputs.")
    mixed = [scope.runs["shape_group"].n_unique() > 1 for scope in pair.scopes]
    if any(mixed):
        return Notice("shapes", f"The runs of {_sides(mixed)} have several input shapes.")
    return None


def _unmatched(pair: Pair) -> Notice | None:
    if pair.matches or not all(pair.nodes):
        return None
    fused = [s.trace.layers.is_empty() and timed_nodes(s)["partition"].any() for s in pair.scopes]
    if any(fused):
        message = f"{_sides(fused)} ran as fused partitions, whose contents the file does not list"
        return Notice("fused", f"{message}, so the comparison is by op type.")
    return Notice("unrelated", "These look like unrelated models, so the comparison is by op type.")


def _pool_size(pair: Pair) -> Notice | None:
    a, b = map(threads.pool_size, pair.scopes)
    if not a or not b or a == b:
        return None
    return Notice("pool-size", f"The thread pool has {units.count(a, 'thread')} in A and {b} in B.")


def _launch_time(pair: Pair) -> Notice | None:
    untimed = sorted({providers.short(name) for s in pair.scopes for name in budget.untimed(s)})
    if not untimed:
        return None
    message = (
        "node times show only how long it took to launch the work. Rely on the latency, "
        "and not on the table."
    )
    return Notice("launch-time", f"{units.listing(untimed)} {message}")


def _replay(pair: Pair) -> Notice | None:
    replayed = [scope.is_replay for scope in pair.scopes]
    if not any(replayed):
        return None
    message = (
        f"Runs of {_sides(replayed)} replay a captured graph. The table shows the run that "
        "captured it."
    )
    return Notice("replay", message)


def _layers(pair: Pair) -> Notice | None:
    unmeasured = [(scope.trace.layers["basis"] != Basis.MEASURED).any() for scope in pair.scopes]
    if not any(unmeasured):
        return None
    message = "are estimated or from another run. The latency is more reliable than the table."
    return Notice("layers", f"The layers of {_sides(unmeasured)} {message}")


def differences(pair: Pair) -> list[Notice]:
    """Return the caveats that do not bear on the verdict."""
    checks = [_unmatched, _shapes, _pool_size, _launch_time, _replay, _layers]
    if pair.experiment:  # both had the same inputs, and the threads that were asked for
        checks = [_unmatched, _launch_time, _replay, _layers]
    return [notice for check in checks if (notice := check(pair))]
