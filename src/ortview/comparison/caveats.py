"""What the reader of a comparison must know before believing it."""

import math

from ortview.analysis import budget, failures, noise, threads
from ortview.analysis.inside import collapse_partitions
from ortview.analysis.scope import Scope
from ortview.comparison import machine
from ortview.comparison.matching import MatchedBy
from ortview.comparison.measured import Experiment, Timing
from ortview.comparison.pair import FEWEST_RUNS, SIDES, Pair, timed_nodes
from ortview.core import units
from ortview.core.trace import Basis, Notice
from ortview.findings.trust import noise_evidence
from ortview.ort import providers
from ortview.ort.labels import display_name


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
    nodes = timed_nodes(collapse_partitions(scope))["node"]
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
    if machine.is_identical(pair):
        message = (
            "A and B ran the same model with the same settings, so the machine caused the "
            "difference."
        )
        return Notice("like-shift", message)
    if machine.is_unchanged(pair):
        subject = "The graph is unchanged, and its nodes"
        factor = math.exp(abs(machine.shifts(pair, ratio).overall))
    else:
        subject, shift = (
            "The nodes that did not change",
            machine.shift_of_untouched_nodes(pair) or 1,
        )
        factor = max(shift, 1 / shift)
    message = f"{subject} are all about {units.times(factor)} {'slower' if ratio > 1 else 'faster'}"
    return Notice(
        "like-shift", f"{message}. A change in the machine's load or clock could cause that."
    )


def _shapes(pair: Pair) -> Notice | None:
    # Shapes that vary within a side say nothing about the inputs of the other.
    a_is_fixed, b_is_fixed = (machine.fixed_shape_nodes(scope).to_list() for scope in pair.scopes)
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
    fused = [not s.trace.outer and bool(timed_nodes(s)["partition"].any()) for s in pair.scopes]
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
    unmeasured = [
        bool(scope.trace.outer) and bool((scope.trace.layers["basis"] != Basis.MEASURED).any())
        for scope in pair.scopes
    ]
    if not any(unmeasured):
        return None
    message = "are estimated or from another run. The latency is more reliable than the table."
    return Notice("layers", f"The layers of {_sides(unmeasured)} {message}")


def differences(pair: Pair) -> list[Notice]:
    """The caveats that do not bear on the verdict."""
    checks = [_unmatched, _shapes, _pool_size, _launch_time, _replay, _layers]
    if pair.experiment:  # both had the same inputs, and the threads that were asked for
        checks = [_unmatched, _launch_time, _replay, _layers]
    return [notice for check in checks if (notice := check(pair))]
