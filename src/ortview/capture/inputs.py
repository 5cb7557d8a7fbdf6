"""Inputs for a model: those given, and valid ones made from its signature for the rest."""

import os
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ortview.capture.jobs import Feeds
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath
from ortview.core.trace import Array
from ortview.model.graph import Graph, GraphInput

Given = Mapping[str, Any] | StrPath | None
_MOST_ELEMENTS = 1 << 31
_TOKENS, _PAST_TOKENS, _PIXELS, _ANY_SIZE = 128, 32, 224, 16


class Inputs(NamedTuple):
    feeds: Feeds
    assumed_dims: dict[str, int]


def _read(given: Given) -> Feeds:
    if given is None or isinstance(given, Mapping):
        return {name: np.asarray(value) for name, value in (given or {}).items()}
    if not isinstance(given, str | os.PathLike):
        raise OrtviewError("Give inputs as a dict of arrays by name, or as the path of an .npz.")
    try:
        with np.load(Path(given).expanduser(), allow_pickle=False) as archive:
            return dict(archive)
    except OSError as error:
        raise OrtviewError(f"Cannot read {given}: {error.strerror or error}.") from error
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise OrtviewError(
            f"{given} is not an .npz of plain arrays. Write it with "
            "numpy.savez(path, input_name=array)."
        ) from error


def _refuse_unknown(kind: str, given: set[str], known: list[str]) -> None:
    if unknown := sorted(given - set(known)):
        has = f"It has {units.listing(known, 12)}." if known else "It has none."
        raise OrtviewError(f"The model has no {kind} called {unknown[0]!r}. {has}")


def _guess(dim: str, value: GraphInput, axis: int, has_past: bool) -> int:
    name, rank = dim.lower(), len(value.dims or ())
    if "batch" in name:
        return 1
    if "past" in name:
        return _PAST_TOKENS
    if re.search("height|width", name) or (rank == 4 and axis >= 2 and "seq" not in name):
        return _PIXELS
    if "channel" in name or (rank == 4 and axis == 1):
        return 3
    if re.search("seq|token|len", name) or (axis == 1 and "int" in (value.dtype or "")):
        return 1 if has_past and "encoder" not in name else _TOKENS
    return 1 if axis == 0 else _ANY_SIZE


def _terms(dim: str, symbols: set[str]) -> list[str]:
    """A size such as `past_sequence_length + 1` follows from the sizes that it names."""
    if dim == "total_sequence_length" and {"past_sequence_length", "sequence_length"} <= symbols:
        return ["past_sequence_length", "sequence_length"]
    return [term.strip() for term in dim.split("+")]


def _values(value: GraphInput, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    name, dtype = value.name.lower(), np.dtype(value.dtype or "float32")
    if dtype.kind == "O":
        return np.full(shape, "a", object)
    if dtype.kind == "b" or "mask" in name:
        return np.ones(shape, dtype)
    if dtype.kind not in "iu":
        # Positive, so that Log, Sqrt and Div stay finite.
        return np.asarray(rng.uniform(0.05, 1, shape)).astype(dtype)
    if dtype.itemsize == 1:
        return np.asarray(rng.integers(0, 128, shape)).astype(dtype)
    if "position" in name and shape:
        return np.ascontiguousarray(np.broadcast_to(np.arange(shape[-1], dtype=dtype), shape))
    # Zero is a valid index into anything; one is a valid id, count, length or divisor.
    return np.full(shape, not re.search("type|segment|ind(ex|ices)|idx|label", name), dtype)


def _check(value: GraphInput, array: Array, sizes: dict[str, int]) -> None:
    """Refuse a given array that does not fit, and learn symbolic sizes from one that does."""
    is_text = value.dtype == "object" and array.dtype.kind in "OU"
    if value.dtype and array.dtype.name != value.dtype and not is_text:
        raise OrtviewError(f"The input {value.name!r} must be {value.dtype}, not {array.dtype}.")
    if value.dims is None:
        return
    pairs = list(zip(value.dims, array.shape, strict=False))
    if len(value.dims) != array.ndim or any(isinstance(d, int) and d != n for d, n in pairs):
        raise OrtviewError(
            f"The input {value.name!r} must have the shape {list(value.dims)}, "
            f"not {list(array.shape)}."
        )
    sizes |= {dim: size for dim, size in pairs if isinstance(dim, str)}


def make_inputs(graph: Graph, given: Given = None, dims: Mapping[str, int] | None = None) -> Inputs:
    feeds, sizes = _read(given), dict(dims or {})
    written = [dim for value in graph.inputs for dim in value.dims or () if isinstance(dim, str)]
    symbols = {term for dim in written for term in _terms(dim, set()) if not term.isdigit()}
    _refuse_unknown(
        "input", set(feeds) - set(graph.weights), [value.name for value in graph.inputs]
    )
    _refuse_unknown("symbolic size", set(sizes) - set(written), sorted(symbols))
    if not all(isinstance(size, int | np.integer) and size >= 0 for size in sizes.values()):
        raise OrtviewError("A size must be a whole number, zero or more.")
    for value in graph.inputs:
        if value.name in feeds:
            _check(value, feeds[value.name], sizes)
    assumed: dict[str, int] = {}
    has_past = any("past" in symbol.lower() for symbol in symbols)

    def size_of(dim: int | str, value: GraphInput, axis: int) -> int:
        if isinstance(dim, int) or dim.isdigit():
            return int(dim)
        if dim not in sizes and len(terms := _terms(dim, symbols)) > 1:
            return sum(size_of(term, value, axis) for term in terms)
        if dim not in sizes:
            # PyTorch gives ids and their mask separate nameless sizes, which must agree.
            alike = [
                a
                for a in feeds.values()
                if (a.ndim, a.dtype.name) == (len(value.dims or ()), value.dtype)
            ]
            is_shared = bool(alike and re.fullmatch(r"s\d+", dim))
            sizes[dim] = assumed[dim] = (
                alike[0].shape[axis] if is_shared else _guess(dim, value, axis, has_past)
            )
        return sizes[dim]

    rng = np.random.default_rng(0)
    for value in (value for value in graph.inputs if value.name not in feeds):
        if value.dtype is None or value.dims is None:
            raise OrtviewError(
                f"The model gives no tensor type and rank for its input {value.name!r}. Give it "
                "with --inputs, or run the model yourself in ortview.session()."
            )
        shape = tuple(size_of(dim, value, axis) for axis, dim in enumerate(value.dims))
        if np.prod(shape, dtype=float) > _MOST_ELEMENTS:
            raise OrtviewError(f"The input {value.name!r} would be too large: {list(shape)}.")
        feeds[value.name] = _values(value, shape, rng)
    return Inputs(feeds, assumed)
