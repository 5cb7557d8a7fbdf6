"""A temporary folder that only this user can read, and that goes even if ortview is killed."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from ortview.core.errors import OrtviewError
from ortview.recording.standalone import guardian


class Scratch:
    def __init__(self, beside: Path | None = None) -> None:
        """Make the folder, on the same disk as `beside`."""
        parent = beside.absolute().parent if beside else None
        try:
            self.path = Path(tempfile.mkdtemp(prefix=".ortview-", dir=parent))
        except OSError as error:
            raise OrtviewError(f"Cannot write {beside or 'a folder'}: {error.strerror}.") from error
        self._guardian = subprocess.Popen(
            [sys.executable, "-I", "-S", guardian.__file__, str(self.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self._guardian.communicate(b"goodbye\n")

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.path))

    @contextmanager
    def guarding(self, pid: int) -> Iterator[None]:
        """End this process, or this group if `pid` is negative, if ortview is killed meanwhile."""
        self._tell(pid)
        try:
            yield
        finally:
            self._tell(0)

    def _tell(self, pid: int) -> None:
        assert self._guardian.stdin
        with suppress(OSError):
            self._guardian.stdin.write(b"%d\n" % pid)
            self._guardian.stdin.flush()
