"""The words on a timeline's bars, and the timeline as a chart."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ortview.analysis.profile import budget, latency
from ortview.analysis.profile.catalogue import Node, catalogue
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline import tracks
from ortview.analysis.timeline.track import Track, TrackKind, cell_contents
from ortview.analysis.timeline.viewport import Window, run_window
from ortview.core import shapes, strings, units
from ortview.core.errors import OrtviewError
from ortview.core.ort import providers
from ortview.core.ort.names import display_name
from ortview.core.trace import NONE, Array, Shape, Trace, typed_rows
from ortview.render import figures, palette
from ortview.render.figures import Panel, Spec, hover
from ortview.views.profile import columns, header
from ortview.views.profile.colouring import ColourBy, default_colouring, node_colours
from ortview.views.profile.tree import ProfileTree

_FEWEST_TELLING = 7  # characters of a cut label, with its ellipsis
# Plotly draws this many bars in a third of a second, and ten times as many in several.
MOST_BARS = 2_000
_MOST_TRACKS, _TREE_ROWS = 32, 10
_BINS = 500
_MOST_MODULE_BARS = 300
_LONGEST_HOVER_LINE = 90
# About how many characters of a label fit across a panel.
_CHARACTERS_ACROSS = 70
_SHORTEST_LABEL = 4


def _first_that_fits(choices: list[str], room: int) -> str:
    """Else the last one cut, if enough of it is left to say anything."""
    for text in choices:
        if 0 < len(text) <= room:
            return text
    return strings.head(choices[-1], room) if room >= _FEWEST_TELLING else ""


def bar_label(track: Track, bar: int, room: int) -> str:
    """Return a node's name, or else its op; a module's last part; a run's name, or else
    its number.
    """
    call = int(track.call[bar])
    if call == NONE:
        text = track.own_label(bar)

        text = display_name(text.rpartition("/")[2] if track.is_outline else text)
        number = re.search(r"^run (\d+)$", text)
        return _first_that_fits([text, number[1]] if number else [text], room)
    nodes, node = track.trace.nodes, track.trace.calls["node"][call]
    return _first_that_fits([display_name(nodes[key][node]) for key in ("name", "op")], room)


class Frame(NamedTuple):
    """How times map to x."""

    origin_us: float
    unit: str
    scale_us: float
    characters: float = _CHARACTERS_ACROSS  # of a label, across the window

    def x(self, time_us: Array) -> list[float]:
        values: list[float] = np.round(time_us / self.scale_us, 6).tolist()
        return values


def frame_of(trace: Trace, run: int, span_us: float | None = None) -> Frame:
    window = run_window(trace, run)
    if span_us is None:
        return Frame(window.start_us, *units.time_unit(window.span_us))
    characters = _CHARACTERS_ACROSS * window.span_us / span_us
    return Frame(window.start_us, *units.time_unit(span_us), characters)


def _colour(track: Track) -> str:
    if track.is_outline:
        return palette.LEVELS_ON_ANY[track.level]
    return palette.colour(track.colour_key)


def _hover(title: str, *lines: str) -> str:
    short_lines = (strings.head(line, _LONGEST_HOVER_LINE) for line in lines)
    return hover(strings.tail(title, _LONGEST_HOVER_LINE), *short_lines)


def _hovers(track: Track) -> list[str]:
    durations = [units.duration(us) for us in (track.end_us - track.start_us).tolist()]
    hovers = [
        _hover(track.own_label(bar), time) if call == NONE else ""
        for bar, (call, time) in enumerate(zip(track.call.tolist(), durations, strict=True))
    ]
    with_call = np.flatnonzero(track.call != NONE)
    calls = track.trace.calls.select("node", "shape")[track.call[with_call]]
    nodes = typed_rows(catalogue(track.trace)[calls["node"]], Node)
    tensors = typed_rows(track.trace.shapes[calls["shape"]], Shape)
    for bar, node, shape in zip(with_call.tolist(), nodes, tensors, strict=True):
        if track.kind is TrackKind.LAYERS:
            timing = f"{durations[bar]}, {node.basis}; its start time is not known"
        elif track.kind is TrackKind.DEVICE:
            timing = f"{track.own_label(bar)} took {durations[bar]} on the device"
        elif track.kind is TrackKind.HOST and providers.is_asynchronous(node.provider):
            timing = f"launch {durations[bar]}"
        else:
            timing = f"took {durations[bar]}"
        lines = [f"{display_name(node.op)} on {providers.short(node.provider)}", timing]
        if shape.inputs is not None:
            lines.append(f"{shapes.compact(shape.inputs)} → {shapes.compact(shape.outputs)}")
        hovers[bar] = _hover(display_name(node.name or node.op), *lines)
    return hovers


def _as_bars(track: Track, row: int, window: Window, frame: Frame) -> Spec:
    track = track.only(window)
    dur_us = track.end_us - track.start_us
    rooms = (np.minimum(dur_us / window.span_us, 1) * frame.characters).astype(int)
    labels = [
        bar_label(track, bar, room)
        if room >= _SHORTEST_LABEL and track.kind is not TrackKind.PART
        else ""
        for bar, room in enumerate(rooms.tolist())
    ]
    # The outline keeps a short call visible, and parts two long ones.
    outline: str | list[str] = (
        palette.TEXT_ON_ANY if track.is_outline else palette.legible(_colour(track), dark=False)
    )
    colours = track.own_colours(np.arange(len(track))) or _colour(track)
    if not track.is_outline and not isinstance(colours, str):
        outline = colours
    return figures.bars(
        [row] * len(track),
        frame.x(track.start_us - frame.origin_us),
        frame.x(dur_us),
        colours,
        _hovers(track),
        labels,
        has_labels_inside=True,
        name=figures.safe(track.title or "modules"),
        marker={"color": colours, "line": {"width": 0.5, "color": outline}},
    )


def _as_bins(track: Track, row: int, window: Window, frame: Frame) -> Spec:
    """Cut a track into equal stretches, each shaded by how much of it is filled."""
    (filled,), (bars,) = cell_contents([track], window, _BINS)
    shares = [
        None if bar == NONE else max(round(share, 2), 0.01)
        for share, bar in zip(filled.tolist(), bars, strict=True)
    ]
    step, colour = window.span_us / _BINS / frame.scale_us, _colour(track)
    if colours := track.own_colours(bars[bars != NONE]):
        colour = Counter(colours).most_common(1)[0][0]
    faint = "rgba({},{},{},0.3)".format(*bytes.fromhex(colour[1:]))
    return {
        "type": "heatmap",
        "name": figures.safe(track.title or "modules"),
        "z": [shares],
        "x0": (window.start_us - frame.origin_us) / frame.scale_us + step / 2,
        "dx": step,
        "y": [row - figures.BAR_HEIGHT / 2, row + figures.BAR_HEIGHT / 2],
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, faint], [1, colour]],
        "showscale": False,
        "hoverongaps": False,
        "hovertemplate": "busy for %{z:.0%} of this bin<extra></extra>",
    }


def track_panel(
    title: str, note: str, shown: list[Track], window: Window, frame: Frame, most_bars: int
) -> Panel:
    lanes = [one for one in shown if not one.is_outline and one.kind is not TrackKind.PART]
    calls = sum(len(track.within(window)) for track in lanes)
    traces = []
    for row, track in enumerate(shown):
        is_binned = calls > most_bars
        if track not in lanes:
            is_binned = len(track.within(window)) > min(_MOST_MODULE_BARS, most_bars)
        traces.append((_as_bins if is_binned else _as_bars)(track, row, window, frame))
    if calls > most_bars:
        note = "; ".join(filter(None, [note, f"{calls:,} calls in time bins"]))
    rows, x_range = [track.title for track in shown], (0, window.span_us / frame.scale_us)
    return Panel(title, rows, traces, x_range, frame.unit, note, can_zoom=True)


def _coloured(track: Track, by_node: Array) -> Track:
    """Give each bar its node's colour. A kernel keeps its own name."""
    if track.label is None:
        return replace(track, label=track.all_nodes, label_colours=by_node)
    colours = np.full(len(track.labels), palette.colour(track.colour_key), object)
    is_tied = track.all_nodes != NONE
    colours[track.label[is_tied]] = by_node[track.all_nodes[is_tied]]
    return replace(track, label_colours=colours)


