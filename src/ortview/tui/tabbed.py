"""What the profile and comparison screens share: tabs, a filter and a one-line prompt."""

from collections.abc import Callable
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Input, Label, Tab, Tabs

from ortview import names
from ortview.errors import OrtviewError
from ortview.tui.canvas import Hints
from ortview.tui.sheet import Place, SheetView

RUNS_SYNTAX = "all, a phase, 7, -1, 2:10 or 0,3; nothing for the default"


class TabbedScreen(Screen[None]):
    TABS: ClassVar[tuple[str, ...]] = ()
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "step_tab(1)", "Next tab", priority=True),
        Binding("shift+tab", "step_tab(-1)", priority=True),
        Binding("slash", "filter", "Filter"),
        Binding("escape", "back", "Back, or clear the filter"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.tab = self.TABS[0]
        self.find = ""
        self.sheet = SheetView()
        self.places: dict[str, Place] = {}
        self._answer: Callable[[str], None] | None = None  # None while the prompt is the filter's

    def show_tab(self) -> None:
        """Fill, and focus, the current tab."""
        raise NotImplementedError

    def hints(self) -> list[tuple[str, str]]:
        raise NotImplementedError

    def tab_bar(self, labels: dict[str, str] | None = None) -> Tabs:
        tabs = Tabs(*(Tab(Content((labels or {}).get(name, name)), id=name) for name in self.TABS))
        tabs.can_focus = False
        return tabs

    def bottom_line(self) -> ComposeResult:
        with Horizontal(id="prompt"):
            yield Label()
            yield Input(compact=True, select_on_focus=False)
        yield Hints(
            lambda: (
                [("filter", f"{names.head(self.find, 20)} (esc clears)")] * bool(self.find)
                + self.hints()
            )
        )

    @property
    def is_prompting(self) -> bool:
        return self.has_class("prompting")

    def update_tab(self) -> None:
        self.show_tab()
        self.query_one(Hints).redraw()

    def action_tab(self, name: str) -> None:
        self.tab = self.query_one(Tabs).active = name
        self._close_prompt()

    def action_step_tab(self, step: int) -> None:
        self.action_tab(self.TABS[(self.TABS.index(self.tab) + step) % len(self.TABS)])

    @on(Tabs.TabActivated)
    def _tab_clicked(self, event: Tabs.TabActivated) -> None:
        if event.tabs.active != self.tab:
            self.action_tab(event.tabs.active)

    def ask(
        self, label: str, example: str, answer: Callable[[str], None] | None, value: str = ""
    ) -> None:
        self._answer = answer
        self.add_class("prompting")
        self.query_one("#prompt Label", Label).update(f"{label} ")
        field = self.query_one(Input)
        with field.prevent(Input.Changed):
            field.placeholder, field.value, field.cursor_position = example, value, len(value)
        self.set_focus(field)

    def _close_prompt(self) -> None:
        self.remove_class("prompting")
        self.update_tab()

    def action_filter(self) -> None:
        self.ask("filter", "words from a name, op, provider or module", None, self.find)

    def set_filter(self, text: str) -> None:
        self.find = text
        for place in self.places.values():
            place.cursor, place.top = -1, 0
        self.sheet.scroll_to(y=0, animate=False, immediate=True)

    @on(Input.Changed)
    def _typed(self, event: Input.Changed) -> None:
        if self._answer is None and self.is_prompting and event.input.value != self.find:
            self.set_filter(event.input.value)
            self.update_tab()

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        try:
            if self._answer:
                self._answer(event.value)
        except OrtviewError as error:
            self.notify(names.visible(str(error)), severity="error", markup=False)
        else:
            self._close_prompt()

    def action_back(self) -> None:
        if self.is_prompting and self._answer:
            self._close_prompt()
        elif self.is_prompting or self.find:
            self.set_filter("")
            self._close_prompt()
        elif len(self.app.screen_stack) > 2:
            self.app.pop_screen()
