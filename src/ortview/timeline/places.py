"""Where the session, a run or a call lies in time, and which call to show."""

import numpy as np
import polars as pl

from ortview.core.cache import cached
from ortview.core.trace import NONE, Array, Trace
from ortview.ort import providers
from ortview.timeline.viewport import Window


def run_window(trace: Trace, run: int) -> Window:
    start_us, dur_us = trace.runs.select("start_us", "dur_us").row(run)
    return Window(start_us, start_us + max(dur_us, 1))


def run_at(trace: Trace, time_us: float) -> int:
    """The last run that began before an instant, or else the first."""
    return max(int(np.searchsorted(trace.runs["start_us"].to_numpy(), time_us, "right")) - 1, 0)


@cached
def session_window(trace: Trace) -> Window:
    tables = [table for table in (trace.startup, trace.runs, trace.device) if len(table)]
    # A run of no length still gets a microsecond.
    ends = [(table["start_us"] + table["dur_us"].clip(1)).to_numpy().max() for table in tables]
    start_us = min((int(table["start_us"][0]) for table in tables), default=0)
    return Window(start_us, max([start_us + 1, *map(int, ends)]))


def call_window(trace: Trace, call: int) -> Window:
    start_us = trace.calls["start_us"][call]
    return Window(start_us, start_us + trace.calls["dur_us"][call])


def visible_middle_us(trace: Trace, call: int, window: Window) -> float | None:
    """The middle of the part of a call that lies in a window, if any does."""
    if call == NONE or not (own := call_window(trace, call)).touches(window):
        return None
    return (max(own.start_us, window.start_us) + min(own.end_us, window.end_us)) / 2


def device_windows(trace: Trace, calls: Array) -> dict[int, Window]:
    """From the first to the last device event of each of these calls that has any."""
    own = trace.device.filter(pl.col("call").is_in(calls.tolist()))
    ends = own.group_by("call").agg(
        pl.col("start_us").min(), end_us=(pl.col("start_us") + pl.col("dur_us")).max()
    )
    return {call: Window(start_us, end_us) for call, start_us, end_us in ends.iter_rows()}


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
