"""Tie device events to the calls that launched them: by name, since work can run long after."""

from collections import defaultdict

import numpy as np
import polars as pl

from ortview.core.ort import providers
from ortview.core.trace import NONE, Array
from ortview.reader.decode import CALL_SUFFIX, FENCE_SUFFIXES, Columns, DeviceLabel
from ortview.reader.nest import groups

_NO_ROWS = np.empty(0, np.int32)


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
    """Which of a node's calls each of its appended events belongs to."""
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
    """The call of each event, or NONE."""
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


def table(device: Columns, labels: list[DeviceLabel], calls: Columns) -> tuple[pl.DataFrame, int]:
    """Of events with their calls; and the shift that was applied to their clock."""
    call = device["call"]
    tied = call != NONE
    # Work cannot begin before its launch. Where it seems to, the device has its own clock.
    shift_us = int((calls["start_us"][call[tied]] - device["start_us"][tied]).max(initial=0))
    is_startup = [label.parent.startswith(("session_init", "model_loading")) for label in labels]
    rows = pl.DataFrame(
        {
            "name": pl.Series([label.name for label in labels], dtype=pl.String)[device["label"]],
            "start_us": device["start_us"] + shift_us,
            "dur_us": device["dur_us"],
            "call": call,
            "startup": np.array(is_startup, bool)[device["label"]] & ~tied,
        }
    )
    return rows.sort("start_us", "dur_us", "name"), shift_us
