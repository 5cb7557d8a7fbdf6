"""The application: its themes, its global keys, and the way from a request to a screen."""

import os
import sys
from typing import Any, ClassVar

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import Theme

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.reader.folder import Entry
from ortview.tui.loading import REDRAW_S, Loader, LoadingScreen
from ortview.tui.messages import OpenComparison, OpenProfile
from ortview.tui.request import Request
from ortview.tui.tabbed import TabbedScreen
from ortview.views import palette

_GRACE_S = 0.5
# A small profile is ready by then, and a progress screen would only flash and delay it.
_WITHOUT_PROGRESS_S = 0.35


def _theme(name: str, dark: bool) -> Theme:
    accent = palette.BY_TONE["accent"].on(dark)
    background, foreground, panel = (
        palette.SCREEN[part].on(dark) for part in ("background", "text", "panel")
    )
    return Theme(
        name,
        accent,
        accent=accent,
        foreground=foreground,
        background=background,
        surface=background,
        panel=panel,
        dark=dark,
    )


class Viewer(App[OrtviewError]):
    CSS_PATH = "app.tcss"
    TITLE = "ortview"
    ALLOW_SELECT = False
    ENABLE_COMMAND_PALETTE = False  # it breaks on keys that come in a burst
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "help", "List the keys", key_display="?"),
        Binding("t", "flip_theme", "Light or dark"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", priority=True),
    ]

    def __init__(self, request: Request, folder: list[Entry] | None = None) -> None:
        super().__init__()
        self.animation_level = "none"
        self._request, self._folder = request, folder
        self.loader: Loader | None = None
        self._stand_in: Screen[Any] | None = None  # until all is loaded
        self.register_theme(_theme("ortview-dark", dark=True))
        self.register_theme(_theme("ortview-light", dark=False))
        # Many terminals say that they are light by giving white as their background.
        is_light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
        self.theme = "ortview-light" if is_light else "ortview-dark"

    def on_mount(self) -> None:
        self.set_interval(REDRAW_S, self._follow_loader)
        if self._folder:
            from ortview.tui.picker import PickerScreen

            self.push_screen(PickerScreen(self._folder, self._request, self.open))
        else:
            self.open(self._request)

    def open(self, request: Request) -> None:
        if self.loader:
            self.loader.stop(0)
        self.loader = loader = Loader(request)
        loader.on_done = lambda: self.call_later(self._follow_loader)
        loader.start(_WITHOUT_PROGRESS_S)
        if callable(loader.result):
            self._stand_in = None
            self.push_screen(loader.result())
        else:
            self._stand_in = loader.preview() if loader.preview else LoadingScreen(loader)
            self.push_screen(self._stand_in)
            self.call_after_refresh(loader.is_preview_drawn.set)

    @property
    def is_loading(self) -> bool:
        return self._stand_in in self.screen_stack

    def _follow_loader(self) -> None:
        """From the progress screen to a large file's first runs, and from either to the whole."""
        loader, shown = self.loader, self._stand_in
        if loader is None or shown is not self.screen:
            return
        if isinstance(loader.result, OrtviewError):
            self._failed(loader.result)
        elif isinstance(loader.result, Exception):
            raise loader.result
        elif loader.result and not (isinstance(shown, TabbedScreen) and shown.is_prompting):
            whole, self._stand_in = loader.result(), None
            if isinstance(whole, TabbedScreen) and isinstance(shown, TabbedScreen):
                whole.continue_from(shown)
            self.switch_screen(whole)
        elif isinstance(shown, TabbedScreen):
            shown.hint_line.status = loader.state
            shown.hint_line.redraw()
        elif loader.preview:
            self._stand_in = loader.preview()
            self.switch_screen(self._stand_in)
            self.call_after_refresh(loader.is_preview_drawn.set)

    def on_open_profile(self, message: OpenProfile) -> None:
        from ortview.tui.profile_screen import prepare_profile

        self.push_screen(prepare_profile(message.scope, message.run)())

    def on_open_comparison(self, message: OpenComparison) -> None:
        from ortview.tui.compare_screen import prepare_comparison

        self.push_screen(prepare_comparison(message.pair)())

    def _failed(self, error: OrtviewError) -> None:
        if self._folder:
            self.pop_screen()
            self.notify(
                strings.visible_lines(str(error)), severity="error", timeout=12, markup=False
            )
        else:
            self.exit(error)

    def action_flip_theme(self) -> None:
        self.theme = "ortview-light" if self.current_theme.dark else "ortview-dark"

    def action_help(self) -> None:
        from ortview.tui.key_list import key_list
        from ortview.tui.popup import Popup

        if not self.screen.is_modal:
            self.push_screen(Popup(key_list(self.screen)))

    async def on_event(self, event: events.Event) -> None:
        screen = self.screen_stack[-1] if self.screen_stack else None
        if isinstance(screen, TabbedScreen) and screen.is_prompting and not event.is_forwarded:
            if isinstance(event, events.Paste):
                screen.type_in_prompt("", " ".join(event.text.split()))
                return
            if isinstance(event, events.Key) and event.key != "ctrl+c":
                screen.type_in_prompt(event.key, event.character if event.is_printable else None)
                return
        await super().on_event(event)


def run(request: Request, folder: list[Entry] | None = None) -> None:
    app = Viewer(request, folder)
    error = app.run()
    if app.loader and not app.loader.stop(_GRACE_S):
        # It is inside polars, or waits for input. Neither can be interrupted.
        sys.stdout.flush()
        os._exit(2 if error or app.return_code else 0)
    if error:
        raise error
    if app.return_code:
        raise OrtviewError(
            "The viewer stopped on the error above. `ortview summary` may still work."
        )
