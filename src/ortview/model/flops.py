"""Floating-point (or integer) operations of one call: two for each multiply-add."""

from collections import Counter
from math import prod

from ortview.core.shapes import Tensor
from ortview.model.graph import Graph, GraphNode
from ortview.ort import ops


def flops(
    graph: Graph, node: GraphNode, inputs: list[Tensor], outputs: list[Tensor], is_blocked: bool
) -> int | None:
    """From the shapes in the profile, and the weights that pre-packing hid from it."""
    if not inputs or not outputs:
        return None
    family = ops.family(node.op)
    weight = _weight(graph, node, inputs)
    if family == "MatMul":
        inner = _inner_size(node, inputs[0], weight, outputs[0])
        return None if inner is None else 2 * outputs[0].elements * inner
    if weight is None or len(weight.dims) < 3:
        return None
    if family == "ConvTranspose":
        return 2 * inputs[0].elements * prod(weight.dims[1:])
    if family != "Conv":
        return None
    # A blocked layout pads the channels, so they are counted from the weight.
    dims, channels = outputs[0].dims, weight.dims[0]
    if len(dims) != len(weight.dims):
        return None
    results = outputs[0].elements
    if is_blocked and dims[1] > channels:
        results = results // dims[1] * channels
    return 2 * results * prod(weight.dims[1:])


def _weight(graph: Graph, node: GraphNode, inputs: list[Tensor]) -> Tensor | None:
    position = 3 if node.op.startswith(("QLinear", "QGemm")) else 1
    name = node.inputs[position] if position < len(node.inputs) else ""
    if name in graph.producer and graph.nodes[graph.producer[name]].op == "DequantizeLinear":
        name = graph.nodes[graph.producer[name]].inputs[0]
    if name in graph.weights:
        return graph.weights[name]
    return inputs[position] if position < len(inputs) else None


def _inner_size(node: GraphNode, left: Tensor, right: Tensor | None, result: Tensor) -> int | None:
    if node.attributes.get("K", "").isdigit():
        return int(node.attributes["K"])
    if not left.dims:
        return None
    # A fused transpose may also move the batch axes. K is the size that the result has lost.
    lost = Counter(left.dims) - Counter(result.dims[:-1])
    if len(left.dims) == len(result.dims) > 2 and lost.total() == 1 and 1 not in lost:
        return next(iter(lost))
    # A fused transpose swaps the left side's last two axes. M is the one that the result kept.
    if (
        len(left.dims) > 1
        and len(result.dims) > 1
        and left.dims[-2] != result.dims[-2] == left.dims[-1]
    ):
        is_vector = right is not None and len(right.dims) == 1
        return left.dims[-1] if is_vector else left.dims[-2]
    return left.dims[-1]
