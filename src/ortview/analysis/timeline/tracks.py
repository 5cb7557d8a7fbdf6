"""The tracks of a profile. To add one, write a function and list it in `work_tracks`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ortview.analysis.profile import memory, threads
from ortview.analysis.profile.catalogue import ancestors, catalogue
from ortview.analysis.profile.phases import has_concurrent_runs
from ortview.analysis.timeline.track import Gauge, Track, TrackKind, pack_rows, slots
from ortview.core import units
from ortview.core.cache import cached
from ortview.core.ort import providers
from ortview.core.trace import NONE, Array, Part, Trace
from ortview.reader.device import UNALIGNED
from ortview.reader.nest import groups

MODULE_LEVELS = 3
_DEEPEST_MARKED = 3


def _no_calls(count: int) -> Array:
    return np.full(count, NONE, np.int32)


@cached
def work_tracks(trace: Trace) -> list[Track]:
    return [*_host_tracks(trace), *_device_tracks(trace)]


def _place_of(part: str) -> tuple[int, str]:
    """Control flow, then accelerators, then the copies between them and the CPU, then the CPU."""
    places: dict[str, int] = {Part.CONTROL_FLOW: 0, Part.COPIES: 2, providers.CPU: 3}
    return places.get(part, 1), part


@cached
def _thread_names(trace: Trace) -> dict[int, str]:
    """Name the threads that call Run() `t0`, `t1`, and so on, and ORT's own workers `w0`, `w1`."""
    callers = set(trace.runs["thread"].unique())
    workers = sorted(set(trace.calls["thread"].unique()) - callers)
    return {n: f"t{n}" for n in callers} | {n: f"w{place}" for place, n in enumerate(workers)}


def _host_tracks(trace: Trace) -> list[Track]:
    """Make a track for each provider, depth and concurrent thread."""
    calls, nodes = trace.calls, catalogue(trace)
    parts = sorted(set(nodes["part"]), key=_place_of)
    part_number = nodes["part"].replace_strict(parts, range(len(parts)), return_dtype=pl.Int32)
    key = nodes["depth"].to_numpy().astype(np.int32) * len(parts) + part_number.to_numpy()
    start_us, thread = calls["start_us"].to_numpy(), calls["thread"].to_numpy()
    end_us = start_us + calls["dur_us"].to_numpy()
    tracks = []
    for number, rows in groups(key[calls["node"].to_numpy()]).items():
        depth, part = number // len(parts), parts[number % len(parts)]
        name = "flow" if part == Part.CONTROL_FLOW else providers.short(part)
        title = "↳" * min(depth, _DEEPEST_MARKED) + name
        kind = TrackKind.HOST
        if nodes["basis"][int(calls["node"][int(rows[0])])]:
            kind, title = TrackKind.LAYERS, "↳layers"
        by_title = {title: rows}
        if np.any(start_us[rows[1:]] < end_us[rows[:-1]]):
            names, threads = _thread_names(trace), groups(thread[rows])
            by_title = {f"{title} {names[n]}": rows[own] for n, own in threads.items()}
        for title, own in by_title.items():
            tracks.append(Track(trace, kind, title, part, start_us[own], end_us[own], own))
    return tracks


@cached
def session_tracks(trace: Trace) -> list[Track]:
    """Lay out the loading, the initialisation and the runs, in as many rows as they need."""
    runs = trace.runs.select(
        "start_us", "dur_us", "run", name="run " + pl.col("run").cast(pl.String)
    )
    is_loading = pl.col("name").str.starts_with("model_loading")
    name = pl.when(is_loading).then(pl.lit("loading")).otherwise(pl.lit("initialisation"))
    startup = trace.startup.select("start_us", "dur_us", run=pl.lit(NONE, pl.Int32), name=name)
    spans = pl.concat([startup, runs]).sort("start_us")
    start_us, run = spans["start_us"].to_numpy(), spans["run"].to_numpy()
    end_us = start_us + spans["dur_us"].to_numpy()
    return [
        Track(
            trace,
            TrackKind.SESSION,
            "session",
            Part.INPUT_OUTPUT,
            *(start_us[own], end_us[own], _no_calls(len(own)), own, spans["name"]),
            run=run[own],
        )
        for own in slots(start_us, end_us)
    ]


