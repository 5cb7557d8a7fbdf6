"""Windows of time, the viewport that moves one about, and where a run or a call lies."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.core.cache import cached
from ortview.core.statistics import round_numbers
from ortview.core.trace import Trace

ZOOM_STEP = 1.6
PAN_STEP = 0.15
CLOSE_UP = 3  # a call's length, times this, shows it with its neighbours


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

    def around(self, factor: float) -> "Window":
        """Make a longer window that has this one in its middle."""
        half_us = max(self.span_us, 1) * factor / 2
        return Window(self.middle_us - half_us, self.middle_us + half_us)

    def touches(self, other: "Window") -> bool:
        return self.start_us <= other.end_us and other.start_us <= self.end_us


class Viewport:
    """The window on screen. It stays within its bounds, and spans at least a microsecond."""

    def __init__(self, bounds: Window) -> None:
        self.bounds = self.window = bounds

    def show(self, window: Window) -> None:
        span_us = min(window.span_us, self.bounds.span_us)
        start_us = min(max(window.start_us, self.bounds.start_us), self.bounds.end_us - span_us)
        self.window = Window(start_us, start_us + span_us)

    def pan(self, share: float) -> None:
        self.show(self.window.shifted(share * self.window.span_us))

    def zoom(self, factor: float, about_us: float) -> None:
        """Show `factor` times as long. `about_us` stays where it is."""
        factor = max(factor, 1 / self.window.span_us)
        start_us = about_us - (about_us - self.window.start_us) * factor
        self.show(Window(start_us, start_us + self.window.span_us * factor))

    def time_at(self, share: float) -> float:
        return self.window.start_us + share * self.window.span_us


def ticks(window: Window, origin_us: float, most: int) -> list[float]:
    """List round offsets from `origin_us` that lie in a window, at least a microsecond apart."""
    start_us, end_us = window.shifted(-origin_us)
    return round_numbers(start_us, end_us, min(most, window.span_us))


@cached
def run_window(trace: Trace, run: int) -> Window:
    start_us, dur_us = trace.runs["start_us"][run], trace.runs["dur_us"][run]
    return Window(start_us, start_us + max(dur_us, 1))


@cached
def session_window(trace: Trace) -> Window:
    tables = [table for table in (trace.startup, trace.runs) if len(table)]
    # A run of no length still gets a microsecond.
    ends = [(table["start_us"] + table["dur_us"].clip(1)).to_numpy().max() for table in tables]
    start_us = min((int(table["start_us"][0]) for table in tables), default=0)
    return Window(start_us, max([start_us + 1, *map(int, ends)]))


def calls_in_run(trace: Trace, run: int) -> pl.DataFrame:
    start_us, end_us = map(int, run_window(trace, run))
    first, last = np.searchsorted(trace.calls["start_us"].to_numpy(), [start_us, end_us + 1])
    calls = trace.calls.slice(int(first), int(last - first))
    is_own = calls["run"] == run
    return calls if is_own.all() else calls.filter(is_own)
