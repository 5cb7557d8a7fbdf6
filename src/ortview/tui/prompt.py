"""A line to type in, in place of the hints. It takes each key at once, so that none typed after
Enter can land in it."""

from collections.abc import Callable
from dataclasses import dataclass

from rich.segment import Segment
from rich.style import Style

from ortview.core import strings
from ortview.render.cells import Line, Theme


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
