"""Inputs for a model: those given, and valid ones made from its signature for the rest."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from ortview.core import units
from ortview.core.errors import OrtviewError, option
from ortview.core.processes import shell_command
from ortview.core.trace import Array
from ortview.reader.model.graph import Graph, GraphInput
from ortview.recording.inputs.given import GivenInputs, read_input_sets
from ortview.recording.inputs.synthetic import Filling, Made, Sizes, made_up
from ortview.recording.model.session_process import Feeds, RunFailed

_MOST_ELEMENTS = 1 << 31
_SEQUENCE_LENGTH = 2
_MOST_TIMING_SETS = 5
_MOST_OPTIONS_SHOWN = 8
_MOST_VARIATIONS = 16
_BATCH = 3
_KEEP_VALUES = ("Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose")
_LOOK_UP = ("Gather", "GatherBlockQuantized")


@dataclass(frozen=True)
class Inputs:
    feeds: Feeds
    assumed_dims: dict[str, int]
    synthetic: dict[str, Made]  # by input
    real_sets: list[Feeds] = field(default_factory=list)  # if any was given; the first is `feeds`

    @property
    def shapes(self) -> dict[str, str]:
        return described_shapes(self.feeds)

    @property
    def assumed_values(self) -> dict[str, str]:
        """The synthetic values in words, by input."""
        return {name: made.description for name, made in self.synthetic.items()}

    @property
    def has_fixed_shapes(self) -> bool:
        return all(described_shapes(feeds) == self.shapes for feeds in self.real_sets)

    @property
    def timing_sets(self) -> list[Feeds]:
        """A few sets whose sizes are spread as those of all the sets are."""
        if self.has_fixed_shapes:
            return [self.feeds]
        by_size = sorted(self.real_sets, key=_element_count)
        count = min(len(by_size), _MOST_TIMING_SETS)
        return [by_size[int((number + 0.5) * len(by_size) / count)] for number in range(count)]


def described_shapes(feeds: Feeds) -> dict[str, str]:
    return {name: _described(feed) for name, feed in feeds.items()}


def _element_count(feeds: Feeds) -> int:
    return sum(len(feed) if isinstance(feed, list) else feed.size for feed in feeds.values())


def _described(feed: Array | list[Array]) -> str:
    if isinstance(feed, list):
        return f"a sequence of {len(feed)}"
    return f"{feed.dtype.name}[{','.join(map(str, feed.shape))}]"


def _refuse_unknown(kind: str, given: set[str], known: list[str]) -> None:
    if unknown := sorted(given - set(known)):
        has = f"It has {units.listing(known, 12)}." if known else "It has none."
        raise OrtviewError(f"The model has no {kind} called {unknown[0]!r}. {has}")


def _checked(value: GraphInput, given: Any) -> Array:
    """Plain numbers take the input's type. An array must already have it."""
    has_type = isinstance(given, np.ndarray | np.generic)
    try:
        array = np.asarray(given, None if has_type else value.dtype)
    except (ValueError, TypeError, OverflowError) as error:
        raise OrtviewError(f"The input {value.name!r} is not a {value.dtype} array.") from error
    is_text = value.dtype == "object" and array.dtype.kind in "OU"
    if value.dtype and array.dtype.name != value.dtype and not is_text:
        raise OrtviewError(f"The input {value.name!r} must be {value.dtype}, not {array.dtype}.")
    if value.dims is None:
        return array
    pairs = zip(value.dims, array.shape, strict=False)
    fits = all(isinstance(dim, str) or dim == size for dim, size in pairs)
    if len(value.dims) != array.ndim or not fits:
        raise OrtviewError(
            f"The input {value.name!r} must have the shape {list(value.dims)}, "
            f"not {list(array.shape)}."
        )
    return array


def _shape_to_make(value: GraphInput, sizes: Sizes) -> tuple[int, ...]:
    if value.dtype is None:
        raise OrtviewError(
            f"The input {value.name!r} is neither a tensor nor a sequence of tensors, and ortview "
            "makes no other. Run the model yourself in ortview.session()."
        )
    if value.dims is None:
        layout = ", its elements stacked on the first axis" if value.is_sequence else ""
        raise OrtviewError(
            f"The model gives no rank for its input {value.name!r}. Give it with "
            f"{option('--inputs')}{layout}."
        )
    shape = sizes.shape_of(value)
    if np.prod(shape, dtype=float) > _MOST_ELEMENTS:
        raise OrtviewError(f"The input {value.name!r} would be too large: {list(shape)}.")
    return shape


