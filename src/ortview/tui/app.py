"""The application: its themes, its global keys, and the way from a request to a screen."""

import os
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import Theme

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.reader.folder import Entry
from ortview.tui.loading import Loader, LoadingScreen
from ortview.tui.messages import OpenComparison, OpenProfile
from ortview.tui.request import Request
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
        self.register_theme(_theme("ortview-dark", dark=True))
        self.register_theme(_theme("ortview-light", dark=False))
        # Many terminals say that they are light by giving white as their background.
        is_light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
        self.theme = "ortview-light" if is_light else "ortview-dark"

    def on_mount(self) -> None:
        if self._folder:
            from ortview.tui.picker import PickerScreen

            self.push_screen(PickerScreen(self._folder, self._request, self.open))
        else:
            self.open(self._request)

    def open(self, request: Request) -> None:
        self.loader = Loader(request)
        self.loader.start(_WITHOUT_PROGRESS_S)
        result = self.loader.result
        self.push_screen(result() if callable(result) else LoadingScreen(self.loader, self._failed))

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
        from ortview.tui.popup import Popup, key_list

        if not self.screen.is_modal:
            self.push_screen(Popup(key_list(self.screen)))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        from ortview.tui.popup import described_keys

        for owner, keys, binding in described_keys(screen):
            yield SystemCommand(
                binding.description, keys, partial(owner.run_action, binding.action)
            )


def run(request: Request, folder: list[Entry] | None = None) -> None:
    app = Viewer(request, folder)
    error = app.run()
    if app.loader and not app.loader.stop(_GRACE_S):
        # It is inside polars, or waits for input. Neither can be interrupted.
        sys.stdout.flush()
        os._exit(0)
    if error:
        raise error
    if app.return_code:
        raise OrtviewError(
            "The viewer stopped on the error above. `ortview summary` may still work."
        )
