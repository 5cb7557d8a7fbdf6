"""The files that ORT opens when profiling starts, and fills only when it ends."""

from __future__ import annotations

import contextlib
import os


def with_prefix(prefix: str) -> set[str]:
    folder, start = os.path.split(os.path.abspath(prefix))
    with contextlib.suppress(OSError):
        return {os.path.join(folder, name) for name in os.listdir(folder) if name.startswith(start)}
    return set()


def descriptor_of(path: str) -> int | None:
    """Under which number this process has a file open."""
    try:
        wanted, numbers = os.stat(path), list(map(int, os.listdir("/dev/fd")))
    except OSError:
        return None
    for number in numbers:
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(number), wanted):
                return number
    return None


def redirect(descriptor: int, path: str) -> None:
    """A forked child shares its parent's open file, and both would write their events into it."""
    other = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    os.dup2(other, descriptor, inheritable=False)
    os.close(other)
