"""The one picture that a notebook shows of a profile or a comparison."""

from ortview.analysis.scope import Scope
from ortview.charts import comparing, panels
from ortview.charts.board import Board
from ortview.comparison.pair import Pair
from ortview.views import comparison, findings, header
from ortview.views.recording import setting

_TOP = 8


def profile_board(scope: Scope, most_bars: int) -> Board:
    board = Board().add(
        header.headline(scope), *panels.stacked(header.bars(scope)), *header.notices(scope)
    )
    board.add(*findings.top_in_full(scope))
    board.add(*panels.run_timeline(scope, most=most_bars))
    if len(scope.calls):
        board.add(*panels.slowest_of(scope, "op", _TOP), *panels.pool_time(scope))
    return board.add(*setting(scope))


def comparison_board(pair: Pair, most_bars: int) -> Board:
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
