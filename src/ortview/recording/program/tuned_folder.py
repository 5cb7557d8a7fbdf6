"""The folder that `tune --save` writes for a program. This is a stored format: only add fields."""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from ortview.core.errors import OrtviewError
from ortview.core.processes import handling_signals
from ortview.recording.standalone import watcher

VERSION = 1
MANIFEST = "tuned.json"


class Options(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Attributes of ORT's SessionOptions."""

    intra_op_num_threads: int | None = None
    graph_optimization_level: str | None = None
    enable_cpu_mem_arena: bool | None = None
    enable_mem_pattern: bool | None = None


class TunedSession(msgspec.Struct, omit_defaults=True):
    name: str
    original_name: str | None  # the model's file name, without its folder
    original_sha256: str
    original_weights: dict[str, str]  # the SHA-256 of each external file, by its relative path
    provider: str
    changes: list[str]
    model: str | None  # a file in this folder; None if the model itself did not change
    options: Options
    config: dict[str, str]
    provider_options: dict[str, str]
    own_threads: int | None = None  # the program's own count, where the user let that be replaced
    input_ranges: dict[str, tuple[float, float]] = {}  # that static int8 was calibrated on


class _Versioned(msgspec.Struct):
    version: int


class Tuned(_Versioned):
    sessions: list[TunedSession]
    files: dict[str, str]  # the SHA-256 of every other file in the folder


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifest(folder: Path) -> Tuned:
    try:
        content = (folder / MANIFEST).read_bytes()
        if msgspec.json.decode(content, type=_Versioned).version > VERSION:
            raise OrtviewError(f"{folder} was written by a newer ortview. Upgrade to use it.")
        return msgspec.json.decode(content, type=Tuned)
    except OSError as error:
        raise OrtviewError(
            f"{folder} is not a folder that `ortview tune --save` wrote: {MANIFEST} cannot be read "
            f"({error.strerror})."
        ) from error
    except msgspec.DecodeError as error:
        raise OrtviewError(f"{folder / MANIFEST} is damaged ({error}). Tune again.") from error


def checked(folder: Path) -> Tuned:
    tuned = _manifest(folder)
    for name in [*tuned.files, *(session.model for session in tuned.sessions if session.model)]:
        path = folder / name
        if Path(name).name != name or not path.is_file():
            raise OrtviewError(f"{folder} is damaged: {name} is missing. Tune again.")
        if file_digest(path) != tuned.files.get(name):
            raise OrtviewError(f"{folder} is damaged: {name} has changed. Tune again.")
    return tuned


def applying_variables(folder: Path, changes_nothing: bool = False) -> dict[str, str]:
    return {
        watcher.TUNED_VARIABLE: str(folder.absolute()),
        watcher.BASELINE_VARIABLE: "1" if changes_nothing else "",
    }


def write_manifest(folder: Path, sessions: list[TunedSession]) -> None:
    files = {path.name: file_digest(path) for path in folder.iterdir() if path.name != MANIFEST}
    content = msgspec.json.encode(Tuned(VERSION, sessions, dict(sorted(files.items()))))
    (folder / MANIFEST).write_bytes(msgspec.json.format(content) + b"\n")


def require_replaceable(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise OrtviewError(f"Cannot write {folder}: it is a file. Give a folder's name.")
    ours: set[str] = set()
    with suppress(OrtviewError):
        ours = {MANIFEST, *_manifest(folder).files}
    if others := sorted({path.name for path in folder.iterdir()} - ours):
        raise OrtviewError(
            f"Will not replace {folder}: it has {others[0]}, which ortview did not write. Choose "
            "another name."
        )


def holds_changes(folder: Path) -> bool:
    with suppress(OrtviewError):
        return bool(_manifest(folder).sessions)
    return False


def publish(made: Path, folder: Path) -> None:
    """Move a tuned folder into place. `made` must be on the same disk, in a temporary folder."""
    require_replaceable(folder)
    with handling_signals(("SIGINT", "SIGTERM", "SIGHUP"), lambda _: None):
        if folder.exists():
            folder.rename(made.with_name(f"{made.name}-old"))
        shutil.move(made, folder)
