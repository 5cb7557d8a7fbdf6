"""The events that OpenVINO's plugin adds to ORT's profile."""

import numpy as np

from ortview.core.ort import names
from ortview.core.trace import Array
from ortview.reader.vendors.layer_file import Layer

_PRECISIONS = {"f32": "fp32", "f16": "fp16", "bf16": "bf16", "i8": "int8", "u8": "int8"}
# A call's time is known to within as many microseconds as there were calls. Once that passes this
# share of a layer's time, its later calls get their average.
_COARSEST = 0.1


def layer(event_name: str, op: str, kernel: str) -> Layer:
    name = event_name.removeprefix("OV::")
    precision = _PRECISIONS.get(kernel.rpartition("_")[2].lower(), "")
    if op == "Reorder":
        return Layer(name, op, (), kernel, precision, is_copy=True)
    node = names.without_optimiser_marks(name.removesuffix("/WithoutBiases"))
    nodes = [node]
    if op == "FullyConnected" and node.endswith("/Add"):  # it is named after the bias
        nodes.insert(0, node.removesuffix("Add") + "MatMul")
    if "/" not in node and node.startswith(f"{op}_"):  # OpenVINO made it
        nodes = []
    return Layer(name, op, tuple(nodes), kernel, precision)


def call_times_us(means_us: Array) -> Array:
    """Derive each call's own time from the mean after each call, which is what the plugin writes.

    Rows are calls, and columns layers. Rounding can make a time a little negative.
    """
    counts = np.arange(1, len(means_us) + 1)[:, None]
    times_us = np.diff(means_us * counts, axis=0, prepend=0).astype(float)
    is_coarse = counts > np.maximum(means_us[-1] * _COARSEST, 1)
    average_us = (times_us * is_coarse).sum(axis=0) / np.maximum(is_coarse.sum(axis=0), 1)
    return np.where(is_coarse, average_us, times_us)
