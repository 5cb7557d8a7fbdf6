"""An application's slowest runs, and its memory over time."""

import numpy as np
import polars as pl

from ortview.analysis.application.application import App
from ortview.core import units
from ortview.core.statistics import peak_rows
from ortview.core.trace import NONE, Array
from ortview.render import figures, palette
from ortview.render.blocks import (
    Block,
    Chart,
    Column,
    Figure,
    Heading,
    Kind,
    Phrases,
    Table,
    figure,
    muted,
)
from ortview.views.filtering import rows_passing

_MOST_RUNS = 100
_MEMORY_TITLE = "Resident memory of all processes"


def slowest_runs(app: App, find: str = "") -> list[Block]:
    """List the slowest runs that have nodes, and then the slowest that were only timed."""
    if not app.sessions:
        return [muted("No session ran.")]
    rows = pl.concat(
        one.runs.with_columns(session=pl.lit(number, pl.Int32), name=pl.lit(one.name))
        for number, one in enumerate(app.sessions)
    )
    rows = rows_passing(rows, find, "name").with_columns(
        run=pl.when(pl.col("run") != NONE).then("run")
    )
    has_nodes = pl.col("run").is_not_null()
    parts = {
        "Slowest runs with nodes": rows.filter(has_nodes).top_k(_MOST_RUNS // 10, by="dur_us"),
        "Slowest runs": rows.top_k(_MOST_RUNS, by="dur_us"),
    }
    if rows["run"].null_count() in (0, len(rows)):
        del parts["Slowest runs with nodes"]
    shown = [
        Column("session", "name", kind=Kind.NAME),
        Column("time", "dur_us", units.duration),
        Column("run", "run", lambda run: "only timed" if run is None else str(run)),
        Column("at", "start_us", units.duration, rank=2),
    ]
    if rows["input_size"].sum():
        shown.append(Column("input elements", "input_size", units.number, rank=1))
    if rows["padding"].sum():
        shown.append(Column("padding", "padding", units.share, rank=1))
    return [
        block
        for title, own in parts.items()
        for block in (Heading(title), Table(shown, own.sort("dur_us", descending=True)))
    ]


def memory(app: App, _find: str = "") -> list[Block]:
    if app.memory.is_empty():
        return [muted("The memory was not recorded. On Linux, `ortview run` records it.")]
    sizes = app.memory["rss_bytes"]
    first_us = min((one.runs["start_us"][0] for one in app.sessions if one.run_count), default=0)
    at_first = min(int(app.memory["at_us"].search_sorted(first_us)), len(sizes) - 1)
    items = [
        figure("peak", units.size(sizes.to_numpy().max())),
        figure("at the first run", units.size(sizes[at_first])),
        figure("now" if app.is_live else "at the end", units.size(sizes[-1])),
    ]
    return [
        Heading("Memory", "resident, four times per second; shared pages count in each process"),
        Phrases(items),
        Chart(_MEMORY_TITLE, _evenly(app), units.size, palette.ACCENT, _ends(app)),
    ]


def _evenly(app: App) -> Array:
    """Give the memory at equal steps of time, since old readings may have been thinned."""
    at_us = app.memory["at_us"].to_numpy()
    steps_us = np.linspace(at_us[0], at_us[-1], 2 * len(at_us))
    sizes: Array = app.memory["rss_bytes"].to_numpy()[at_us.searchsorted(steps_us, "right") - 1]
    return sizes


def _ends(app: App) -> tuple[str, str]:
    return units.duration(app.memory["at_us"][0]), units.duration(app.memory["at_us"][-1])


def memory_charts(app: App) -> list[Figure]:
    if app.memory.is_empty():
        return []
    rows = app.memory[peak_rows(app.memory["rss_bytes"].to_numpy(), figures.MOST_POINTS)]
    line = {
        "type": "scatter",
        "mode": "lines",
        "name": "RSS",
        "x": (rows["at_us"] / 1e6).to_list(),
        "y": (rows["rss_bytes"] / 1e6).to_list(),
        "line": {"color": palette.ACCENT},
    }
    axes = {"xaxis": figures.axis("time (s)"), "yaxis": figures.axis("MB", rangemode="tozero")}
    return [Figure({"data": [line], "layout": figures.layout(280, _MEMORY_TITLE, **axes)})]
