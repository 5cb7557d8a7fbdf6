"""Whether B is faster or slower than A, and how far to believe it."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ortview.analysis import budget, threads
from ortview.analysis.latency import is_noisy, noise
from ortview.comparison.pair import FEWEST_RUNS, SIDES, Pair, timed_nodes
from ortview.core import statistics, units
from ortview.core.cache import cached
from ortview.core.trace import Notice
from ortview.findings.finding import Finding
from ortview.findings.rules import findings
from ortview.ort import providers

Word = Literal["faster", "slower", "same", "unclear"]

# Clock speed and neighbours on a shared machine can move every node by this much.
_MACHINE_SHIFT = 1.35
_FEWEST_NODES_FOR_SHIFT = 3
_ADVICE = {
    "few-runs": f"Record at least {FEWEST_RUNS} warm runs a side; 30 is better.",
    "noisy": "Record again on a quiet machine.",
    "like-shift": "Record A and B in turn a few times on one machine, and see whether it repeats.",
}


@dataclass(frozen=True)
class Verdict:
    word: Word
    ratio: float  # median B over median A
    interval: tuple[float, float] | None
    caveats: list[Notice]
    advice: str | None  # how to get a clear result, if this one is not


def _sides(flags: list[bool]) -> str:
    return " and ".join(side for side, flag in zip(SIDES, flags, strict=True) if flag)


def _is_unchanged(pair: Pair) -> bool:
    a, b = (timed_nodes(scope).select("name", "op", "provider", "inputs") for scope in pair.scopes)
    if not all(side["inputs"].is_not_null().any() for side in (a, b)):
        a, b = a.drop("inputs"), b.drop("inputs")
    return a.equals(b) and threads.pool_size(pair.a) == threads.pool_size(pair.b)


def _like_shift(pair: Pair, ratio: float) -> float | None:
    """The factor by which the nodes of an unchanged graph all moved, if that explains the ratio."""
    if not _is_unchanged(pair) or len(pair.nodes[0]) < _FEWEST_NODES_FOR_SHIFT:
        return None
    a, b = (timed_nodes(scope) for scope in pair.scopes)
    # Half a microsecond goes back on each time, for ORT's truncation.
    a_us, b_us = a["median_us"].to_numpy() + 0.5, b["median_us"].to_numpy() + 0.5
    logs = np.log(b_us / a_us)
    weights = np.minimum(a_us * a["calls_per_run"].to_numpy(), b_us * b["calls_per_run"].to_numpy())
    # By time and by count, so that one large node which really changed is not taken for all.
    shifts = (
        statistics.weighted_median(logs, weights),
        float(np.median(logs[weights >= np.median(weights)])),
    )
    change = math.log(ratio)
    if abs(change) <= math.log1p(pair.smallest_change) or min(s / change for s in shifts) < 0.5:
        return None
    return math.exp(shifts[0])


def _shape_caveat(pair: Pair) -> Notice | None:
    pairs = [(m.sides[0][0], m.sides[1][0]) for m in pair.matches if m.how == "name"]
    known = [(a.dims, b.dims) for a, b in pairs if a.dims is not None and b.dims is not None]
    differing = [(a, b) for a, b in known if math.prod(a) != math.prod(b)]
    if differing:
        a, b = (str(list(dims)).replace(" ", "") for dims in differing[0])
        message = f"Shapes differ in {units.count(len(differing), 'node')} ({a} in A, {b} in B)"
        return Notice("shapes", f"{message}, so the two probably had different inputs.")
    mixed = [scope.runs["shape_group"].n_unique() > 1 for scope in pair.scopes]
    if any(mixed):
        return Notice("shapes", f"The runs of {_sides(mixed)} have several input shapes.")
    return None


def _matching_caveat(pair: Pair) -> Notice | None:
    if pair.matches or not all(pair.nodes):
        return None
    fused = [bool(timed_nodes(scope)["partition"].any()) for scope in pair.scopes]
    if any(fused):
        message = f"{_sides(fused)} ran as fused partitions, whose contents the file does not list"
        return Notice("fused", f"{message}, so the comparison is by op type.")
    return Notice("unrelated", "These look like unrelated models, so the comparison is by op type.")


def _caveats(pair: Pair, shift: float | None) -> list[Notice]:
    found = []
    counts = [timing.runs for timing in pair.latencies]
    if min(counts) < FEWEST_RUNS:
        runs = f"A has {units.count(counts[0], 'run')} and B has {counts[1]:,}"
        found.append(Notice("few-runs", f"{runs}: too few to tell a change from chance."))
    for side, scope in zip(SIDES, pair.scopes, strict=True):
        if is_noisy(scope):
            spread = f"its nodes take {units.times(noise(scope))} their lower-quartile time"
            found.append(Notice("noisy", f"{side} is noisy: {spread}, probably from other work."))
    if shift:
        moved = f"{units.times(max(shift, 1 / shift))} {'slower' if shift > 1 else 'faster'}"
        message = f"The graph is unchanged and its nodes are all about {moved}"
        found.append(Notice("like-shift", f"{message}, which is usually the machine."))
    found += filter(None, [_matching_caveat(pair), _shape_caveat(pair)])
    a_size, b_size = map(threads.pool_size, pair.scopes)
    if a_size and b_size and a_size != b_size:
        message = f"The pool has {units.count(a_size, 'thread')} in A and {b_size} in B."
        found.append(Notice("pool-size", message))
    launched = [budget.launching(scope) for scope in pair.scopes]
    if any(launched):
        who = units.listing(sorted({providers.short(name) for side in launched for name in side}))
        message = f"{who} node times are launch times: trust the latency, not the rows."
        found.append(Notice("launch-time", message))
    if any(replayed := [scope.is_replay for scope in pair.scopes]):
        message = f"Runs of {_sides(replayed)} replay a captured graph; rows are of the capture."
        found.append(Notice("replay", message))
    return found


def _word(ratio: float, interval: tuple[float, float], smallest_change: float) -> Word:
    (low, high), limit = interval, 1 + smallest_change
    if low > 1 and ratio > limit:
        return "slower"
    if high < 1 and ratio < 1 / limit:
        return "faster"
    return "same" if 1 / limit <= low and high <= limit else "unclear"


@cached
def verdict(pair: Pair) -> Verdict:
    a, b = pair.latencies
    ratio = max(b.median_us, 1) / max(a.median_us, 1)
    interval = None
    if min(a.runs, b.runs) > 1:
        interval = statistics.ratio_interval(*(s.runs["dur_us"].to_numpy() for s in pair.scopes))
    shift = _like_shift(pair, ratio)
    caveats = _caveats(pair, shift)
    blocking = [caveat.id for caveat in caveats if caveat.id in _ADVICE]
    if shift and max(ratio, 1 / ratio) >= _MACHINE_SHIFT:
        blocking.remove("like-shift")
    word = "unclear" if blocking or not interval else _word(ratio, interval, pair.smallest_change)
    advice = " ".join(_ADVICE[cause] for cause in dict.fromkeys(blocking))
    advice = advice or "Record more runs, to narrow the interval."
    return Verdict(word, ratio, interval, caveats, advice if word == "unclear" else None)


def changed_findings(pair: Pair) -> tuple[list[Finding], list[Finding]]:
    """Those that came with B, and those of A that went."""
    a, b = ({(f.id, f.severity): f for f in findings(scope)} for scope in pair.scopes)
    return [b[key] for key in b if key not in a], [a[key] for key in a if key not in b]
