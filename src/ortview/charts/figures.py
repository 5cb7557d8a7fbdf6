"""The figures of one profile."""

import numpy as np
import polars as pl

from ortview.analysis import hotspots, latency, memory, modules, threads
from ortview.analysis.scope import Scope
from ortview.analysis.series import peak_rows
from ortview.charts import panels, style
from ortview.charts.board import Board, Panel, bars, labels_after
from ortview.charts.style import Spec, hover, safe
from ortview.core import strings, units
from ortview.ort import providers
from ortview.ort.labels import display_name
from ortview.views import columns, header, palette
from ortview.views import memory as memory_words
from ortview.views import threads as thread_words
from ortview.views.blocks import Heading, muted, row_colour
from ortview.views.slowest import NO_PATHS, module_title

_MOST_POINTS = 1_000
_MOST_MODULES = 400
_MODULE_LEVELS = 6
_MOST_WORKER_ROWS = 8
_LARGEST_OUTPUTS = 12
_LEGEND = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"}


def timeline(scope: Scope, run: int | None = None) -> Spec:
    return Board().add(*panels.run_timeline(scope, run)).figure()


def slowest(scope: Scope, by: str = "op", top: int = 15) -> Spec:
    return Board().add(*panels.slowest_of(scope, by, top)).figure()


def by_provider(scope: Scope) -> Spec:
    board = Board().add(Heading("Providers", f"per run; {columns.timing_note(scope)}"))
    board.add(header.no_nodes(scope) or panels.ranking(hotspots.by_provider(scope), "provider"))
    if stacks := header.bars(scope):
        board.add(Heading("Where a run's time goes"), *panels.stacked(stacks))
    return board.figure()


def pool(scope: Scope) -> Spec:
    board, found = Board().add(*panels.pool_time(scope)), threads.pool(scope)
    if found is None or found.active_threads < 2:
        return board.figure()
    numbers, tasks, cores = (column.to_list() for column in found.threads.slice(1))
    hovers = [
        hover(
            f"worker {n}",
            units.count(count, "task"),
            f"cores {thread_words.core_list(seen) or 'not seen'}",
        )
        for n, count, seen in zip(numbers, tasks, cores, strict=True)
    ]
    board.add(Heading("Tasks per worker", "a task is one worker joining one parallel loop"))
    colour = palette.colour(providers.CPU)
    if len(numbers) <= _MOST_WORKER_ROWS:
        trace = bars(
            range(len(tasks)),
            [0] * len(tasks),
            tasks,
            colour,
            hovers,
            name="tasks",
            **labels_after([f"{n:,}" for n in tasks]),
        )
        return board.add(
            Panel([f"worker {n}" for n in numbers], [trace], (0, max(*tasks, 1) * 1.1), "tasks")
        ).figure()
    # Too many for a row each, so they stand side by side.
    trace = {
        "type": "bar",
        "name": "tasks",
        "x": numbers,
        "y": tasks,
        "marker": {"color": colour},
        "hovertext": hovers,
        "hovertemplate": style.HOVER,
    }
    figure = board.add(
        Panel([""] * _MOST_WORKER_ROWS, [trace], (0.5, len(tasks) + 0.5), "")
    ).figure()
    own = figure["data"][-1]["yaxis"].replace("y", "yaxis")
    place = {key: figure["layout"][own][key] for key in ("anchor", "domain")}
    figure["layout"][own] = style.axis(
        rangemode="tozero", fixedrange=True, tickformat="~s", **place
    )
    figure["layout"][own.replace("y", "x", 1)]["tickprefix"] = "#"
    return figure


def runs(scope: Scope) -> Spec:
    every = scope.all_runs
    if every.is_empty():
        return style.message("The file has no runs.", "Latency by run")
    dur_us = every["dur_us"].to_numpy()
    shown = every[peak_rows(dur_us, _MOST_POINTS)]
    unit, scale = units.time_unit(float(np.median(dur_us)))
    data = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": phase,
            "x": own["run"].to_list(),
            "y": (own["dur_us"] / scale).to_list(),
            "marker": {
                "color": palette.BY_PHASE[phase],
                "size": 8 if len(shown) < 200 else 4,
                "symbol": "circle" if phase in ("steady", "decode") else "diamond",
            },
            "hovertext": [
                hover(f"run {run}", f"{phase}, {units.duration(us)}")
                for run, us in own.select("run", "dur_us").iter_rows()
            ],
            "hovertemplate": style.HOVER,
        }
        for (phase,), own in shown.group_by("phase", maintain_order=True)
    ]
    # A cold run can take a thousand times as long as the rest.
    is_wide = dur_us.max() > 20 * max(np.median(dur_us), 1)
    y_axis = style.axis(
        f"latency ({unit})", **({"type": "log"} if is_wide else {"rangemode": "tozero"})
    )
    x_axis = style.axis(
        "run" + " (the slowest of each stretch)" * (len(shown) < len(every)),
        **({"dtick": 1, "range": [-0.5, len(every) - 0.5]} if len(every) < 12 else {}),
    )
    return {
        "data": data,
        "layout": style.layout(
            280, "Latency by run", xaxis=x_axis, yaxis=y_axis, showlegend=True, legend=_LEGEND
        ),
    }