def _filled(value: GraphInput, shape: tuple[int, ...], numbers: Any) -> Array:
    try:
        return np.full(shape, np.asarray(numbers).astype(value.dtype), value.dtype)
    except (ValueError, TypeError, OverflowError) as error:
        raise OrtviewError(
            f"Cannot fill the input {value.name!r}, {value.dtype}{list(shape)}, with {numbers}. "
            "Give one number, or one for each place on its last axis."
        ) from error


def make_inputs(
    graph: Graph,
    given: GivenInputs = None,
    dims: Mapping[str, int] | None = None,
    values: Mapping[str, Any] | None = None,
) -> Inputs:
    """Make a model's inputs. `values` fill inputs whose shapes are chosen as usual."""
    real = [_completed(graph, feeds, dims or {}, values or {}) for feeds in read_input_sets(given)]
    if not real:
        return _completed(graph, {}, dims or {}, values or {})
    return replace(real[0], real_sets=[inputs.feeds for inputs in real])


def _completed(
    graph: Graph, feeds: Feeds, dims: Mapping[str, int], values: Mapping[str, Any]
) -> Inputs:
    sizes = Sizes(graph, dims)
    input_names = [value.name for value in graph.inputs]
    _refuse_unknown("input", {*feeds, *values} - set(graph.weights), input_names)
    _refuse_unknown("symbolic size", set(sizes.known) - sizes.written, sorted(sizes.symbols))
    if not all(isinstance(size, int | np.integer) and size >= 0 for size in sizes.known.values()):
        raise OrtviewError("A size must be a whole number, zero or more.")

    for name in values.keys() & graph.weights.keys():  # an input with a default value
        weight = graph.weights[name]
        dtype = {"float": "float32", "double": "float64"}.get(weight.dtype, weight.dtype)
        feeds[name] = _filled(GraphInput(name, dtype, weight.dims), weight.dims, values[name])
    shapes = {}
    for value in (value for value in graph.inputs if value.name in feeds):
        if value.is_sequence:
            feeds[value.name] = [_checked(value, element) for element in feeds[value.name]]
        else:
            feeds[value.name] = _checked(value, feeds[value.name])
            shapes[value.name] = feeds[value.name].shape
            sizes.learn(value, shapes[value.name])
    missing = [value for value in graph.inputs if value.name not in feeds]
    shapes |= {value.name: _shape_to_make(value, sizes) for value in missing}
    symbolic_axes = {
        value.name: [axis for axis, dim in enumerate(value.dims or ()) if isinstance(dim, str)]
        for value in graph.inputs
    }

    rng, synthetic = np.random.default_rng(0), {}
    for value in missing:
        if value.name in values:
            array = _filled(value, shapes[value.name], values[value.name])
        else:
            synthetic[value.name] = made_up(value, shapes, symbolic_axes, rng)
            array = synthetic[value.name].array
        feeds[value.name] = [array] * _SEQUENCE_LENGTH if value.is_sequence else array
    return Inputs(feeds, sizes.assumed, synthetic)


def _as_options(inputs: Inputs) -> list[str]:
    """Return the options that would give these very inputs, for the user to change."""
    options = [("--dim", f"{dim}={size}") for dim, size in inputs.assumed_dims.items()]
    for name, made in inputs.synthetic.items():
        if made.filling is Filling.CONSTANT:
            options.append(("--value", f"{name}={made.description.strip('[]').replace(' ', '')}"))
    return [shell_command(words) for words in options]


@contextmanager
def explaining_failure(inputs: Inputs) -> Iterator[None]:
    """Add what was made up, and how to change it, to the error of a run that fails."""
    try:
        yield
    except RunFailed as error:
        if not inputs.assumed_values and not inputs.assumed_dims:
            raise
        made = [
            f"  {name}: {inputs.shapes[name]}, {words}"
            for name, words in inputs.assumed_values.items()
        ]
        lines = [str(error), "These inputs were synthetic:", *made[:_MOST_OPTIONS_SHOWN]]
        if len(made) > _MOST_OPTIONS_SHOWN:
            lines.append(f"  and {len(made) - _MOST_OPTIONS_SHOWN} more")
        if options := _as_options(inputs):
            lines += [
                "These sizes and values were guessed. Replace them with what the model expects:",
                f"  {' '.join(options[: 2 * _MOST_OPTIONS_SHOWN])}",
            ]
        lines.append(f"Give real inputs with {option('--inputs')}.")
        raise RunFailed("\n".join(lines)) from error


