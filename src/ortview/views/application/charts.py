"""An application as one figure."""

from collections.abc import Sequence

from ortview.analysis.application.application import App
from ortview.analysis.application.changes import AppPair
from ortview.analysis.application.lanes import lanes
from ortview.analysis.application.wall_time import host
from ortview.analysis.timeline.viewport import Window
from ortview.core import units
from ortview.render import palette
from ortview.render.blocks import Bar, Heading, Table
from ortview.render.board import Board, Panel
from ortview.render.figures import Bars, hover
from ortview.views.application import overview as application
from ortview.views.application import pair
from ortview.views.comparison.charts import change_panel
from ortview.views.profile import panels
from ortview.views.profile.timeline import Frame, track_marks

_MOST_BARS = 600
_TOP = 6


def timeline(app: App, length_us: int = 0, colour_numbers: Sequence[int] = range(1 << 30)) -> Panel:
    window = Window(0, max(app.wall_us, length_us, 1))
    shown = [
        application.coloured(
            lane if lane.session is None else lane._replace(session=colour_numbers[lane.session])
        )
        for lane in lanes(app)
    ]
    frame = Frame(0, *units.time_unit(window.span_us))
    marks = track_marks(shown, window, frame, _MOST_BARS)
    x_range = 0, window.span_us / frame.scale_us
    return Panel([track.title for track in shown], marks, x_range, frame.unit, can_zoom=True)


def _ranking(titles: list[str], times_us: list[float], colours: list[str]) -> Panel:
    unit, scale = units.time_unit(max(times_us))
    labels = list(map(units.duration, times_us))
    hovers = list(map(hover, titles, labels))
    bars = Bars.ranked([time_us / scale for time_us in times_us], colours, hovers, labels)
    return Panel(titles, [bars], (0, (max(times_us) or 1) / scale * panels.HEADROOM), unit)


def overview(app: App) -> Board:
    board = Board().add(application.headline(app), *panels.stacked([application.bar(app)]))
    board.add(*application.notices(app), application.answer(app))
    if not app.sessions:
        return board
    board.add(Heading("Timeline"), timeline(app))
    sessions, functions = app.sessions[:_TOP], host(app).head(_TOP)
    colours = list(map(application.session_colour, range(len(sessions))))
    totals = [float(session.total_us) for session in sessions]
    board.add(Heading("Sessions"), _ranking([one.name for one in sessions], totals, colours))
    if len(functions):
        names, times_us = functions["function"].to_list(), functions["us"].to_list()
        board.add(*application.functions(app)[:1])
        board.add(_ranking(names, times_us, [palette.PROGRAM] * len(names)))
    return board.add(*application.findings_of(app, in_full=False))


def timelines(pairs: AppPair) -> panels.Items:
    length_us, items = max(app.wall_us for app in pairs.apps), panels.Items()
    for side, name in enumerate(pair.side_names(pairs)):
        panel = timeline(pairs.apps[side], length_us, pair.session_numbers(pairs, side))
        panel.follows_previous = bool(side)
        items += [Heading(name), panel]
    return items


def comparison_overview(pairs: AppPair) -> Board:
    header = [block for block in pair.header(pairs) if not isinstance(block, Bar)]
    board = Board().add(*header, *timelines(pairs))
    tables = pair.parts(pairs, most=_TOP), pair.functions(pairs, most=_TOP)
    for heading, table in filter(None, tables):
        assert isinstance(table, Table)
        if len(table.rows):
            titles, deltas_us = table.rows[table.columns[0].key].to_list(), table.rows["delta_us"]
            hovers = [hover(title) for title in titles]
            board.add(heading, change_panel(titles, deltas_us.to_numpy(), table.colours(), hovers))
    return board.add(*pair.changed_findings(pairs))
