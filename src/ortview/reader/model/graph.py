"""A model's graph as plain data, and what its nodes add to the shapes in a profile."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ortview.core.metadata import NodeWork
from ortview.core.shapes import Tensor

RANDOM_OPS = (
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
    "Multinomial",
    "Bernoulli",
)
_ATTRIBUTES = ("K", "equation", "num_heads", "q_num_heads", "accuracy_level", "group")


@dataclass(frozen=True)
class GraphNode:
    name: str
    op: str
    domain: str
    position: int  # within its own graph, not counting Constant nodes: ORT's first node_index
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, str]
    module: str  # where the exporter recorded one apart from the name
    unnamed_before: int = 0  # nodes of its own graph, Constant ones too
    stack_trace: str = ""  # of the Python code that it was exported from


@dataclass(frozen=True)
class GraphInput:
    name: str
    dtype: str | None  # as numpy names it; None if the model does not say, as for a map
    dims: tuple[int | str, ...] | None  # None if even the rank is unknown
    is_sequence: bool = False  # then the dtype and the dims are those of one element


@dataclass(frozen=True, eq=False)
class Graph:
    name: str
    path: Path | None
    sha256: str
    opsets: dict[str, int]
    inputs: list[GraphInput]
    outputs: list[GraphInput] = field(default_factory=list)
    optional_inputs: list[str] = field(default_factory=list)  # those with a default value
    title: str = ""  # the name of the graph in the file

    nodes: list[GraphNode] = field(default_factory=list)  # subgraphs' too
    weights: dict[str, Tensor] = field(default_factory=dict)
    denormals: dict[str, int] = field(default_factory=dict)  # by weight, where it has any

    weight_files: list[str] = field(default_factory=list)  # relative to the model's folder

    @property
    def files(self) -> list[Path]:
        if self.path is None:
            return []
        return [self.path, *(self.path.parent / name for name in self.weight_files)]

    @property
    def weights_as_inputs(self) -> int:
        """A caller could replace these, so ORT cannot take them as constant."""
        return len(self.optional_inputs)

    @cached_property
    def producer(self) -> dict[str, int]:
        """The node that makes each tensor."""
        return {tensor: n for n, node in enumerate(self.nodes) for tensor in node.outputs if tensor}

    @cached_property
    def consumers(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for number, node in enumerate(self.nodes):
            for tensor in dict.fromkeys(filter(None, node.inputs)):
                found.setdefault(tensor, []).append(number)
        return found

    @property
    def has_subgraphs(self) -> bool:
        return any("(graph)" in node.attributes.values() for node in self.nodes)

    @property
    def is_random(self) -> bool:
        return any(node.op in RANDOM_OPS for node in self.nodes)

    def adjacent(self, number: int, upstream: bool) -> list[int]:
        """Return the nodes that feed a node, or those that it feeds."""
        node = self.nodes[number]
        if upstream:
            return [self.producer[tensor] for tensor in node.inputs if tensor in self.producer]
        return [user for tensor in node.outputs for user in self.consumers.get(tensor, [])]

    def opset(self, node: GraphNode) -> int | None:
        return self.opsets.get(node.domain or "ai.onnx")


def _source(graph: Graph, tensor: str) -> str:
    """Return a weight's tensor. A quantised one reaches its node through a DequantizeLinear."""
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
