"""A column for each run, as tall as it was slow."""

import numpy as np
from rich.segment import Segment
from rich.style import Style

from ortview.analysis.profile.latency import latency
from ortview.analysis.timeline.navigator import Navigator
from ortview.core.statistics import stretch_maxima
from ortview.core.trace import Array
from ortview.render import palette
from ortview.render.cells import Line, fit
from ortview.ui.terminal.frame import Pane
from ortview.ui.terminal.paint import gutter
from ortview.ui.terminal.timeline_pane import GUTTER
from ortview.views.profile.header import run_caption

_CAPTION_CELLS = 31
_WIDEST_RUN = 3
# A slow first run would otherwise flatten the rest.
_TALLEST = 2


class RunStrip(Pane):
    def __init__(self, navigator: Navigator) -> None:
        self._navigator = navigator

    def _columns(self, width: int) -> tuple[Array, Array, int]:
        """Each column's first run and its longest latency, and a column's width."""
        dur_us, cells = (
            self._navigator.trace.runs["dur_us"].to_numpy(),
            max(width - GUTTER - _CAPTION_CELLS, 4),
        )
        return *stretch_maxima(dur_us, cells), min(
            max(cells // max(len(dur_us), 1), 1), _WIDEST_RUN
        )

    def draw(self) -> list[Line]:
        width, height, theme = self.width, self.height, self.theme
        scope, run, timing = (
            self._navigator.scope,
            self._navigator.run,
            latency(self._navigator.scope),
        )
        if run is None or timing is None:
            return [[gutter("runs", GUTTER, theme), theme.text("none", "muted")]]
        firsts, values, each = self._columns(width)
        current = int(np.searchsorted(firsts, run, "right")) - 1
        styles = [
            theme.style(palette.BY_PHASE[phase]) for phase in scope.all_runs["phase"].gather(firsts)
        ]
        styles[current] = theme.style(theme.shade("mark")) + Style(underline=not theme.colour)
        top_us = min(float(values.max()), _TALLEST * timing.p95_us)
        lines = []
        bar_cells = max(each - 1, 1)
        for row, text in enumerate(palette.columns(values, top_us, height), 1):
            cells = [
                Segment((glyph * bar_cells).ljust(each), style)
                for glyph, style in zip(text, styles, strict=True)
            ]
            title, caption = ("runs", run_caption(scope, run)) if row == height else ("", "")
            caption = "  " + fit(caption, _CAPTION_CELLS - 2)
            lines.append(
                [gutter(title, GUTTER, theme), *Segment.simplify(cells), theme.text(caption)]
            )
        return lines

    def click(self, x: int, y: int, count: int) -> None:
        firsts, _, each = self._columns(self.width)
        column, dur_us = (x - GUTTER) // each, self._navigator.trace.runs["dur_us"].to_numpy()
        if 0 <= column < len(firsts):
            first, last = np.append(firsts, len(dur_us))[column : column + 2]
            self._navigator.go_to(int(first + dur_us[first:last].argmax()))
