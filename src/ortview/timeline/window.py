"""Stretches of time: of the session, a run or a call, and the ticks of an axis over one."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.core.cache import cached
from ortview.core.trace import NONE, Array, Trace


class Window(NamedTuple):
    start_us: float
    end_us: float

    @property
    def span_us(self) -> float:
        return self.end_us - self.start_us

    @property
    def middle_us(self) -> float:
        return (self.start_us + self.end_us) / 2

    def shifted(self, by_us: float) -> "Window":
        return Window(self.start_us + by_us, self.end_us + by_us)

    def zoomed(self, factor: float, about_us: float) -> "Window":
        """`factor` times as long, but at least a microsecond. `about_us` stays where it is."""
        factor = max(factor, 1 / self.span_us)
        start_us = about_us - (about_us - self.start_us) * factor
        return Window(start_us, start_us + self.span_us * factor)

    def within(self, bounds: "Window") -> "Window":
        span_us = min(self.span_us, bounds.span_us)
        start_us = min(max(self.start_us, bounds.start_us), bounds.end_us - span_us)
        return Window(start_us, start_us + span_us)

    def around(self, factor: float) -> "Window":
        """This window in the middle of a longer one."""
        half_us = max(self.span_us, 1) * factor / 2
        return Window(self.middle_us - half_us, self.middle_us + half_us)

    def touches(self, other: "Window") -> bool:
        return self.start_us <= other.end_us and other.start_us <= self.end_us


def run_window(trace: Trace, run: int) -> Window:
    start_us, dur_us = trace.runs.select("start_us", "dur_us").row(run)
    return Window(start_us, start_us + max(dur_us, 1))


@cached
def session_window(trace: Trace) -> Window:
    tables = [table for table in (trace.startup, trace.runs, trace.device) if len(table)]
    ends = [(table["start_us"] + table["dur_us"]).to_numpy().max() for table in tables]
    start_us = min((int(table["start_us"][0]) for table in tables), default=0)
    return Window(start_us, max([start_us + 1, *map(int, ends)]))


def ticks(window: Window, origin_us: float, most: int) -> list[float]:
    """Round offsets from `origin_us` that lie in a window, at least a microsecond apart."""
    rough_us = max(window.span_us / max(most, 1), 1)
    power = 10 ** np.floor(np.log10(rough_us))
    step_us = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough_us)
    first = np.ceil((window.start_us - origin_us) / step_us)
    offsets = (first + np.arange(most + 2)) * step_us + 0.0
    return [float(offset) for offset in offsets if offset + origin_us <= window.end_us]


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
