"""The words on a timeline's bars, and the timeline as a chart."""

import re
from typing import NamedTuple

import numpy as np

from ortview.analysis.profile.catalogue import Node, catalogue
from ortview.analysis.timeline import tracks
from ortview.analysis.timeline.track import Track, TrackKind
from ortview.analysis.timeline.viewport import Window, run_window
from ortview.core import shapes, strings, units
from ortview.core.ort import providers
from ortview.core.ort.names import display_name
from ortview.core.trace import NONE, Array, Shape, Trace, typed_rows
from ortview.render import palette
from ortview.render.board import CHARACTERS_ACROSS, Panel
from ortview.render.figures import Bars, Bins, LabelPlace, Mark, hover

_FEWEST_TELLING = 7  # characters of a cut label, with its ellipsis
# Plotly draws this many bars in a third of a second, and ten times as many in several.
MOST_BARS = 2_000
MOST_TRACKS = 32
_BINS = 500
_MOST_MODULE_BARS = 300
_LONGEST_HOVER_LINE = 90
_CHARACTERS_BESIDE_NAMES = 50
_SHORTEST_LABEL = 4


def _first_that_fits(choices: list[str], room: int) -> str:
    """Else the last one cut, if enough of it is left to say anything."""
    for text in choices:
        if 0 < len(text) <= room:
            return text
    return strings.head(choices[-1], room) if room >= _FEWEST_TELLING else ""


def bar_label(track: Track, bar: int, room: int) -> str:
    """A node's name, or else its op; a module's last part, or else its number."""
    call = int(track.call[bar])
    if call == NONE:
        text = track.own_label(bar)
        if track.kind is TrackKind.CHANGE:  # the figure matters more than the name
            return _first_that_fits([text, text.rpartition(" ")[2]], room)
        text = display_name(text.rpartition("/")[2] if track.is_outline else text)
        number = re.search(r"[._ ](\d+)$", text)
        return _first_that_fits([text, number[1]] if number else [text], room)
    nodes, node = track.trace.nodes, track.trace.calls["node"][call]
    return _first_that_fits([display_name(nodes[key][node]) for key in ("name", "op")], room)


class Frame(NamedTuple):
    """How times map to x."""

    origin_us: float
    unit: str
    scale_us: float
    characters: float = CHARACTERS_ACROSS  # of a label, across the window

    def x(self, time_us: Array) -> list[float]:
        values: list[float] = np.round(time_us / self.scale_us, 6).tolist()
        return values


def frame_of(trace: Trace, run: int, span_us: float | None = None) -> Frame:
    window = run_window(trace, run)
    if span_us is None:
        return Frame(window.start_us, *units.time_unit(window.span_us))
    characters = _CHARACTERS_BESIDE_NAMES * window.span_us / span_us
    return Frame(window.start_us, *units.time_unit(span_us), characters)


def tracks_of(trace: Trace, run: int) -> list[Track]:
    return [*tracks.module_tracks(trace, run), *tracks.work_tracks(trace)[:MOST_TRACKS]]


def _colour(track: Track) -> str:
    if track.is_outline:
        return palette.LEVELS_ON_ANY[track.level]
    return palette.colour(track.colour_key)


def _hover(title: str, *lines: str) -> str:
    short_lines = (strings.head(line, _LONGEST_HOVER_LINE) for line in lines)
    return hover(strings.tail(title, _LONGEST_HOVER_LINE), *short_lines)


def _hovers(track: Track) -> list[str]:
    durations = [units.duration(us) for us in (track.end_us - track.start_us).tolist()]
    hovers = [_hover(track.own_label(bar), time) for bar, time in enumerate(durations)]
    with_call = np.flatnonzero(track.call != NONE)
    calls = track.trace.calls.select("node", "shape")[track.call[with_call]]
    nodes = typed_rows(catalogue(track.trace)[calls["node"]], Node)
    tensors = typed_rows(track.trace.shapes[calls["shape"]], Shape)
    for bar, node, shape in zip(with_call.tolist(), nodes, tensors, strict=True):
        if track.kind is TrackKind.LAYERS:
            timing = f"{durations[bar]}, {node.basis}; its start time is not known"
        elif track.kind is not TrackKind.HOST:
            timing = f"{track.kind} {durations[bar]}: {track.own_label(bar)}"
        elif providers.is_asynchronous(node.provider):
            timing = f"launch {durations[bar]}"
        else:
            timing = f"took {durations[bar]}"
        lines = [f"{display_name(node.op)} on {providers.short(node.provider)}", timing]
        if shape.inputs is not None:
            lines.append(f"{shapes.compact(shape.inputs)} → {shapes.compact(shape.outputs)}")
        hovers[bar] = _hover(display_name(node.name or node.op), *lines)
    return hovers


def _as_bars(track: Track, row: int, window: Window, frame: Frame) -> Bars:
    track = track.only(window)
    dur_us = track.end_us - track.start_us
    rooms = (np.minimum(dur_us / window.span_us, 1) * frame.characters).astype(int)
    labels = [
        bar_label(track, bar, room) if room >= _SHORTEST_LABEL else ""
        for bar, room in enumerate(rooms.tolist())
    ]
    # The outline keeps a short call visible, and parts two long ones.
    outline = (
        palette.TEXT_ON_ANY if track.is_outline else palette.legible(_colour(track), dark=False)
    )
    return Bars(
        rows=[row] * len(track),
        starts=frame.x(track.start_us - frame.origin_us),
        lengths=frame.x(dur_us),
        colour=track.own_colours(np.arange(len(track))) or _colour(track),
        hovers=_hovers(track),
        labels=labels,
        label_place=LabelPlace.INSIDE,
        name=track.title or "modules",
        references=track.call.tolist(),
        outline=outline,
    )


def _as_bins(track: Track, row: int, window: Window, frame: Frame) -> Bins:
    filled, bars = track.cells(window, _BINS)
    shares = [
        None if bar == NONE else max(round(share, 2), 0.01)
        for share, bar in zip(filled.tolist(), bars, strict=True)
    ]
    start = (window.start_us - frame.origin_us) / frame.scale_us
    step = window.span_us / _BINS / frame.scale_us
    return Bins(row, start, step, shares, _colour(track), track.title or "modules")


def calls_in_view(shown: list[Track], window: Window) -> int:
    return sum(len(track.within(window)) for track in shown if not track.is_outline)


def track_marks(
    shown: list[Track], window: Window, frame: Frame, most: int = MOST_BARS
) -> list[Mark]:
    """One for each track."""
    has_too_many_calls = calls_in_view(shown, window) > most
    marks: list[Mark] = []
    for row, track in enumerate(shown):
        is_binned = has_too_many_calls
        if track.is_outline:
            is_binned = len(track.within(window)) > min(_MOST_MODULE_BARS, most)
        draw = _as_bins if is_binned else _as_bars
        marks.append(draw(track, row, window, frame))
    return marks


def timeline_panel(
    trace: Trace, run: int, span_us: float | None = None, most: int = MOST_BARS
) -> Panel:
    """`span_us` sets the axis, where two runs share one."""
    window, frame = run_window(trace, run), frame_of(trace, run, span_us)
    shown = tracks_of(trace, run)
    x_range = 0, (span_us or window.span_us) / frame.scale_us
    marks = track_marks(shown, window, frame, most)
    return Panel([track.title for track in shown], marks, x_range, frame.unit, can_zoom=True)
