"""Tracks whose bars have a height: the threads that each call used, and the memory in use."""

import numpy as np
import polars as pl

from ortview.analysis import memory, threads
from ortview.analysis.catalogue import catalogue
from ortview.core import units
from ortview.core.cache import cached
from ortview.core.trace import Array, Trace
from ortview.ort import providers
from ortview.timeline.track import Gauge, Track, TrackKind, pack_rows


def _times_us(trace: Trace, calls: Array) -> tuple[Array, Array]:
    start_us = trace.calls["start_us"].to_numpy()[calls]
    return start_us, start_us + trace.calls["dur_us"].to_numpy()[calls]


def _calls_of(trace: Trace, is_chosen: pl.Series) -> Array:
    """`is_chosen` is by node. Calls that overlap an earlier one have no room on a single track."""
    calls = np.flatnonzero(is_chosen.to_numpy()[trace.calls["node"].to_numpy()])
    kept: Array = calls[pack_rows(*_times_us(trace, calls)) == 0]
    return kept


def _thread_track(trace: Trace) -> list[Track]:
    size = trace.pool.tasks.shape[1] + 1 if len(trace.pool.tasks) else 1
    calls = _calls_of(trace, catalogue(trace)["part"] == providers.CPU)
    if size < 2 or not len(calls):
        return []
    gauge = Gauge(threads.threads_in_calls(trace, calls), size, "threads")
    times_us = _times_us(trace, calls)
    return [Track(trace, TrackKind.GAUGE, "threads", providers.CPU, *times_us, calls, gauge=gauge)]


def _memory_tracks(trace: Trace) -> list[Track]:
    if not memory.has_memory(trace):
        return []
    nodes, in_use = catalogue(trace), trace.calls["in_use_bytes"].to_numpy()
    names, tracks = nodes["provider"].unique().sort(), []
    for provider in names:
        calls = _calls_of(trace, nodes["part"] == provider)
        calls = calls[in_use[calls] >= 0]
        if len(calls) and (most := int(in_use[calls].max())):
            title = "memory" if len(names) == 1 else f"{providers.short(provider)} memory"
            gauge, times_us = Gauge(in_use[calls], most, "bytes"), _times_us(trace, calls)
            tracks.append(
                Track(trace, TrackKind.GAUGE, title, provider, *times_us, calls, gauge=gauge)
            )
    return tracks


@cached
def gauge_tracks(trace: Trace) -> list[Track]:
    return [*_thread_track(trace), *_memory_tracks(trace)]


def full_height(gauge: Gauge) -> str:
    """What a bar of full height stands for."""
    if gauge.unit == "bytes":
        return units.size(gauge.top)
    return units.number(gauge.top)