def _table_rows(graph: Graph, tensor: str) -> int | None:
    """If a tensor indexes a weight, as token ids do: how many rows that weight has."""
    counts = []
    for node in (graph.nodes[number] for number in graph.consumers.get(tensor, [])):
        if node.op in _KEEP_VALUES and node.inputs[0] == tensor:
            counts.append(_table_rows(graph, node.outputs[0]))
        elif node.op in _LOOK_UP and node.inputs[1] == tensor and node.inputs[0] in graph.weights:
            axis = int(node.attributes.get("axis", 0))
            counts.append(graph.weights[node.inputs[0]].dims[axis])
    return min(filter(None, counts), default=None)


def _varied(graph: Graph, name: str, array: Array, filling: Filling, seed: int) -> Array:
    """Odd seeds also give negative numbers and padded masks, which a model may reject."""
    rng, is_bold = np.random.default_rng([seed, *name.encode()]), seed % 2 == 1
    is_integer = "int" in array.dtype.name
    values: Array
    if filling is Filling.RANDOM and is_integer:
        values = rng.integers(0, int(array.max(initial=0)) + 1, array.shape)
    elif filling is Filling.RANDOM:
        values = rng.normal(0, 1, array.shape) if is_bold else rng.uniform(0.05, 1, array.shape)
    elif "mask" in name.lower() and array.ndim > 1 and array.shape[-1] > 1 and is_bold:
        values = array.copy()
        values[..., rng.integers(array.shape[-1] // 2, array.shape[-1]) :] = 0
    elif is_integer and filling is not Filling.COUNTING and (rows := _table_rows(graph, name)):
        values = rng.integers(0, rows, array.shape)
    else:
        return array
    return np.asarray(values).astype(array.dtype)


def varied_input_sets(graph: Graph, inputs: Inputs) -> Iterator[Feeds]:
    """Give the inputs themselves, and then variations of the same shapes, if any input can vary."""
    yield inputs.feeds
    for seed in range(1, _MOST_VARIATIONS):
        feeds = dict(inputs.feeds)
        for name, (_, _, filling) in inputs.synthetic.items():
            if isinstance(feeds[name], list):
                feeds[name] = [
                    _varied(graph, f"{name}[{number}]", element, filling, seed)
                    for number, element in enumerate(feeds[name])
                ]
            else:
                feeds[name] = _varied(graph, name, feeds[name], filling, seed)
        if any(feeds[name] is not inputs.feeds[name] for name in feeds):
            yield feeds


def batched(graph: Graph, input_sets: Sequence[Feeds]) -> Feeds | None:
    """Join input sets of equal shapes into one batch, if the model's first axis may vary."""
    firsts = {value.name: value.dims[0] for value in graph.inputs if value.dims}
    names = [name for name, dim in firsts.items() if isinstance(dim, str)]
    if not names or any(value.is_sequence for value in graph.inputs):
        return None
    first = input_sets[0]
    alike = [s for s in input_sets if all(s[name].shape == first[name].shape for name in names)]
    chosen = [alike[number % len(alike)] for number in range(_BATCH)]
    return first | {name: np.concatenate([feeds[name] for feeds in chosen]) for name in names}


def resized_input_sets(graph: Graph, inputs: Inputs, sizes: Mapping[str, int]) -> Iterator[Feeds]:
    """Yield synthetic inputs in which the sizes above 1 differ, in case a model has fixed them."""
    for factor in (0.5, 2):
        other = {dim: int(n * factor) for dim, n in sizes.items() if n > 1 and "+" not in dim}
        if other and len(inputs.synthetic) == len(graph.inputs):
            with suppress(OrtviewError):
                *_, feeds = islice(varied_input_sets(graph, make_inputs(graph, None, other)), 2)
                yield feeds
