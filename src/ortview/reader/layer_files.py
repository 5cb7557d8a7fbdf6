"""Open vendors' files of layers, beside a profile or alone."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec

from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath
from ortview.core.trace import Trace
from ortview.reader import schema
from ortview.reader.layer_fit import by_content, with_layer_file
from ortview.reader.source import Opened, opened
from ortview.reader.vendors import kinds
from ortview.reader.vendors.layer_file import LayerFile


class Content(NamedTuple):
    name: str
    path: Path | None
    data: bytes


def with_sample(file: Opened) -> tuple[bytes, Iterator[bytes]]:
    """Return a file's first bytes, and all its blocks."""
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
        if len(data) > schema.LAYER_FILE_BYTES:
            most = schema.LAYER_FILE_BYTES >> 20
            raise OrtviewError(f"{file.name} is over {most} MB, the limit for a file of layers.")
    if file.damage:
        raise OrtviewError(f"{file.name} is damaged {file.damage} data.")
    return Content(file.name, file.path, bytes(data))


def content_of(path: StrPath) -> Content:
    with opened(path) as file:
        return whole_content(file, file.blocks())


def is_layer_file(path: object) -> bool:
    with suppress(OrtviewError, OSError):
        if isinstance(path, str) and Path(path).is_file():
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


def _event(category: str, name: str, start_us: int, dur_us: int, **args: str) -> bytes:
    event = {"cat": category, "name": name, "ts": start_us, "dur": dur_us, "args": args}
    return msgspec.json.encode(event)


def as_profile(file: LayerFile) -> bytes:
    """Turn a vendor's file into a profile.

    A run lasts until one of its partitions is executed again.
    """
    numbers = {id(one): n for n, own in enumerate(by_content(file).values()) for one in own}
    now_us = run_start_us = round(file.startup_us)
    events = [_event("Session", "session_initialization", 0, now_us)] if now_us else []
    seen: set[int] = set()

    def end_run() -> None:
        for name in ("SequentialExecutor::Execute", "model_run"):
            events.append(_event("Session", name, run_start_us, now_us - run_start_us))

    for execution in file.executions:
        number = numbers[id(execution)]
        if number in seen:
            end_run()
            now_us = run_start_us = now_us + 2
            seen.clear()
        seen.add(number)
        # ORT ends a partition's name with the provider's count and its own.
        name = f"{file.provider}_{execution.partition or f'partition_{number}_{number}'}"
        dur_us = max(round(execution.total_us), 1)
        about = {"op_name": name, "provider": file.provider, "node_index": str(number)}
        events.append(_event("Node", f"{name}_kernel_time", now_us, dur_us, **about))
        now_us += dur_us
    end_run()
    return b"[\n" + b",\n".join(events) + b"\n]\n"
