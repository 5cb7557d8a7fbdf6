"""The figures of one profile that are made of panels."""

from ortview.analysis.profile import hotspots
from ortview.analysis.profile.scope import Scope
from ortview.core.errors import OrtviewError
from ortview.render.blocks import Heading
from ortview.render.board import Board
from ortview.render.figures import Spec
from ortview.views.profile import columns, header, panels, threads_chart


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
    charts = [*threads_chart.work_and_waiting(scope), *threads_chart.worker_load(scope)]
    return Board().add(*panels.pool_time(scope), *charts).figure()
