"""Give each run its phase and its group of equal shapes, and recognise a decoder's steps."""

from bisect import bisect_left
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.profile.run_inputs import shape_groups, signatures, top_calls
from ortview.core import shapes
from ortview.core.cache import cached
from ortview.core.ort import providers
from ortview.core.trace import Array, Trace

_FEWEST_STEPS = 3
# Outside attention, a step's nodes see the same shapes every time. In a sweep over sequence
# lengths, nearly none do.
_LEAST_CONSTANT_SHARE = 0.25


class Steps(NamedTuple):
    is_decode: Array  # by run
    context: Array  # tokens, by run


class _Probe(NamedTuple):
    """Where the context length can be read."""

    length: int
    node: int
    side: str
    position: int
    axis: int


def find_steps(trace: Trace, shape_group: Array) -> Steps | None:
    """Find a decoder's steps by its growing inputs.

    Growth inside, on equal inputs, is something else.
    """
    changes = np.flatnonzero(shape_group[1:] != shape_group[:-1])
    if len(changes) < _FEWEST_STEPS - 1:
        return None
    top = top_calls(trace)
    # Any one pair of runs might straddle two prompts.
    for run in dict.fromkeys(changes[[len(changes) // 2, -1, len(changes) // 3, 1]].tolist()):
        probe, constant = _compare_runs(trace, top, run)
        if probe is None:
            continue
        steps = _steps(trace, top, probe, constant)
        grew = np.diff(steps.context) == 1
        # Lengths that merely vary also differ by one now and then, but seldom twice in a row.
        keeps_growing = (grew[1:] & grew[:-1]).sum() >= max(1, grew.sum() // 4)
        if keeps_growing and steps.is_decode.sum() >= max(_FEWEST_STEPS, len(changes) // 4):
            return steps
    return None


def _shapes_in(trace: Trace, calls: pl.DataFrame, run: int) -> dict[int, tuple[str, str]]:
    rows = calls.filter(pl.col("run") == run)
    texts = trace.shapes.select("inputs", "outputs")[rows["shape"]]
    return dict(zip(rows["node"], texts.iter_rows(), strict=True))


def _is_one_token(tensor: shapes.Tensor) -> bool:
    if "int" in tensor.dtype and len(tensor.dims) == 2:
        return tensor.dims[1] == 1
    return len(tensor.dims) == 3 and tensor.dims[1] == 1


def _compare_runs(trace: Trace, calls: pl.DataFrame, run: int) -> tuple[_Probe | None, list[int]]:
    """Return a dimension that grew by one after `run`, and the nodes that kept their shapes."""
    before, after = _shapes_in(trace, calls, run), _shapes_in(trace, calls, run + 1)
    constant = [node for node in before if before[node] == after.get(node)]
    if len(constant) < _LEAST_CONSTANT_SHARE * len(before) or not any(
        _is_one_token(tensor) for node in constant for tensor in shapes.parse(before[node][0])
    ):
        return None, []
    probes = [
        _Probe(new_size, node, side, position, axis)
        for node in before.keys() & after.keys() - set(constant)
        for side, old, new in zip(("inputs", "outputs"), before[node], after[node], strict=True)
        for position, (was, now) in enumerate(
            zip(shapes.parse(old), shapes.parse(new), strict=False)
        )
        for axis, (old_size, new_size) in enumerate(zip(was.dims, now.dims, strict=False))
        if new_size == old_size + 1
    ]
    # The longest counts the new token too, so it also grows by one from prefill to first step.
    return max(probes, default=None), constant


def _steps(trace: Trace, calls: pl.DataFrame, probe: _Probe, constant: list[int]) -> Steps:
    context = np.zeros(len(trace.runs), np.int64)
    seen = calls.filter(pl.col("node") == probe.node)
    for run, text in zip(seen["run"], trace.shapes[probe.side][seen["shape"]], strict=True):
        tensors = shapes.parse(text)
        if probe.position < len(tensors) and probe.axis < len(tensors[probe.position].dims):
            context[run] = min(tensors[probe.position].dims[probe.axis], 1 << 62)
    step = signatures(trace, calls.filter(pl.col("node").is_in(constant)), trace.shapes["inputs"])
    grew = context[1:] == context[:-1] + 1
    is_decode = np.zeros(len(context), bool)
    is_decode[1:] = grew
    is_decode[:-1] |= grew & (step[1:] == step[:-1])
    # A step whose neighbours' files are missing still has the shapes of a step.
    if grew.any():
        kinds, counts = np.unique(step[is_decode], return_counts=True)
        is_decode |= (step == kinds[counts.argmax()]) & (context > 1)
    return Steps(is_decode, context)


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
    """Return the trace's runs, with phase, shape_group and context (tokens; null unless a
    decoder).
    """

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
    if trace.metadata and trace.metadata.warmup_runs < len(dur_us):
        phase[: max(trace.metadata.warmup_runs, 0)] = Phase.WARM_UP.value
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
    """Say whether runs could be replays.

    Only an accelerator captures graphs, and replays one at a time.
    """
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
