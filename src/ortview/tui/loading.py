"""Load off the UI thread, and show progress meanwhile."""

import gc
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from ortview.core import progress, strings
from ortview.core.errors import Cancelled
from ortview.tui.request import Request

if TYPE_CHECKING:
    from ortview.analysis.scope import Scope
    from ortview.comparison.pair import Pair

_BAR_CELLS = 40
REDRAW_S = 0.4
_DRAWING_S = 0.5
_COLLECT_AFTER_OBJECTS = 20_000
MakeScreen = Callable[[], Screen[Any]]


class Loader:
    """A plain thread, because Textual waits for its own workers before it exits."""

    def __init__(self, request: Request) -> None:
        self.on_done: Callable[[], object] = lambda: None
        self.request = request
        self.events = 0
        self.share: float | None = None
        self.result: MakeScreen | Exception | None = None
        self.preview: MakeScreen | None = None  # of a large file's start
        self._has_a_screen = threading.Event()
        self.is_preview_drawn = threading.Event()
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, wait_s: float) -> None:
        """Returns when there is something to show, or after `wait_s`."""
        if gc.get_freeze_count():  # an earlier profile, which can go now
            gc.unfreeze()
            gc.collect()

        def work() -> None:
            try:
                self._load_preview()
                self.result = self._load()
                # What is loaded stays. A collector that searched it would stall the keys.
                gc.freeze()
                gc.set_threshold(_COLLECT_AFTER_OBJECTS)
            except Cancelled:
                return
            except Exception as error:  # raised again on the UI thread
                self.result = error
            self._has_a_screen.set()
            if not self._stopped.is_set():
                self.on_done()

        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()
        self._has_a_screen.wait(wait_s)

    def stop(self, wait_s: float) -> bool:
        """Whether the thread has ended."""
        self._stopped.set()
        if self._thread:
            self._thread.join(wait_s)
        return not (self._thread and self._thread.is_alive())

    def _progress(self, events: int, share: float | None) -> None:
        if self._stopped.is_set():
            raise Cancelled
        self.events, self.share = events, share

    def _open(self) -> "Scope | Pair":
        from ortview.analysis.loading import open_scope

        request = self.request
        sources, runs, extras = request.sources, request.runs, request.extras
        if request.ready is not None:
            return request.ready
        if not request.is_pair:
            return open_scope(sources, runs, extras, self._progress)
        from ortview.comparison.sides import open_pair

        a, b = (lambda n=n: open_scope([sources[n]], None, extras, self._progress) for n in (0, 1))
        return open_pair(a, b if len(sources) > 1 else None, runs, request.b_runs)

    def _load_preview(self) -> None:
        request = self.request
        if request.is_pair or request.is_application or request.ready or request.runs:
            return
        from ortview.analysis.scope import Scope
        from ortview.reader.opening import preview
        from ortview.tui.profile_screen import prepare_profile

        if trace := preview(request.sources):
            self.preview = prepare_profile(Scope.of(trace))
            self._has_a_screen.set()
            self.on_done()
            self.is_preview_drawn.wait(_DRAWING_S)  # or reading would slow that down

    @property
    def state(self) -> str:
        return "analysing" if self.share == 1 else progress.reading(self.events, self.share)

    def _load(self) -> MakeScreen:
        from ortview.analysis.scope import Scope

        if self.request.is_application:
            from ortview.applications.loading import open_application
            from ortview.tui.application_screen import prepare_application

            paths = list(map(str, self.request.sources))
            return prepare_application(open_application(paths, self._progress))
        opened = self._open()
        if isinstance(opened, Scope):
            from ortview.tui.profile_screen import prepare_profile

            return prepare_profile(opened)
        from ortview.tui.compare_screen import prepare_comparison

        return prepare_comparison(opened)


class LoadingScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "give_up", "Stop loading")]

    def __init__(self, loader: Loader) -> None:
        super().__init__()
        self._loader = loader

    def compose(self) -> ComposeResult:
        yield Static(self._status())

    def on_mount(self) -> None:
        self.set_interval(REDRAW_S, lambda: self.query_one(Static).update(self._status()))

    def _status(self) -> Content:
        loader = self._loader
        first = loader.request.sources[0]
        name = (
            strings.tail(strings.visible(str(first)), 60)
            if not hasattr(first, "read")
            else "standard input"
        )
        done = round((loader.share or 0) * _BAR_CELLS)
        bar = ("━" * done, "$accent"), ("─" * (_BAR_CELLS - done), "dim")
        return Content.assemble(
            (name, "bold"), "\n", *bar, f"\n{loader.state}\n", ("q quits", "dim")
        )

    def action_give_up(self) -> None:
        self._loader.stop(0)
        if len(self.app.screen_stack) > 2:
            self.app.pop_screen()
        else:
            self.app.exit()
