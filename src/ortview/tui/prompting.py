"""A screen that can ask for a line of text, and do slow work while its keys keep working."""

from collections.abc import Callable
from typing import Any, TypeVar

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.tui.background import BackgroundTask
from ortview.tui.frame import FrameScreen
from ortview.tui.key_list import described
from ortview.tui.panes import Hints
from ortview.tui.prompt import Prompt

_QUICK_S = 0.03
Result = TypeVar("Result")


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
        """After an OrtviewError, a prompt stays open."""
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
            words = text.lower().split()
            entries = described(self.key_groups())
            return [one for one in entries if all(w in one[2].description.lower() for w in words)]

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
