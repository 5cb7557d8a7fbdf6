"""Widgets that draw whole frames of ready-made lines."""

from collections.abc import Callable

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from ortview.render.cells import Line, Theme, clipped
from ortview.render.sheet import Sheet
from ortview.tui.prompt import Prompt
from ortview.views.blocks import Block

_SHORT_SCREEN = 34


def theme_of(widget: Widget) -> Theme:
    return Theme(dark=widget.app.current_theme.dark, colour=not widget.app.no_color)


def _strip(line: Line, cells: int, style: Style) -> Strip:
    # Textual pays for every segment several times over, so neighbours of one style are joined.
    line = clipped(list(Segment.simplify(line)), cells)
    return Strip(Segment.apply_style(line, style)).adjust_cell_length(cells, style)


class LineWidget(Widget):
    """Looks its style and size up once a frame. Doing so for each line costs more than the line."""

    _painter: Callable[[int], Strip] | None = None

    def line_source(self) -> Callable[[int], Line]:
        """A function from a screen line's number to its content, good for one frame."""
        raise NotImplementedError

    def render_lines(self, crop: Region) -> list[Strip]:
        self._painter = None
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if self._painter is None:
            line_at, style = self.line_source(), self.rich_style
            cells = self.scrollable_content_region.width
            self._painter = lambda y: _strip(line_at(y), cells, style)
        return self._painter(y)


class Canvas(LineWidget):
    """Keeps its frame until `redraw`, a resize or a change of theme."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._frame: list[Line] = []
        self._frame_key: tuple[Size, Theme] | None = None

    def draw(self, width: int, height: int, theme: Theme) -> list[Line]:
        raise NotImplementedError

    def redraw(self) -> None:
        self._frame_key = None
        self.refresh()

    def line_source(self) -> Callable[[int], Line]:
        size, theme = self.size, theme_of(self)
        if self._frame_key != (size, theme):
            self._frame, self._frame_key = self.draw(size.width, size.height, theme), (size, theme)
        return lambda y: self._frame[y] if y < len(self._frame) else []


class Panel(Canvas):
    """Blocks, cut to the room that there is."""

    def __init__(self, blocks: Callable[[], list[Block]], id: str) -> None:
        super().__init__(id)
        self._blocks = blocks

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self._sheet(width).height

    def _sheet(self, width: int) -> Sheet:
        return Sheet(self._blocks(), width, theme_of(self), self.app.size.height < _SHORT_SCREEN)

    def draw(self, width: int, height: int, theme: Theme) -> list[Line]:
        lines = self._sheet(width).lines()
        if 0 < height < len(lines):
            lines[height - 1] = [*lines[height - 1], theme.text(" …", "muted")]
        return lines

    def resize_to_fit(self) -> None:
        self.redraw()
        self.clear_cached_dimensions()
        self.refresh(layout=True)


class Hints(Canvas):
    """The most useful keys, as many as fit. The last two always show."""

    def __init__(self, hints: Callable[[], list[tuple[str, str]]]) -> None:
        super().__init__()
        self._hints = hints
        self.prompt: Prompt | None = None
        self.status = ""  # what is being worked out

    def draw(self, width: int, height: int, theme: Theme) -> list[Line]:
        if self.prompt:
            return [self.prompt.line(width, theme)]
        lead = [(f"{self.status}…", "")] if self.status else []
        hints = [*lead, *self._hints(), ("?", "help"), ("q", "quit")]
        while len(hints) > 2 and sum(len(key) + len(what) + 3 for key, what in hints) - 2 > width:
            del hints[-3]
        line = [
            (theme.text(key, "accent"), theme.text(f" {what}  ", "muted")) for key, what in hints
        ]
        return [Segment.adjust_line_length([segment for pair in line for segment in pair], width)]
