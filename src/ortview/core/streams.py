"""The standard streams, which may be closed, full, or a pipe that no one reads any more."""

import errno
import io
import os
import sys
from contextlib import suppress
from typing import TextIO

from ortview.core.errors import OrtviewError


def _discard_the_rest(stream: TextIO) -> None:
    """Python would try the write again as it exits, and complain."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def write_error(text: str) -> None:
    """A closed standard error must not change the exit status, which a gate depends on."""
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
