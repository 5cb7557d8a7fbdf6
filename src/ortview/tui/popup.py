"""Blocks in a box over the screen."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from ortview.tui.sheet import SheetView
from ortview.views.blocks import Block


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
