"""The timeline on the screen: the runs and the axis, the lanes, and the tree with its bars."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from rich.segment import Segment

from ortview.analysis.comparison.pair import SIDES
from ortview.analysis.profile.latency import latency
from ortview.analysis.timeline.track import Mark, Track, TrackKind, cell_contents
from ortview.analysis.timeline.tracks import full_height, gauge_tracks
from ortview.analysis.timeline.tree import Row
from ortview.analysis.timeline.viewport import PAN_STEP, ZOOM_STEP
from ortview.core import strings, units
from ortview.core.cache import cached
from ortview.core.errors import OrtviewError
from ortview.core.statistics import stretch_maxima
from ortview.core.trace import NONE, Array, Trace
from ortview.render import palette
from ortview.render.blocks import Column, Kind
from ortview.render.cells import Line, as_cursor_row, fit
from ortview.ui.terminal import paint
from ortview.ui.terminal.frame import Key, Pane, row_keys
from ortview.ui.terminal.paint import Look
from ortview.ui.terminal.timeline import Lane, Timeline
from ortview.views.profile.header import run_caption

_NUMBER_CELLS, _CHANGE_CELLS, _TEXT_CELLS = 8, 11, 8
_NAME_CELLS = (16, 44)
_WHEEL_ROWS = 3
_MOST_KEPT_LINES = 500
# A slow first run would otherwise flatten the rest.
_TALLEST_RUN = 2


def _cells_of(column: Column, width: int) -> int:
    if column.kind is Kind.TEXT:
        return _TEXT_CELLS + width // 20
    own = {Kind.CHANGE: _CHANGE_CELLS, Kind.BAR: _NUMBER_CELLS - 2}.get(column.kind, _NUMBER_CELLS)
    return max(own, len(column.title) + 1)


def _cell(column: Column, text: str, cells: int) -> str:
    return "  " + fit(text, cells - 2) if column.kind is Kind.TEXT else fit(text, cells, right=True)


def _fitted(row: Row, cells: int) -> str:
    """Cut a node's name at its start. A group keeps its start, and the count of its repeats."""
    name, times, count = row.title.rpartition(" ×")
    if row.is_leaf or "/" in row.title:
        return fit(
            row.title if row.is_leaf else strings.tail(row.title, cells), cells, keep_end=True
        )
    return fit(
        strings.head(name, cells - len(times + count)) + times + count if times else count, cells
    )


@cached
def _run_strip(trace: Trace, cells: int) -> tuple[Array, Array]:
    """Share the runs out among some cells. Give each cell's first run and longest latency."""
    return stretch_maxima(trace.runs["dur_us"].to_numpy(), cells)


