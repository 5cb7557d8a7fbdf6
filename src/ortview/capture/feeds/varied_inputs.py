"""Variations on a model's synthetic inputs. A single input could hide a change in its outputs."""

from collections.abc import Iterator

import numpy as np

from ortview.capture.feeds.inputs import Inputs
from ortview.capture.workload import Feeds
from ortview.core.trace import Array
from ortview.model.graph import Graph

_MOST_VARIATIONS = 16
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


def _varied(graph: Graph, name: str, array: Array, description: str, seed: int) -> Array:
    """Odd seeds also give negative numbers and padded masks, which a model may reject."""
    rng, is_bold = np.random.default_rng([seed, *name.encode()]), seed % 2 == 1
    is_integer = "int" in array.dtype.name
    values: Array
    if description.startswith("random") and is_integer:
        values = rng.integers(0, int(array.max(initial=0)) + 1, array.shape)
    elif description.startswith("random"):
        values = rng.normal(0, 1, array.shape) if is_bold else rng.uniform(0.05, 1, array.shape)
    elif "mask" in name.lower() and array.ndim > 1 and array.shape[-1] > 1 and is_bold:
        values = array.copy()
        values[..., rng.integers(array.shape[-1] // 2, array.shape[-1]) :] = 0
    elif (
        is_integer and not description.startswith("counting") and (rows := _table_rows(graph, name))
    ):
        values = rng.integers(0, rows, array.shape)
    else:
        return array
    return np.asarray(values).astype(array.dtype)


def varied_input_sets(graph: Graph, inputs: Inputs) -> Iterator[Feeds]:
    """The inputs themselves, and then variations of the same shapes, if any input can vary."""
    yield inputs.feeds
    for seed in range(1, _MOST_VARIATIONS):
        feeds = dict(inputs.feeds)
        for name, description in inputs.assumed_values.items():
            if isinstance(feeds[name], list):
                feeds[name] = [
                    _varied(graph, f"{name}[{number}]", element, description, seed)
                    for number, element in enumerate(feeds[name])
                ]
            else:
                feeds[name] = _varied(graph, name, feeds[name], description, seed)
        if any(feeds[name] is not inputs.feeds[name] for name in feeds):
            yield feeds
