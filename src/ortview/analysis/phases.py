"""Give each run its phase and its group of equal shapes."""

from bisect import bisect_left
from enum import StrEnum

import numpy as np
import polars as pl

from ortview.analysis.decoder import find_steps
from ortview.analysis.run_inputs import shape_groups
from ortview.core.cache import cached
from ortview.core.trace import Array, Trace
from ortview.ort import providers


class Phase(StrEnum):
    WARM_UP = "warm-up"
    STEADY = "steady"
    PREFILL = "prefill"
    DECODE = "decode"
    REPLAY = "replay"
    INCOMPLETE = "incomplete"


def in_phase(*phases: Phase) -> pl.Expr:
    return pl.col("phase").is_in([phase.value for phase in phases])


WARM_UP_RATIO = 1.5
# A run whose shapes never return may just be a larger input, so it must stand out much more.
_LONE_WARM_UP_RATIO = 5


@cached
def phased_runs(trace: Trace) -> pl.DataFrame:
    """The trace's runs, with phase, shape_group and context (tokens; null unless a decoder)."""
    if trace.outer:
        return phased_runs(trace.outer)
    runs, group = trace.runs, shape_groups(trace)
    has_nodes, complete = runs["calls"].to_numpy() > 0, runs["complete"].to_numpy()

    phase = np.full(len(runs), Phase.STEADY.value, dtype=object)
    steps = find_steps(trace, group[complete])
    if steps:
        phase[:] = Phase.PREFILL.value
        phase[steps.is_decode] = Phase.DECODE.value
    dur_us = runs["dur_us"].to_numpy()[complete]
    if len(phase) and phase[0] != Phase.PREFILL:
        phase[: _warm_up_runs(dur_us, group[complete])] = Phase.WARM_UP.value
    if trace.facts and trace.facts.warmup_runs < len(dur_us):
        phase[: max(trace.facts.warmup_runs, 0)] = Phase.WARM_UP.value
    if _could_replay(trace):
        phase[~has_nodes & (np.cumsum(has_nodes) > 0)] = Phase.REPLAY.value
    phase[~complete] = Phase.INCOMPLETE.value
    return runs.with_columns(
        phase=pl.Series(phase.tolist(), dtype=pl.String),
        shape_group=pl.Series(group, dtype=pl.Int32),
        context=pl.Series(steps.context) if steps else pl.lit(None, pl.Int64),
    )


@cached
def has_concurrent_runs(trace: Trace) -> bool:
    runs = trace.runs.filter("complete")
    start_us, dur_us = runs["start_us"].to_numpy(), runs["dur_us"].to_numpy()
    return bool(np.any(start_us[1:] < (start_us + dur_us)[:-1] - 1))


def _could_replay(trace: Trace) -> bool:
    """Only an accelerator captures graphs, and it replays them one at a time."""
    has_accelerator = any(map(providers.is_accelerator, trace.nodes["provider"].unique()))
    return has_accelerator and not has_concurrent_runs(trace)


def _warm_up_runs(dur_us: Array, group: Array) -> int:
    later_by_group: dict[int, list[int]] = {}
    for run, (own_us, own_group) in enumerate(zip(dur_us, group, strict=True)):
        if own_group not in later_by_group:
            later_by_group[own_group] = np.sort(dur_us[group == own_group]).tolist()
        later = later_by_group[own_group]
        del later[bisect_left(later, own_us)]
        if later:
            median_us = (later[len(later) // 2] + later[(len(later) - 1) // 2]) / 2
            is_slow = own_us > WARM_UP_RATIO * median_us
        else:
            is_first_of_many = run == 0 and len(dur_us) > 1
            is_slow = is_first_of_many and own_us > _LONE_WARM_UP_RATIO * np.median(dur_us[1:])
        if not is_slow:
            return run
    return 0
