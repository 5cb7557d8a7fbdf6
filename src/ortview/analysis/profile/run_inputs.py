"""Which runs had the same input shapes.

The file does not name a model's inputs. They are the tensors that a node takes although no earlier
node of the run gave one of that type and shape. Tensors inside may vary with the inputs' values.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.core import shapes
from ortview.core.cache import cached
from ortview.core.trace import Array, Trace

# An input can look like an earlier output by chance, but hardly in this many different runs.
_RUNS_EXAMINED = 6
_MOST_INPUTS_SHOWN = 4


class _Slot(NamedTuple):
    """One of a node's inputs."""

    node: int
    position: int


def top_calls(trace: Trace) -> pl.DataFrame:
    return trace.calls.select("run", "node", "shape").filter(trace.calls["depth"] == 0)


def signatures(trace: Trace, calls: pl.DataFrame, texts: pl.Series) -> Array:
    """Give a number for each run, equal where these calls had equal `texts`, which are by shape."""
    hashes = texts.fill_null("").hash().to_numpy()
    weights = calls["node"].to_numpy().astype(np.uint64) * np.uint64(2) + np.uint64(1)
    signature = np.zeros(len(trace.runs), np.uint64)
    np.add.at(signature, calls["run"].to_numpy(), hashes[calls["shape"].to_numpy()] * weights)
    return signature


def _tensor_at(trace: Trace, position: int) -> pl.Series:
    """Pick the tensor at one position from each of the shapes."""
    return trace.shapes["inputs"].str.split(" ").list.get(position, null_on_oob=True)


def _external_slots(trace: Trace, calls: pl.DataFrame) -> list[_Slot]:
    """Find the model's inputs, and any weights, among one run's calls."""
    made: set[str] = set()
    slots = []
    texts = trace.shapes.select("inputs", "outputs")[calls["shape"]].fill_null("")
    for node, (inputs, outputs) in zip(calls["node"], texts.iter_rows(), strict=True):
        slots += [_Slot(node, n) for n, tensor in enumerate(inputs.split()) if tensor not in made]
        made.update(outputs.split())
    return slots


@cached
def _varying_inputs(trace: Trace) -> list[_Slot]:
    top = top_calls(trace)
    firsts = np.unique(signatures(trace, top, trace.shapes["inputs"]), return_index=True)[1]
    if len(firsts) < 2:
        return []
    examined = np.sort(firsts)[np.linspace(0, len(firsts) - 1, _RUNS_EXAMINED).astype(int)]
    external = {
        slot
        for run in set(examined.tolist())
        for slot in _external_slots(trace, top.filter(pl.col("run") == run))
    }
    pairs = top.select("node", "shape").unique()
    varying = set()
    for position in {slot.position for slot in external}:
        tensors = pairs.with_columns(tensor=_tensor_at(trace, position).gather(pairs["shape"]))
        kinds = tensors.group_by("node").agg(pl.col("tensor").n_unique())
        varying |= {_Slot(node, position) for node in kinds.filter(pl.col("tensor") > 1)["node"]}
    return sorted(external & varying)


@cached
def shape_groups(trace: Trace) -> Array:
    """For each run, return a number from 0 that is equal for equal input shapes."""
    slots = _varying_inputs(trace)
    signature = np.zeros(len(trace.runs), np.uint64)
    for position in {slot.position for slot in slots}:
        nodes = [slot.node for slot in slots if slot.position == position]
        calls = top_calls(trace).filter(pl.col("node").is_in(nodes))
        own = signatures(trace, calls, _tensor_at(trace, position))
        signature += own * np.uint64(2 * position + 1)
    _, first, inverse = np.unique(signature, return_index=True, return_inverse=True)
    group: Array = np.argsort(np.argsort(first))[inverse]
    return group


def described_inputs(trace: Trace, runs: list[int]) -> list[str]:
    """Return the inputs that differ between runs; or, if none does, those of the first node."""
    slots = _varying_inputs(trace)
    nodes = list(dict.fromkeys(slot.node for slot in slots))[:_MOST_INPUTS_SHOWN] or [0]
    calls = top_calls(trace).filter(pl.col("node").is_in(nodes), pl.col("run").is_in(runs))
    inputs = trace.shapes["inputs"].gather(calls["shape"]).fill_null("")
    wanted = set(slots)
    tensors: dict[int, list[str]] = {run: [] for run in runs}
    for run, node, text in zip(calls["run"], calls["node"], inputs, strict=True):
        for position, tensor in enumerate(text.split()):
            if not slots or (_Slot(node, position) in wanted and tensor not in tensors[run]):
                tensors[run].append(tensor)
    return [shapes.compact(" ".join(tensors[run])) for run in runs]


@cached
def varying_input(trace: Trace) -> list[shapes.Tensor | None]:
    """For each run, return the first of the inputs that differ between runs."""
    tensors: list[shapes.Tensor | None] = [None] * len(trace.runs)
    for slot in _varying_inputs(trace)[:1]:
        calls = top_calls(trace).filter(node=slot.node)
        texts = _tensor_at(trace, slot.position).gather(calls["shape"])
        parsed = {text: shapes.parse(text) for text in texts.unique()}
        for run, text in zip(calls["run"], texts, strict=True):
            tensors[run] = next(iter(parsed[text]), None)
    return tensors


def input_elements(trace: Trace) -> Array:
    """Return the size of the varying input in each run, or 0 if the inputs never vary."""
    return np.array([tensor.elements if tensor else 0 for tensor in varying_input(trace)], float)