class TimelinePane(Pane):
    """Lines are kept while the view stays the same, so a key computes only those it changes."""

    margins = (0, 1)

    def __init__(self, timeline: Timeline, on_choice: Callable[[], object]) -> None:
        self.timeline, self._on_choice = timeline, on_choice
        self._top = 0  # the first row in view
        self._room = 0  # for rows
        self._view: Hashable = None
        self._text_view: Hashable = None
        self._lines: dict[Hashable, list[Line]] = {}
        self._texts: dict[Hashable, Line] = {}

    def keys(self) -> list[Key]:
        timeline, page = self.timeline, max(self._room - 1, 1)
        return [
            *row_keys(timeline.step, page),
            Key("enter", "Open the row", self._on_choice),
            Key("space", "Open or fold the row", timeline.toggle),
            Key("backspace", "Fold the row around this one", timeline.fold_parent),
            Key("f", "Zoom to the row", timeline.close_up),
            Key("left,h,a", "Pan left", lambda: timeline.pan(-PAN_STEP)),
            Key("right,l,d", "Pan right", lambda: timeline.pan(PAN_STEP)),
            Key("plus,equals_sign,w", "Zoom in", lambda: timeline.zoom(1 / ZOOM_STEP)),
            Key("minus,s", "Zoom out", lambda: timeline.zoom(ZOOM_STEP)),
            Key("0", "Show the whole run", timeline.fit_run),
            Key("z", "Show everything", timeline.fit_all),
            Key("right_square_bracket", "Next run", lambda: timeline.step_run(1)),
            Key("left_square_bracket", "Previous run", lambda: timeline.step_run(-1)),
            Key("full_stop", "Next call", lambda: timeline.step_call(1)),
            Key("comma", "Previous call", lambda: timeline.step_call(-1)),
            Key("m", "Show or hide the thread and memory tracks", self._switch_gauges),
        ]

    def _switch_gauges(self) -> None:
        if not any(side.gauges or gauge_tracks(side.scope.trace) for side in self.timeline.sides):
            raise OrtviewError("This profile has no thread-pool or memory statistics.")
        self.timeline.shows_gauges = not self.timeline.shows_gauges

    def _lay_out(self) -> None:
        """Share out the cells and the lines, and forget the lines that the view has outdated."""
        timeline, width = self.timeline, self.width
        name_cells = min(max(width * 27 // 100, _NAME_CELLS[0]), _NAME_CELLS[1])
        if not timeline.has_runs:  # sessions have short names, and the plot needs the room
            longest = max((len(row.title) for row in timeline.tree.root.children(None)), default=0)
            name_cells = min(max(longest + 4, _NAME_CELLS[0], width // 5), name_cells)
        columns = [(one, _cells_of(one, width)) for one in timeline.tree.columns(timeline.runs)]
        while (
            name_cells + sum(cells for _, cells in columns) > 0.62 * width and columns[-1][0].rank
        ):
            columns.pop()
        self._columns, self._name_cells = columns, name_cells
        self._runs_in_view = timeline.runs_in_view
        self._left = name_cells + sum(cells for _, cells in columns) + 1
        self._side_cells = max((width - self._left + 1) // len(timeline.sides) - 1, 1)
        self._lane_lines: list[tuple[Lane, int]] = []  # each with its line within the lane
        spare_lines = self.height - len(timeline.rows) - len(timeline.lanes()) - 3
        self._dot_lines = max(min(spare_lines, self.height * 2 // 3), self.height // 4, 2)
        for lane in timeline.lanes():
            lines = self._dot_lines if lane.any_track.kind is TrackKind.LATENCY else 1
            self._lane_lines += [(lane, line) for line in range(lines)]
        most_lines = max(self.height // 2 - 1, 1, self.height - len(timeline.rows) - 2)
        self._hidden_lanes = max(len(self._lane_lines) - most_lines, 0)
        del self._lane_lines[len(self._lane_lines) - self._hidden_lanes :]
        room = max(self.height - len(self._lane_lines) - 2, 1)
        if room != self._room and not timeline.has_moved:
            timeline.open_to_fit(room)
        self._room = room
        text_view = timeline.tree, *timeline.runs, width, self.theme
        view = (
            text_view,
            *map(timeline.window, range(len(timeline.sides))),
            timeline.colour_by,
            self.height,
            self._dot_lines,
        )
        if text_view != self._text_view or len(self._texts) > _MOST_KEPT_LINES:
            self._text_view, self._texts = text_view, {}
        if view != self._view or len(self._lines) > _MOST_KEPT_LINES:
            self._view, self._lines = view, {}

    def _look(self, side: int, selected_call: int = NONE) -> Look:
        timeline = self.timeline
        return Look(
            timeline.window(side),
            self._side_cells,
            timeline.colours(side),
            self.theme,
            selected_call,
        )

    def _side_by_side(self, sides: Sequence[Line]) -> Line:
        if len(sides) == 1:
            return sides[0]
        divider = self.theme.text("│", self.theme.shade("faded"))
        return [*Segment.adjust_line_length(sides[0], self._side_cells), divider, *sides[1]]

    def _run_columns(self) -> tuple[str, Array, Array]:
        """Give the caption of the runs, and each column's first run and longest latency."""
        timeline = self.timeline
        if len(timeline.sides) > 1 or timeline.runs[0] is None:
            runs = zip(SIDES, timeline.runs, strict=False)
            caption = "  ".join(f"{side}: run {run}" for side, run in runs if run is not None)
            return fit(f" {caption}", self._left), np.empty(0), np.empty(0)
        scope = timeline.sides[0].scope
        caption = fit(f" {run_caption(scope, timeline.runs[0])} ", min(28, self._left))
        room = self._left - len(caption) - 2
        if room < 2 or len(scope.all_runs) < 2:
            return caption, np.empty(0), np.empty(0)
        return caption, *_run_strip(scope.trace, room)

    def _runs_text(self) -> Line:
        timeline, theme = self.timeline, self.theme
        caption, firsts, times_us = self._run_columns()
        line, scope = [theme.text(caption)], timeline.sides[0].scope
        if len(firsts) and (timing := latency(scope)):
            top_us = min(float(times_us.max()), _TALLEST_RUN * timing.p95_us)
            colours = [palette.BY_PHASE[phase] for phase in scope.all_runs["phase"].gather(firsts)]
            colours[int(np.searchsorted(firsts, timeline.runs[0] or 0, "right")) - 1] = theme.shade(
                "mark"
            )
            line += map(theme.text, palette.columns(times_us, top_us * 8 / 7, 1)[0], colours)
        return Segment.adjust_line_length(line, self._left)

    def _first_line(self) -> Line:
        timeline, theme = self.timeline, self.theme
        if "runs" not in self._texts:
            self._texts["runs"] = self._runs_text()
        axes = [
            [
                theme.text(
                    paint.axis_text(
                        timeline.window(side), timeline.origin_us(side), self._side_cells
                    ),
                    "muted",
                )
            ]
            for side in range(len(timeline.sides))
        ]
        return [*self._texts["runs"], *self._side_by_side(axes)]

    def _lane_line(self, lane: Lane, number: int) -> Line:
        sides = []
        for side, track in enumerate(lane.tracks):
            call = next((mark.call for mark in self.timeline.marks if mark.side == side), NONE)
            if track is not None and (track, side, call) not in self._lines:
                look, is_dots = self._look(side, call), track.kind is TrackKind.LATENCY
                self._lines[track, side, call] = (
                    paint.dot_lines(track, look, self._dot_lines)
                    if is_dots
                    else [paint.track_line(track, look)]
                )
            sides.append([] if track is None else self._lines[track, side, call][number])
        gauge, scale = lane.any_track.gauge, ""
        if gauge and not number:
            scale = full_height(gauge)
        elif gauge and number == self._dot_lines - 1:
            scale = units.duration(gauge.bottom)
        title = fit("" if number else f" {lane.title}", self._left - len(scale) - 1)
        tone = "muted" if lane.any_track.is_outline else ""
        return [
            self.theme.text(title, tone),
            self.theme.text(f"{scale} ", "muted"),
            *self._side_by_side(sides),
        ]

    def _pointer(self, side: int) -> Line:
        """Point at the selected bar, which may be too narrow to see."""
        timeline, cells, theme = self.timeline, self._side_cells, self.theme
        name = [theme.text(SIDES[side] if len(timeline.sides) > 1 else "", "accent")]
        window = timeline.window(side)
        for mark in timeline.marks:
            if mark.side == side and mark.window.touches(window):
                middle_us = (
                    max(mark.window.start_us, window.start_us)
                    + min(mark.window.end_us, window.end_us)
                ) / 2
                x = min(int((middle_us - window.start_us) / window.span_us * cells), cells - 1)
                return [*Segment.adjust_line_length(name, x), theme.text("▴", "strong")]
        return name

    def _titles(self) -> Line:
        more = f" ({self._hidden_lanes} more lanes)" if self._hidden_lanes else ""
        titles = [fit(f" {self.timeline.tree.title}{more}", self._name_cells)]
        titles += [_cell(column, column.title, cells) for column, cells in self._columns]
        pointers = list(map(self._pointer, range(len(self.timeline.sides))))
        return [self.theme.text("".join(titles) + " ", "muted"), *self._side_by_side(pointers)]

    def _row_text(self, row: Row) -> Line:
        timeline, is_open = self.timeline, self.timeline.is_open(row)
        if (row, is_open) not in self._texts:
            values = timeline.tree.values(row, timeline.runs)
            arrow = ("▾ " if is_open else "▸ ") if row.can_open(timeline.runs[0]) else "  "
            indent = " " * min(row.depth * (1 + (self.width >= 100)), self._name_cells // 3)
            name = _fitted(row, self._name_cells - len(indent) - 3)
            line = [self.theme.text(indent + arrow, "muted"), Segment(name)]
            tones = {Kind.TEXT: "muted", Kind.CHANGE: values.get("tone", "")}
            for column, cells in self._columns:
                value, others = values[column.key], map(values.get, column.also)
                text = "" if value is None else column.format(value, *others)
                line.append(self.theme.text(_cell(column, text, cells), tones.get(column.kind, "")))
            self._texts[row, is_open] = [*line, Segment(" ")]
        return self._texts[row, is_open]

    def _draw_bars(self, rows: list[Row]) -> None:
        sides = [
            paint.row_lines([row.track(side, run) for row in rows], self._look(side))
            for side, run in enumerate(self._runs_in_view)
        ]
        for row, *own in zip(rows, *sides, strict=True):
            self._lines[row] = [self._side_by_side(own)]

    def _row_line(self, number: int) -> Line:
        timeline, row = self.timeline, self.timeline.rows[number]
        line = [*self._row_text(row), *self._lines[row][0]]
        if number != timeline.cursor:
            return [Segment(" "), *line]
        return as_cursor_row([self.theme.text("▶", "accent"), *line], self.width, self.theme)

    def draw(self) -> list[Line]:
        self._lay_out()
        timeline, room = self.timeline, self._room
        if "first" not in self._lines:
            self._lines["first"] = [self._first_line()]
        lines = [
            *self._lines["first"],
            *(self._lane_line(*one) for one in self._lane_lines),
            self._titles(),
        ]
        if not timeline.rows:
            return [*lines, [self.theme.text(f" {timeline.tree.empty}", "muted")]]
        top = min(max(self._top, timeline.cursor - room + 1), timeline.cursor)
        self._top = max(min(top, len(timeline.rows) - room), 0)
        shown = timeline.rows[self._top : self._top + room]
        self._draw_bars([row for row in shown if row not in self._lines])
        return lines + [self._row_line(self._top + n) for n in range(len(shown))]

    def _place(self, x: int) -> tuple[int, int]:
        """Give the side that a column belongs to, and its cell there."""
        side = min(max(x - self._left, 0) // (self._side_cells + 1), len(self.timeline.sides) - 1)
        return side, x - self._left - side * (self._side_cells + 1)

    def _bar_at(self, side: int, track: Track | None, cell: int, line: int = 0) -> Mark | None:
        look = self._look(side)
        if not track or not 0 <= cell < look.cells:
            return None
        if track.kind is not TrackKind.LATENCY:
            bar = int(cell_contents([track], look.window, look.cells)[1][0, cell])
            return None if bar == NONE else Mark(side, track, bar)
        bars, x, y = paint.dots(track, look, self._dot_lines)
        bars = bars[(x == cell) & (y // 2 == line)]
        return Mark(side, track, int(bars[track.runs[bars].argmax()])) if len(bars) else None

    def _click_runs(self, x: int) -> None:
        caption, firsts, _ = self._run_columns()
        if 0 <= (column := x - len(caption)) < len(firsts):
            times_us = self.timeline.sides[0].scope.all_runs["dur_us"].to_numpy()
            first, last = np.append(firsts, len(times_us))[column : column + 2]
            self.timeline.go_to_run([int(first + times_us[first:last].argmax())])

    def _click_row(self, number: int, x: int, count: int) -> None:
        timeline, row = self.timeline, self.timeline.rows[number]
        is_on_arrow = x <= len(self._row_text(row)[0].text)
        if count > 1 and number == timeline.cursor and not is_on_arrow:
            self._on_choice()
            return
        timeline.step(number - timeline.cursor)
        if is_on_arrow:
            timeline.toggle()
        elif timeline.marks or not timeline.has_runs:  # a module's bars stand for the module
            side, cell = self._place(x)
            if mark := self._bar_at(side, row.track(side, timeline.runs_in_view[side]), cell):
                timeline.select(mark)

    def click(self, x: int, y: int, count: int) -> None:
        lanes = self._lane_lines
        if y == 0:
            self._click_runs(x)
        elif y <= len(lanes):
            (lane, line), (side, cell) = lanes[y - 1], self._place(x)
            if mark := self._bar_at(side, lane.tracks[side], cell, line):
                self.timeline.select(mark)
        elif 0 <= (number := y - len(lanes) - 2) < len(self.timeline.rows) - self._top:
            self._click_row(self._top + number, x, count)

    def wheel(self, x: int, steps: int) -> None:
        if x < self._left:
            self.timeline.step(steps * _WHEEL_ROWS)
        else:
            self.timeline.zoom(
                ZOOM_STEP ** (steps / 2), (self._place(x)[1] + 0.5) / self._side_cells
            )

    def drag(self, cells: int) -> None:
        self.timeline.pan(cells / self._side_cells)
