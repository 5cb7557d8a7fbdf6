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

_HEADER_LINES = 4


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


def _cut(lines: list[Line], most: int, theme: Theme) -> list[Line]:
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], [*lines[most - 1], theme.text(" …", "muted")]]


class BlockPane(Pane):
    """Blocks, cut to the room that there is. They are laid out again only after a change."""

    def __init__(self) -> None:
        self._blocks: Callable[[], list[Block]] = list
        self._key: tuple[int, Theme] | None = None
        self._lines: list[Line] = []

    def show(self, blocks: Callable[[], list[Block]]) -> None:
        """Take a function, since a later key may replace the blocks before they are drawn."""
        self._blocks, self._key = blocks, None

    def _laid_out(self, width: int, theme: Theme) -> list[Line]:
        return Sheet(self._blocks(), width, theme).lines()

    def lines(self, width: int, theme: Theme) -> list[Line]:
        if self._key != (width, theme):
            self._key, self._lines = (width, theme), self._laid_out(width, theme)
        return self._lines

    def draw(self) -> list[Line]:
        return _cut(self.lines(self.width, self.theme), self.height, self.theme)


class HeaderPane(BlockPane):
    """Each block gets one line, and the first paragraphs get the lines that are left."""

    def _laid_out(self, width: int, theme: Theme) -> list[Line]:
        blocks = self._blocks()
        spare = _HEADER_LINES - len(blocks)
        lines: list[Line] = []
        for part in Sheet(blocks, width, theme, is_tight=True).sections:
            own = part.content if isinstance(part.content, list) else []
            if part.block is not None:  # bars already have one line each
                own = _cut(own, 1 + max(spare, 0), theme)
                spare -= len(own) - 1
            lines += own
        return lines


class RulePane(Pane):
    margins = (0, 0)
    title = ""

    def draw(self) -> list[Line]:
        faded, title = self.theme.shade("faded"), f" {self.title} " if self.title else ""
        rest = "─" * (self.width - len(title) - 1)
        return [
            [
                self.theme.text("─", faded),
                self.theme.text(title, "muted"),
                self.theme.text(rest, faded),
            ]
        ]


class TabBar(Pane):
    margins, background = (0, 0), "panel"

    def __init__(self, choose: Callable[[str], None]) -> None:
        self.labels: dict[str, str] = {}  # by tab
        self.active = ""
        self.thin: set[str] = set()  # the tabs that have little to say
        self._choose = choose

    def _texts(self) -> dict[str, str]:
        """Write the tabs' titles, with each tab's key where there is room."""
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
                Segment(text, chosen)
                if tab == self.active
                else theme.text(text, theme.shade("dimmed") if tab in self.thin else "")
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
