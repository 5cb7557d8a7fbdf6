"""Output files: written whole or not at all, and never over something else."""

import itertools
import mimetypes
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ortview.core.errors import OrtviewError, switch
from ortview.core.streams import write_bytes

StrPath = str | os.PathLike[str]

STANDARD_STREAM = "-"
# Formats that `mimetypes` does not know on every system.
_FORMAT_SUFFIXES = (".parquet", ".onnx", ".ort", ".npz", ".npy", ".zst", ".md", ".xlsx", ".ipynb")
_COMPRESSED_SUFFIXES = (".gz", ".zst", ".bz2", ".xz")


def user_path(path: StrPath) -> Path:
    """Path.expanduser would raise on a name such as `~$a.json`, which Office leaves behind."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block succeeds."""
    scratch = path.with_name(f".ortview-{os.urandom(6).hex()}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        if os.path.isdir(scratch):  # noqa: PTH112  (never raises)
            shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            scratch.unlink()


@dataclass(frozen=True)
class FileKind:
    """A kind of file that ortview writes."""

    title: str  # such as "an ortview report"
    suffixes: tuple[str, ...]
    is_text: bool = True
    # Whether an existing file with the right suffix may be replaced without `force`.
    may_replace: Callable[[Path], bool] = lambda _: True
    never_replaces: "FileKind | None" = None  # not even when forced


@dataclass(frozen=True)
class Target:
    """Where a file is to go. It is checked when made, before the work, and again when written."""

    path: Path
    kind: FileKind
    inputs: tuple[StrPath, ...] = ()
    force: bool = False

    @classmethod
    def checked(
        cls,
        path: StrPath,
        kind: FileKind,
        inputs: Iterable[StrPath | None] = (),
        force: bool = False,
    ) -> "Target":
        chosen = user_path(path)
        if os.fspath(path) != STANDARD_STREAM and chosen == Path(STANDARD_STREAM):
            chosen = chosen.absolute()  # `./-` is a file
        target = cls(chosen, kind, tuple(one for one in inputs if one), force)
        with target._errors_as_sentences():
            target._check()
        return target

    def protecting(self, inputs: Iterable[StrPath]) -> "Target":
        """Protect more inputs, such as the weights that a model turned out to have."""
        return self.checked(self.path, self.kind, [*self.inputs, *inputs], self.force)

    @property
    def is_stdout(self) -> bool:
        return self.path == Path(STANDARD_STREAM)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a scratch path, whose content reaches the target only if the block succeeds."""
        with self._errors_as_sentences():
            self._check()
            with self._through_stdout() if self.is_stdout else self._in_place() as scratch:
                yield scratch

    @contextmanager
    def _in_place(self) -> Iterator[Path]:
        real = Path(os.path.realpath(self.path))  # through a link, which stays one
        with replacing(real) as scratch:
            yield scratch
            if real.exists():
                shutil.copymode(real, scratch)

    @contextmanager
    def _through_stdout(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="ortview-") as folder:
            scratch = Path(folder, "output")
            yield scratch
            with scratch.open("rb") as file:
                while lines := file.readlines(1 << 20):
                    write_bytes(b"".join(lines), sys.stdout)

    @contextmanager
    def _errors_as_sentences(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OrtviewError(f"Cannot write {self.path}: {error.strerror or error}.") from error

    def _check(self) -> None:
        path, kind = self.path, self.kind
        if self.is_stdout:
            if not kind.is_text:
                raise OrtviewError(f"Cannot print {kind.title}: it is not text. Give a file name.")
            return
        if path.is_dir():
            raise OrtviewError(f"Cannot write {path}: it is a folder. Give a file name.")
        if not path.parent.is_dir():
            raise OrtviewError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        if path.exists():
            self._check_replaceable()
        self._check_suffix()

    def _check_replaceable(self) -> None:
        path, kind = self.path, self.kind
        if not path.is_file():
            raise OrtviewError(f"Cannot write {path}: it is not an ordinary file.")
        for other in map(user_path, self.inputs):
            if os.path.exists(other) and path.samefile(other):  # noqa: PTH110  (never raises)
                raise OrtviewError(
                    f"Will not overwrite {path}: it is an input. Choose another name."
                )
        if not path.stat().st_size:
            return
        if (kept := kind.never_replaces) and kept.may_replace(path):
            raise OrtviewError(
                f"Will not overwrite {path}: it is {kept.title}. Choose another name."
            )
        if not self.force and not (path.suffix.lower() in kind.suffixes and kind.may_replace(path)):
            raise OrtviewError(
                f"Will not overwrite {path}: it is not {kind.title}. Choose another name, or add "
                f"{switch('--force')}."
            )

    def _check_suffix(self) -> None:
        suffix, kind = self.path.suffix.lower(), self.kind
        if suffix in kind.suffixes:
            return
        if suffix in _COMPRESSED_SUFFIXES:
            raise OrtviewError(
                f"Cannot write {self.path}: ortview does not compress. Leave off {suffix}."
            )
        media_type = mimetypes.types_map.get(suffix)
        if media_type == "text/plain" and kind.is_text:
            return
        if media_type or suffix in _FORMAT_SUFFIXES:
            raise OrtviewError(
                f"Cannot write {self.path}: {kind.title} is not a {suffix} file. "
                f"End the name in {kind.suffixes[0]}."
            )


def is_model(source: object) -> bool:
    """Recognise an ONNX model by its suffix, or as bytes by its first field."""
    if isinstance(source, bytes):
        return source.startswith(b"\x08")
    return isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".onnx")


def free_name(folder: Path) -> Path:
    names = (
        folder.absolute().with_name(f"{folder.absolute().name}-{n}") for n in itertools.count(2)
    )
    return next(name for name in names if not name.exists())
