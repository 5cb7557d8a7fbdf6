"""A row for each large call in the window, and one for each stretch of short ones."""

from typing import NamedTuple

import numpy as np
from rich.segment import Segment

from ortview.analysis.profile.budget import launching
from ortview.analysis.profile.catalogue import Node, ancestors, catalogue
from ortview.analysis.timeline.navigator import Navigator, time_before_us
from ortview.analysis.timeline.viewport import Window, call_window, device_windows
from ortview.core import units
from ortview.core.ort import providers
from ortview.core.ort.names import display_name
from ortview.core.trace import Array, Call, typed_rows
from ortview.render import palette
from ortview.render.cells import Line, Theme, as_cursor_row, fit
from ortview.ui.terminal import paint
from ortview.ui.terminal.frame import Pane
from ortview.views.profile.columns import node_label
from ortview.views.profile.header import no_nodes

_TIME_CELLS = 8
_WIDE = 96
_WHEEL_ROWS = 3
_LONGEST_FOLD = 0.12


class _Widths(NamedTuple):
    name: int
    op: int  # with its gap; 0 where there is no room for it
    provider: int
    times: int  # columns
    bars: int


class _Row(NamedTuple):
    call: int
    last: int  # of a fold; else the same


class Waterfall(Pane):
    margins = (0, 1)

    def __init__(self, navigator: Navigator) -> None:
        self._navigator = navigator
        self._shown: list[_Row] = []
        nodes = navigator.trace.nodes
        self._longest = {
            key: int(nodes[key].str.len_chars().to_numpy().max(initial=0)) for key in ("name", "op")
        }
        used = [providers.short(name) for name in nodes["provider"].unique()]
        # With one provider, the header has named it.
        self._provider_cells = max(map(len, used)) if len(used) > 1 else 0

    def _cuts(self, calls: Array, single: Array) -> Array:
        """Positions at which to begin a new fold, so that none spans much of the window."""
        window, start_us = (
            self._navigator.window,
            self._navigator.trace.calls["start_us"].to_numpy(),
        )
        step_us = max(int(window.span_us * _LONGEST_FOLD), 1)
        cuts = [0]
        for first, last in zip(
            np.append(0, single + 1), np.append(single, len(calls)) - 1, strict=True
        ):
            if first < last:
                from_us, to_us = (
                    max(start_us[calls[first]], int(window.start_us)),
                    start_us[calls[last]],
                )
                times_us = np.arange(from_us + step_us, to_us - step_us // 2, step_us)
                numbers = np.searchsorted(start_us, times_us).astype(calls.dtype)
                cuts += np.searchsorted(calls, numbers).tolist()
        return np.array(cuts)

    def _visible(self, calls: Array, room: int) -> list[_Row]:
        """Scroll only as far as it takes to show the cursor; after a jump, centre it."""
        single = self._navigator.unfolded()
        firsts = single
        if len(single) < len(calls):
            firsts = np.union1d(np.append(single, single + 1), self._cuts(calls, single))
            firsts = firsts[firsts < len(calls)]

        def row_of(call: int) -> int:
            return int(np.searchsorted(firsts, np.searchsorted(calls, calls.dtype.type(call))))

        cursor = row_of(self._navigator.cursor)
        top = row_of(self._shown[0].call) if self._shown else -2 * room
        if not top - 2 <= cursor <= top + room + 1:
            top = cursor - room // 2
        margin = min(1, (room - 1) // 2)
        top = max(min(max(top, cursor - room + 1 + margin), cursor - margin, len(firsts) - room), 0)
        edges = np.append(firsts[top : top + room + 1], len(calls))[: room + 1]
        return list(map(_Row, calls[edges[:-1]].tolist(), calls[edges[1:] - 1].tolist()))

    def _span(self, row: _Row) -> Window:
        first, last = (call_window(self._navigator.trace, call) for call in row)
        return Window(first.start_us, max(first.end_us, last.end_us))

    def _fold(self, row: _Row, widths: _Widths, theme: Theme) -> Line:
        navigator, span = self._navigator, self._span(row)
        # A fold may begin with a call that reaches into the window from long before.
        first, last = np.searchsorted(navigator.rows(), np.array(row, navigator.rows().dtype))
        count = int(last - first) + 1
        before_us = time_before_us(navigator.trace)
        time_us = before_us[row.last + 1] - before_us[row.last + 1 - count]
        modules = catalogue(navigator.trace)["module"]
        in_first, in_last = (ancestors(modules[int(navigator.node_of[call])]) for call in row)
        shared = [one for one, other in zip(in_first, in_last, strict=False) if one == other]
        is_in_one_run = len({navigator.trace.calls["run"][call] for call in row}) == 1
        where = f" in {shared[-1]}" if shared and is_in_one_run else ""
        title = fit(
            f" ⋯ {count:,} shorter calls{where}", widths.name + widths.op + widths.provider + 2
        )
        times = units.duration(time_us).rjust(_TIME_CELLS).ljust(_TIME_CELLS * widths.times)
        bar = paint.low_bar([], span, navigator.window, widths.bars, theme.shade("faded"), theme)
        return [theme.text(f"{title}{times} ", "muted"), *bar]

    def _time_titles(self) -> list[str]:
        titles = ["host" if launching(self._navigator.scope) else "time"]
        if len(self._navigator.trace.device):
            titles.append("device")
        return titles

    def _widths(self, width: int) -> _Widths:
        name = min(max(self._longest["name"] + 2, 16), width * 34 // 100)
        op = (
            min(self._longest["op"], 18, width // 7) + 1
            if width >= _WIDE or not self._provider_cells
            else 0
        )
        provider = min(self._provider_cells, 9)
        times = len(self._time_titles())
        bars = max(width - name - op - provider - _TIME_CELLS * times - 3, 4)
        return _Widths(name, op, provider, times, bars)

    def _title(self, calls: int, width: int, widths: _Widths) -> str:
        navigator = self._navigator
        times = "".join(f" {title}".rjust(_TIME_CELLS, "─") for title in self._time_titles())
        count = f"─ {units.count(calls, 'call')} ".ljust(width - widths.bars - len(times) - 1, "─")
        axis = paint.axis_text(navigator.window, navigator.origin_us, widths.bars, "─")
        return f"{count}{times} {axis}"

    def _row(
        self, call: Call, node: Node, on_device: Window | None, widths: _Widths, theme: Theme
    ) -> Line:
        window, colours = self._navigator.window, self._navigator.colours
        own = palette.colour(node.part)
        colour = own if colours is None else colours[node.node]
        indent = " " * min(node.depth, 4)
        name = fit(
            node_label(node.name, node.op, node.node), widths.name - len(indent), keep_end=True
        )
        times = [units.duration(call.self_us if node.basis else call.dur_us)]
        if len(self._navigator.trace.device):
            times.append(units.duration(call.device_us or None))
        line = [
            theme.text("▶" if call.call == self._navigator.cursor else " ", "accent"),
            Segment(f"{indent}{name} "),
        ]
        if widths.op:
            line.append(theme.text(fit(display_name(node.op), widths.op - 1) + " ", "muted"))
        span = Window(call.start_us, call.start_us + call.dur_us)
        bar = paint.span_line(span, window, widths.bars, colour, theme)
        if node.basis:
            bar = paint.hatched(bar)
        return [
            *line,
            theme.text(
                fit(providers.short(node.provider), widths.provider),
                palette.legible(own, theme.dark),
            ),
            Segment("".join(text.rjust(_TIME_CELLS) for text in times) + " "),
            *paint.low_bar(bar, on_device, window, widths.bars, colour, theme),
        ]

    def draw(self) -> list[Line]:
        width, height, theme = self.width, self.height, self.theme
        trace, rows, widths = self._navigator.trace, self._navigator.rows(), self._widths(width)
        self._navigator.room = max(height - 1, 1)
        self._shown = self._visible(rows, self._navigator.room) if len(rows) else []
        lines = [[theme.text(self._title(len(rows), width, widths), "muted")]]
        if not len(rows):
            return [*lines, [theme.text(f" {self._why_empty()}", "muted")]]
        firsts = np.array([row.call for row in self._shown])
        calls = typed_rows(trace.calls[firsts], Call)
        nodes = typed_rows(catalogue(trace)[[call.node for call in calls]], Node)
        on_device = device_windows(trace, firsts) if len(trace.device) else {}
        for row, call, node in zip(self._shown, calls, nodes, strict=True):
            if row.last != row.call:
                lines.append(self._fold(row, widths, theme))
                continue
            line = self._row(call, node, on_device.get(call.call), widths, theme)
            is_cursor = call.call == self._navigator.cursor
            lines.append(as_cursor_row(line, width, theme) if is_cursor else line)
        return lines

    def _why_empty(self) -> str:
        navigator = self._navigator
        if not len(navigator.trace.calls) and (reason := no_nodes(navigator.scope)):
            return reason.spans[0].text
        if navigator.wanted is not None:
            return "No call here matches the filter. Escape clears it."
        if navigator.run is not None and not navigator.trace.runs["calls"][navigator.run]:
            return "This run has no node events: it replays a captured graph."
        return "No call in this window. 0 shows the whole run."

    def click(self, x: int, y: int, count: int) -> None:
        if 0 < y <= len(self._shown):
            row = self._shown[y - 1]
            if row.last == row.call:
                self._navigator.point_at(row.call)
            else:
                self._navigator.show(self._span(row).around(1))

    def wheel(self, x: int, steps: int) -> None:
        self._navigator.step_row(steps * _WHEEL_ROWS)