def module_tree(scope: Scope) -> Spec:
    if reason := header.no_nodes(scope):
        return style.message(reason.spans[0].text, "Modules")
    if not modules.has_modules(scope):
        return style.message(NO_PATHS, "Modules")
    # A parent never takes less time than its child, so the costliest still form a tree.
    tree = modules.by_module(scope).sort("typical_us", "depth", descending=[True, False])
    root = modules.whole_model(scope).row(0, named=True) | {
        "module": "",
        "parent": None,
        "title": "all nodes",
        "depth": -1,
    }
    rows = [root, *tree.head(_MOST_MODULES).to_dicts()]
    ids = {row["module"]: str(number) for number, row in enumerate(rows)}
    times = [
        f"{units.duration(row['typical_us'])}, {units.share(row['typical_share'])}" for row in rows
    ]
    trace = {
        "type": "icicle",
        "ids": list(ids.values()),
        "parents": [ids.get(row["parent"], "") for row in rows],
        "labels": [safe(module_title(row)) for row in rows],
        # Whole microseconds, since Plotly draws nothing if rounding lets children outgrow a parent.
        "values": [row["work_us"] - row["stalled_work_us"] for row in rows],
        "branchvalues": "total",
        "text": list(map(safe, times)),
        "textinfo": "label+text",
        "textfont": {"color": palette.ON_COLOUR},
        "hovertext": [
            hover(
                strings.tail(row["module"] or row["title"], 90),
                time,
                units.count(row["nodes"], "node"),
            )
            for row, time in zip(rows, times, strict=True)
        ],
        "hovertemplate": style.HOVER,
        "marker": {
            "colors": [palette.LEVELS_ON_ANY[(row["depth"] + 1) % 4] for row in rows],
            "line": {"width": 1, "color": palette.TEXT_ON_ANY},
        },
        "tiling": {"orientation": "v"},
        "leaf": {"opacity": 1},
        "maxdepth": _MODULE_LEVELS,
    }
    height = 60 + 52 * min(max(row["depth"] for row in rows) + 2, _MODULE_LEVELS)
    margin, text = {"l": 4, "r": 4, "t": 52, "b": 4}, {"mode": "hide", "minsize": style.FONT_PX - 3}
    return {
        "data": [trace],
        "layout": style.layout(height, "Modules: time per run", margin=margin, uniformtext=text),
    }


def _largest_outputs(scope: Scope) -> Spec:
    rows = (
        memory.by_node(scope).filter(pl.col("output_bytes") > 0).head(_LARGEST_OUTPUTS).to_dicts()
    )
    board = Board().add(Heading("Largest outputs"), muted(memory_words.ABSENCE))
    if rows:
        unit, scale = units.size_unit(rows[0]["output_bytes"])
        sizes = [row["output_bytes"] / scale for row in rows]
        hovers = [
            hover(
                columns.node_label(row),
                display_name(row["op"]),
                strings.head(row["outputs"] or "", 90),
            )
            for row in rows
        ]
        labels = labels_after([units.size(row["output_bytes"]) for row in rows])
        trace = bars(
            range(len(rows)),
            [0] * len(rows),
            sizes,
            [row_colour(row) for row in rows],
            hovers,
            **labels,
        )
        board.add(
            Panel(
                [columns.node_label(row) for row in rows],
                [trace],
                (0, sizes[0] * panels.HEADROOM),
                unit,
            )
        )
    return board.figure()


def allocators(scope: Scope) -> Spec:
    trace, run = scope.trace, latency.opening_run(scope)
    if run is None or not memory.has_memory(trace):
        return _largest_outputs(scope)
    within, across = memory.across_run(trace, run), memory.by_run(trace)
    time_unit, time_scale = units.time_unit(trace.runs["dur_us"][run])
    size_unit, size_scale = units.size_unit(float(across["held_bytes"].to_numpy().max()))
    data = []
    for (provider,), by_run in across.group_by("provider", maintain_order=True):
        for key, what, dash in (("in_use_bytes", "in use", "solid"), ("held_bytes", "held", "dot")):
            for rows, x_axis in (
                (within.filter(pl.col("provider") == provider), "x"),
                (by_run, "x2"),
            ):
                rows = rows[peak_rows(rows[key].to_numpy(), _MOST_POINTS)]
                titles = (
                    trace.nodes["name"].gather(rows["node"])
                    if x_axis == "x"
                    else [f"run {n}" for n in rows["run"]]
                )
                name = safe(f"{providers.short(provider)} {what}")
                data.append(
                    {
                        "type": "scatter",
                        "mode": "lines" if len(rows) > 1 else "markers",
                        "name": name,
                        "legendgroup": name,
                        "showlegend": x_axis == "x2",
                        "xaxis": x_axis,
                        "x": (
                            rows["at_us"] / time_scale if x_axis == "x" else rows["run"]
                        ).to_list(),
                        "y": (rows[key] / size_scale).to_list(),
                        "line": {"color": palette.colour(provider), "dash": dash, "shape": "hv"},
                        "hovertext": [
                            hover(strings.tail(title, 90), f"{units.size(size)} {what}")
                            for title, size in zip(titles, rows[key], strict=True)
                        ],
                        "hovertemplate": style.HOVER,
                    }
                )
    axes = {
        "xaxis": style.axis(f"time in run {run} ({time_unit})", domain=[0, 0.62]),
        "xaxis2": style.axis(
            "run", domain=[0.68, 1], **({"dtick": 1} if len(trace.runs) < 8 else {})
        ),
        "yaxis": style.axis(f"memory ({size_unit})", rangemode="tozero"),
    }
    return {"data": data, "layout": style.layout(300, "Memory", legend=_LEGEND, **axes)}
