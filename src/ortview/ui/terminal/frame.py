"""One widget that draws a whole screen from panes, and repaints only the lines that changed.

Textual's layout and its queue of bindings would cost more than the drawing itself, so panes are
plain objects, and keys go straight to the screen.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.app import ComposeResult
from textual.geometry import Region
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.render.cells import Line, Theme, clipped, width_of

_FAR = 1_000_000_000  # more rows than any pane has


class Key(NamedTuple):
    names: str  # Textual's, separated by commas
    description: str  # empty for one that the help leaves out
    action: Callable[[], object]


def row_keys(move: Callable[[int], object], page: int) -> list[Key]:
    """Return the keys that move a cursor through rows, given the number of rows on a page."""
    return [
        Key("down,j", "Next row", lambda: move(1)),
        Key("up,k", "Previous row", lambda: move(-1)),
        Key("pagedown", "A page down", lambda: move(page)),
        Key("pageup", "A page up", lambda: move(-page)),
        Key("home", "First row", lambda: move(-_FAR)),
        Key("end", "Last row", lambda: move(_FAR)),
    ]


class Pane:
    """Some lines of the screen. The frame sets its size and theme before it draws."""

    margins = (1, 1)  # cells, left and right
    background = "background"
    width, height = 78, 1
    theme = Theme(dark=True)

    def draw(self) -> list[Line]:
        raise NotImplementedError

    def click(self, x: int, y: int, count: int) -> None:
        """Handle a click at a place within the pane. `count` is 2 for a double click."""

    def wheel(self, x: int, steps: int) -> None:
        """Positive steps are downwards."""

    def drag(self, cells: int) -> None:
        """Positive cells are leftwards."""


Layout = list[tuple[Pane, int]]  # from the top, each with its height


class _Drawn(NamedTuple):
    line: Line
    margins: tuple[int, int]
    style: Style


@lru_cache(maxsize=1024)
def _on(base: Style, style: Style | None) -> Style:
    return base + style


@cache
def _base_style(theme: Theme, background: str) -> Style:
    return Style(color=theme.shade("text"), bgcolor=theme.shade(background))


class Frame(Widget):
    def __init__(self, layout: Callable[[int, int, Theme], Layout]) -> None:
        super().__init__()
        self._lay_out = layout
        self._drawn: list[_Drawn] = []
        self._strips: list[Strip] = []
        self._drawn_width = 0
        self._is_stale = False
        self._dragged: Pane | None = None
        self._drag_x, self._has_moved = 0, False

    def place_panes(self) -> Layout:
        app = self.app
        width, height = self.size if self.size.width else app.size
        theme = Theme(dark=app.current_theme.dark, colour=not app.no_color)
        layout = self._lay_out(width, height, theme)
        for pane, lines in layout:
            pane.width, pane.height, pane.theme = max(width - sum(pane.margins), 1), lines, theme
        return layout

    def redraw(self) -> None:
        """Keys that are already waiting are all handled first, and then painted once."""
        if not self._is_stale and self.is_mounted:
            self._is_stale = True
            self.call_later(self.paint)

    def _strip(self, drawn: _Drawn, width: int) -> Strip:
        line, room = drawn.line, max(width - sum(drawn.margins), 1)
        if (used := width_of(line)) > room:
            line, used = clipped(line, room), room
        left, right = drawn.margins[0], max(width - used - drawn.margins[0], 0)
        # Textual pays for every segment several times over, so neighbours of one style are joined.
        segments, texts, current = [], [" " * left], None
        for text, style, _ in (*line, Segment(" " * right)):
            if style is not current and text:
                segments.append(Segment("".join(texts), _on(drawn.style, current)))
                texts, current = [], style
            texts.append(text)
        segments.append(Segment("".join(texts), _on(drawn.style, current)))
        strip = Strip(segments, left + used + right)
        # Every colour is already a true colour, so only a filter that removes them has work to do.
        for line_filter in self.get_line_filters() if self.app.no_color else ():
            strip = strip.apply_filter(line_filter, self.background_colors[1])
        return strip

    def paint(self) -> None:
        self._is_stale, width = False, self.size.width
        drawn: list[_Drawn] = []
        for pane, height in self.place_panes():
            theme, lines = pane.theme, pane.draw()[:height] if height else []
            style = _base_style(theme, pane.background)
            drawn += [_Drawn(line, pane.margins, style) for line in lines]
            drawn += [_Drawn([], pane.margins, style)] * (height - len(lines))
        if (width, len(drawn)) != (self._drawn_width, len(self._drawn)):
            self._strips = [self._strip(line, width) for line in drawn]
            self.refresh()
        else:
            changed = [y for y, line in enumerate(drawn) if line != self._drawn[y]]
            for y in changed:
                self._strips[y] = self._strip(drawn[y], width)
            if changed:
                self.refresh(*(Region(0, y, width, 1) for y in changed))
        self._drawn, self._drawn_width = drawn, width

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_width != self.size.width:
            self.paint()
        blank = Strip.blank(crop.width, self.rich_style)
        return [
            self._strips[y].crop(crop.x, crop.right) if y < len(self._strips) else blank
            for y in crop.line_range
        ]

    def on_resize(self) -> None:
        self.paint()

    def pane_at(self, x: int, y: int) -> tuple[Pane, int, int]:
        """Find the pane at a place on the screen, and give the place within that pane."""
        for pane, height in self.place_panes():
            if y < height:
                return pane, x - pane.margins[0], y
            y -= height
        return Pane(), 0, 0

    def on_click(self, event: events.Click) -> None:
        if not self._has_moved:
            pane, x, y = self.pane_at(event.x, event.y)
            try:
                pane.click(x, y, event.chain)
            except OrtviewError as error:
                self.notify(strings.visible(str(error)), severity="error", markup=False)
            self.redraw()

    def _wheel(self, event: events.MouseEvent, steps: int) -> None:
        event.stop()
        pane, x, _ = self.pane_at(event.x, event.y)
        pane.wheel(x, steps)
        self.redraw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event, -1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event, 1)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._dragged, self._drag_x, self._has_moved = (
            self.pane_at(event.x, event.y)[0],
            event.x,
            False,
        )

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._dragged and event.x != self._drag_x:
            self._dragged.drag(self._drag_x - event.x)
            self._drag_x, self._has_moved = event.x, True
            self.redraw()

    def on_mouse_up(self) -> None:
        self._dragged = None


class FrameScreen(Screen[None]):
    def __init__(self) -> None:
        super().__init__()
        self.frame = Frame(self.panes)

    def compose(self) -> ComposeResult:
        yield self.frame

    def panes(self, width: int, height: int, theme: Theme) -> Layout:
        raise NotImplementedError

    def key_groups(self) -> dict[str, list[Key]]:
        """List the keys, by the titles that they have in the help. The first match wins."""
        return {}

    def press(self, name: str, typed: str | None) -> bool:
        """Handle a key, and say whether it was one of this screen's. A paste has no name."""
        self.frame.place_panes()
        for key in (key for keys in self.key_groups().values() for key in keys):
            if name in key.names.split(","):
                key.action()
                self.frame.redraw()
                return True
        return False
