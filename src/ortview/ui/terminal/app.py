"""The application: its themes, its global keys, and the way from files to a screen."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from textual import events
from textual.app import App
from textual.screen import Screen
from textual.theme import Theme

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.reader.folder import Entry
from ortview.render import palette
from ortview.ui.terminal.frame import Frame, FrameScreen, Key
from ortview.ui.terminal.loading import REDRAW_S, Loader, LoadingScreen
from ortview.views.opening import open_one, open_one_or_two

if TYPE_CHECKING:
    from ortview.ui.terminal.screen import SubjectScreen

_GRACE_S = 0.5
_HANGUP_CHECK_S, _HANGUP_STATUS = 1, 129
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


def _end_without_a_terminal() -> None:
    """End as SIGHUP would. Where that is ignored, Textual reads a closed terminal for ever."""
    if not os.isatty(1):
        os._exit(_HANGUP_STATUS)


class Viewer(App[OrtviewError]):
    CSS_PATH = "app.tcss"
    TITLE = "ortview"
    ALLOW_SELECT = False
    ENABLE_COMMAND_PALETTE = False  # it breaks on keys that come in a burst

    def __init__(
        self, sources: Sequence[Any], folder: Sequence[Entry] = (), **options: Any
    ) -> None:
        """Show `sources`, or a choice among `folder`. `options` are for `open_one_or_two`."""
        super().__init__()
        self.animation_level = "none"
        self._sources, self._folder, self._options = sources, folder, options
        self.loader: Loader | None = None
        self._stand_in: Screen[Any] | None = None  # until all is loaded
        self.register_theme(_theme("ortview-dark", dark=True))
        self.register_theme(_theme("ortview-light", dark=False))
        # Many terminals say that they are light by giving white as their background.
        is_light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
        self.theme = "ortview-light" if is_light else "ortview-dark"

    def on_mount(self) -> None:
        self.set_interval(REDRAW_S, self._follow_loader)
        if not self.is_headless:
            self.set_interval(_HANGUP_CHECK_S, _end_without_a_terminal)
        if self._folder:
            from ortview.ui.terminal.picker import PickerScreen

            self.push_screen(PickerScreen(self._folder, self.open))
        else:
            self.open(self._sources)

    def open(self, sources: Sequence[Any], as_runs: bool = False) -> None:
        """Load sources and show them. With `as_runs`, even two files become consecutive runs."""
        if self.loader:
            self.loader.stop(0)
        options = {name: value for name, value in self._options.items() if value}
        load = partial(open_one if as_runs else open_one_or_two, sources, **options)
        # A preview would not have the runs that were asked for.
        has_preview = not options.keys() & {"runs", "a_runs", "b_runs", "as_app"}
        self.loader = loader = Loader(sources, load, has_preview)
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
        """Move on from the progress screen to a large file's first runs, and from either to the
        whole.
        """
        loader, shown = self.loader, self._stand_in
        if loader is None or shown is not self.screen:
            return
        if isinstance(loader.result, OrtviewError):
            self._failed(loader.result)
        elif isinstance(loader.result, Exception):
            raise loader.result
        elif not isinstance(shown, LoadingScreen):
            self._follow_from_preview(loader, cast("SubjectScreen", shown))
        elif loader.result:
            self._stand_in = None
            self.switch_screen(loader.result())
        elif loader.preview:
            self._stand_in = loader.preview()
            self.switch_screen(self._stand_in)
            self.call_after_refresh(loader.is_preview_drawn.set)

    def _follow_from_preview(self, loader: Loader, shown: "SubjectScreen") -> None:
        if callable(loader.result) and not shown.is_prompting:
            whole, self._stand_in = loader.result(), None
            whole.continue_from(shown)
            self.switch_screen(whole)
        else:
            shown.hint_line.status = loader.state
            shown.frame.redraw()

    def _failed(self, error: OrtviewError) -> None:
        if self._folder:
            self.pop_screen()
            self.notify(
                strings.visible_lines(str(error)), severity="error", timeout=12, markup=False
            )
        else:
            self.exit(error)

    def _flip_theme(self) -> None:
        self.theme = "ortview-light" if self.current_theme.dark else "ortview-dark"
        for frame in (frame for screen in self.screen_stack for frame in screen.query(Frame)):
            frame.redraw()

    def _keys(self) -> list[Key]:
        return [
            Key("question_mark", "List the keys", self._help),
            Key("t", "Light or dark", self._flip_theme),
            Key("q", "Quit", self.exit),
        ]

    def _help(self) -> None:
        from ortview.ui.terminal.prompting import Popup, key_list

        if isinstance(self.screen, FrameScreen):
            groups = self.screen.key_groups() | {"Other keys": self._keys()}
            self.push_screen(Popup(key_list(groups)))

    def _press(self, name: str, typed: str | None) -> bool:
        screen = self.screen_stack[-1]
        if name == "ctrl+c":
            self.exit()
        elif not (isinstance(screen, FrameScreen) and screen.press(name, typed)):
            key = next((key for key in self._keys() if key.names == name), None)
            if key is None:
                return False
            key.action()
        return True

    async def on_event(self, event: events.Event) -> None:
        """Keys act at once, so that in a burst, as over a slow link, none overtakes another."""
        if isinstance(event, events.Paste) and self.screen_stack:
            self._press("", " ".join(event.text.split()))
        elif isinstance(event, events.Key) and not event.is_forwarded and self.screen_stack:
            typed = event.character if event.is_printable else None
            if not self._press(event.key, typed) and isinstance(self.screen, LoadingScreen):
                await super().on_event(event)
        else:
            await super().on_event(event)


def run(app: Viewer) -> None:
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
