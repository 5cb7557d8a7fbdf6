"""The one picture that a notebook shows of a profile or a comparison."""

from ortview.analysis.scope import Scope
from ortview.charts import comparing, panels
from ortview.charts.board import Board
from ortview.comparison.pair import Pair
from ortview.views import comparison, findings, header

_TOP, _MOST_FINDINGS = 6, 3


def profile_board(scope: Scope, most_bars: int) -> Board:
    board = Board().add(header.headline(scope), *header.notices(scope))
    board.add(*panels.stacked(header.bars(scope)), *panels.run_timeline(scope, most=most_bars))
    if len(scope.calls):
        board.add(*panels.slowest_of(scope, "op", _TOP))
    return board.add(*findings.titles(scope, _MOST_FINDINGS))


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
