"""The standard streams, which may be closed or full, and the line of progress on standard error."""

import errno
import io
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from ortview.core import strings
from ortview.core.errors import OrtviewError

_QUIET_S = 0.7
_REDRAW_S = 0.1
# In a log, each update is a line of its own.
_LOG_EVERY_S = 5


def _discard_the_rest(stream: TextIO) -> None:
    """Python would try the write again as it exits, and complain."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def write_error(text: str) -> None:
    """Write to standard error. If that is closed, the exit status must stay, since gates use it."""
    if sys.stderr is None:
        return
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        _discard_the_rest(sys.stderr)


def require_open(stream: TextIO | None) -> TextIO:
    if stream is None or stream.closed:
        raise OrtviewError("Cannot write the result: standard output is closed.")
    return stream


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and not stream.closed and stream.isatty()


def write_bytes(data: bytes, stream: TextIO | None) -> None:
    """Write UTF-8 as it stands. A reader that has seen enough, such as `head`, is no error."""
    stream = require_open(stream)
    try:
        if isinstance(stream, io.TextIOWrapper):
            stream.flush()
            stream.buffer.write(data)
        else:
            stream.write(data.decode(errors="replace"))
        stream.flush()
    except OSError as error:
        _discard_the_rest(stream)
        # Windows reports a closed pipe as an invalid argument.
        if error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL):
            return
        raise OrtviewError(f"Cannot write the result: {error.strerror}.") from error


def write_text(text: str, stream: TextIO | None) -> None:
    # A redirect on Windows would get a legacy code page, which has no µ or block characters.
    encoding = require_open(stream).encoding if is_terminal(stream) else "utf-8"
    write_bytes(text.encode(encoding, errors="replace"), stream)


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
