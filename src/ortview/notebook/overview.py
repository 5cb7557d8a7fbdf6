"""What a Profile or a Comparison shows in a notebook's cell."""

import json
import sys
from collections.abc import Callable
from typing import Any

from ortview.analysis.scope import Scope
from ortview.applications.application import App
from ortview.charts import application, comparing, panels, style
from ortview.charts.board import Board
from ortview.charts.svg import svg
from ortview.charts.timeline import MOST_BARS
from ortview.comparison.pair import Pair
from ortview.views import comparison, findings, header
from ortview.views.recording import recording

_PLOTLY = "application/vnd.plotly.v1+json"
# A saved notebook is indented, and JupyterLab adds a picture; together they stay under 1 MB.
_MOST_BYTES = 650_000
_TOP = 8


def profile_board(scope: Scope, most_bars: int = MOST_BARS) -> Board:
    board = Board().add(
        header.headline(scope), *panels.stacked(header.bars(scope)), *header.notices(scope)
    )
    board.add(*findings.top_in_full(scope))
    board.add(*panels.run_timeline(scope, most=most_bars))
    if len(scope.calls):
        board.add(*panels.slowest_of(scope, "op", _TOP), *panels.pool_time(scope))
    return board.add(*recording(scope, in_full=False))


def comparison_board(pair: Pair, most_bars: int = MOST_BARS) -> Board:
    board = Board().add(
        comparison.headline(pair),
        *comparison.measured(pair),
        comparison.side_line(pair, 0),
        comparison.side_line(pair, 1),
    )
    board.add(
        *panels.stacked(comparison.bars(pair)), *comparison.caveats(pair), *comparison.moved(pair)
    )
    board.add(
        *comparing.timelines(pair, most_bars),
        *comparing.waterfall(pair),
        *comparing.distributions(pair),
    )
    board.add(*comparing.largest_changes(pair, "node", _TOP), comparison.accounting(pair))
    return board.add(*comparison.findings(pair))


def _bundle(make_board: Callable[[int], Board]) -> dict[str, Any]:
    """The figure, and a still picture for where it cannot run."""
    for most_bars in (MOST_BARS, 0):
        board = make_board(most_bars)
        bundle = {_PLOTLY: board.figure() | {"config": style.CONFIG}, "image/svg+xml": svg(board)}
        if len(json.dumps(bundle, indent=1)) <= _MOST_BYTES:
            break
    if "google.colab" in sys.modules:  # Colab knows only Plotly's own HTML
        from plotly.graph_objects import Figure

        return bundle | dict(Figure(board.figure())._repr_mimebundle_())
    return bundle


def profile_bundle(scope: Scope) -> dict[str, Any]:
    return _bundle(lambda most_bars: profile_board(scope, most_bars))


def comparison_bundle(pair: Pair) -> dict[str, Any]:
    return _bundle(lambda most_bars: comparison_board(pair, most_bars))


def application_bundle(app: App) -> dict[str, Any]:
    return _bundle(lambda _: application.overview(app))
