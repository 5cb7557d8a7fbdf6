"""The parts of one profile's figures, as headings and panels for a board."""

from dataclasses import replace

import numpy as np
import polars as pl

from ortview.analysis.profile import latency, threads
from ortview.analysis.profile.hotspots import Hotspot
from ortview.analysis.profile.layers import expand_partitions
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline import tracks
from ortview.analysis.timeline.viewport import run_window
from ortview.core import shapes, strings, units
from ortview.core.errors import OrtviewError
from ortview.core.ort import providers
from ortview.core.ort.names import display_name
from ortview.core.trace import typed_rows
from ortview.render.blocks import Bar, Block, Heading, part_colour
from ortview.render.board import CHARACTERS_ACROSS, Panel
from ortview.render.figures import Bars, LabelPlace, hover
from ortview.views.profile import columns, header, slowest
from ortview.views.profile import threads as thread_words
from ortview.views.profile.timeline import MOST_BARS, MOST_TRACKS, calls_in_view, timeline_panel

Items = list[Block | Panel | None]
# Room after the longest bar for its label.
HEADROOM = 1.45


def _stack(bar: Bar, row: int) -> Bars:
    values = np.array([part.value for part in bar.parts])
    lengths = values / (bar.extent or values.sum() or 1)
    labels = [f"{part.label} {part.text}" for part in bar.parts]
    rooms = lengths * CHARACTERS_ACROSS
    return Bars(
        rows=[row] * len(values),
        starts=(np.cumsum(lengths) - lengths).tolist(),
        lengths=lengths.tolist(),
        colour=[part.colour for part in bar.parts],
        hovers=[
            hover(part.label, f"{units.duration(part.value)} per run, {part.text}")
            for part in bar.parts
        ],
        labels=[
            label if len(label) < room else "" for label, room in zip(labels, rooms, strict=True)
        ],
        label_place=LabelPlace.INSIDE,
        name=bar.title,
        references=values.tolist(),
    )


def stacked(stacks: list[Bar]) -> Items:
    """Each bar fills the width, unless they have a scale in common."""
    if not stacks:
        return []
    marks = [_stack(bar, row) for row, bar in enumerate(stacks)]
    legends = [replace(stacks[0], title="")] if len(stacks) == 1 else stacks
    return [Panel([bar.title for bar in stacks], marks, (0, 1), None), *legends]


def chosen_run(scope: Scope, run: int | None) -> int | None:
    if run is None:
        return latency.opening_run(scope)
    selected = scope.select(run).selected
    if len(selected) != 1:
        raise OrtviewError(f"A timeline shows one run, and {run!r} selects {len(selected)}.")
    return int(selected[0])


def run_timeline(scope: Scope, run: int | None = None, most: int = MOST_BARS) -> Items:
    trace, run = expand_partitions(scope).trace, chosen_run(scope, run)
    if run is None or not len(trace.calls):
        return [Heading("Timeline"), header.no_nodes(scope)]
    note = header.run_caption(scope, run)
    work = tracks.work_tracks(trace)
    if (calls := calls_in_view(work, run_window(trace, run))) > most:
        note += f"; {calls:,} events in time bins, which explore() zooms into"
    if len(work) > MOST_TRACKS:
        note += f"; the first {MOST_TRACKS} of {len(work)} tracks"
    return [Heading("Timeline", note), timeline_panel(trace, run, most=most)]


def _row_title(row: Hotspot, by: str) -> str:
    if by == "node":
        return columns.node_label(row.name, row.op, row.node)
    if by == "shape":
        return strings.head(f"{display_name(row.op)} {shapes.compact(row.inputs)}", 40)
    if by == "provider":
        return providers.short(row.provider)
    return display_name(row.module if by == "module" else row.op)


def _row_hover(row: Hotspot, title: str) -> str:
    where = " on ".join(filter(None, [display_name(row.op), providers.short(row.provider)]))
    calls = units.number(row.calls_per_run)
    time = f"{units.duration(row.run_host_us)} per run; calls per run: {calls}"
    if row.run_device_us is not None:
        time = f"device {units.duration(row.run_device_us)}, host {time}"
    lines = [where, time]
    if row.p95_us is not None:
        lines.append(
            f"per call: median {units.duration(row.median_us)}, p95 {units.duration(row.p95_us)}"
        )
    return hover(strings.tail(title, 90), *lines, strings.head(shapes.compact(row.inputs), 90))


def ranking(table: pl.DataFrame, by: str) -> Panel:
    """Rows of a hotspot table, by their time in a run."""
    rows = typed_rows(table, Hotspot)
    longest_us = max((row.run_time_us for row in rows), default=0)
    unit, scale = units.time_unit(longest_us)
    titles = [_row_title(row, by) for row in rows]
    labels = [f"{units.duration(row.run_time_us)}, {units.share(row.run_share)}" for row in rows]
    headroom = HEADROOM
    if by != "provider" and len({row.provider for row in rows}) > 1:
        labels = [
            f"{text}, {providers.short(row.provider)}"
            for text, row in zip(labels, rows, strict=True)
        ]
        headroom += 0.3
    bars = Bars.ranked(
        [row.run_time_us / scale for row in rows],
        [part_colour(row.part or row.provider) for row in rows],
        [_row_hover(row, title) for row, title in zip(rows, titles, strict=True)],
        labels,
        references=[row.node for row in rows],
    )
    return Panel(titles, [bars], (0, (longest_us or 1) / scale * headroom), unit)


def slowest_of(scope: Scope, by: str, top: int) -> Items:
    rows = slowest.table(scope, by).rows.sort("run_time_us", descending=True, maintain_order=True)
    heading = slowest.heading(scope, by)

    return [heading, header.no_nodes(scope) or ranking(rows.head(max(top, 0)), by)]


def pool_time(scope: Scope) -> Items:
    pool = threads.pool(scope)
    if pool is None:
        return [Heading("Threads", thread_words.absence(scope))]
    bars = [thread_words.pool_bar(scope, pool)] if pool.cpu_us else []
    return [Heading("Threads", thread_words.description(pool)), *stacked(bars)]