def _tree_tracks(scope: Scope, run: int, room: int) -> list[Track]:
    """Give the rows that the tree shows at first, each with its share in its title."""
    tree, shown = ProfileTree(scope), []
    colours = node_colours(scope, default_colouring(scope))
    for row in tree.open_rows(tree.opening(room)[0], run)[: 2 * room]:
        if track := row.track(0, run):
            values, indent = tree.values(row, [None]), " " * min(2 * row.depth, 10)
            time, share = units.duration(values["run_time_us"]), units.share(values["run_share"])
            title = f"{indent + strings.tail(row.title, 28 - len(indent)):<28}{time:>9}{share:>6}"
            title = title.replace(" ", "\N{NO-BREAK SPACE}")
            shown.append(replace(_coloured(track, colours), title=title))
    return shown


def _telling_modules(trace: Trace, run: int) -> list[Track]:
    """Give the first track of modules in which no module has most of the run, or else the last."""
    levels = tracks.of_run(tracks.module_tracks(trace), run)
    half_us = run_window(trace, run).span_us / 2
    telling = [track for track in levels if (track.end_us - track.start_us).max() < half_us]
    return telling[:1] or levels[-1:]


def run_panel(
    scope: Scope,
    run: int,
    most_bars: int,
    title: str = "Timeline",
    span_us: float | None = None,
    tree_rows: int = _TREE_ROWS,
    colour_by: ColourBy | None = None,
) -> Panel:
    """Chart one run: its lanes, and the tree below them. `span_us` sets a shared axis."""
    trace, note = scope.trace, header.run_caption(scope, run)
    if len(work := tracks.of_run(tracks.work_tracks(trace), run)) > _MOST_TRACKS:
        note += f"; the first {_MOST_TRACKS} of {len(work)} tracks"
    if tree_rows and columns.outliers(scope):
        note += "; the times exclude outliers, and the bars include them"
    elif tree_rows and budget.timed_on_device(scope):
        note += "; the times are of the work, without launching it"
    shown = work[:_MOST_TRACKS]
    if (by := colour_by or default_colouring(scope)) is not ColourBy.PROVIDER:
        shown = [_coloured(track, node_colours(scope, by)) for track in shown]
    if tree_rows:
        shown += _tree_tracks(scope, run, tree_rows)
    else:
        shown[:0] = _telling_modules(trace, run)
    window, frame = run_window(trace, run), frame_of(trace, run, span_us)
    panel = track_panel(title, note, shown, window, frame, most_bars)
    x_range = 0, (span_us or window.span_us) / frame.scale_us
    return replace(panel, x_range=x_range, is_tree=bool(tree_rows))


def timeline_figure(scope: Scope, run: int | None) -> Spec:
    selected = [latency.opening_run(scope)] if run is None else scope.select(run).selected.tolist()
    if len(selected) != 1:
        raise OrtviewError(f"A timeline shows one run, and {run!r} selects {len(selected)}.")
    if selected[0] is None or not len(scope.trace.calls):
        return figures.message(header.why_no_nodes(scope) or "", "Timeline")
    return figures.stacked(run_panel(scope, selected[0], MOST_BARS))
