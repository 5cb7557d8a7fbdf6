"""Blocks in a box over the screen."""

from textual.app import ComposeResult
from textual.containers import Container

from ortview.render.cells import Theme
from ortview.tui.frame import FrameScreen, Key, Layout
from ortview.tui.sheet import SheetPane
from ortview.views.blocks import Block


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
