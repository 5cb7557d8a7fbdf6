"""Work off the UI's thread. A plain thread, because Textual waits for its own before it exits."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

Result = TypeVar("Result")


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
        """Whether it is done."""
        return bool(wait([self._future], most_s).done)

    def when_done(self, action: Callable[[], object]) -> None:
        self._future.add_done_callback(lambda _: action())

    def result(self) -> Result:
        return self._future.result()
