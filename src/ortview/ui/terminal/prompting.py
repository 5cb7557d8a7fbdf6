"""A screen that can ask for a line of text, list its keys, and do slow work in the background."""

from collections.abc import Callable
from typing import Any, TypeVar

from textual.app import ComposeResult
from textual.containers import Container

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.render.blocks import Block, Heading, Phrases, Span, muted
from ortview.render.cells import Theme
from ortview.ui.terminal.frame import FrameScreen, Key, Layout
from ortview.ui.terminal.loading import BackgroundTask
from ortview.ui.terminal.panes import Hints, Prompt
from ortview.ui.terminal.sheet import SheetPane
from ortview.views.filtering import text_passes

_KEY_NAMES = {
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "plus": "+",
    "equals_sign": "=",
    "minus": "-",
    "comma": ",",
    "full_stop": ".",
    "slash": "/",
    "question_mark": "?",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "escape": "esc",
    "pagedown": "pgdn",
    "pageup": "pgup",
}
_MOUSE = "Click to select, or on a column to sort. On tracks, scroll to zoom and drag to pan."
_QUICK_S = 0.03
Result = TypeVar("Result")


def described(groups: dict[str, list[Key]]) -> list[tuple[str, str, Key]]:
    """Give each key with its group and its written names, without those that an earlier key has."""
    taken: set[str] = set()
    entries = []
    for title, keys in groups.items():
        for key in keys:
            names = [name for name in key.names.split(",") if name not in taken]
            taken.update(names)
            if names and key.description:
                entries.append((title, " ".join(_KEY_NAMES.get(n, n) for n in names), key))
    return entries


def key_list(groups: dict[str, list[Key]]) -> list[Block]:
    entries = described(groups)
    key_cells = max(len(names) for _, names, _ in entries)
    text_cells = max(len(key.description) for _, _, key in entries)
    blocks: list[Block] = []
    for title in groups:
        items = [
            [Span(names.rjust(key_cells), "code"), Span(f" {key.description.ljust(text_cells)}")]
            for group, names, key in entries
            if group == title
        ]
        if items:
            blocks += [Heading(title), Phrases(items, is_grid=True)]
    return [*blocks, Heading("Mouse"), muted(_MOUSE)]


class Popup(FrameScreen):
    def __init__(self, blocks: list[Block]) -> None:
        super().__init__()
        self._sheet, self._box = SheetPane(), Container(self.frame)
        self._sheet.show(blocks)
        self._box.border_subtitle = "esc closes"

    def compose(self) -> ComposeResult:
        yield self._box

    def panes(self, width: int, height: int, theme: Theme) -> Layout:
        self._sheet.width, self._sheet.theme = width, theme
        self._box.styles.height = self._sheet.sheet.height + 2
        return [(self._sheet, height)]

    def key_groups(self) -> dict[str, list[Key]]:
        close = Key("escape,enter,q,question_mark", "", self.app.pop_screen)
        return {"": [close, *self._sheet.keys()]}


class PromptingScreen(FrameScreen):
    def __init__(self) -> None:
        super().__init__()
        self.hint_line = Hints(self.hints)
        self._task_in_progress: BackgroundTask[Any] | None = None

    def hints(self) -> list[tuple[str, str]]:
        raise NotImplementedError

    @property
    def is_prompting(self) -> bool:
        return self.hint_line.prompt is not None

    @property
    def is_working(self) -> bool:
        return self._task_in_progress is not None

    def press(self, name: str, typed: str | None) -> bool:
        """Handle a key. After an OrtviewError, a prompt stays open."""
        try:
            if self.hint_line.prompt is None:
                return super().press(name, typed)
            self._type(self.hint_line.prompt, name, typed)
        except OrtviewError as error:
            self.notify(strings.visible(str(error)), severity="error", markup=False)
        self.frame.redraw()
        return True

    def _type(self, prompt: Prompt, name: str, typed: str | None) -> None:
        if typed:
            prompt.insert(typed)
        else:
            prompt.edit(name)
        if name == "enter" or prompt.is_live:
            prompt.submit("" if name == "escape" else prompt.text)
        if name in ("enter", "escape") and self.hint_line.prompt is prompt:
            self.hint_line.prompt = None

    def ask(self, label: str, example: str, answer: Callable[[str], None]) -> None:
        self.hint_line.prompt = Prompt(label, lambda text: "" if text else example, answer)

    def search_commands(self) -> None:
        def matching(text: str) -> list[tuple[str, str, Any]]:
            entries = described(self.key_groups())
            return [one for one in entries if text_passes(one[2].description, text)]

        def hint(text: str) -> str:
            commands = [f"{key.description} ({names})" for _, names, key in matching(text)]
            return " · ".join(commands) or "no such command"

        def run(text: str) -> None:
            for _, _, key in matching(text)[:1] if text.strip() else ():
                key.action()

        self.hint_line.prompt = Prompt("command", hint, run)

    def in_background(
        self, status: str, work: Callable[[], Result], then: Callable[[Result], object]
    ) -> None:
        """Later work makes this work's result unwanted."""
        self.hint_line.status = status

        def finish(task: BackgroundTask[Result]) -> None:
            if task is self._task_in_progress:
                self._task_in_progress, self.hint_line.status = None, ""
                then(task.result())
                self.frame.redraw()

        self._task_in_progress = task = BackgroundTask(work)
        if task.wait(_QUICK_S):
            finish(task)
        else:
            task.when_done(lambda: self.call_later(finish, task))
