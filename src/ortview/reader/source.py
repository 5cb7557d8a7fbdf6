"""Open a path, bytes or a stream, and give its content as blocks of UTF-8."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from ortview.core.errors import OrtviewError
from ortview.core.files import user_path
from ortview.reader import schema

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | IO[str]

BLOCK_BYTES = 1 << 20
_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"


class _Counted(io.RawIOBase):
    """A stream that has had its first bytes looked at, and counts what is read."""

    def __init__(self, stream: IO[Any]) -> None:
        self._stream = stream
        self._pending = b""
        self.position = 0

    def peek(self, size: int) -> bytes:
        while len(self._pending) < size and (more := self._fetch(size)):
            self._pending += more
        return self._pending[:size]

    def _fetch(self, size: int) -> bytes:
        data = self._stream.read(size)
        return data.encode(errors="replace") if isinstance(data, str) else bytes(data)

    def read(self, size: int = BLOCK_BYTES) -> bytes:
        data = self._pending or self._fetch(size)
        data, self._pending = data[:size], data[size:]
        self.position += len(data)
        return data


@dataclass
class Opened:
    name: str
    path: Path | None
    size_bytes: int | None
    stream: _Counted
    is_plain: bool = True  # neither compressed nor transcoded, so workers can read it in place
    damage: str | None = None

    def blocks(self) -> Iterator[bytes]:
        total = 0
        for block in self._transcoded(self._decompressed()):
            total += len(block)
            if total > schema.DECOMPRESSED_BYTES:
                raise OrtviewError(
                    f"{self.name} holds more than {schema.DECOMPRESSED_BYTES >> 30} GB, which is "
                    "ortview's limit and far more than ONNX Runtime writes."
                )
            yield block

    def _decompressed(self) -> Iterator[bytes]:
        magic = self.stream.peek(4)
        self.is_plain = not magic.startswith((_GZIP, _ZSTD))
        if self.is_plain:
            yield from iter(self.stream.read, b"")
        elif magic.startswith(_ZSTD):
            yield from self._unzstd()
        else:
            try:
                # read1 hands over what it has before it meets damage; read would lose it.
                unzipped = gzip.GzipFile(fileobj=self.stream)
                yield from iter(lambda: unzipped.read1(BLOCK_BYTES), b"")
            except (EOFError, zlib.error, gzip.BadGzipFile):
                self.damage = "gzip"

    def _unzstd(self) -> Iterator[bytes]:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        try:
            unpacked = zstd.ZstdFile(self.stream)
            yield from iter(lambda: unpacked.read1(BLOCK_BYTES), b"")
        except (EOFError, zstd.ZstdError):
            self.damage = "zstd"

    def _transcoded(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        first = b""
        for block in blocks:
            first += block
            if len(first) >= 4:
                break
        encoding = _wide_encoding(first)
        if encoding is None:
            yield first
            yield from blocks
            return
        self.is_plain = False
        decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
        for block in chain([first], blocks):
            yield decoder.decode(block).encode()


def _wide_encoding(start: bytes) -> str | None:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    zeros = "".join("0" if byte == 0 else "x" for byte in start[:4])
    return {"x0x0": "utf-16-le", "0x0x": "utf-16-be"}.get(zeros)


@contextmanager
def opened(source: Source) -> Iterator[Opened]:
    name = "the profile"
    try:
        with ExitStack() as stack:
            if isinstance(source, bytes | bytearray | memoryview):
                yield Opened(name, None, len(source), _Counted(io.BytesIO(source)))
            elif isinstance(source, str) and re.match(r'\s*[\[{]\s*[{"]', source):
                raise OrtviewError("That is JSON text, not a path. Pass text.encode().")
            elif source == "-":
                if sys.stdin is None:
                    raise OrtviewError("Cannot read standard input: it is closed.")
                yield Opened("standard input", None, None, _Counted(sys.stdin.buffer))
            elif isinstance(source, str | os.PathLike):
                path = user_path(source)
                name = str(path)
                stream = _Counted(stack.enter_context(_open(path)))
                if path.is_file():
                    yield Opened(path.name, path, path.stat().st_size, stream)
                else:
                    yield Opened(path.name, None, None, stream)
            elif hasattr(source, "read"):
                name = Path(str(getattr(source, "name", name))).name
                yield Opened(name, None, None, _Counted(source))
            else:
                raise OrtviewError(
                    f"Cannot read a profile from the type {type(source).__name__}. Give a path, "
                    "bytes, an open file or an InferenceSession."
                )
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise OrtviewError(f"Cannot read {name[:300]}: {reason}.") from error


def _open(path: Path) -> IO[bytes]:
    if path.is_dir():
        raise OrtviewError(f"{path} is a folder. Name a profile in it, or run `ortview {path}`.")
    if not path.exists():
        hint = "Check the path."
        if not path.parent.is_dir():
            hint = (
                "Its folder does not exist either, and ONNX Runtime writes no profile into a "
                "missing folder."
            )
        raise OrtviewError(f"{path} does not exist. {hint}")
    return path.open("rb")
