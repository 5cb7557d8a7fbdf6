"""Which importer reads a file. To add one, give it a sign and a line here."""

import re
from collections.abc import Callable
from functools import partial

import msgspec

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.reader.vendors import qnn, tensorrt_rtx, trtexec
from ortview.reader.vendors.layer_file import LayerFile

SAMPLE_BYTES = 1 << 16
_READERS: dict[bytes, Callable[[str, bytes], LayerFile]] = {
    trtexec.PROFILE_SIGN: trtexec.read,
    qnn.SIGN: qnn.read,
    tensorrt_rtx.SIGN: tensorrt_rtx.read,
}


def _has(sign: bytes, content: bytes) -> bool:
    return bool(re.search(sign, _without_bom(content[:SAMPLE_BYTES]), re.DOTALL))


def _without_bom(content: bytes) -> bytes:
    return content.removeprefix(b"\xef\xbb\xbf")


def is_layer_info(content: bytes) -> bool:
    return _has(trtexec.INFO_SIGN, content)


def is_layer_file(start: bytes) -> bool:
    return is_layer_info(start) or any(_has(sign, start) for sign in _READERS)


def _read(name: str, content: bytes, layer_info: bytes | None) -> LayerFile:
    if _without_bom(content).strip() in (b"", b"[]"):
        raise OrtviewError(f"{name} is empty. The program that wrote it may not have finished.")
    reader = next((read for sign, read in _READERS.items() if _has(sign, content)), None)
    if reader is None:
        raise OrtviewError(
            f"{name} is not a layer profile. ortview reads trtexec's profile and layer info, QNN's "
            "CSV and TensorRT-RTX's trace."
        )
    described = name
    if reader is trtexec.read and layer_info is not None:
        reader, described = partial(trtexec.read, layer_info=layer_info), f"{name} or its info"
    try:
        found = reader(name, _without_bom(content))
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise OrtviewError(f"{described} is damaged: {strings.head(str(error), 200)}.") from error
    if not found.executions:
        raise OrtviewError(f"{name} has no whole execution in it.")
    return found


def read_layer_files(files: list[tuple[str, bytes]]) -> list[LayerFile]:
    """Read vendors' files by name and content. Layer infos go with trtexec's profiles, in order."""
    infos = [(name, _without_bom(content)) for name, content in files if is_layer_info(content)]
    found = []
    for name, content in (file for file in files if not is_layer_info(file[1])):
        takes_info = infos and _has(trtexec.PROFILE_SIGN, content)
        found.append(_read(name, content, infos.pop(0)[1] if takes_info else None))
    if infos:
        raise OrtviewError(
            f"{infos[0][0]} is trtexec's layer info, which has no times. Give it together with "
            "the file from --exportProfile."
        )
    return found
