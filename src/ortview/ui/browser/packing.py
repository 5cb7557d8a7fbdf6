"""A document as compressed bytes: JSON, then the typed arrays that it points at. `decode.js` reads
them."""

import gzip
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from ortview.core.strings import visible
from ortview.core.trace import Array

Json = dict[str, Any]

_ALIGNMENT = 8
# Higher levels take twice as long, for a tenth less.
_COMPRESSION = 4


def _narrowest(values: Array) -> Array:
    if values.dtype.kind == "f":
        return values.astype("<f4")
    low, high = int(values.min(initial=0)), int(values.max(initial=0))
    for dtype in ("<i1", "<i2", "<i4"):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return values.astype(dtype)
    return values.astype("<f8")


class Packer:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._strings: dict[str, int] = {"": 0}

    def numbers(self, values: Array, as_steps: bool = False) -> Json:
        """Values that mostly rise compress far better as the steps between them."""
        values = np.asarray(values)
        if as_steps:
            values = np.diff(values.astype(np.int64), prepend=0)
        packed = _narrowest(values)
        self._buffer += bytes(-len(self._buffer) % _ALIGNMENT)
        place = {"$array": packed.dtype.str[1:], "offset": len(self._buffer), "length": len(packed)}
        self._buffer += packed.tobytes()
        return place | {"steps": as_steps}

    def raw(self, content: bytes) -> Json:
        place = {"$array": "u1", "offset": len(self._buffer), "length": len(content)}
        self._buffer += content
        return place

    def texts(self, values: Iterable[str | None]) -> Json:
        """Pack some texts. Each distinct text is stored once in a document."""
        known = self._strings
        numbers = [known.setdefault(text or "", len(known)) for text in values]
        return self.numbers(np.array(numbers, np.int32), as_steps=True) | {"texts": True}

    def pack(self, document: Json) -> bytes:
        whole = {"strings": list(map(visible, self._strings)), "document": document}
        text = json.dumps(whole, separators=(",", ":"), ensure_ascii=False).encode(errors="replace")
        text += b" " * (-len(text) % _ALIGNMENT)
        content = len(text).to_bytes(_ALIGNMENT, "little") + text + self._buffer
        return gzip.compress(content, _COMPRESSION, mtime=0)
