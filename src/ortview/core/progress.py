"""A line of progress on standard error that shows only if the work takes a while."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ortview.core import strings
from ortview.core.streams import is_terminal, write_error

_QUIET_S = 0.7
_REDRAW_S = 0.1
# In a log, each update is a line of its own.
_LOG_EVERY_S = 5


def reading(events: int, share: float | None) -> str:
    return f"reading: {events:,} events" + ("" if share is None else f", {share:.0%}")


class ProgressLine:
    def __init__(self) -> None:
        # In a notebook, standard error would leave an empty red box behind.
        self._in_notebook = "ipykernel" in sys.modules and "IPython.display" in sys.modules
        self._redraws = self._in_notebook or is_terminal(sys.stderr)
        self._next_s = time.monotonic() + (_QUIET_S if self._redraws else 2 * _QUIET_S)
        self._shown = ""
        self._output: Any = None

    def say(self, text: str) -> None:
        if time.monotonic() >= self._next_s:
            self._next_s = time.monotonic() + (_REDRAW_S if self._redraws else _LOG_EVERY_S)
            self._show(strings.head(strings.visible(f"ortview: {text}"), 79))

    def reading(self, events: int, share: float | None) -> None:
        self.say(reading(events, share))

    def clear(self) -> None:
        if self._shown and self._redraws:
            self._show("")

    def _show(self, text: str) -> None:
        if self._output:
            self._output.update({"text/plain": text}, raw=True)
        elif self._in_notebook:
            display = sys.modules["IPython.display"].display
            self._output = display({"text/plain": text}, raw=True, display_id=True)
        else:
            write_error(f"{text.ljust(len(self._shown))}\r" if self._redraws else f"{text}\n")
        self._shown = text


@contextmanager
def progress_line() -> Iterator[ProgressLine]:
    line = ProgressLine()
    try:
        yield line
    finally:
        line.clear()
