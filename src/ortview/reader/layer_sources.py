"""Open vendors' files of layers."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath
from ortview.core.trace import Trace
from ortview.importers import kinds
from ortview.reader import limits
from ortview.reader.layer_fit import with_layer_file
from ortview.reader.source import Opened, opened


class Content(NamedTuple):
    name: str
    path: Path | None
    data: bytes


def with_sample(file: Opened) -> tuple[bytes, Iterator[bytes]]:
    """A file's first bytes, and all its blocks."""
    start, blocks = b"", file.blocks()
    for block in blocks:
        start += block
        if len(start) >= kinds.SAMPLE_BYTES:
            break
    return start, chain([start], blocks)


def whole_content(file: Opened, blocks: Iterator[bytes]) -> Content:
    data = bytearray()
    for block in blocks:
        data += block
        if len(data) > limits.LAYER_FILE_BYTES:
            most = limits.LAYER_FILE_BYTES >> 20
            raise OrtviewError(f"{file.name} is over {most} MB, the limit for a file of layers.")
    if file.damage:
        raise OrtviewError(f"{file.name} is damaged {file.damage} data.")
    return Content(file.name, file.path, bytes(data))


def content_of(path: StrPath) -> Content:
    with opened(path) as file:
        return whole_content(file, file.blocks())


def is_layer_file(path: str) -> bool:
    with suppress(OrtviewError, OSError):
        if Path(path).is_file():
            with opened(path) as file:
                return kinds.is_layer_file(with_sample(file)[0])
    return False


def with_profile_beside(contents: list[Content]) -> list[Content]:
    """X.graph.json has no times, and by TensorRT's custom X.profile.json has them."""
    path = contents[0].path
    if len(contents) == 1 and path and ".graph." in path.name:
        timed = path.with_name(path.name.replace(".graph.", ".profile."))
        if kinds.is_layer_info(contents[0].data) and timed.is_file():
            return [content_of(timed), *contents]
    return contents


def with_contents(trace: Trace, contents: list[Content]) -> Trace:
    if not contents:
        return trace
    for file in kinds.read_layer_files([(one.name, one.data) for one in contents]):
        trace = with_layer_file(trace, file)
    return replace(trace, paths=(*trace.paths, *(one.path for one in contents if one.path)))
