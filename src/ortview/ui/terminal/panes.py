"""The small panes: text, a rule, the tabs, the hints and the line to type in."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from rich.segment import Segment
from rich.style import Style

from ortview.core import strings
from ortview.render import palette
from ortview.render.blocks import Block
from ortview.render.cells import Line, Theme, solid
from ortview.render.console import Sheet
from ortview.ui.terminal.frame import Pane


@dataclass
class Prompt:
    label: str
    hint: Callable[[str], str]  # what to show after a text
    submit: Callable[[str], None]
    text: str = ""
    is_live: bool = False  # it is submitted at every change
    from_end: int = 0  # the cursor's place

    def _split(self) -> tuple[str, str]:
        at = len(self.text) - self.from_end
        return self.text[:at], self.text[at:]

    def insert(self, typed: str) -> None:
        before, after = self._split()
        self.text = before + typed + after

    def edit(self, key: str) -> None:
        before, after = self._split()
        match key:
            case "backspace":
                before = before[:-1]
            case "delete":
                after = after[1:]
            case "ctrl+u":
                before = ""
            case "ctrl+w":
                before = before.rstrip().rpartition(" ")[0]
            case "left":
                before, after = before[:-1], before[-1:] + after
            case "right":
                before, after = before + after[:1], after[1:]
            case "home" | "ctrl+a":
                before, after = "", before + after
            case "end" | "ctrl+e":
                before, after = before + after, ""
        self.text, self.from_end = before + after, len(after)

    def line(self, cells: int, theme: Theme) -> Line:
        before, after = self._split()
        return [
            theme.text(f"{self.label} ", "accent"),
            theme.text(strings.tail(before, max(cells - len(self.label) - 3, 2))),
            Segment(strings.visible(after[:1]) or " ", Style(reverse=True)),
            theme.text(after[1:]),
            theme.text(f" {self.hint(self.text)}", "muted"),
        ]


class BlockPane(Pane):
    """Blocks, cut to the room that there is. They are laid out again only after a change."""

    def __init__(self) -> None:
        self._blocks: Callable[[], list[Block]] = list
        self._key: tuple[int, Theme, bool] | None = None
        self._lines: list[Line] = []

    def show(self, blocks: list[Block]) -> None:
        self.show_later(lambda: blocks)

    def show_later(self, blocks: Callable[[], list[Block]]) -> None:
        """For blocks that a later key may replace before they are drawn."""
        self._blocks, self._key = blocks, None

    def lines(self, width: int, theme: Theme, is_tight: bool) -> list[Line]:
        if self._key != (width, theme, is_tight):
            self._key = width, theme, is_tight
            self._lines = Sheet(self._blocks(), width, theme, is_tight).lines()
        return self._lines

    def draw(self) -> list[Line]:
        lines = self.lines(self.width, self.theme, self._key is not None and self._key[2])
        if len(lines) <= self.height:
            return lines
        return [
            *lines[: self.height - 1],
            [*lines[self.height - 1], self.theme.text(" …", "muted")],
        ]


class RulePane(Pane):
    margins = (0, 0)

    def draw(self) -> list[Line]:
        return [[self.theme.text("─" * self.width, self.theme.shade("faded"))]]


class TabBar(Pane):
    margins, background = (0, 0), "panel"

    def __init__(self, choose: Callable[[str], None]) -> None:
        self.labels: dict[str, str] = {}  # by tab
        self.active = ""
        self._choose = choose

    def _texts(self) -> dict[str, str]:
        """With each tab's key, where there is room."""
        keyed = {tab: f" {n} {label} " for n, (tab, label) in enumerate(self.labels.items(), 1)}
        plain = {tab: f" {label} " for tab, label in self.labels.items()}
        tight = {tab: text.rstrip() for tab, text in keyed.items()}
        fitting = (texts for texts in (keyed, tight) if len("".join(texts.values())) <= self.width)
        return next(fitting, plain)

    def draw(self) -> list[Line]:
        theme = self.theme
        chosen = solid(palette.BY_TONE["accent"].on(theme.dark), theme.shade("background"))
        return [
            [
                Segment(text, chosen) if tab == self.active else theme.text(text, "muted")
                for tab, text in self._texts().items()
            ]
        ]

    def click(self, x: int, y: int, count: int) -> None:
        texts = self._texts()
        for tab, end in zip(texts, accumulate(map(len, texts.values())), strict=True):
            if x < end:
                self._choose(tab)
                return


class Hints(Pane):
    """The most useful keys, as many as fit. The last two always show."""

    background = "panel"

    def __init__(self, hints: Callable[[], list[tuple[str, str]]]) -> None:
        self._hints = hints
        self.prompt: Prompt | None = None
        self.status = ""  # what is being worked out

    def draw(self) -> list[Line]:
        theme = self.theme
        if self.prompt:
            return [self.prompt.line(self.width, theme)]
        lead = [(f"{self.status}…", "")] if self.status else []
        hints = [*lead, *self._hints(), ("?", "help"), ("q", "quit")]
        while len(hints) > 2 and sum(len(key + what) + 3 for key, what in hints) - 2 > self.width:
            del hints[-3]
        line: Line = []
        for key, what in hints:
            line += [theme.text(key, "accent"), theme.text(f" {what}  ", "muted")]
        return [Segment.adjust_line_length(line, self.width)]
