"""Find the files of a session that native code created, of which its watcher knows little."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ortview.recording.program.watch_logs import LoggedSession

_MOST_FILES_SEARCHED, _DEEPEST = 20_000, 4
# A file's clock is coarser than the one that times a session.
_CLOCK_SLACK_NS = 50_000_000


def _candidates(command: Sequence[str]) -> Iterator[Path]:
    """Files that the command names, those in folders that it names, and those below here."""
    named = [Path(word.rpartition("=")[2]) for word in command[1:] if 0 < len(word) < 1000]
    yield from named
    for root in [*filter(Path.is_dir, named), Path.cwd()]:
        for folder, inner, names in os.walk(root):
            depth = len(Path(folder).relative_to(root).parts)
            inner[:] = [name for name in inner if depth < _DEEPEST and not name.startswith(".")]
            yield from (Path(folder, name) for name in names)


def _has_content(path: Path, size: int, tail: bytes) -> bool:
    with suppress(OSError):
        if path.suffix in (".onnx", ".ort") and path.stat().st_size == size:
            with path.open("rb") as file:
                file.seek(size - len(tail))
                return file.read() == tail
    return False


def _profile_with(prefix: Path, since_ns: int, taken: set[str]) -> str | None:
    """ORT adds the time to a prefix. The program's own prefix may also match older files."""
    with suppress(OSError):
        paths = sorted(p for p in prefix.parent.iterdir() if p.name.startswith(f"{prefix.name}_"))
        recent = (str(p) for p in paths if p.stat().st_mtime_ns >= since_ns - _CLOCK_SLACK_NS)
        return next((path for path in recent if path not in taken), None)
    return None


def complete(sessions: list[LoggedSession], command: Sequence[str], taken: set[str]) -> None:
    """Find each one's profile, and the file of a model that was loaded from memory."""
    for session in sorted(sessions, key=lambda session: session.first_ns):
        about = session.about
        if about.prefix:
            about.profile = _profile_with(Path(about.prefix), session.first_ns, taken)
            taken.add(about.profile or "")
        if about.size and about.path is None:
            files = islice(_candidates(command), _MOST_FILES_SEARCHED)
            same = (
                path for path in files if _has_content(path, about.size, bytes.fromhex(about.tail))
            )
            about.path = next((str(path.absolute()) for path in same), None)
