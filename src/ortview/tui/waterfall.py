"""A row for each call in the window."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rich.segment import Segment
from textual import events
from textual.message import Message

from ortview.analysis.budget import launching
from ortview.analysis.catalogue import Node, catalogue
from ortview.core import units
from ortview.core.rows import typed_rows
from ortview.core.trace import Array, Call
from ortview.ort import providers
from ortview.ort.labels import display_name
from ortview.render.cells import Line, Theme, as_cursor_row, fit
from ortview.timeline.navigator import Navigator
from ortview.timeline.places import device_windows
from ortview.timeline.viewport import Window
from ortview.tui import paint
from ortview.tui.canvas import Canvas
from ortview.views import palette
from ortview.views.columns import node_label
from ortview.views.header import no_nodes

_TIME_CELLS = 8
_WIDE = 120
_WHEEL_ROWS = 3


class _Widths(NamedTuple):
    name: int
    op: int  # with its gap; 0 where there is no room for it
    provider: int
    bars: int


class Waterfall(Canvas):
    @dataclass
    class Picked(Message):
        call: int

    @dataclass
    class Scrolled(Message):
        rows: int

    def __init__(self, navigator: Navigator) -> None:
        super().__init__()
        self._navigator = navigator
        self._shown: Array = np.empty(0, int)
        nodes = navigator.trace.nodes
        self._longest = {
            key: int(nodes[key].str.len_chars().to_numpy().max(initial=0)) for key in ("name", "op")
        }
        self._provider_cells = max(
            (len(providers.short(name)) for name in nodes["provider"].unique()), default=3
        )

    def _visible(self, rows: Array, room: int) -> Array:
        """Scroll only as far as it takes to show the cursor; after a jump, centre it."""
        cursor = int(np.searchsorted(rows, rows.dtype.type(self._navigator.cursor)))
        top = (
            int(np.searchsorted(rows, rows.dtype.type(self._shown[0])))
            if len(self._shown)
            else -2 * room
        )
        if not top - 2 <= cursor <= top + room + 1:
            top = cursor - room // 2
        margin = min(1, (room - 1) // 2)
        top = min(max(top, cursor - room + 1 + margin), cursor - margin, len(rows) - room)
        return rows[max(top, 0) : max(top, 0) + room]

    def _time_titles(self) -> list[str]:
        titles = ["host" if launching(self._navigator.scope) else "time"]
        if len(self._navigator.trace.device):
            titles.append("device")
        return titles

    def _widths(self, width: int) -> _Widths:
        name = min(max(self._longest["name"] + 2, 16), width * 38 // 100)
        op = min(self._longest["op"], 18) + 1 if width >= _WIDE else 0
        provider = min(self._provider_cells, 9)
        times = _TIME_CELLS * len(self._time_titles())
        return _Widths(name, op, provider, max(width - name - op - provider - times - 3, 4))

    def _title(self, calls: int, width: int, widths: _Widths) -> str:
        navigator = self._navigator
        times = "".join(f" {title}".rjust(_TIME_CELLS, "─") for title in self._time_titles())
        count = f"─ {units.count(calls, 'call')} ".ljust(width - widths.bars - len(times) - 1, "─")
        axis = paint.axis_text(navigator.window, navigator.origin_us, widths.bars, "─")
        return f"{count}{times} {axis}"

    def _row(
        self, call: Call, node: Node, on_device: Window | None, widths: _Widths, theme: Theme
    ) -> Line:
        window, colour = self._navigator.window, palette.colour(node.part)
        indent = " " * min(node.depth, 4)
        name = fit(
            node_label(node.name, node.op, node.node), widths.name - len(indent), keep_end=True
        )
        times = [units.duration(call.dur_us)]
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
        return [
            *line,
            theme.text(
                fit(providers.short(node.provider), widths.provider),
                palette.legible(colour, theme.dark),
            ),
            Segment("".join(text.rjust(_TIME_CELLS) for text in times) + " "),
            *paint.with_device_work(bar, on_device, window, widths.bars, colour, theme),
        ]

    def draw(self, width: int, height: int, theme: Theme) -> list[Line]:
        trace, rows, widths = self._navigator.trace, self._navigator.rows(), self._widths(width)
        self._shown = self._visible(rows, max(height - 1, 1))
        lines = [[theme.text(self._title(len(rows), width, widths), "muted")]]
        if not len(rows):
            return [*lines, [theme.text(f" {self._why_empty()}", "muted")]]
        calls = typed_rows(trace.calls[self._shown], Call)
        nodes = typed_rows(catalogue(trace)[[call.node for call in calls]], Node)
        on_device = device_windows(trace, self._shown) if len(trace.device) else {}
        for call, node in zip(calls, nodes, strict=True):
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

    def on_click(self, event: events.Click) -> None:
        if 0 < event.y <= len(self._shown):
            self.post_message(self.Picked(int(self._shown[event.y - 1])))

    def on_mouse_scroll_up(self) -> None:
        self.post_message(self.Scrolled(-_WHEEL_ROWS))

    def on_mouse_scroll_down(self) -> None:
        self.post_message(self.Scrolled(_WHEEL_ROWS))