@cached
def _slot_of_run(trace: Trace) -> Array:
    """Number the runs so that those with the same number never overlap."""
    start_us = trace.runs["start_us"].to_numpy()
    return pack_rows(start_us, start_us + trace.runs["dur_us"].to_numpy())


def drawn_device_events(trace: Trace) -> pl.DataFrame:
    is_aligned = all(notice.id != UNALIGNED.id for notice in trace.warnings)
    return trace.device if is_aligned else trace.device.clear()


def _device_tracks(trace: Trace) -> list[Track]:
    """Give a track for each stream that is busy at once."""
    device = drawn_device_events(trace)
    start_us, calls = device["start_us"].to_numpy(), device["call"].to_numpy()
    end_us = start_us + device["dur_us"].to_numpy()
    used = trace.nodes["provider"].unique(maintain_order=True)
    owner = next(filter(providers.is_accelerator, used), providers.UNKNOWN)
    tracks = []
    for row, own in enumerate(slots(start_us, end_us)):
        title = f"device {row + 1}" if row else "device"
        bars = start_us[own], end_us[own], calls[own]
        tracks.append(Track(trace, TrackKind.DEVICE, title, owner, *bars, own, device["name"]))
    return tracks


@cached
def work_in_order(trace: Trace) -> pl.DataFrame:
    """List the calls that hold no others. On a device, their kernels stand in for them."""
    calls = trace.calls.select("call", "node", "run", "start_us", "dur_us")
    is_innermost = ~calls["node"].is_in(trace.nodes["parent"].unique().implode())
    tied = drawn_device_events(trace).filter(pl.col("call") != NONE)
    if tied.is_empty():
        return calls if is_innermost.all() else calls.filter(is_innermost)
    on_device = calls[tied["call"]].with_columns(tied["start_us"], tied["dur_us"])
    timed = trace.nodes["provider"].gather(on_device["node"]).unique()
    is_launch = trace.nodes["provider"].is_in(timed.implode()).gather(calls["node"])
    return pl.concat([calls.filter(is_innermost & ~is_launch), on_device]).sort("start_us")


@cached
def module_tracks(trace: Trace) -> list[Track]:
    """Give tracks for the first levels of the module tree."""
    modules: list[str] = catalogue(trace)["module"].to_list()
    lines = {module: ancestors(module) for module in set(modules)}
    deepest = max(map(len, lines.values()), default=0)
    tracks: list[Track] = []
    for depth in range(deepest):
        path_of = {module: line[depth] for module, line in lines.items() if len(line) > depth}
        paths = sorted(set(path_of.values()))
        if len(paths) == 1 and depth < deepest - 1 and not tracks:
            continue  # one module around everything, such as /model, tells nothing
        number_of = {path: number for number, path in enumerate(paths)}
        by_node = np.array([number_of.get(path_of.get(m, ""), NONE) for m in modules], np.int32)
        level = tracks[-1].level + 1 if tracks else 1
        if level > MODULE_LEVELS:
            break
        tracks += [
            track.as_kind(TrackKind.MODULE, "modules", level)
            for track in stretches(trace, by_node, paths)
        ]
    return tracks


def _stretches_of(trace: Trace, calls: pl.DataFrame, by_node: Array, labels: list[str]) -> Track:
    label, run = by_node[calls["node"].to_numpy()], calls["run"].to_numpy()
    begins = np.ones(len(calls), bool)
    begins[1:] = (label[1:] != label[:-1]) | (run[1:] != run[:-1])
    first = np.flatnonzero(begins)
    last = np.append(first[1:], len(calls))[: len(first)] - 1
    is_named = label[first] != NONE
    first, last = first[is_named], last[is_named]
    # Overlaps are removed call by call, so that a bar lies within its parent on every level.
    end_us = np.maximum.accumulate((calls["start_us"] + calls["dur_us"]).to_numpy())
    start_us = calls["start_us"].to_numpy().copy()
    start_us[1:] = np.maximum(start_us[1:], end_us[:-1])
    bars = start_us[first], end_us[last], _no_calls(len(first))
    return Track(trace, TrackKind.MODULE, "", "", *bars, label[first], labels, run=run[first])


