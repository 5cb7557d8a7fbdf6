"""The parts of one profile's figures, as headings and panels for a board."""

from dataclasses import replace

import numpy as np
import polars as pl

from ortview.analysis import latency, threads
from ortview.analysis.scope import Scope
from ortview.charts.board import CHARACTERS_ACROSS, Panel, bars, labels_after, labels_inside
from ortview.charts.style import hover
from ortview.charts.timeline import MOST_BARS, MOST_LANES, calls_in_view, timeline_panel
from ortview.core import shapes, strings, units
from ortview.core.errors import OrtviewError
from ortview.ort import providers
from ortview.ort.labels import display_name
from ortview.timeline import tracks
from ortview.timeline.window import run_window
from ortview.views import columns, header, slowest
from ortview.views import threads as thread_words
from ortview.views.blocks import Bar, Block, Heading, Row, row_colour

Items = list[Block | Panel | None]
# Room after the longest bar for its label.
HEADROOM = 1.25


def stacked(stacks: list[Bar]) -> Items:
    """Each bar fills the width, unless they have a scale in common."""
    traces = []
    for row, bar in enumerate(stacks):
        values = np.array([part.value for part in bar.parts])
        lengths = values / (bar.extent or values.sum() or 1)
        hovers = [
            hover(part.label, f"{units.duration(part.value)} a run, {part.text}")
            for part in bar.parts
        ]
        starts, colours = (
            (np.cumsum(lengths) - lengths).tolist(),
            [part.colour for part in bar.parts],
        )
        texts = [f"{part.label} {part.text}" for part in bar.parts]
        rooms = lengths * CHARACTERS_ACROSS
        inside = labels_inside(
            [text * bool(len(text) < room) for text, room in zip(texts, rooms, strict=True)]
        )
        traces.append(
            bars(
                [row] * len(values),
                starts,
                lengths.tolist(),
                colours,
                hovers,
                customdata=values.tolist(),
                name=bar.title,
                **inside,
            )
        )
    legends = [replace(bar, title="") for bar in stacks] if len(stacks) == 1 else stacks
    return [Panel([bar.title for bar in stacks], traces, (0, 1), None), *legends] if stacks else []


def chosen_run(scope: Scope, run: int | None) -> int | None:
    if run is None:
        return latency.opening_run(scope)
    selected = scope.select(run).selected
    if len(selected) != 1:
        raise OrtviewError(f"A timeline shows one run, and {run!r} selects {len(selected)}.")
    return int(selected[0])


def run_timeline(scope: Scope, run: int | None = None, most: int = MOST_BARS) -> Items:
    trace, run = scope.trace, chosen_run(scope, run)
    if run is None or not len(trace.calls):
        return [Heading("Timeline"), header.no_nodes(scope)]
    note = header.run_caption(scope, run)
    lanes = tracks.work_lanes(trace)
    if (calls := calls_in_view(lanes, run_window(trace, run))) > most:
        note += f"; {calls:,} events in time bins, which explore() zooms into"
    note += f"; the first {MOST_LANES} of {len(lanes)} lanes" * (len(lanes) > MOST_LANES)
    return [Heading("Timeline", note), timeline_panel(trace, run, most=most)]


def _row_title(row: Row, by: str) -> str:
    if by == "node":
        return columns.node_label(row)
    if by == "shape":
        return strings.head(f"{display_name(row['op'])} {shapes.compact(row['inputs'])}", 40)
    return providers.short(row["provider"]) if by == "provider" else display_name(row[by])


def _row_hover(row: Row, title: str) -> str:
    where = " on ".join(
        filter(None, [display_name(row.get("op", "")), providers.short(row.get("provider", ""))])
    )
    device = f"device {units.duration(row['typical_device_us'])}, host " * (
        row["device_us"] is not None
    )
    spread = (
        f"median {units.duration(row['median_us'])}, p95 {units.duration(row['p95_us'])}"
        if "p95_us" in row
        else ""
    )
    inputs = strings.head(shapes.compact(row.get("inputs")), 90)
    calls = units.number(row["calls_per_run"])
    per_run = f"{device}{units.duration(row['typical_host_us'])} a run; calls a run: {calls}"
    return hover(strings.tail(title, 90), where, per_run, spread, inputs)


def ranking(rows: pl.DataFrame, by: str) -> Panel:
    """Rows of a hotspot table, by their time in a run."""
    listed, time_us = rows.to_dicts(), rows["typical_us"].to_numpy()
    unit, scale = units.time_unit(longest_us := float(time_us.max(initial=0)))
    titles = [_row_title(row, by) for row in listed]
    names_provider = by in ("node", "op", "shape") and rows["provider"].n_unique() > 1
    labels = [
        f"{units.duration(row['typical_us'])}, {units.share(row['typical_share'])}"
        + (f", {providers.short(row['provider'])}" if names_provider else "")
        for row in listed
    ]
    hovers = [_row_hover(row, title) for row, title in zip(listed, titles, strict=True)]
    colours = [row_colour(row) for row in listed]
    trace = bars(
        range(len(rows)),
        [0] * len(rows),
        (time_us / scale).tolist(),
        colours,
        hovers,
        customdata=rows["node"].to_list(),
        **labels_after(labels),
    )
    return Panel(
        titles, [trace], (0, (longest_us or 1) / scale * (HEADROOM + 0.15 * names_provider)), unit
    )


def slowest_of(scope: Scope, by: str, top: int) -> Items:
    rows = slowest.table(scope, by).rows.sort("typical_us", descending=True, maintain_order=True)
    heading = slowest.heading(scope, by)
    heading = Heading(heading.text, f"per run; {heading.note}")
    return [heading, header.no_nodes(scope) or ranking(rows.head(max(top, 0)), by)]


def pool_time(scope: Scope) -> Items:
    blocks = thread_words.brief(scope) or [Heading("Threads", thread_words.absence(scope))]
    return [blocks[0], *stacked([block for block in blocks if isinstance(block, Bar)])]


def has_pool(scope: Scope) -> bool:
    return threads.pool(scope) is not None
