"""Sizes for a model's symbolic dimensions: those that are set or given, and likely ones."""

import re
from collections.abc import Mapping

from ortview.model.genai_config import stated_sizes
from ortview.model.graph import Graph, GraphInput

_TOKENS, _PAST_TOKENS, _PIXELS, _CHANNELS, _ANY_SIZE = 128, 32, 224, 3, 16
_SAMPLES = 16_000  # a second of speech


def _terms(dim: str) -> list[str]:
    """A size such as `past_sequence_length + 1` follows from the sizes that it names."""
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
        """From an array that was given or made."""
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
