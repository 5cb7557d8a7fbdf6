"""Sizes and values for the inputs that were not given. They are valid, and make a model work."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ortview.core.trace import Array
from ortview.reader.model.genai_config import stated_sizes
from ortview.reader.model.graph import Graph, GraphInput

_TOKENS, _PAST_TOKENS, _PIXELS, _CHANNELS, _ANY_SIZE = 128, 32, 224, 3, 16
_SAMPLES = 16_000  # a second of speech
_SAMPLE_RATE = 16_000
_MOST_SCALARS = 4
_LENGTH = re.compile(r"(^|_)(seq_?)?len(gth)?s?($|_)")
_IMAGE_SIZE = re.compile(r"(im|img|image|target)_?(size|shape)s?$")
_INDEX = re.compile("type|segment|ind(ex|ices)|idx|label|^(sid|speaker)")

Shapes = dict[str, tuple[int, ...]]


def _terms(dim: str) -> list[str]:
    """Split a size such as `past_sequence_length + 1` into the sizes that it follows from."""
    return [term.strip() for term in dim.split("+")]


class Sizes:
    def __init__(self, graph: Graph, chosen: Mapping[str, int]) -> None:
        self.written = {
            dim for value in graph.inputs for dim in value.dims or () if isinstance(dim, str)
        }
        self.symbols = {term for dim in self.written for term in _terms(dim) if not term.isdigit()}
        stated = {dim: n for dim, n in stated_sizes(graph.path).items() if dim in self.symbols}
        self.known = stated | dict(chosen)
        self.assumed: dict[str, int] = {}
        self._has_past = any("past" in symbol.lower() for symbol in self.symbols)
        self._first_shapes: dict[tuple[int, str | None], tuple[int, ...]] = {}

    def learn(self, value: GraphInput, shape: tuple[int, ...]) -> None:
        """Learn the symbolic sizes from an array that was given or made."""
        self._first_shapes.setdefault((len(shape), value.dtype), shape)
        for dim, size in zip(value.dims or (), shape, strict=False):
            if isinstance(dim, str):
                self.known[dim] = size

    def shape_of(self, value: GraphInput) -> tuple[int, ...]:
        shape = tuple(self._size(dim, value, axis) for axis, dim in enumerate(value.dims or ()))
        self.learn(value, shape)
        return shape

    def _size(self, dim: int | str, value: GraphInput, axis: int) -> int:
        if isinstance(dim, int) or dim.isdigit():
            return int(dim)
        if dim in self.known:
            return self.known[dim]
        terms = _terms(dim)
        parts_of_total = ["past_sequence_length", "sequence_length"]
        if dim == "total_sequence_length" and self.symbols.issuperset(parts_of_total):
            terms = parts_of_total
        if len(terms) > 1:
            return sum(self._size(term, value, axis) for term in terms)
        self.known[dim] = self.assumed[dim] = self._guess(dim, value, axis)
        return self.known[dim]

    def _guess(self, dim: str, value: GraphInput, axis: int) -> int:
        name, rank = dim.lower(), len(value.dims or ())
        # PyTorch gives ids and their mask separate nameless sizes, which must agree.
        if re.fullmatch(r"s\d+", dim) and (rank, value.dtype) in self._first_shapes:
            return self._first_shapes[rank, value.dtype][axis]
        if "batch" in name:
            return 1
        if "past" in name:
            return _PAST_TOKENS
        if re.search("height|width", name) or (rank == 4 and axis >= 2 and "seq" not in name):
            return _PIXELS
        if "channel" in name or (rank == 4 and axis == 1):
            return _CHANNELS
        is_waveform = re.search("audio|wav|pcm|input_values", value.name.lower())
        if is_waveform and "float" in (value.dtype or "") and 0 < axis == rank - 1:
            return _SAMPLES
        if re.search("seq|token|len", name) or (axis == 1 and "int" in (value.dtype or "")):
            return 1 if self._has_past and "encoder" not in name else _TOKENS
        return 1 if axis == 0 else _ANY_SIZE


class Filling(Enum):
    CONSTANT = auto()
    RANDOM = auto()
    COUNTING = auto()


class Made(NamedTuple):
    array: Array
    description: str
    filling: Filling = Filling.CONSTANT


def _filled(shape: tuple[int, ...], value: object, dtype: np.dtype) -> Made:
    return Made(np.full(shape, value, dtype), str(value))


def _described_length(name: str, shapes: Shapes, symbolic_axes: dict[str, list[int]]) -> int | None:
    """Return the length of `text` for `text_lengths`, or else of the first input that has one."""
    stem = _LENGTH.sub("", name)
    others = [other for other, shape in shapes.items() if len(shape) > 1 and other.lower() != name]
    if re.search("total|seqlens_k", name):
        stem = "attention_mask"
    others.sort(key=lambda other: not (stem and stem in other.lower()))
    if not others:
        return None
    shape = shapes[others[0]]
    axes = [axis for axis in symbolic_axes[others[0]] if axis > 0]
    length = shape[axes[-1] if axes else 1]
    return length - 1 if name == "seqlens_k" else length  # GroupQueryAttention counts from 0


def made_up(
    value: GraphInput, shapes: Shapes, symbolic_axes: dict[str, list[int]], rng: np.random.Generator
) -> Made:
    """Make a synthetic input. `shapes` has the shape of every input, by name."""
    name, shape, dtype = value.name.lower(), shapes[value.name], np.dtype(value.dtype or "float32")
    is_few_numbers = int(np.prod(shape)) <= _MOST_SCALARS and all(
        isinstance(dim, int) for dim in value.dims or ()
    )
    if dtype.kind == "O":
        return _filled(shape, "a", dtype)
    if dtype.kind == "b" or "mask" in name:
        return _filled(shape, 1, dtype)
    if name in ("sr", "sample_rate", "sampling_rate"):
        return _filled(shape, _SAMPLE_RATE, dtype)
    images = [other[-2:] for other in shapes.values() if len(other) == 4]
    if _IMAGE_SIZE.search(name) and images and shape[-1:] == (2,):
        return _filled(shape, list(images[0]), dtype)
    if "int" not in dtype.name:
        if (is_few_numbers and len(shape) <= 1) or re.search("scale|speed|temperature", name):
            return _filled(shape, 1, dtype)
        # Positive, so that Log, Sqrt and Div stay finite.
        return Made(
            np.asarray(rng.uniform(0.05, 1, shape)).astype(dtype),
            "random 0.05 to 1",
            Filling.RANDOM,
        )
    if dtype.itemsize == 1:
        top = 7 if dtype.name.endswith("int4") else 127
        return Made(
            np.asarray(rng.integers(0, top + 1, shape)).astype(dtype),
            f"random 0 to {top}",
            Filling.RANDOM,
        )
    if "position" in name and shape:
        first = _first_position(shape[-1], shapes)
        counting = np.broadcast_to(np.arange(first, first + shape[-1], dtype=dtype), shape)
        return Made(np.ascontiguousarray(counting), f"counting from {first}", Filling.COUNTING)
    if _LENGTH.search(name) and np.prod(shape[1:]) == 1 and not name.startswith("min"):
        length = _described_length(name, shapes, symbolic_axes)
        if length is not None:
            return _filled(shape, length + 1 if name.startswith("max") else length, dtype)
    # Zero is a valid index into anything; one is a valid id, count or divisor.
    return _filled(shape, 0 if _INDEX.search(name) else 1, dtype)


def _first_position(tokens: int, shapes: Shapes) -> int:
    """Return the position of a decoder's first new token, which follows those in its cache."""
    mask = shapes.get("attention_mask", ())
    return max(mask[-1] - tokens, 0) if mask else 0
