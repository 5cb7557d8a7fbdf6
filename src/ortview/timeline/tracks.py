"""Lay calls out in lanes, and find what lies in each column of a window.

A lane's bars never overlap, so a window costs a binary search a column, whatever the file's size.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from ortview.analysis.catalogue import ancestors, catalogue
from ortview.analysis.parts import CONTROL_FLOW, COPIES, OUTSIDE
from ortview.analysis.phases import has_concurrent_runs
from ortview.core.cache import cached
from ortview.core.trace import NONE, Array, Trace
from ortview.ort import providers
from ortview.reader.nest import groups
from ortview.timeline.window import Window, run_window

MODULE_LEVELS = 3
_ROUNDING_US = 1


@dataclass(frozen=True, eq=False)
class Lane:
    kind: Literal["session", "module", "host", "device"]
    title: str
    part: str  # what it is coloured by
    start_us: Array
    end_us: Array
    item: Array  # a call (host), a device event, or an index into `texts`
    texts: tuple[str, ...] = ()
    level: int = 0  # of a module row, from 1

    @cached_property
    def _filled_before_us(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.end_us - self.start_us)])

    def within(self, window: Window) -> range:
        """The bars that touch a window."""
        first = np.searchsorted(self.end_us, int(np.ceil(window.start_us)), "left")
        last = np.searchsorted(self.start_us, int(np.floor(window.end_us)), "right")
        return range(int(first), int(last))

    def only(self, window: Window) -> "Lane":
        """Without the bars that lie outside a window."""
        bars = self.within(window)
        own = slice(bars.start, bars.stop)
        return replace(
            self, start_us=self.start_us[own], end_us=self.end_us[own], item=self.item[own]
        )

    def cells(self, window: Window, count: int) -> tuple[Array, Array]:
        """For each of `count` equal cells: the share filled, and its main bar (or NONE)."""
        if not len(self.item):
            return np.zeros(count), np.full(count, NONE)
        edges_us = np.linspace(window.start_us, window.end_us, count + 1)
        # Whole numbers, or numpy would convert the lane to floats for every search.
        begun = np.searchsorted(self.start_us, np.ceil(edges_us).astype(np.int64), "left")
        latest = np.maximum(begun - 1, 0)
        unreached_us = np.where(begun > 0, np.maximum(self.end_us[latest] - edges_us, 0), 0)
        filled = np.diff(self._filled_before_us[begun] - unreached_us) / np.diff(edges_us)

        def overlap_us(bar: Array) -> Array:
            until_us = np.minimum(self.end_us[bar], edges_us[1:])
            found: Array = until_us - np.maximum(self.start_us[bar], edges_us[:-1])
            return found

        options = np.stack([latest[:-1], np.minimum(begun[:-1], latest[1:]), latest[1:]])
        bar = options[overlap_us(options).argmax(axis=0), np.arange(count)]
        is_touched = (filled > 1e-9) | (np.diff(begun) > 0)
        return np.clip(filled, 0, 1), np.where(is_touched, bar, NONE)


def _lane(
    kind: Literal["session", "module", "host", "device"],
    title: str,
    part: str,
    bars: tuple[Array, Array, Array],
    texts: tuple[str, ...] = (),
) -> Lane:
    """A bar that still overlaps, if only by ORT's rounding, begins where the earlier one ends."""
    start_us, end_us, item = bars
    end_us = np.maximum.accumulate(end_us)
    start_us = np.maximum(start_us, np.concatenate([start_us[:1], end_us[:-1]]))
    return Lane(kind, title, part, start_us, end_us, item, texts)


@cached
def session_lane(trace: Trace) -> Lane | None:
    """Loading, initialisation and the runs."""
    runs = trace.runs.select(
        name="run " + pl.col("run").cast(pl.String), start_us="start_us", dur_us="dur_us"
    )
    loading = pl.col("name").str.starts_with("model_loading")
    named = pl.when(loading).then(pl.lit("loading")).otherwise(pl.lit("initialisation"))
    spans = pl.concat([trace.startup.with_columns(name=named), runs]).sort("start_us")
    if spans.is_empty():
        return None
    start_us = spans["start_us"].to_numpy()
    bars = start_us, start_us + spans["dur_us"].to_numpy(), np.arange(len(spans))
    return _lane("session", "session", OUTSIDE, bars, tuple(spans["name"]))


@cached
def work_lanes(trace: Trace) -> list[Lane]:
    """A lane for each provider, depth and concurrent thread; copies between device and CPU."""
    calls, nodes = trace.calls, catalogue(trace)
    last = (COPIES, providers.CPU)
    parts = sorted(
        set(nodes["part"]), key=lambda p: (p != CONTROL_FLOW, p in last, p == last[1], p)
    )
    part_number = nodes["part"].replace_strict(parts, range(len(parts)), return_dtype=pl.Int32)
    key = nodes["depth"].to_numpy().astype(np.int32) * len(parts) + part_number.to_numpy()
    start_us, thread = calls["start_us"].to_numpy(), calls["thread"].to_numpy()
    end_us = start_us + calls["dur_us"].to_numpy()
    lanes = []
    for number, rows in groups(key[calls["node"].to_numpy()]).items():
        depth, part = number // len(parts), parts[number % len(parts)]
        title = "↳" * min(depth, 3) + ("flow" if part == CONTROL_FLOW else providers.short(part))
        overlaps = np.any(start_us[rows[1:]] < end_us[rows[:-1]])
        by_thread = groups(thread[rows]) if overlaps else {}
        for slot, own in by_thread.items() or [(None, slice(None))]:
            bars = start_us[rows[own]], end_us[rows[own]], rows[own]
            lanes.append(_lane("host", title if slot is None else f"{title} t{slot}", part, bars))
    if len(trace.device):
        lanes += _device_lanes(trace)
    return lanes


