"""One line of tabs. Textual's own take two, and a tenth of a second to mount."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from rich.segment import Segment
from textual import events
from textual.message import Message

from ortview.render.cells import Line, Theme, solid
from ortview.tui.canvas import Canvas
from ortview.views import palette


class TabBar(Canvas):
    @dataclass
    class Picked(Message):
        tab: str

    def __init__(self, labels: Callable[[], dict[str, str]], active: Callable[[], str]) -> None:
        super().__init__()
        self._labels, self._active = labels, active

    def _texts(self, width: int) -> dict[str, str]:
        """With each tab's key, where there is room."""
        labels = self._labels()
        keyed = {tab: f" {n} {label} " for n, (tab, label) in enumerate(labels.items(), 1)}
        plain = {tab: f" {label} " for tab, label in labels.items()}
        tight = {tab: text.rstrip() for tab, text in keyed.items()}
        return next((own for own in (keyed, tight) if len("".join(own.values())) <= width), plain)

    def draw(self, width: int, height: int, theme: Theme) -> list[Line]:
        chosen = solid(palette.BY_TONE["accent"].on(theme.dark), theme.shade("background"))
        texts = self._texts(width).items()
        return [
            [
                Segment(text, chosen) if tab == self._active() else theme.text(text, "muted")
                for tab, text in texts
            ]
        ]

    def on_click(self, event: events.Click) -> None:
        texts = self._texts(self.size.width)
        for tab, end in zip(texts, accumulate(map(len, texts.values())), strict=True):
            if event.x < end:
                self.post_message(self.Picked(tab))
                return
