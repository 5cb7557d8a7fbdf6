"""The one picture that a notebook shows of a profile or a comparison."""

from ortview.analysis.comparison.pair import Pair
from ortview.analysis.profile.scope import Scope
from ortview.render.board import Board
from ortview.views.comparison import changes, charts
from ortview.views.profile import findings, header, panels

_TOP, _MOST_FINDINGS = 6, 3


def profile_board(scope: Scope, most_bars: int) -> Board:
    board = Board().add(header.headline(scope), *header.notices(scope))
    board.add(*panels.stacked(header.bars(scope)), *panels.run_timeline(scope, most=most_bars))
    if len(scope.calls):
        board.add(*panels.slowest_of(scope, "op", _TOP))
    return board.add(*findings.titles(scope, _MOST_FINDINGS))


def comparison_board(pair: Pair, most_bars: int) -> Board:
    board = Board().add(
        changes.headline(pair),
        *changes.measured(pair),
        changes.side_line(pair, 0),
        changes.side_line(pair, 1),
    )
    board.add(*panels.stacked(changes.bars(pair)), *changes.caveats(pair), *changes.moved(pair))
    board.add(
        *charts.timelines(pair, most_bars),
        *charts.waterfall(pair),
        *charts.distributions(pair),
    )
    board.add(*charts.largest_changes(pair, "node", _TOP), changes.accounting(pair))
    return board.add(*changes.findings(pair))
