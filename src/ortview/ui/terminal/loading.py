"""Work off the UI's thread, and show progress meanwhile."""

import gc
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from ortview.core import streams, strings
from ortview.core.errors import Cancelled
from ortview.views.opening import open_first_runs

if TYPE_CHECKING:
    from ortview.reader.read import Progress
    from ortview.ui.terminal.screen import SubjectScreen
    from ortview.views.subject import Subject

Result = TypeVar("Result")
_BAR_CELLS = 40
REDRAW_S = 0.4
_DRAWING_S = 0.5
_COLLECT_AFTER_OBJECTS = 20_000
MakeScreen = Callable[[], "SubjectScreen"]


class BackgroundTask(Generic[Result]):
    def __init__(self, work: Callable[[], Result]) -> None:
        self._future: Future[Result] = Future()
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def _run(self, work: Callable[[], Result]) -> None:
        try:
            self._future.set_result(work())
        except BaseException as error:  # even a panic of polars; `result` raises it again
            self._future.set_exception(error)

    def wait(self, most_s: float) -> bool:
        """Wait for the work, and say whether it is done."""
        return bool(wait([self._future], most_s).done)

    def when_done(self, action: Callable[[], object]) -> None:
        self._future.add_done_callback(lambda _: action())

    def result(self) -> Result:
        return self._future.result()


def _screen_of(subject: "Subject") -> MakeScreen:
    from ortview.ui.terminal.screen import SubjectScreen, prepare

    prepared = prepare(subject)
    return lambda: SubjectScreen(prepared)


class Loader:
    """A plain thread, because Textual waits for its own workers before it exits."""

    def __init__(
        self, sources: Sequence[Any], load: Callable[["Progress"], "Subject"], has_preview: bool
    ) -> None:
        self.on_done: Callable[[], object] = lambda: None
        self.sources, self._open, self._has_preview = sources, load, has_preview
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
            except BaseException as panic:  # polars' panics are not Exceptions
                self.result = RuntimeError(panic)
            self._has_a_screen.set()
            if not self._stopped.is_set():
                self.on_done()

        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()
        self._has_a_screen.wait(wait_s)

    def stop(self, wait_s: float) -> bool:
        """Stop the work, and say whether its thread has ended."""
        self._stopped.set()
        if self._thread:
            self._thread.join(wait_s)
        return not (self._thread and self._thread.is_alive())

    def _progress(self, events: int, share: float | None) -> None:
        if self._stopped.is_set():
            raise Cancelled
        self.events, self.share = events, share

    def _load_preview(self) -> None:
        if self._has_preview and (subject := open_first_runs(self.sources)):
            self.preview = _screen_of(subject)
            self._has_a_screen.set()
            self.on_done()
            self.is_preview_drawn.wait(_DRAWING_S)  # or reading would slow that down

    @property
    def state(self) -> str:
        return "analysing" if self.share == 1 else streams.reading(self.events, self.share)

    def _load(self) -> MakeScreen:
        return _screen_of(self._open(self._progress))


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
        first = loader.sources[0]
        name = "standard input" if hasattr(first, "read") else ""
        if isinstance(first, str | os.PathLike):
            name = strings.tail(strings.visible(os.fspath(first)), 60)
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
