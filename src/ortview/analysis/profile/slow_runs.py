"""Why some runs are slower than others: warm-up, overlap, pauses and larger inputs."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.profile import noise
from ortview.analysis.profile.budget import typical_run
from ortview.analysis.profile.phases import Phase, has_concurrent_runs, in_phase
from ortview.analysis.profile.run_inputs import input_elements
from ortview.analysis.profile.scope import Scope, calls_of
from ortview.core.cache import cached
from ortview.core.trace import Array, Trace

# Name the nodes that together account for this much of the extra time.
_EXPLAINED = 0.8
_MOST_REFERENCE_RUNS = 200
_FEWEST_RUNS = 3
# A device takes tens of milliseconds to lower its clock, and a pool about as long to fall asleep.
PAUSE_US, _BACK_TO_BACK_US = 20_000, 5_000
_SLOW_RATIO = 2
_FEWEST_SLOW_RUNS = 2
_LARGER_RATIO = 1.5
# A trait explains the tail if most slow runs have it, and few of the others do.
_MOST, _FEW = 0.75, 0.35
_MOST_RUNS_EXAMINED = 50


def repeats_of(scope: Scope, runs: Array) -> pl.DataFrame:
    """Return the warm runs with the same shapes as these, or all warm runs if there are none."""
    groups = scope.all_runs["shape_group"].gather(runs).to_list()
    warm = scope.all_runs.filter("complete", ~in_phase(Phase.WARM_UP), ~pl.col("run").is_in(runs))
    alike = warm.filter(pl.col("shape_group").is_in(groups))
    return alike if len(alike) else warm


@cached
def first_runs_of_shapes(scope: Scope) -> pl.DataFrame:
    """Give the first run of each later set of shapes that came again: run, dur_us and repeat_us."""
    runs = scope.all_runs.filter(in_phase(Phase.WARM_UP, Phase.STEADY), pl.col("shape_group") > 0)
    groups = runs.group_by("shape_group").agg(
        pl.col("run", "dur_us").first(), repeat_us=pl.col("dur_us").slice(1).median()
    )
    return groups.drop_nulls().sort("run")


def extra_time_by_node(scope: Scope, slow_runs: Array, other_runs: Array) -> pl.DataFrame:
    """Return the nodes that explain most of what the slow runs took beyond the others, with
    extra_us.
    """
    trace = scope.trace
    other_runs = other_runs[(scope.all_runs["phase"].gather(other_runs) != Phase.REPLAY).to_numpy()]
    dur_us = trace.runs["dur_us"].to_numpy()
    run_extra_us = dur_us[slow_runs].mean() - (dur_us[other_runs].mean() if len(other_runs) else 0)
    # The host's time may only be a wait for the device, so the device's counts where it suffices.
    for column in ("device_us", "self_us"):
        extra_us = _mean_us(trace, slow_runs, column) - _mean_us(trace, other_runs, column)
        if extra_us.clip(min=0).sum() >= run_extra_us / 2:
            break
    extra = pl.col("extra_us")
    ranked = trace.nodes.with_columns(extra_us=extra_us).filter(extra > 0)
    ranked = ranked.sort(extra, descending=True, maintain_order=True)
    if ranked["extra_us"].sum() < run_extra_us / 2:
        return ranked.clear()  # the time went outside the nodes
    return ranked.filter(extra.cum_sum() - extra < _EXPLAINED * extra.sum())


def _mean_us(trace: Trace, runs: Array, column: str) -> Array:
    """Return each node's mean time in some runs."""
    runs = runs[:_MOST_REFERENCE_RUNS]
    calls = calls_of(trace, runs)
    return np.bincount(calls["node"], calls[column], len(trace.nodes)) / max(len(runs), 1)


class Overlap(NamedTuple):
    runs: Array  # those that overlapped others
    most_at_once: int
    median_us: float
    runs_per_s: float
    alone_us: float
    is_alone_measured: bool  # or else estimated from the nodes' quicker calls


class Pauses(NamedTuple):
    runs: Array  # those after a pause
    pause_us: float
    after_pause_us: float
    back_to_back_us: float


