"""Tie device events to the calls that launched them: by name, since work can run long after."""

from collections import defaultdict

import numpy as np
import polars as pl

from ortview.core.ort import ops, providers
from ortview.core.trace import NONE, Array, Notice
from ortview.reader.decode import CALL_SUFFIX, FENCE_SUFFIXES, Columns, DeviceLabel
from ortview.reader.nest import groups

_NO_ROWS = np.empty(0, np.int32)
_NEVER_US = 1 << 60
# The share of a run by which its device work may miss it, and still be drawn.
_MOST_MISFIT = 0.05
UNALIGNED = Notice(
    "device-clock",
    "The device has its own clock, which could not be aligned with the host's. Its work is counted "
    "in the tables, but is not drawn on the timeline.",
)


class _Candidates:
    """The calls that a device event's label could mean, in order of start."""

    def __init__(self, nodes: pl.DataFrame, call_node: Array) -> None:
        self._calls = groups(call_node)
        self._nodes: dict[tuple[str, str], list[int]] = defaultdict(list)
        rows = nodes.select("node", "name", "op", "provider", "index").iter_rows()
        for node, name, op, provider, index in rows:
            self._nodes["name", name].append(node)
            if providers.is_accelerator(provider):
                self._nodes["op", op].append(node)
                if name in ("", f"{op}_{index}"):
                    self._nodes["unnamed", op].append(node)

    def of(self, label: DeviceLabel) -> Array:
        key = ("unnamed" if label.is_appended else "op", label.op)
        if label.parent:
            suffix = next(
                (s for s in (CALL_SUFFIX, *FENCE_SUFFIXES) if label.parent.endswith(s)), ""
            )
            key = ("name" if suffix else "no node", label.parent.removesuffix(suffix))
        return np.sort(
            np.concatenate([_NO_ROWS, *(self._calls[n] for n in self._nodes.get(key, []))])
        )


def _in_order(events: int, calls: int, correlation: Array, has_replays: bool) -> Array:
    """Find which of a node's calls each of its appended events belongs to."""
    position = np.arange(events)
    if correlation[0] >= 0:
        position = np.unique(correlation, return_inverse=True)[1]
    elif events > calls and not has_replays:
        position = position * calls // events  # one call dispatched the program several times
    return np.where(position < calls, position, NONE)


def tie(
    device: Columns,
    labels: list[DeviceLabel],
    calls: Columns,
    nodes: pl.DataFrame,
    has_replays: bool,
) -> Array:
    """Return the call of each event, or NONE."""
    call = np.full(len(device["label"]), NONE, np.int32)
    if len(call):
        candidates = _Candidates(nodes, calls["node"])
        by_file = np.argsort(calls["order"])
        # Position in the file means nothing once another tool has sorted the events.
        ends_us = (calls["start_us"] + calls["dur_us"])[by_file]
        is_shuffled = np.count_nonzero(np.diff(ends_us) < -1) > len(ends_us) // 4
        place = "start_us" if is_shuffled else "order"
        for number, rows in groups(device["label"]).items():
            label, own = labels[number], candidates.of(labels[number])
            if not len(own):
                continue
            if label.is_appended:
                rows = rows[np.argsort(device["start_us"][rows], kind="stable")]
                found = _in_order(len(rows), len(own), device["correlation"][rows], has_replays)
            else:
                own = own[np.argsort(calls[place][own], kind="stable")]
                found = np.searchsorted(calls[place][own], device[place][rows], "right") - 1
                if label.parent.endswith(FENCE_SUFFIXES[0]):
                    found = np.minimum(found + 1, len(own) - 1)
            call[rows] = np.where(found == NONE, NONE, own[found])
    return call


def _next_copy_ends_us(calls: Columns, nodes: pl.DataFrame) -> Array:
    """For each call, give the end of the next copy to the host, which waits for earlier work."""
    is_copy = (nodes["op"] == ops.COPY_TO_HOST).to_numpy()[calls["node"]]
    ends_us = np.where(is_copy, calls["start_us"] + calls["dur_us"], _NEVER_US)
    return np.minimum.accumulate(ends_us[::-1])[::-1]


def clock_shifts_us(
    device: Columns, calls: Columns, nodes: pl.DataFrame, runs: pl.DataFrame
) -> tuple[Array, bool]:
    """Find what to add to each event's time to put it on the host's clock, and whether that fits.

    Work begins after its launch, and ends before the host stops waiting for it. The smallest
    shift that satisfies both is used. If the clocks drift apart, each run gets its own.
    """
    tied = np.flatnonzero(device["call"] != NONE)
    shifts_us = np.zeros(len(device["call"]), np.int64)
    if not len(tied):
        return shifts_us, True
    call, start_us = device["call"][tied], device["start_us"][tied]
    run, end_us = calls["run"][call], start_us + device["dur_us"][tied]
    run_us = runs["dur_us"].to_numpy()
    run_ends_us = np.where(runs["complete"], runs["start_us"].to_numpy() + run_us, _NEVER_US)
    least_us, most_us = calls["start_us"][call] - start_us, run_ends_us[run] - end_us
    before_copies_us = np.minimum(_next_copy_ends_us(calls, nodes)[call] - end_us, most_us)
    for bound_us in (before_copies_us, most_us):
        if least_us.max() <= bound_us.min():
            return shifts_us + np.clip(0, least_us.max(), bound_us.min()), True
    if -np.median(run_us) <= least_us.max() <= 0:  # one clock, and work that outlasts its run
        return shifts_us, True
    low_us, high_us = np.full(len(runs), -_NEVER_US), np.full(len(runs), _NEVER_US)
    np.maximum.at(low_us, run, least_us)
    np.minimum.at(high_us, run, most_us)
    shifts_us += least_us.max()
    shifts_us[tied] = low_us[run]
    return shifts_us, bool(np.all(low_us[run] - high_us[run] <= _MOST_MISFIT * run_us[run]))


def table(device: Columns, labels: list[DeviceLabel], shifts_us: Array) -> pl.DataFrame:
    is_startup = [label.parent.startswith(("session_init", "model_loading")) for label in labels]
    rows = pl.DataFrame(
        {
            "name": pl.Series([label.name for label in labels], dtype=pl.String)[device["label"]],
            "start_us": device["start_us"] + shifts_us,
            "dur_us": device["dur_us"],
            "call": device["call"],
            "startup": np.array(is_startup, bool)[device["label"]] & (device["call"] == NONE),
        }
    )
    return rows.sort("start_us", "dur_us", "name")
