"""The figures of one profile that are made of panels."""

from ortview.analysis import hotspots
from ortview.analysis.scope import Scope
from ortview.charts import panels, threads
from ortview.charts.board import Board
from ortview.charts.style import Spec
from ortview.core.errors import OrtviewError
from ortview.views import columns, header
from ortview.views.blocks import Heading


def timeline(scope: Scope, run: int | None = None) -> Spec:
    return Board().add(*panels.run_timeline(scope, run)).figure()


def slowest(scope: Scope, by: str = "op", top: int = 15) -> Spec:
    if by == "headroom":
        raise OrtviewError("For the distance from the machine's peak, use plot.roofline().")
    if by == "layer":
        by = "node"  # layers are among the nodes
    return Board().add(*panels.slowest_of(scope, by, top)).figure()


def by_provider(scope: Scope) -> Spec:
    board = Board().add(Heading("Providers", columns.timing_note(scope)))
    board.add(header.no_nodes(scope) or panels.ranking(hotspots.by_part(scope), "provider"))
    if stacks := header.bars(scope):
        board.add(Heading("Where a run's time goes"), *panels.stacked(stacks))
    return board.figure()


def pool(scope: Scope) -> Spec:
    charts = [*threads.work_and_waiting(scope), *threads.worker_load(scope)]
    return Board().add(*panels.pool_time(scope), *charts).figure()
