"""Where an application is written: whole, and never over anything but an earlier one."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from ortview.core import manifest
from ortview.core.errors import OrtviewError
from ortview.core.manifest import Manifest


def _earlier_files(folder: Path) -> set[str]:
    with suppress(OSError, msgspec.DecodeError):
        earlier = msgspec.json.decode((folder / manifest.FILE_NAME).read_bytes(), type=Manifest)
        names = [name for one in earlier.sessions for name in (one.file, *one.kept) if name]
        return {manifest.FILE_NAME, *(Path(name).name for name in names)}
    return set()


def _require_usable(folder: Path, force: bool) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise OrtviewError(f"Cannot write {folder}: it is a file. Give a folder's name.")
    if any(folder.iterdir()) and not _earlier_files(folder) and not force:
        raise OrtviewError(
            f"Will not write into {folder}: it has other files, and no earlier application. Choose "
            "another name, or add --force (force=True in Python)."
        )


@contextmanager
def scratch_beside(folder: Path, force: bool) -> Iterator[Path]:
    """On the same disk, since profiles can take gigabytes."""
    try:
        _require_usable(folder, force)
        scratch = Path(tempfile.mkdtemp(prefix=".ortview-", dir=folder.absolute().parent))
    except OSError as error:
        raise OrtviewError(f"Cannot write {folder}: {error.strerror}.") from error
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def publish(made: Path, folder: Path, force: bool) -> None:
    """The manifest goes last."""
    earlier, names = _earlier_files(folder), sorted(path.name for path in made.iterdir())
    for name in names:
        if (folder / name).exists() and name not in earlier and not force:
            raise OrtviewError(f"Will not overwrite {folder / name}. Move it, or add --force.")
    folder.mkdir(exist_ok=True)
    for name in earlier:
        (folder / name).unlink(missing_ok=True)
    for name in sorted(names, key=lambda name: name == manifest.FILE_NAME):
        shutil.move(made / name, folder / name)
