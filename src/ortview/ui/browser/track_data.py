"""A session's tracks as the data that the page draws: of every run, or of as many as fit."""

import numpy as np
import polars as pl

from ortview.analysis.profile.budget import timed_on_device
from ortview.analysis.profile.latency import opening_run
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline import tracks
from ortview.analysis.timeline.track import Track, TrackKind
from ortview.core import shapes, strings
from ortview.core.ort.names import display_name
from ortview.core.trace import NONE, Array, Trace
from ortview.render import palette
from ortview.ui.browser.packing import Json, Packer
from ortview.views.subject import Side

_LONGEST_SHAPES = 240


def notable_runs(scope: Scope) -> list[int]:
    """Return the typical run, the first, the slowest warm one and the last."""
    typical = opening_run(scope)
    if typical is None:
        return []
    slowest = scope.selected[scope.runs["dur_us"].to_numpy().argmax()]
    return list(dict.fromkeys([typical, 0, int(slowest), len(scope.trace.runs) - 1]))


def runs_that_fit(scope: Scope, most_calls: int, wanted: int | None = None) -> list[int]:
    """All of them; or the notable ones, with a wanted one first."""
    calls = scope.trace.runs["calls"].to_numpy()
    if calls.sum() <= most_calls:
        return list(range(len(calls)))
    kept: list[int] = []
    for run in dict.fromkeys(
        notable_runs(scope) if wanted is None else [wanted, *notable_runs(scope)]
    ):
        if not kept or calls[[*kept, run]].sum() <= most_calls:
            kept.append(run)
    return sorted(kept)


def longest(track: Track, most: int) -> Track:
    """Keep a track's longest bars, and above all the runs that can be opened."""
    if len(track) <= most:
        return track
    lengths = track.gauge.values if track.gauge else track.end_us - track.start_us
    if track.kind is TrackKind.LATENCY:  # the slowest tenth of the dots, and a sample of the rest
        is_slowest = lengths >= np.partition(lengths, -most // 10)[-most // 10]
        lengths = np.random.default_rng(0).random(len(track)) + is_slowest
    if track.session is not None and track.kind is not TrackKind.NODES:
        lengths = lengths + (track.runs != NONE) * lengths.max()
    return track.take(np.sort(np.argpartition(-lengths, most)[:most]))


def _work_us(track: Track, scope: Scope) -> Array:
    """Return what each bar adds to a sum, as in the tables: device time if known, or else self
    time.
    """
    length_us: Array = track.end_us - track.start_us
    if track.kind is TrackKind.DEVICE:
        return length_us
    if track.kind not in (TrackKind.HOST, TrackKind.LAYERS):
        return np.zeros(len(track), np.int64)
    trace = track.trace
    is_launch = trace.nodes["provider"].is_in(timed_on_device(scope)).to_numpy()
    self_us = trace.calls["self_us"].to_numpy()[track.call]
    return np.where(is_launch[track.all_nodes], 0, self_us)


def _shapes_of(track: Track) -> Array:
    if not len(track.trace.calls):
        return track.call
    return np.where(track.call == NONE, NONE, track.trace.calls["shape"].to_numpy()[track.call])


def _shape_texts(trace: Trace, used: Array) -> list[str]:
    rows = trace.shapes.select("inputs", "outputs")[used].iter_rows()
    return [
        ""
        if inputs is None
        else strings.head(f"{shapes.compact(inputs)} → {shapes.compact(outputs)}", _LONGEST_SHAPES)
        for inputs, outputs in rows
    ]


def one_track(packer: Packer, track: Track, scope: Scope) -> Json:
    used_shapes, shape = np.unique(_shapes_of(track), return_inverse=True)
    known = used_shapes != NONE
    shape_texts = [""] * int((~known).sum()) + _shape_texts(track.trace, used_shapes[known])
    length_us = track.end_us - track.start_us
    data = {
        "title": strings.visible(track.title),
        "kind": track.kind,
        "isOutline": track.is_outline,
        "level": track.level,
        "colour": palette.colour(track.colour_key),
        # The gaps between bars are small numbers, and repeat.
        "gap": packer.numbers(track.start_us - np.append(0, track.end_us[:-1])),
        "length": packer.numbers(length_us),
        "idle": packer.numbers(length_us - _work_us(track, scope)),
        "node": packer.numbers(track.all_nodes, as_steps=True),
        "run": packer.numbers(track.runs, as_steps=True),
        "call": packer.numbers(track.call, as_steps=True),
        "shape": packer.numbers(shape, as_steps=True),
        "shapes": packer.texts(shape_texts),
    }
    if track.label is not None:
        labels = pl.Series(track.labels, dtype=pl.String).gather(track.label)
        used = labels.unique(maintain_order=True)
        data["labels"] = packer.texts(map(display_name, used))
        numbers = labels.replace_strict(used, range(len(used)), return_dtype=pl.Int32)
        data["label"] = packer.numbers(numbers.to_numpy(), as_steps=True)
    if track.kind is TrackKind.CHANGE and track.label is not None:
        data["group"] = packer.numbers(track.label, as_steps=True)
    if track.gauge and track.kind in (TrackKind.GAUGE, TrackKind.LATENCY):
        data["gauge"] = {
            "values": packer.numbers(track.gauge.values),
            "top": track.gauge.top,
            "unit": track.gauge.unit,
            "bottom": track.gauge.bottom,
            "topLabel": tracks.full_height(track.gauge),
        }
    if track.session is not None:
        data["opens"] = packer.numbers(track.session, as_steps=True)
    if colours := track.own_colours(np.arange(len(track))):
        data["barColours"] = packer.texts(colours)
    return data


def _work_bars(shown: list[Track]) -> int:
    kinds = TrackKind.HOST, TrackKind.DEVICE, TrackKind.LAYERS
    return sum(len(track) for track in shown if track.kind in kinds)


def track_data(packer: Packer, side: Side, most_calls: int, wanted_run: int | None = None) -> Json:
    scope = side.scope
    trace, runs = scope.trace, runs_that_fit(scope, most_calls, wanted_run)
    below = side.changes if side.matches is not None else tracks.gauge_tracks(trace)
    detailed = [*tracks.module_tracks(trace), *tracks.work_tracks(trace), *below]
    if len(runs) < len(trace.runs):
        detailed = [track.take(np.isin(track.runs, runs)) for track in detailed]
    share = min(2 * most_calls / max(_work_bars(detailed), 1), 1)
    kept = [longest(track, max(int(len(track) * share), 1)) for track in detailed]
    lanes = side.lanes()
    kept_lanes = [longest(track, most_calls // len(lanes)) for track in lanes]
    above = [
        longest(track, most_calls // 8) for track in (*side.gauges, *tracks.session_tracks(trace))
    ]
    left_out = (
        _work_bars(detailed) - _work_bars(kept) + sum(map(len, lanes)) - sum(map(len, kept_lanes))
    )
    return {
        "tracks": [one_track(packer, track, scope) for track in above + kept + kept_lanes],
        "runs": None if len(runs) == len(trace.runs) else runs,
        "barsLeftOut": left_out,
    }
