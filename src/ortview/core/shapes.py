"""Tensor shapes as ortview keeps them: `float[1,128,384] int64[]`."""

import re
from itertools import groupby
from math import prod
from typing import NamedTuple

_TENSOR = re.compile(r"(\w+)\[([-\d,]*)\]")
_BITS = {"float": 32, "double": 64, "bool": 8}


class Tensor(NamedTuple):
    dtype: str
    dims: tuple[int, ...]

    @property
    def elements(self) -> int:
        return prod(self.dims)

    @property
    def size_bytes(self) -> int:
        named_bits = re.search(r"\d+", self.dtype)
        bits = int(named_bits[0]) if named_bits else _BITS.get(self.dtype, 32)
        return self.elements * bits // 8

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.dims))}]"


def parse(shapes: str | None) -> list[Tensor]:
    return [
        Tensor(dtype, tuple(map(int, re.findall(r"-?\d{1,19}", dims))))
        for dtype, dims in _TENSOR.findall(shapes or "")
    ]


def compact(shapes: str | None) -> str:
    """Shorten a list of shapes, as in `float[8] ×3` for three equal tensors in a row."""
    repeats = [(shape, len(list(same))) for shape, same in groupby((shapes or "").split())]
    return " ".join(shape if n == 1 else f"{shape} ×{n}" for shape, n in repeats)


def brief(shapes: str | None) -> str:
    """Write only the sizes of the first two tensors, as `1×64×56×56, 64×64×3×3`."""
    return ", ".join("×".join(map(str, tensor.dims)) or "scalar" for tensor in parse(shapes)[:2])
