"""One row of a timeline, as columns. Every renderer draws these, and knows of nothing else.

A track's bars never overlap, so a window costs a binary search a cell, whatever the file's size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.timeline.viewport import Window
from ortview.core.cache import cached
from ortview.core.trace import NONE, Array, Trace
from ortview.reader.nest import groups

_ROUNDING_US = 1


class TrackKind(StrEnum):
    SESSION = "session"
    MODULE = "module"
    HOST = "host"
    DEVICE = "device"
    LAYERS = "layers"  # laid end to end, since their starts are not known
    RUNS = "runs"  # of one of an application's sessions
    NODES = "nodes"  # of those runs
    PART = "part"  # the calls of one row of the model's tree
    PROGRAM = "program"  # its own time
    GAUGE = "gauge"  # each bar has a height
    LATENCY = "latency"  # a dot at the start of each run, as high as the run was long
    CHANGE = "change"  # in a comparison


class Gauge(NamedTuple):
    values: Array  # one for each bar
    top: float
    unit: str  # threads, bytes or µs
    bottom: float = 0  # of a log scale


@cached
def _node_of_call(trace: Trace) -> Array:
    """Give each call's node. The last entry is the one that NONE looks up."""
    return np.append(trace.calls["node"].to_numpy(), np.int32(NONE))


@dataclass(frozen=True, eq=False)
class Track:
    trace: Trace
    kind: TrackKind
    title: str
    colour_key: str  # a provider, or another part of a run's time
    start_us: Array
    end_us: Array
    call: Array  # that each bar stands for, or NONE
    label: Array | None = None  # positions in `labels`; a bar without one goes by its node's name
    labels: Sequence[str] | pl.Series = ()
    level: int = 0  # of a row of modules, from 1
    label_colours: Array | None = None  # beside `labels`, where one colour is not enough
    gauge: Gauge | None = None
    run: Array | None = None  # that each bar belongs to, or NONE, where bars are not calls
    session: Array | None = None  # in an application: that each bar belongs to, or NONE

    def __post_init__(self) -> None:
        # ORT's rounding can make a bar begin just before the last one ends.
        if (self.start_us[1:] < self.end_us[:-1]).any():
            end_us = np.maximum.accumulate(self.end_us)
            start_us = np.maximum(self.start_us, np.concatenate([self.start_us[:1], end_us[:-1]]))
            object.__setattr__(self, "start_us", start_us)
            object.__setattr__(self, "end_us", end_us)

    def __len__(self) -> int:
        return len(self.start_us)

    @property
    def is_outline(self) -> bool:
        """Whether it only says where one is, and shows no work."""
        return self.kind in (TrackKind.SESSION, TrackKind.MODULE)

    def own_label(self, bar: int) -> str:
        return "" if self.label is None else self.labels[int(self.label[bar])]

    def own_colours(self, bars: Array) -> list[str] | None:
        if self.label is None or self.label_colours is None:
            return None
        return list(self.label_colours[self.label[bars]])

    @cached_property
    def all_nodes(self) -> Array:
        """The node behind each bar, or NONE."""
        return _node_of_call(self.trace)[self.call]

    @cached_property
    def runs(self) -> Array:
        """The run of each bar, or NONE."""
        if self.run is not None:
            return self.run
        if not len(self.trace.calls):
            return self.call
        return np.where(self.call == NONE, NONE, self.trace.calls["run"].to_numpy()[self.call])

    def within(self, window: Window) -> range:
        """Return the bars that touch a window."""
        first = np.searchsorted(self.end_us, int(np.ceil(window.start_us)), "left")
        last = np.searchsorted(self.start_us, int(np.floor(window.end_us)), "right")
        return range(int(first), int(last))

    def take(self, bars: Array | slice) -> "Track":
        return replace(
            self,
            start_us=self.start_us[bars],
            end_us=self.end_us[bars],
            call=self.call[bars],
            label=None if self.label is None else self.label[bars],
            run=None if self.run is None else self.run[bars],
            session=None if self.session is None else self.session[bars],
            gauge=self.gauge and self.gauge._replace(values=self.gauge.values[bars]),
        )

    def as_kind(
        self, kind: TrackKind, title: str, level: int, colours: Array | None = None
    ) -> "Track":
        return replace(self, kind=kind, title=title, level=level, label_colours=colours)

    def only(self, window: Window) -> "Track":
        """Drop the bars that lie outside a window."""
        bars = self.within(window)
        return self.take(slice(bars.start, bars.stop))

    @cached_property
    def filled_before_us(self) -> Array:
        """The running total of the bars' lengths, from 0 before the first bar to their sum."""
        return np.concatenate([[0], np.cumsum(self.end_us - self.start_us)])

    def of_run(self, run: int) -> "Track":
        """Keep the bars of one run, and any others within its time that belong to no run."""
        start_us, dur_us = (self.trace.runs[key][run] for key in ("start_us", "dur_us"))
        near = self.only(Window(start_us, start_us + dur_us))
        return near.take((near.runs == run) | (near.runs == NONE))


def cell_contents(tracks: Sequence[Track], window: Window, count: int) -> tuple[Array, Array]:
    """Divide a window into equal cells. Give the share of each that is filled, and its main bar.

    The results have a row for each track, and NONE for a cell without a bar. No track may be empty.
    All are done at once, since a call of numpy costs more than its work on a row of cells.
    """
    edges_us = np.linspace(window.start_us, window.end_us, count + 1)
    whole_edges_us = np.ceil(edges_us).astype(np.int64)  # floats would convert each whole track
    begun = np.array([track.start_us.searchsorted(whole_edges_us) for track in tracks])
    latest = np.maximum(begun - 1, 0)

    def of_each(column: str, bars: Array) -> Array:
        return np.array([getattr(one, column)[own] for one, own in zip(tracks, bars, strict=True)])

    unreached_us = np.maximum(of_each("end_us", latest) - edges_us, 0) * (begun > 0)
    filled = np.diff(of_each("filled_before_us", begun) - unreached_us) * (count / window.span_us)
    # The main bar is the one that reaches into the cell, or the first or the last to begin in it.
    options = np.stack([latest[:, :-1], np.minimum(begun[:, :-1], latest[:, 1:]), latest[:, 1:]], 1)
    until_us = np.minimum(of_each("end_us", options), edges_us[1:])
    overlaps_us = until_us - np.maximum(of_each("start_us", options), edges_us[:-1])
    bars = np.take_along_axis(options, overlaps_us.argmax(axis=1, keepdims=True), 1)[:, 0]
    is_touched = (filled > 1e-9) | (begun[:, 1:] > begun[:, :-1])
    return filled.clip(0, 1), np.where(is_touched, bars, NONE)


def pack_rows(start_us: Array, end_us: Array) -> Array:
    """Return a row for each bar, in order of start: the first in which it overlaps no other."""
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


def slots(start_us: Array, end_us: Array) -> list[Array]:
    """Divide bars, which are in order of start, into as few sets as need not overlap."""
    return list(groups(pack_rows(start_us, end_us)).values())


class Mark(NamedTuple):
    """One bar of one track, on one side of a comparison."""

    side: int
    track: Track
    bar: int

    @property
    def call(self) -> int:
        return int(self.track.call[self.bar])

    @property
    def run(self) -> int:
        return int(self.track.runs[self.bar])

    @property
    def session(self) -> int:
        return NONE if self.track.session is None else int(self.track.session[self.bar])

    @property
    def window(self) -> Window:
        return Window(float(self.track.start_us[self.bar]), float(self.track.end_us[self.bar]))
