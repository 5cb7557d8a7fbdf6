"""Variations on a model's synthetic inputs. A single input could hide a change in its outputs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from ortview.capture.feeds.input_values import Filling
from ortview.capture.feeds.inputs import Inputs, make_inputs
from ortview.capture.models.session_process import Feeds
from ortview.core.errors import OrtviewError
from ortview.core.trace import Array
from ortview.model.graph import Graph

_MOST_VARIATIONS = 16
_BATCH = 3
_KEEP_VALUES = ("Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose")
_LOOK_UP = ("Gather", "GatherBlockQuantized")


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
    """The inputs themselves, and then variations of the same shapes, if any input can vary."""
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
