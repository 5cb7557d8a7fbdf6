"""A row for each call in the window."""

from dataclasses import dataclass

import numpy as np
from rich.segment import Segment
from textual import events
from textual.message import Message

from ortview.analysis.budget import launching
from ortview.analysis.catalogue import catalogue
from ortview.core import units
from ortview.core.trace import Array
from ortview.ort import providers
from ortview.ort.labels import display_name
from ortview.render.cells import Line, Theme, as_cursor_row, fit
from ortview.timeline.navigator import Navigator
from ortview.timeline.window import Window, device_windows
from ortview.tui import paint
from ortview.tui.canvas import Canvas
from ortview.views import palette
from ortview.views.columns import node_label
from ortview.views.header import no_nodes

_TIME_CELLS = 8
_WIDE = 120
_WHEEL_ROWS = 3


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

    def draw(self, width: int, height: int, theme: Theme) -> list[Line]:
        navigator, trace = self._navigator, self._navigator.trace
        rows = navigator.rows()
        self._shown = self._visible(rows, max(height - 1, 1))
        times = {"dur_us": "host" if launching(navigator.scope) else "time"}
        times |= {"device_us": "device"} if len(trace.device) else {}
        name_cells = min(max(self._longest["name"] + 2, 16), width * 38 // 100)
        op_cells = min(self._longest["op"], 18) + 1 if width >= _WIDE else 0
        provider_cells = min(self._provider_cells, 9)
        cells = max(
            width - name_cells - op_cells - provider_cells - _TIME_CELLS * len(times) - 3, 4
        )
        title = f"─ {units.count(len(rows), 'call')} ".ljust(
            width - cells - _TIME_CELLS * len(times) - 1, "─"
        )
        title += "".join(f" {text}".rjust(_TIME_CELLS, "─") for text in times.values()) + " "
        lines = [
            [
                theme.text(
                    title + paint.axis_text(navigator.window, navigator.origin_us, cells, "─"),
                    "muted",
                )
            ]
        ]
        if not len(rows):
            return [*lines, [theme.text(f" {self._why_empty()}", "muted")]]
        calls = trace.calls.select("call", "node", "start_us", "dur_us", "device_us")[self._shown]
        nodes = catalogue(trace).select("name", "op", "provider", "part", "depth")[calls["node"]]
        on_device = device_windows(trace, self._shown) if len(trace.device) else {}
        for row in calls.hstack(nodes).iter_rows(named=True):
            colour, indent = palette.colour(row["part"]), " " * min(row["depth"], 4)
            span = Window(row["start_us"], row["start_us"] + row["dur_us"])
            bar = paint.span_line(span, navigator.window, cells, colour, theme)
            figures = [
                units.duration(row[key] if key == "dur_us" else row[key] or None) for key in times
            ]
            line = [
                theme.text("▶" if row["call"] == navigator.cursor else " ", "accent"),
                Segment(
                    indent + fit(node_label(row), name_cells - len(indent), keep_end=True) + " "
                ),
                theme.text(
                    fit(display_name(row["op"]), op_cells - 1) + " " * bool(op_cells), "muted"
                ),
                theme.text(
                    fit(providers.short(row["provider"]), provider_cells),
                    palette.legible(colour, theme.dark),
                ),
                Segment("".join(text.rjust(_TIME_CELLS) for text in figures) + " "),
                *paint.with_device_work(
                    bar, on_device.get(row["call"]), navigator.window, cells, colour, theme
                ),
            ]
            if row["call"] == navigator.cursor:
                line = as_cursor_row(line, width, theme)
            lines.append(line)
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
