"""What a model's node adds to the shapes in a profile: the weights that pre-packing hid."""

from ortview.core.facts import NodeWork
from ortview.model.graph import Graph, GraphNode

_ATTRIBUTES = ("K", "equation", "num_heads", "q_num_heads", "accuracy_level", "group")


def _source(graph: Graph, tensor: str) -> str:
    """A quantised weight reaches its node through a DequantizeLinear."""
    if tensor in graph.producer and graph.nodes[graph.producer[tensor]].op == "DequantizeLinear":
        return graph.nodes[graph.producer[tensor]].inputs[0]
    return tensor


def node_work(graph: Graph, node: GraphNode) -> NodeWork:
    inputs = [_source(graph, tensor) for tensor in node.inputs]
    weights = [name for name in inputs if name in graph.weights]
    position = 3 if node.op.startswith(("QLinear", "QGemm")) else 1
    main = graph.weights.get(inputs[position]) if position < len(inputs) else None
    return NodeWork(
        weight_dims=main.dims if main else (),
        weight_bytes=sum(graph.weights[name].size_bytes for name in weights),
        attributes={key: node.attributes[key] for key in _ATTRIBUTES if key in node.attributes},
        denormals=sum(graph.denormals.get(name, 0) for name in weights),
    )
