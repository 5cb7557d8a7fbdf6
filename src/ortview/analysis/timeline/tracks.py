"""The tracks of a profile. To add one, write a function and list it in `work_tracks`."""

import numpy as np
import polars as pl

from ortview.analysis.profile import memory, threads
from ortview.analysis.profile.catalogue import ancestors, catalogue
from ortview.analysis.profile.phases import has_concurrent_runs
from ortview.analysis.timeline.track import Gauge, Track, TrackKind, pack_rows
from ortview.core import units
from ortview.core.cache import cached
from ortview.core.ort import providers
from ortview.core.trace import NONE, Array, Part, Trace
from ortview.reader.nest import groups

MODULE_LEVELS = 3
_DEEPEST_MARKED = 3


def _no_calls(count: int) -> Array:
    return np.full(count, NONE, np.int32)


@cached
def session_track(trace: Trace) -> Track | None:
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
    end_us = start_us + spans["dur_us"].to_numpy()
    calls, label = _no_calls(len(spans)), np.arange(len(spans))
    return Track(
        trace,
        TrackKind.SESSION,
        "session",
        Part.INPUT_OUTPUT,
        start_us,
        end_us,
        calls,
        label,
        spans["name"],
    )


@cached
def work_tracks(trace: Trace) -> list[Track]:
    return [*_host_tracks(trace), *_device_tracks(trace)]


def _place_of(part: str) -> tuple[int, str]:
    """Control flow, then accelerators, then the copies between them and the CPU, then the CPU."""
    places: dict[str, int] = {Part.CONTROL_FLOW: 0, Part.COPIES: 2, providers.CPU: 3}
    return places.get(part, 1), part


def _host_tracks(trace: Trace) -> list[Track]:
    """One for each provider, depth and concurrent thread."""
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
            by_title = {f"{title} t{n}": rows[own] for n, own in groups(thread[rows]).items()}
        for title, own in by_title.items():
            tracks.append(Track(trace, kind, title, part, start_us[own], end_us[own], own))
    return tracks


def _device_tracks(trace: Trace) -> list[Track]:
    """One for each stream that is busy at once."""
    device = trace.device
    start_us, calls = device["start_us"].to_numpy(), device["call"].to_numpy()
    end_us = start_us + device["dur_us"].to_numpy()
    accelerators = filter(
        providers.is_accelerator, trace.nodes["provider"].unique(maintain_order=True)
    )
    owner = next(accelerators, providers.UNKNOWN)
    tracks = []
    for row, own in groups(pack_rows(start_us, end_us)).items():
        title = f"device {row + 1}" if row else "device"
        bars = start_us[own], end_us[own], calls[own]
        tracks.append(Track(trace, TrackKind.DEVICE, title, owner, *bars, own, device["name"]))
    return tracks


def module_tracks(trace: Trace, run: int | None) -> list[Track]:
    """One for each level of the module tree. Where runs overlap, only `run` is shown."""
    return _module_tracks(trace, run if has_concurrent_runs(trace) else None)


@cached
def _work_in_order(trace: Trace) -> pl.DataFrame:
    """The outermost calls; but where a provider has device events, those and not its launches."""
    calls = trace.calls.select("node", "run", "start_us", "dur_us")
    is_outermost = trace.calls["depth"] == 0
    if len(trace.layers):  # they stand in for their partitions
        is_layer = calls["node"] >= len(trace.ort_nodes)
        is_outermost = is_layer | (
            is_outermost & ~calls["node"].is_in(trace.layers["partition"].implode())
        )
    tied = trace.device.filter(pl.col("call") != NONE)
    if tied.is_empty():
        return calls.filter(is_outermost)
    on_device = calls[tied["call"]].with_columns(tied["start_us"], tied["dur_us"])
    timed = trace.nodes["provider"].gather(on_device["node"]).unique()
    is_launch = trace.nodes["provider"].is_in(timed.implode()).gather(calls["node"])
    return pl.concat([calls.filter(is_outermost & ~is_launch), on_device]).sort("start_us")


@cached
def _module_tracks(trace: Trace, only_run: int | None) -> list[Track]:
    if _work_in_order(trace).is_empty():
        return []
    modules: list[str] = catalogue(trace)["module"].to_list()
    lines = {module: ancestors(module) for module in set(modules)}
    deepest = max(map(len, lines.values()))
    tracks: list[Track] = []
    for depth in range(deepest):
        path_of = {module: line[depth] for module, line in lines.items() if len(line) > depth}
        paths = sorted(set(path_of.values()))
        if len(paths) == 1 and depth < deepest - 1 and not tracks:
            continue  # one module around everything, such as /model, tells nothing
        number_of = {path: number for number, path in enumerate(paths)}
        by_node = np.array([number_of.get(path_of.get(m, ""), NONE) for m in modules], np.int32)
        track = stretches(trace, only_run, by_node, paths)
        if len(track):
            tracks.append(
                track.as_kind(TrackKind.MODULE, "" if tracks else "modules", len(tracks) + 1)
            )
        if len(tracks) == MODULE_LEVELS:
            break
    return tracks


def stretches(trace: Trace, only_run: int | None, by_node: Array, labels: list[str]) -> Track:
    """A bar for each unbroken stretch of one run's calls whose nodes have the same label."""
    calls = _work_in_order(trace)
    if only_run is not None:
        calls = calls.filter(run=only_run)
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
    return Track(trace, TrackKind.MODULE, "", "", *bars, label[first], labels)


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
