"""A model's graph as plain data, free of onnx."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ortview.core.shapes import Tensor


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


@dataclass(frozen=True)
class GraphInput:
    name: str
    dtype: str | None  # as numpy names it; None for a sequence, a map or a type numpy lacks
    dims: tuple[int | str, ...] | None  # None if even the rank is unknown


@dataclass(frozen=True, eq=False)
class Graph:
    name: str
    path: Path | None
    opsets: dict[str, int]
    inputs: list[GraphInput]
    nodes: list[GraphNode] = field(default_factory=list)  # subgraphs' too
    weights: dict[str, Tensor] = field(default_factory=dict)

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

    def opset(self, node: GraphNode) -> int | None:
        return self.opsets.get(node.domain or "ai.onnx")