def pack_rows(start_us: Array, end_us: Array) -> Array:
    """A row for each bar, in order of start: the first in which it overlaps no other."""
    row = np.zeros(len(start_us), np.int32)
    if np.all(start_us[1:] + _ROUNDING_US >= end_us[:-1]):
        return row
    busy_until_us: list[int] = []
    for bar, (start, end) in enumerate(zip(start_us.tolist(), end_us.tolist(), strict=True)):
        free = (n for n, until_us in enumerate(busy_until_us) if until_us <= start + _ROUNDING_US)
        row[bar] = next(free, len(busy_until_us))
        if row[bar] == len(busy_until_us):
            busy_until_us.append(end)
        busy_until_us[row[bar]] = end
    return row


def _device_lanes(trace: Trace) -> list[Lane]:
    """One for each stream that is busy at once."""
    start_us = trace.device["start_us"].to_numpy()
    end_us = start_us + trace.device["dur_us"].to_numpy()
    owner = next(filter(providers.is_accelerator, trace.nodes["provider"]), providers.UNKNOWN)
    return [
        _lane(
            "device",
            f"device {row + 1}" if row else "device",
            owner,
            (start_us[own], end_us[own], own),
        )
        for row, own in groups(pack_rows(start_us, end_us)).items()
    ]


def module_lanes(trace: Trace, run: int | None) -> list[Lane]:
    """A row for each level of the module tree. Where runs overlap, only `run` is shown."""
    return _module_lanes(trace, run if has_concurrent_runs(trace) else None)


@cached
def _module_lanes(trace: Trace, only_run: int | None) -> list[Lane]:
    calls = trace.calls.select("node", "run", "start_us", "dur_us", "depth")
    calls = calls.filter(
        pl.col("depth") == 0, True if only_run is None else pl.col("run") == only_run
    )
    modules: list[str] = catalogue(trace)["module"].to_list()
    lines = {module: ancestors(module) for module in set(modules)}
    node, run = calls["node"].to_numpy(), calls["run"].to_numpy()
    start_us = calls["start_us"].to_numpy()
    end_us = start_us + calls["dur_us"].to_numpy()
    deepest = max(map(len, lines.values()), default=0)
    lanes: list[Lane] = []
    for level in range(deepest if len(calls) else 0):
        paths = sorted({line[level] for line in lines.values() if len(line) > level})
        if len(paths) == 1 and level < deepest - 1:
            continue  # one module around everything, such as /model, tells nothing
        number = {path: position for position, path in enumerate(paths)}
        own = {m: number[line[level]] if len(line) > level else NONE for m, line in lines.items()}
        path = np.array([own[module] for module in modules], np.int32)[node]
        first = np.flatnonzero(np.r_[True, (path[1:] != path[:-1]) | (run[1:] != run[:-1])])
        last, named = np.r_[first[1:], len(path)] - 1, path[first] != NONE
        if named.any():
            bars = start_us[first[named]], end_us[last[named]], path[first[named]]
            lane = _lane("module", "" if lanes else "modules", "", bars, tuple(paths))
            lanes.append(replace(lane, level=len(lanes) + 1))
        if len(lanes) == MODULE_LEVELS:
            break
    return lanes


def call_of(trace: Trace, lane: Lane, bar: int) -> int:
    """The call that a bar stands for, or NONE."""
    if lane.kind == "host":
        return int(lane.item[bar])
    return int(trace.device["call"][int(lane.item[bar])]) if lane.kind == "device" else NONE


def only_nodes(trace: Trace, lane: Lane, wanted: Array) -> Lane:
    """A work lane without the bars of unwanted nodes."""
    if lane.texts or not len(trace.calls):
        return lane
    calls = lane.item if lane.kind == "host" else trace.device["call"].to_numpy()[lane.item]
    keep = wanted[trace.calls["node"].to_numpy()[calls]] & (calls != NONE)
    return replace(
        lane, start_us=lane.start_us[keep], end_us=lane.end_us[keep], item=lane.item[keep]
    )


def call_to_show(trace: Trace, run: int, node: int | None = None) -> int:
    """The costliest call in a run, or a node's: in that run if it ran there, else the nearest."""
    calls = calls_in_run(trace, run).select("call", "node", "run", "self_us", "device_us")
    if node is not None:
        calls = calls.filter(pl.col("node") == node)
        if calls.is_empty():
            calls = trace.calls.select(calls.columns).filter(pl.col("node") == node)
            distance = (pl.col("run") - run).abs()
            calls = calls.filter(distance == distance.min())
    cost_us = calls["self_us"]
    if calls["device_us"].sum():
        on_cpu = (trace.nodes["provider"] == providers.CPU).gather(calls["node"])
        cost_us = cost_us.zip_with(on_cpu, calls["device_us"])
    return int(calls["call"][int(cost_us.arg_max() or 0)]) if len(calls) else NONE


def calls_in_run(trace: Trace, run: int) -> pl.DataFrame:
    start_us, end_us = map(int, run_window(trace, run))
    first, last = np.searchsorted(trace.calls["start_us"].to_numpy(), [start_us, end_us + 1])
    calls = trace.calls.slice(int(first), int(last - first))
    is_own = calls["run"] == run
    return calls if is_own.all() else calls.filter(is_own)
