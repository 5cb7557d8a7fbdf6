"""A node as the matcher sees it: what is left of its name once the optimiser's marks are gone."""

import re
from dataclasses import dataclass

from ortview.analysis import hotspots
from ortview.analysis.catalogue import ADDED_PREFIX, FUSION_SUFFIX
from ortview.analysis.scope import Scope
from ortview.core import shapes
from ortview.core.trace import NONE
from ortview.ort import ops

_CONVERSION = r"_(De[qQ]|Q)uantizeLinear(_(In|Out)put)?(/duplicated)?"
_QUANTISER = r"(_MatMul)?_quant(_scales_mul|_output_scale_mul)?|_output_quantized_cast|_bias_add"
_ADDED = re.compile(
    rf"{ADDED_PREFIX}|({FUSION_SUFFIX.removesuffix('+$')}|{_CONVERSION}|{_QUANTISER}"
    r"|_Q4|(_bn|_mul)?_nchwc|_output_\d+|_quantized|_Add)+$"
)
_HASH = re.compile(r"\d{10,}")
_LAYER = re.compile(r"(?:^|[./_])(\d+)(?=/|$)")
# ORT's own names for what it inserts or fuses. Their counters shift when the graph changes.
_OWN_NAMES = ("", "Memcpy", "gemm", "gemm_input_reshape", "gemm_output_reshape")


@dataclass(frozen=True, eq=False)
class Content:
    """A node inside a fused partition, as recorded."""

    name: str
    plain_name: str
    family: str


@dataclass(frozen=True, eq=False)
class Node:
    number: int  # in the trace
    position: int  # in execution order, among the selected nodes
    name: str
    op: str
    family: str
    inside: tuple[str, ...]  # the ops of the enclosing nodes
    plain_name: str | None  # None if nothing in it comes from the model
    is_numbered: bool  # such as MatMul_12, which a new export or a new index may reuse
    module: str
    layer: tuple[str, ...]
    dims: tuple[int, ...] | None  # of the first output
    contents: tuple[Content, ...]

    @property
    def is_helper(self) -> bool:
        """Whether it only converts a tensor for a neighbour."""
        is_inserted = re.search(rf"{ops.INSERTED_CAST}|^gemm_(in|out)put_reshape", self.name)
        return self.op in ops.CONVERSIONS or self.op.startswith("Reorder") or bool(is_inserted)


def _plain(name: str) -> str:
    return _HASH.sub("#", _ADDED.sub("", name))


def in_one_layer(first: Node, second: Node) -> bool:
    """False only where both names show a layer, and the layers differ."""
    return all(x == y for x, y in zip(first.layer, second.layer, strict=False))


def nodes_of(scope: Scope) -> list[Node]:
    every_op, parents = scope.trace.nodes["op"].to_list(), scope.trace.nodes["parent"].to_list()
    partitions = scope.trace.facts.partitions if scope.trace.facts else {}

    def inside(node: int) -> tuple[str, ...]:
        return () if parents[node] == NONE else (*inside(parents[node]), every_op[parents[node]])

    columns = ("node", "name", "op", "module", "outputs", "partition")
    rows = hotspots.by_node(scope).sort("node").select(columns).iter_rows()
    found = []
    for position, (number, name, op, module, outputs, is_partition) in enumerate(rows):
        plain, tensors = _plain(name), shapes.parse(outputs)
        is_own = plain in (op, *_OWN_NAMES) or (is_partition and "#" not in plain)
        found.append(
            Node(
                number=number,
                position=position,
                name=name,
                op=op,
                family="partition" if is_partition else ops.family(op),
                inside=inside(number),
                plain_name=None if is_own else plain,
                is_numbered=bool(re.fullmatch(r"(node_)?[A-Z][A-Za-z]*_\d+|n\d+|node_\d+", plain)),
                module=module,
                layer=tuple(_LAYER.findall(module)),
                dims=tensors[0].dims if tensors else None,
                contents=tuple(
                    Content(inner, _plain(inner), ops.family(inner_op))
                    for inner, inner_op in partitions.get(name, [])
                ),
            )
        )
    return found