def stretches(trace: Trace, by_node: Array, labels: list[str]) -> list[Track]:
    """Give a bar for each unbroken stretch of one run's calls whose nodes have the same label."""
    calls = work_in_order(trace)
    parts = [calls]
    if has_concurrent_runs(trace):
        parts = [
            calls[own] for own in groups(_slot_of_run(trace)[calls["run"].to_numpy()]).values()
        ]
    tracks = [_stretches_of(trace, part, by_node, labels) for part in parts]
    return [track for track in tracks if len(track)]


def _gauges(trace: Trace, title: str, part: str, calls: Array, gauge: Gauge) -> list[Track]:
    start_us = trace.calls["start_us"].to_numpy()[calls]
    end_us = start_us + trace.calls["dur_us"].to_numpy()[calls]
    rows = slots(start_us, end_us)
    if has_concurrent_runs(trace):
        rows = list(groups(_slot_of_run(trace)[trace.calls["run"].to_numpy()[calls]]).values())
    return [
        Track(
            trace,
            TrackKind.GAUGE,
            title,
            part,
            *(start_us[own], end_us[own], calls[own]),
            gauge=gauge._replace(values=gauge.values[own]),
        )
        for own in rows
    ]


def _calls_on(trace: Trace, part: str) -> Array:
    is_own = (catalogue(trace)["part"] == part).to_numpy()
    return np.flatnonzero(is_own[trace.calls["node"].to_numpy()])


def _thread_tracks(trace: Trace) -> list[Track]:
    size = trace.pool.tasks.shape[1] + 1 if len(trace.pool.tasks) else 1
    if size < 2:
        return []
    calls = _calls_on(trace, providers.CPU)
    gauge = Gauge(threads.threads_in_calls(trace, calls), size, "threads")
    return _gauges(trace, "threads", providers.CPU, calls, gauge)


def _memory_tracks(trace: Trace) -> list[Track]:
    if not memory.has_memory(trace):
        return []
    in_use, names = trace.calls["in_use_bytes"].to_numpy(), trace.nodes["provider"].unique().sort()
    tracks = []
    for provider in names:
        calls = _calls_on(trace, provider)
        calls = calls[in_use[calls] >= 0]
        if len(calls) and (most := int(in_use[calls].max())):
            title = "memory" if len(names) == 1 else f"{providers.short(provider)} memory"
            tracks += _gauges(trace, title, provider, calls, Gauge(in_use[calls], most, "bytes"))
    return tracks


@cached
def gauge_tracks(trace: Trace) -> list[Track]:
    """Give the tracks whose bars have a height: the threads at work, and the memory in use."""
    return [*_thread_tracks(trace), *_memory_tracks(trace)]


def of_calls(trace: Trace, calls: pl.DataFrame) -> Track:
    start_us, call = calls["start_us"].to_numpy(), calls["call"].to_numpy()
    return Track(
        trace, TrackKind.PART, "", "", start_us, start_us + calls["dur_us"].to_numpy(), call
    )


def of_run(shown: list[Track], run: int) -> list[Track]:
    """Keep one run's bars, and the tracks that have any."""
    return [own for track in shown if len(own := track.of_run(run))]


def full_height(gauge: Gauge) -> str:
    """Write what a bar of full height stands for."""
    written = {"bytes": units.size, "µs": units.duration}.get(gauge.unit, units.number)
    return written(gauge.top)


def on_one_scale(shown: Sequence[Track], others: Sequence[Track]) -> list[Track]:
    """Widen the scale of each gauge, so that it also holds the other gauge of that title."""
    scales = {track.title: track.gauge for track in others if track.gauge}
    widened = []
    for track in shown:
        if (own := track.gauge) and (other := scales.get(track.title)):
            gauge = own._replace(top=max(own.top, other.top), bottom=min(own.bottom, other.bottom))
            widened.append(replace(track, gauge=gauge))
        else:
            widened.append(track)
    return widened
