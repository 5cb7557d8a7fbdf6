"""Blocks in a box over the screen, and the list of keys that is shown in one."""

from collections.abc import Iterator
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen, Screen
from textual.widget import Widget

from ortview.tui.sheet import SheetView
from ortview.views.blocks import Block, Heading, Phrases, Span, muted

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


class Popup(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,enter,q,question_mark", "dismiss", priority=True)
    ]

    def __init__(self, blocks: list[Block]) -> None:
        super().__init__()
        self._blocks = blocks

    def compose(self) -> ComposeResult:
        yield SheetView()

    def on_mount(self) -> None:
        view = self.query_one(SheetView)
        view.border_subtitle = "esc closes"
        view.show(self._blocks)

    def on_resize(self) -> None:
        self.call_after_refresh(self._fit)

    def _fit(self) -> None:
        view = self.query_one(SheetView)
        view.styles.height = view.sheet.height + 2


def described_keys(screen: Screen[Any]) -> Iterator[tuple[Widget | App[Any], str, Binding]]:
    """The keys that work now, each with the widget that handles it."""
    owners: list[Widget | App[Any]] = [*filter(None, [screen.focused]), screen, screen.app]
    for owner in owners:
        for kind in type(owner).__mro__:
            for binding in (
                vars(kind).get("BINDINGS", ()) if kind.__module__.startswith("ortview") else ()
            ):
                if binding.description:
                    yield (
                        owner,
                        " ".join(_KEY_NAMES.get(key, key) for key in binding.key.split(",")),
                        binding,
                    )


def key_list(screen: Screen[Any]) -> list[Block]:
    found = [
        (owner is screen.focused, keys, binding.description)
        for owner, keys, binding in described_keys(screen)
    ]
    key_cells, text_cells = (max(len(entry[column]) for entry in found) for column in (1, 2))  # type: ignore[arg-type]
    blocks: list[Block] = []
    for title, is_local in (("Keys here", True), ("Keys everywhere", False)):
        items = [
            [Span(keys.rjust(key_cells), "code"), Span(f" {text.ljust(text_cells)}")]
            for local, keys, text in found
            if local == is_local
        ]
        blocks += [Heading(title), Phrases(items, is_grid=True)] if items else []
    return [*blocks, Heading("Mouse"), muted(_MOUSE)]