def _spans_us(trace: Trace) -> tuple[Array, Array]:
    start_us = trace.runs["start_us"].to_numpy()
    return start_us, start_us + trace.runs["dur_us"].to_numpy()


def overlapping_others(trace: Trace) -> Array:
    """For each run, count how many others it overlapped."""
    start_us, end_us = _spans_us(trace)
    ended_before = np.searchsorted(np.sort(end_us), start_us + 1, "right")
    others: Array = np.searchsorted(start_us, end_us - 1, "left") - ended_before - 1
    return others


def idle_before_us(trace: Trace) -> Array:
    """For each run, return the time since the session last worked. It is NaN for the first."""
    start_us, end_us = _spans_us(trace)
    idle_us: Array = start_us - np.append(np.nan, np.maximum.accumulate(end_us))[:-1]
    return idle_us


def overlap(scope: Scope) -> Overlap | None:
    if not has_concurrent_runs(scope.trace):
        return None
    every, (start_us, end_us) = scope.all_runs, _spans_us(scope.trace)
    ended_before = np.searchsorted(np.sort(end_us), start_us + 1, "right")
    others = overlapping_others(scope.trace)
    crowded = scope.selected[others[scope.selected] > 0]
    if len(crowded) < _FEWEST_RUNS:
        return None
    reach_us = np.maximum.accumulate(end_us[crowded])
    begins_us = np.maximum(start_us[crowded], np.append(0, reach_us[:-1]))
    groups = every["shape_group"].gather(crowded).implode()
    alone = every.filter(
        others <= 0, "complete", ~in_phase(Phase.WARM_UP), pl.col("shape_group").is_in(groups)
    )
    is_measured = len(alone) >= _FEWEST_RUNS
    return Overlap(
        runs=crowded,
        most_at_once=int((np.arange(1, len(every) + 1) - ended_before).max()),
        median_us=float(np.median((end_us - start_us)[crowded])),
        runs_per_s=len(crowded) * 1e6 / max(int((reach_us - begins_us).sum()), 1),
        alone_us=float(np.median(alone["dur_us"])) if is_measured else _nodes_alone_us(scope),
        is_alone_measured=is_measured,
    )


def _nodes_alone_us(scope: Scope) -> float:
    groups = noise.like_calls(scope)
    return float((groups["low_us"] * groups["calls"]).sum()) / scope.node_run_count


def pauses(scope: Scope) -> Pauses | None:
    """Among the selected runs of the shapes that have the most runs of both kinds."""
    idle_us = pl.Series(idle_before_us(scope.trace), nan_to_null=True)
    runs = scope.all_runs.with_columns(idle_us=idle_us)[scope.selected]
    runs = runs.filter(in_phase(Phase.STEADY, Phase.REPLAY))
    is_paused, is_prompt = pl.col("idle_us") >= PAUSE_US, pl.col("idle_us") <= _BACK_TO_BACK_US
    counts = runs.group_by("shape_group").agg(n=pl.min_horizontal(is_paused.sum(), is_prompt.sum()))
    counts = counts.filter(pl.col("n") >= _FEWEST_RUNS).sort("n", "shape_group")
    if counts.is_empty():
        return None
    runs = runs.filter(shape_group=counts["shape_group"][-1])
    paused, prompt_us = runs.filter(is_paused), runs.filter(is_prompt)["dur_us"].to_numpy()
    paused_us = paused["dur_us"].to_numpy()
    # Or the two kinds of run are not clearly apart.
    if np.quantile(paused_us, 0.25) <= np.quantile(prompt_us, 0.75):
        return None
    medians = (float(np.median(times)) for times in (paused["idle_us"], paused_us, prompt_us))
    return Pauses(paused["run"].to_numpy(), *medians)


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
    """Count the runs in which one node accounts for most of the extra time."""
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
        Trait.OVERLAP: overlapping_others(scope.trace)[scope.selected] > 0,
        Trait.PAUSE: idle_before_us(scope.trace)[scope.selected] >= PAUSE_US,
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
