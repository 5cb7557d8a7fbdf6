"""A session's tracks as the data that the page draws: of every run, or of as many as fit."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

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
from ortview.views.application.overview import node_names
from ortview.views.subject import Side

if TYPE_CHECKING:
    from ortview.views.application.subject import SessionLane

_LONGEST_SHAPES = 240


def notable_runs(scope: Scope) -> list[int]:
    """The typical run, the first, the slowest warm one and the last."""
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


def _runs_of(track: Track) -> Array:
    """For a bar with no call, the run in which it begins."""
    trace = track.trace
    by_time = np.searchsorted(trace.runs["start_us"].to_numpy(), track.start_us, "right") - 1
    if not len(trace.calls):
        return by_time
    return np.where(track.call == NONE, by_time, trace.calls["run"].to_numpy()[track.call])


def longest(track: Track, most: int) -> Track:
    if len(track) <= most:
        return track
    return track.take(np.sort(np.argpartition(track.start_us - track.end_us, most)[:most]))


def _work_us(track: Track, scope: Scope) -> Array:
    """What a bar adds to a sum, as in the tables: device time where known, else self time."""
    length_us: Array = track.end_us - track.start_us
    if track.kind is TrackKind.DEVICE:
        return length_us
    if track.kind not in (TrackKind.HOST, TrackKind.LAYERS):
        return np.zeros(len(track), np.int64)
    trace = track.trace
    is_launch = trace.nodes["provider"].is_in(timed_on_device(scope)).to_numpy()
    self_us = trace.calls["self_us"].to_numpy()[track.call]
    return np.where(is_launch[track.nodes(np.arange(len(track)))], 0, self_us)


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
        "node": packer.numbers(track.nodes(np.arange(len(track))), as_steps=True),
        "run": packer.numbers(_runs_of(track), as_steps=True),
        "shape": packer.numbers(shape, as_steps=True),
        "shapes": packer.texts(shape_texts),
    }
    if track.label is not None:
        used, label = np.unique(track.label, return_inverse=True)
        data["labels"] = packer.texts(display_name(track.labels[n]) for n in used.tolist())
        data["label"] = packer.numbers(label, as_steps=True)
    if track.kind is TrackKind.CHANGE and track.label is not None:
        data["group"] = packer.numbers(track.label, as_steps=True)
    if track.gauge:
        data["gauge"] = {
            "values": packer.numbers(track.gauge.values),
            "top": track.gauge.top,
            "unit": track.gauge.unit,
            "title": f"{track.title} ≤ {tracks.full_height(track.gauge)}",
        }
    if len(track.trace.device):  # it ties a launch to its kernels
        data["call"] = packer.numbers(track.call, as_steps=True)
    if colours := track.own_colours(np.arange(len(track))):
        data["barColours"] = packer.texts(colours)
    return data


def _lane_tracks(packer: Packer, lane: "SessionLane", most_bars: int) -> tuple[list[Json], int]:
    """Its runs and their nodes, and how many bars are left out."""
    no_nodes, runs = Scope.of(lane.runs.trace), longest(lane.runs, most_bars)
    shown, left_out = [(runs, runs)], len(lane.runs) - len(runs)
    if lane.nodes and lane.scope:
        kept = longest(lane.nodes, most_bars)
        named = replace(
            kept,
            trace=no_nodes.trace,
            kind=TrackKind.NODES,
            title="",
            call=np.full(len(kept), NONE),
            label=kept.nodes(np.arange(len(kept))),
            labels=node_names(lane.scope),
            label_colours=lane.marks.colours,
        )
        shown.append((named, kept))
        left_out += len(lane.nodes) - len(kept)
    packed = [
        one_track(packer, track, no_nodes)
        | {
            "opens": packer.numbers(lane.children(source), as_steps=True),
            "childRun": packer.numbers(lane.child_runs(source), as_steps=True),
        }
        for track, source in shown
    ]
    return packed, left_out


def _work_bars(shown: list[Track]) -> int:
    kinds = TrackKind.HOST, TrackKind.DEVICE, TrackKind.LAYERS
    return sum(len(track) for track in shown if track.kind in kinds)


def track_data(packer: Packer, side: Side, most_calls: int, wanted_run: int | None = None) -> Json:
    scope = side.scope
    trace, runs = scope.trace, runs_that_fit(scope, most_calls, wanted_run)
    shown_run = opening_run(scope) if wanted_run is None else wanted_run
    below = side.changes if side.matches is not None else tracks.gauge_tracks(trace)
    detailed = [*tracks.module_tracks(trace, shown_run), *tracks.work_tracks(trace), *below]
    if len(runs) < len(trace.runs):
        detailed = [track.take(np.isin(_runs_of(track), runs)) for track in detailed]
    bars = _work_bars(detailed)
    share = min(2 * most_calls / max(bars, 1), 1)
    kept = [longest(track, max(int(len(track) * share), 1)) for track in detailed]
    left_out = bars - _work_bars(kept)
    session = tracks.session_track(trace)
    outline = [longest(session, most_calls)] if session else []
    packed = [one_track(packer, track, scope) for track in outline + kept]
    for lane in side.lanes:
        lane_tracks, lane_left_out = _lane_tracks(packer, lane, most_calls // len(side.lanes))
        packed, left_out = packed + lane_tracks, left_out + lane_left_out
    return {
        "tracks": packed,
        "runs": None if len(runs) == len(trace.runs) else runs,
        "barsLeftOut": left_out,
    }
