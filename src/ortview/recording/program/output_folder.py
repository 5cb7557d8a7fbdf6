"""The folder that a recording goes to. Only an earlier recording in it is ever replaced."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from ortview.core import manifest
from ortview.core.errors import OrtviewError, switch
from ortview.core.files import free_name
from ortview.core.manifest import Manifest
from ortview.recording.scratch import Scratch


def _earlier_recording(folder: Path) -> Manifest | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / manifest.FILE_NAME).read_bytes(), type=Manifest)
    return None


def _earlier_files(folder: Path) -> set[str]:
    if (earlier := _earlier_recording(folder)) is None:
        return set()
    names = [name for one in earlier.sessions for name in (one.file, *one.kept) if name]
    names += [kind.name for kind in manifest.RECORD_FILES] if earlier.version > 1 else []
    return {manifest.FILE_NAME, *(Path(name).name for name in names)} - {"", ".."}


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


def _is_free(folder: Path, names: list[str], force: bool) -> bool:
    try:
        _require_usable(folder, force)
    except OrtviewError:
        return False
    if (earlier := _earlier_recording(folder)) and earlier.is_being_written(time.time_ns()):
        return False
    return not any((folder / name).exists() for name in set(names) - _earlier_files(folder))


def claim(folder: Path, names: list[str], force: bool) -> Path:
    """Make room for these files. Returns a new folder, if this one has been taken meanwhile."""
    if not _is_free(folder, names, force):
        folder = free_name(folder)
    folder.mkdir(exist_ok=True)
    for earlier in (folder / name for name in _earlier_files(folder)):
        if earlier.suffix == ".inputs" and earlier.is_dir():
            shutil.rmtree(earlier)
        else:
            earlier.unlink(missing_ok=True)
    return folder


def rescue_profiles(scratch: Path, folder: Path) -> Path:
    """Keep ORT's own files, if they could not be collected. Returns where they are."""
    rescued = free_name(folder)
    rescued.mkdir()
    for profile in scratch.glob("*.json"):
        if profile.stat().st_size:
            profile.rename(rescued / profile.name)
    return rescued
