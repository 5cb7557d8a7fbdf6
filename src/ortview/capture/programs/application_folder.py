"""Where an application is written: whole, and never over anything but an earlier one."""

import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from ortview.capture.scratch import Scratch
from ortview.core import manifest
from ortview.core.errors import OrtviewError
from ortview.core.files import free_name
from ortview.core.interface import switch
from ortview.core.manifest import Manifest


def _earlier_files(folder: Path) -> set[str]:
    with suppress(OSError, msgspec.DecodeError):
        earlier = msgspec.json.decode((folder / manifest.FILE_NAME).read_bytes(), type=Manifest)
        names = [name for one in earlier.sessions for name in (one.file, *one.kept) if name]
        return {manifest.FILE_NAME, *(Path(name).name for name in names)} - {"", ".."}
    return set()


def _require_usable(folder: Path, force: bool) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise OrtviewError(f"Cannot write {folder}: it is a file. Give a folder's name.")
    if any(folder.iterdir()) and not _earlier_files(folder) and not force:
        raise OrtviewError(
            f"Will not write into {folder}: it has other files, and no earlier recording. Choose "
            f"another name, or add {switch('--force')}."
        )


def scratch_beside(folder: Path, force: bool) -> Scratch:
    """Make a scratch folder on the same disk, since profiles can take gigabytes."""
    try:
        _require_usable(folder, force)
    except OSError as error:
        raise OrtviewError(f"Cannot write {folder}: {error.strerror}.") from error
    return Scratch(folder)


def rescue_profiles(scratch: Path, folder: Path) -> Path:
    """Keep ORT's own files, if they could not be collected. Returns where they are."""
    rescued = free_name(folder)
    rescued.mkdir()
    for profile in scratch.glob("*.json"):
        if profile.stat().st_size:
            profile.rename(rescued / profile.name)
    return rescued


def _is_free(folder: Path, names: list[str], force: bool) -> bool:
    """Even with `force`, no file is replaced that is not from an earlier recording."""
    try:
        _require_usable(folder, force)
    except OrtviewError:
        return False
    return not any((folder / name).exists() for name in set(names) - _earlier_files(folder))


def publish(made: Path, folder: Path, force: bool) -> Path:
    """Returns where the application is: in a new folder, if this one was taken meanwhile."""
    names = sorted(path.name for path in made.iterdir())
    if not _is_free(folder, names, force):
        folder = free_name(folder)
    folder.mkdir(exist_ok=True)
    for earlier in (folder / name for name in _earlier_files(folder)):
        if earlier.suffix == ".inputs" and earlier.is_dir():
            shutil.rmtree(earlier)
        else:
            earlier.unlink(missing_ok=True)
    # The manifest goes last, since it makes the folder an application.
    for name in sorted(names, key=lambda name: name == manifest.FILE_NAME):
        shutil.move(made / name, folder / name)
    return folder
