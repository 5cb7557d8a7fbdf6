"""What the profile and comparison screens share: tabs, a filter and a one-line prompt."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from textual import on
from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widget import Widget

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.tui.canvas import Hints
from ortview.tui.job import Job
from ortview.tui.key_list import described_keys
from ortview.tui.keys import in_order
from ortview.tui.prompt import Prompt
from ortview.tui.sheet import Place, SheetView
from ortview.tui.tab_bar import TabBar

RUNS_SYNTAX = "all, a phase, 7, -1, 2:10 or 0,3; nothing for the default"

_QUICK_S = 0.03
Result = TypeVar("Result")


class TabbedScreen(Screen[None]):
    TABS: ClassVar[tuple[str, ...]] = ()
    BINDINGS: ClassVar[list[BindingType]] = in_order(
        Binding("tab", "step_tab(1)", "Next tab"),
        Binding("shift+tab", "step_tab(-1)"),
        Binding("slash", "filter", "Filter"),
        Binding("ctrl+p", "command", "Search the commands"),
        Binding("escape", "back", "Back, or clear the filter"),
    )

    def __init__(self) -> None:
        super().__init__()
        self.tab = self.TABS[0]
        self.find = ""
        self.places: dict[str, Place] = {}
        self.sheet = SheetView()
        self.tab_bar = TabBar(self.tab_labels, lambda: self.tab)
        self.hint_line = Hints(self._all_hints)
        self._job: Job[Any] | None = None

    def show_tab(self) -> None:
        """Fill the current tab, and focus it."""
        raise NotImplementedError

    def hints(self) -> list[tuple[str, str]]:
        raise NotImplementedError

    def continue_from(self, partial: "TabbedScreen") -> None:
        """Show what the screen of a file's first runs showed."""
        self.tab, self.find = partial.tab, partial.find

    def tab_labels(self) -> dict[str, str]:
        return {tab: tab for tab in self.TABS}

    def _all_hints(self) -> list[tuple[str, str]]:
        if not self.find:
            return self.hints()
        return [("filter", f"{strings.head(self.find, 20)} (esc clears)"), *self.hints()]

    @property
    def is_prompting(self) -> bool:
        return self.hint_line.prompt is not None

    def update_tab(self) -> None:
        """Also closes the prompt."""
        self.hint_line.prompt = None
        self.show_tab()
        self.tab_bar.redraw()
        self.hint_line.redraw()

    def action_tab(self, name: str) -> None:
        self.tab = name
        self.update_tab()

    def action_step_tab(self, step: int) -> None:
        self.action_tab(self.TABS[(self.TABS.index(self.tab) + step) % len(self.TABS)])

    @on(TabBar.Picked)
    def _tab_clicked(self, event: TabBar.Picked) -> None:
        self.action_tab(event.tab)

    def ask(self, label: str, example: str, answer: Callable[[str], None]) -> None:
        """If `answer` raises an OrtviewError, the prompt stays open."""
        self._open(Prompt(label, lambda text: "" if text else example, answer))

    def _open(self, prompt: Prompt) -> None:
        self.hint_line.prompt = prompt
        self.hint_line.redraw()

    def action_filter(self) -> None:
        example = "words from a name, op, provider or module"
        self._open(
            Prompt("filter", lambda text: "" if text else example, self._filter, self.find, True)
        )

    def _filter(self, text: str) -> None:
        if text != self.find:
            self.set_filter(text)
            self.show_tab()

    def action_command(self) -> None:
        def matching(text: str) -> list[tuple[Widget | App[Any], str, Binding]]:
            words = text.lower().split()
            found = described_keys(self)
            return [one for one in found if all(w in one[2].description.lower() for w in words)]

        def hint(text: str) -> str:
            found = [f"{binding.description} ({keys})" for _, keys, binding in matching(text)]
            return " · ".join(found) or "no such command"

        def run(text: str) -> None:
            for owner, _, binding in matching(text)[:1] if text.strip() else ():
                self.call_next(owner.run_action, binding.action)

        self._open(Prompt("command", hint, run))

    def type_in_prompt(self, key: str, typed: str | None) -> None:
        prompt = self.hint_line.prompt
        if prompt is None:
            return
        if key == "escape":
            self.action_back()
            return
        if typed:
            prompt.insert(typed)
        else:
            prompt.edit(key)
        try:
            if key == "enter" or prompt.is_live:
                prompt.submit(prompt.text)
        except OrtviewError as error:
            self.notify(strings.visible(str(error)), severity="error", markup=False)
        else:
            if key == "enter":
                self.update_tab()
        self.hint_line.redraw()

    def in_background(
        self, status: str, work: Callable[[], Result], then: Callable[[Result], None]
    ) -> None:
        """Keys keep working meanwhile. Later work makes this work's result unwanted."""
        self.hint_line.status = status
        self.hint_line.redraw()

        def finish(job: Job[Result]) -> None:
            if job is self._job:
                self._job, self.hint_line.status = None, ""
                self.hint_line.redraw()
                then(job.result())

        self._job = job = Job(work)
        if job.wait(_QUICK_S):
            finish(job)
        else:
            job.when_done(lambda: self.call_later(finish, job))

    @property
    def is_working(self) -> bool:
        return self._job is not None

    def set_filter(self, text: str) -> None:
        self.find = text
        for place in self.places.values():
            place.cursor, place.top = -1, 0
        self.sheet.scroll_to(y=0, animate=False, immediate=True)

    def action_back(self) -> None:
        prompt = self.hint_line.prompt
        clears_filter = prompt.is_live if prompt else bool(self.find)
        if clears_filter:
            self.set_filter("")
        elif not self.is_prompting and len(self.app.screen_stack) > 2:
            self.app.pop_screen()
            return
        self.update_tab()
