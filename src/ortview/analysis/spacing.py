"""How runs lie in time: on top of one another, back to back, or after a pause."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis import noise
from ortview.analysis.phases import Phase, has_concurrent_runs, in_phase
from ortview.analysis.scope import Scope
from ortview.core.trace import Array, Trace

_FEWEST_RUNS = 3
# A device takes tens of milliseconds to lower its clock, and a pool about as long to fall asleep.
PAUSE_US, _BACK_TO_BACK_US = 20_000, 5_000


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
    """For each run, how many others it overlapped."""
    start_us, end_us = _spans_us(trace)
    ended_before = np.searchsorted(np.sort(end_us), start_us + 1, "right")
    others: Array = np.searchsorted(start_us, end_us - 1, "left") - ended_before - 1
    return others


def idle_before_us(trace: Trace) -> Array:
    """For each run, the time since the session last worked. It is NaN for the first."""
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
