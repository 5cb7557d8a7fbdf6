"""What the profile and comparison screens share: tabs, a filter and a one-line prompt."""

from collections.abc import Callable
from typing import ClassVar

from textual import on
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widget import Widget

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.tui.canvas import Hints
from ortview.tui.sheet import Place, SheetView
from ortview.tui.tab_bar import TabBar

RUNS_SYNTAX = "all, a phase, 7, -1, 2:10 or 0,3; nothing for the default"


class TabbedScreen(Screen[None]):
    TABS: ClassVar[tuple[str, ...]] = ()
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "step_tab(1)", "Next tab", priority=True),
        Binding("shift+tab", "step_tab(-1)", priority=True),
        Binding("slash", "filter", "Filter", priority=True),
        Binding("escape", "back", "Back, or clear the filter"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.tab = self.TABS[0]
        self.find = ""
        self.places: dict[str, Place] = {}
        self.sheet = SheetView()
        self.tab_bar = TabBar(self.tab_labels, lambda: self.tab)
        self.hint_line = Hints(self._all_hints)
        self._prompt: Widget | None = None
        self._is_filtering = False

    def show_tab(self) -> None:
        """Fill the current tab, and focus it unless `is_prompting`."""
        raise NotImplementedError

    def hints(self) -> list[tuple[str, str]]:
        raise NotImplementedError

    def tab_labels(self) -> dict[str, str]:
        return {tab: tab for tab in self.TABS}

    def _all_hints(self) -> list[tuple[str, str]]:
        if not self.find:
            return self.hints()
        return [("filter", f"{strings.head(self.find, 20)} (esc clears)"), *self.hints()]

    @property
    def is_prompting(self) -> bool:
        return self._prompt is not None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Keys that open the prompt have priority, or text typed right after them would be taken
        for commands. Inside the prompt they are text themselves."""
        return not (self.is_prompting and action in ("filter", "choose_runs", "compare"))

    def update_tab(self) -> None:
        """Also closes the prompt."""
        if self._prompt is not None:
            self._prompt.remove()
        self._prompt, self._is_filtering, self.hint_line.display = None, False, True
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

    async def ask(
        self,
        label: str,
        example: str,
        answer: Callable[[str], None],
        value: str = "",
        is_live: bool = False,
    ) -> None:
        """If `answer` raises an OrtviewError, the prompt stays open."""
        from ortview.tui.prompt import Prompt

        def submit(text: str) -> None:
            try:
                answer(text)
            except OrtviewError as error:
                self.notify(strings.visible(str(error)), severity="error", markup=False)
            else:
                self.update_tab()

        if self._prompt is None:
            self._prompt = Prompt(label, example, value, answer if is_live else None, submit)
            self._is_filtering, self.hint_line.display = is_live, False
            await self.mount(self._prompt)

    async def action_filter(self) -> None:
        await self.ask(
            "filter",
            "words from a name, op, provider or module",
            self._filter,
            self.find,
            is_live=True,
        )

    def _filter(self, text: str) -> None:
        if text != self.find and self._is_filtering:
            self.set_filter(text)
            self.show_tab()

    def set_filter(self, text: str) -> None:
        self.find = text
        for place in self.places.values():
            place.cursor, place.top = -1, 0
        self.sheet.scroll_to(y=0, animate=False, immediate=True)

    def action_back(self) -> None:
        if self._is_filtering or (self.find and not self.is_prompting):
            self.set_filter("")
        elif not self.is_prompting and len(self.app.screen_stack) > 2:
            self.app.pop_screen()
            return
        self.update_tab()
