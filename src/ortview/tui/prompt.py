"""A line to type in, in place of the hints. It is mounted on first use, to keep start-up short."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Input, Static

Listener = Callable[[str], None]


class Prompt(Horizontal):
    def __init__(
        self, label: str, example: str, value: str, on_change: Listener | None, on_submit: Listener
    ) -> None:
        super().__init__()
        self._label, self._on_change, self._on_submit = label, on_change, on_submit
        self._field = Input(value, example, compact=True, select_on_focus=False)
        self._field.cursor_blink = False
        self._field.cursor_position = len(value)

    def compose(self) -> ComposeResult:
        yield Static(f"{self._label} ", markup=False)
        yield self._field

    def on_mount(self) -> None:
        self.screen.set_focus(self._field)

    def on_input_changed(self) -> None:
        if self._on_change:
            self._on_change(self._field.value)

    def on_input_submitted(self) -> None:
        self._on_submit(self._field.value)
