"""Output files, written whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ortview.core.errors import OrtviewError

StrPath = str | os.PathLike[str]
_REPLACEABLE = (".json", ".html", ".htm", ".csv", ".parquet")


def check_target(target: StrPath, inputs: Iterable[StrPath] = ()) -> Path:
    """Refuse a target that cannot be written, is an input, or is a file of another kind."""
    path = Path(target).expanduser()
    if path.is_dir():
        raise OrtviewError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not path.parent.is_dir():
        raise OrtviewError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and not path.is_file():
        raise OrtviewError(f"Cannot write {path}: it is not an ordinary file.")
    if path.exists() and any(Path(other).exists() and path.samefile(other) for other in inputs):
        raise OrtviewError(f"Will not overwrite {path}: it is an input. Choose another name.")
    # Such as a model's external weights, which are one tab completion away from its name.
    if path.exists() and path.stat().st_size and path.suffix.lower() not in _REPLACEABLE:
        raise OrtviewError(
            f"Will not overwrite {path}: ortview writes no such files. Choose another name."
        )
    if path.suffix.lower() in (".gz", ".zst"):
        raise OrtviewError(
            f"Cannot write {path}: ortview does not compress. Leave off {path.suffix}."
        )
    return path


@contextmanager
def whole_file(target: StrPath, inputs: Iterable[StrPath] = ()) -> Iterator[Path]:
    """Yield a scratch path, which becomes `target` only if the block succeeds."""
    path = check_target(target, inputs)
    scratch = path.with_name(f".ortview-{os.urandom(6).hex()}.part")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise OrtviewError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()
