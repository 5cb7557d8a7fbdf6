"""The figures of one profile that are made of panels."""

from ortview.analysis import hotspots, threads
from ortview.analysis.scope import Scope
from ortview.charts import panels, style
from ortview.charts.board import Board, Panel
from ortview.charts.marks import Bars
from ortview.charts.style import Spec, hover
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.ort import providers
from ortview.views import columns, header, palette
from ortview.views.blocks import Heading
from ortview.views.threads import core_list

_MOST_WORKER_ROWS = 8


def timeline(scope: Scope, run: int | None = None) -> Spec:
    return Board().add(*panels.run_timeline(scope, run)).figure()


def slowest(scope: Scope, by: str = "op", top: int = 15) -> Spec:
    if by == "headroom":
        raise OrtviewError("For the time to gain, use plot.roofline().")
    if by == "layer":
        by = "node"  # layers are among the nodes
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
        hover(f"worker {n}", units.count(count, "task"), f"cores {core_list(seen) or 'not seen'}")
        for n, count, seen in zip(numbers, tasks, cores, strict=True)
    ]
    board.add(Heading("Tasks per worker", "a task is one worker joining one parallel loop"))
    colour = palette.colour(providers.CPU)
    if len(numbers) <= _MOST_WORKER_ROWS:
        bars = Bars.ranked(tasks, colour, hovers, [f"{count:,}" for count in tasks])
        titles = [f"worker {n}" for n in numbers]
        return board.add(Panel(titles, [bars], (0, max(*tasks, 1) * 1.1), "tasks")).figure()

    # Too many for a row each, so they stand side by side, in an empty panel.
    figure = board.add(Panel([""] * _MOST_WORKER_ROWS, [], (0.5, len(tasks) + 0.5), "")).figure()
    axis = str(len(board.panels)) if len(board.panels) > 1 else ""
    figure["data"].append(
        {
            "type": "bar",
            "name": "tasks",
            "x": numbers,
            "y": tasks,
            "xaxis": f"x{axis}",
            "yaxis": f"y{axis}",
            "marker": {"color": colour},
            "hovertext": hovers,
            "hovertemplate": style.HOVER,
        }
    )
    layout = figure["layout"]
    place = {key: layout[f"yaxis{axis}"][key] for key in ("anchor", "domain")}
    layout[f"yaxis{axis}"] = style.axis(
        rangemode="tozero", fixedrange=True, tickformat="~s", **place
    )
    layout[f"xaxis{axis}"]["tickprefix"] = "#"
    return figure
