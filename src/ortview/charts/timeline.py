"""The timeline as a panel: a bar for each call, or time bins where there are too many."""

from typing import NamedTuple

import numpy as np

from ortview.charts import style
from ortview.charts.board import BAR_HEIGHT, CHARACTERS_ACROSS, Panel, bars, labels_inside
from ortview.charts.style import Spec, hover
from ortview.core import shapes, strings, units
from ortview.core.trace import NONE, Array, Trace
from ortview.ort import providers
from ortview.ort.labels import display_name
from ortview.timeline import tracks
from ortview.timeline.tracks import Lane
from ortview.timeline.window import Window, run_window
from ortview.views import palette
from ortview.views.bar_labels import bar_label

# Plotly draws this many bars in a third of a second, and ten times as many in several.
MOST_BARS = 2_000
MOST_LANES = 32
_BINS = 500
_MOST_MODULE_BARS = 300
_LONGEST_HOVER_LINE = 90
_CHARACTERS_BESIDE_NAMES = 75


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


def lanes_of(trace: Trace, run: int) -> list[Lane]:
    return [*tracks.module_lanes(trace, run), *tracks.work_lanes(trace)[:MOST_LANES]]


def _colour(lane: Lane) -> str:
    return palette.LEVELS_ON_ANY[lane.level] if lane.texts else palette.colour(lane.part)


def _call_hovers(trace: Trace, calls: Array, device: Array | None) -> list[str]:
    own = (
        trace.calls.select("node", "shape", "dur_us")[np.maximum(calls, 0)]
        if len(trace.calls)
        else None
    )
    if own is None:
        return [
            hover(strings.head(name, _LONGEST_HOVER_LINE))
            for name in trace.device["name"].gather(device if device is not None else [])
        ]
    nodes = trace.nodes.select("name", "op", "provider")[own["node"]].rows()
    tensors = trace.shapes.select("inputs", "outputs")[own["shape"]].rows()
    events = trace.device.select("name", "dur_us")[device].rows() if device is not None else None
    found = []
    for n, ((name, op, provider), (inputs, outputs)) in enumerate(zip(nodes, tensors, strict=True)):
        kind = "launch" if providers.is_asynchronous(provider) else "took"
        lines = [
            f"{display_name(op)} on {providers.short(provider)}",
            f"{kind} {units.duration(own['dur_us'][n])}",
        ]
        lines += [f"{shapes.compact(inputs)} → {shapes.compact(outputs)}"] * (inputs is not None)
        if events:
            lines[1] = f"device {units.duration(events[n][1])}: {events[n][0]}"
            name, lines = ("in no call", lines[1:2]) if calls[n] == NONE else (name, lines)
        title = strings.tail(display_name(name or op), _LONGEST_HOVER_LINE)
        found.append(hover(title, *(strings.head(line, _LONGEST_HOVER_LINE) for line in lines)))
    return found


def _bar_trace(trace: Trace, lane: Lane, row: int, window: Window, frame: Frame) -> Spec:
    shown = lane.within(window)
    own = slice(shown.start, shown.stop)
    start_us, dur_us, items = (
        lane.start_us[own],
        lane.end_us[own] - lane.start_us[own],
        lane.item[own],
    )
    if lane.texts:
        calls = np.full(len(items), NONE)
        hovers = [
            hover(strings.tail(lane.texts[item], _LONGEST_HOVER_LINE), units.duration(float(us)))
            for item, us in zip(items, dur_us, strict=True)
        ]
    else:
        calls = items if lane.kind == "host" else trace.device["call"].to_numpy()[items]
        hovers = _call_hovers(trace, calls, items if lane.kind == "device" else None)
    rooms = (np.minimum(dur_us / window.span_us, 1) * frame.characters).astype(int)
    labels = [
        bar_label(trace, lane, bar, room) if room >= 4 else ""
        for bar, room in zip(shown, rooms, strict=True)
    ]
    found = bars(
        [row] * len(items),
        frame.x(start_us - frame.origin_us),
        frame.x(dur_us),
        _colour(lane),
        hovers,
        name=style.safe(lane.title or "modules"),
        customdata=calls.tolist(),
        **labels_inside(labels),
    )
    # The outline keeps a short call visible, and parts two long ones.
    outline = palette.TEXT_ON_ANY if lane.texts else palette.legible(_colour(lane), dark=False)
    found["marker"]["line"] = {"width": 0.5, "color": outline}
    return found


def _bin_trace(lane: Lane, row: int, window: Window, frame: Frame) -> Spec:
    filled, bar = lane.cells(window, _BINS)
    step, colour = window.span_us / _BINS / frame.scale_us, _colour(lane)
    faint = "rgba({},{},{},0.3)".format(*bytes.fromhex(colour[1:]))
    return {
        "type": "heatmap",
        "name": style.safe(lane.title or "modules"),
        "z": [
            [
                None if b == NONE else max(round(share, 2), 0.01)
                for share, b in zip(filled.tolist(), bar, strict=True)
            ]
        ],
        "x0": (window.start_us - frame.origin_us) / frame.scale_us + step / 2,
        "dx": step,
        "y": [row - BAR_HEIGHT / 2, row + BAR_HEIGHT / 2],
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, faint], [1, colour]],
        "showscale": False,
        "hoverongaps": False,
        "hovertemplate": "busy for %{z:.0%} of this bin<extra></extra>",
    }


def calls_in_view(lanes: list[Lane], window: Window) -> int:
    return sum(len(lane.within(window)) for lane in lanes if not lane.texts)


def lane_traces(
    trace: Trace, lanes: list[Lane], window: Window, frame: Frame, most: int = MOST_BARS
) -> list[Spec]:
    """One for each lane."""
    is_binned = calls_in_view(lanes, window) > most
    return [
        _bin_trace(lane, row, window, frame)
        if (len(lane.within(window)) > min(_MOST_MODULE_BARS, most) if lane.texts else is_binned)
        else _bar_trace(trace, lane, row, window, frame)
        for row, lane in enumerate(lanes)
    ]


def timeline_panel(
    trace: Trace, run: int, span_us: float | None = None, most: int = MOST_BARS
) -> Panel:
    """`span_us` sets the axis, where two runs share one."""
    window, frame = run_window(trace, run), frame_of(trace, run, span_us)
    lanes = lanes_of(trace, run)
    x_range = 0, (span_us or window.span_us) / frame.scale_us
    traces = lane_traces(trace, lanes, window, frame, most)
    return Panel([lane.title for lane in lanes], traces, x_range, frame.unit, can_zoom=True)
