"""Find the profiles in a folder, by their first bytes."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ortview.core import manifest
from ortview.core.errors import OrtviewError
from ortview.core.files import FileKind
from ortview.reader.source import opened

_NAME = re.compile(r"\.json(l|\.gz|\.zst)?$", re.IGNORECASE)
_START_BYTES = 1 << 14
_ORT_EVENT = re.compile(rb'"cat"\s*:\s*"(Session|Node)"')


class Entry(NamedTuple):
    path: Path
    size_bytes: int
    modified_s: float


def _start_of(path: Path) -> bytes | None:
    """Return the first bytes of its content, or None if it cannot be read."""
    with suppress(OrtviewError), opened(path) as file:
        start = b""
        for block in file.blocks():
            start += block
            if len(start) > _START_BYTES:
                break
        return start
    return None


def has_events(path: Path) -> bool:
    return bool(_ORT_EVENT.search(_start_of(path) or b""))


def _is_profile(path: Path) -> bool:
    """Say whether a file is a profile.

    An empty one with ORT's name counts, so that it is explained.
    """
    return has_events(path) or ("profile" in path.name and _start_of(path) == b"")


PROFILE = FileKind("an ONNX Runtime profile", (".json",), may_replace=has_events)


def profiles_in(folder: Path) -> list[Entry]:
    """List the profiles in a folder, newest first."""
    try:
        paths = [path for path in folder.iterdir() if _NAME.search(path.name) and path.is_file()]
        found = [
            Entry(path, path.stat().st_size, path.stat().st_mtime)
            for path in paths
            if _is_profile(path)
        ]
    except OSError as error:
        raise OrtviewError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    if not found:
        raise OrtviewError(
            f"There is no ONNX Runtime profile in {folder.resolve()}. Name one, or make one with "
            "`ortview record MODEL.onnx -o profile.json`. `ortview --help` lists the commands."
        )
    return sorted(found, key=lambda entry: (-entry.modified_s, entry.path.name))


def in_run_order(entries: list[Entry]) -> list[Entry]:
    """Sort files by the numbers in their names. ORT puts the time there, where copying keeps it."""
    return sorted(
        entries,
        key=lambda entry: re.sub(r"\d+", lambda digits: digits[0].zfill(20), entry.path.name),
    )


def is_application(folder: Path) -> bool:
    """Say whether `ortview run` wrote it, even if its manifest has been lost."""
    if os.path.exists(folder / manifest.FILE_NAME):  # noqa: PTH110  (never raises)
        return True
    with suppress(OSError):
        first = min(folder.glob("*.json"), default=None)
        return first is not None and b'"in_application":true' in (_start_of(first) or b"")
    return False
