"""One line of progress on standard error, which shows only if the work takes a while."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ortview import names

_QUIET_S = 0.7
_REDRAW_S = 0.1
# In a log, each update is a line of its own.
_LOG_EVERY_S = 5


def reading(events: int, share: float | None) -> str:
    return f"reading: {events:,} events" + ("" if share is None else f", {share:.0%}")


class ProgressLine:
    def __init__(self) -> None:
        self._redraws = bool(sys.stderr) and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._next_s = time.monotonic() + (_QUIET_S if self._redraws else 2 * _QUIET_S)
        self._shown = 0

    def say(self, text: str) -> None:
        if time.monotonic() < self._next_s or not sys.stderr:
            return
        self._next_s = time.monotonic() + (_REDRAW_S if self._redraws else _LOG_EVERY_S)
        text = names.head(names.visible(f"ortview: {text}"), 79)
        sys.stderr.write(f"\r{text.ljust(self._shown)}" if self._redraws else f"{text}\n")
        sys.stderr.flush()
        self._shown = len(text) * self._redraws

    def reading(self, events: int, share: float | None) -> None:
        self.say(reading(events, share))

    def clear(self) -> None:
        if self._shown:
            sys.stderr.write(f"\r{' ' * self._shown}\r")
            sys.stderr.flush()


@contextmanager
def progress_line() -> Iterator[ProgressLine]:
    line = ProgressLine()
    try:
        yield line
    finally:
        line.clear()
