"""File descriptors are the program's: it may close them all, reuse their numbers, or run out."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import close, dup, dup2, fstat, get_inheritable, listdir, stat
from os import open as open_descriptor

if sys.platform != "win32":
    from fcntl import F_DUPFD_CLOEXEC, fcntl
    from resource import RLIMIT_NOFILE, getrlimit

_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
_USUAL_LIMIT, _SPARE = 1024, 16


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


class OpenFile:
    """A descriptor, and the file that it should still refer to."""

    def __init__(self, number: int, path: str) -> None:
        self.number, self.path, self._identity = number, path, _identity(fstat(number))

    @property
    def is_intact(self) -> bool:
        try:
            return _identity(fstat(self.number)) == self._identity
        except OSError:
            return False

    def close(self) -> None:
        if self.is_intact:
            close(self.number)


def open_aside(path: str) -> OpenFile:
    """Open a file for appending, under a high number that the program is unlikely to want."""
    number = open_descriptor(path, _APPEND, 0o600)
    if sys.platform != "win32":
        with suppress(OSError):
            lowest = min(abs(getrlimit(RLIMIT_NOFILE)[0]), _USUAL_LIMIT) - _SPARE
            low, number = number, fcntl(number, F_DUPFD_CLOEXEC, lowest)
            close(low)
    return OpenFile(number, path)


def are_scarce(open_profiles: int) -> bool:
    """Say whether descriptors are scarce.

    Each profile holds one, and the program needs most of them.
    """
    if sys.platform == "win32":
        return False
    limit = getrlimit(RLIMIT_NOFILE)[0]
    try:
        return 0 < limit < max(len(listdir("/dev/fd")) + _SPARE, 8 * open_profiles)
    except FileNotFoundError:
        return False
    except OSError:
        return True


def find(path: str) -> OpenFile | None:
    """Return the descriptor under which ORT has a profile open. Windows cannot tell."""
    try:
        wanted, numbers = _identity(stat(path)), list(map(int, listdir("/dev/fd")))
    except OSError:
        return None
    for number in numbers:
        with suppress(OSError):
            if _identity(fstat(number)) == wanted:
                return OpenFile(number, path)
    return None


def redirect(number: int, path: str) -> OpenFile:
    other = open_descriptor(path, _APPEND, 0o600)
    if other != number:
        dup2(other, number, inheritable=False)
        close(other)
    return OpenFile(number, path)


@contextmanager
def restored(file: OpenFile | None) -> Iterator[None]:
    """ORT writes its profile to the number that it opened, even if the program has reused it."""
    if file is None or file.is_intact:
        yield
        return
    try:
        is_inheritable = get_inheritable(file.number)
    except OSError:  # the number is free
        redirect(file.number, file.path)
        yield
        return
    programs_own = dup(file.number)
    try:
        redirect(file.number, file.path)
        yield
    finally:
        dup2(programs_own, file.number, inheritable=is_inheritable)
        close(programs_own)
