"""A node as the matcher sees it: what is left of its name once the optimiser's marks are gone."""

import re
from dataclasses import dataclass

from ortview.analysis import hotspots
from ortview.analysis.scope import Scope
from ortview.core import shapes
from ortview.core.trace import NONE
from ortview.ort import names, ops

_LAYER = re.compile(r"(?:^|[./_])(\d+)(?=/|$)")


@dataclass(frozen=True, eq=False)
class InnerNode:
    """A node inside a fused partition, as recorded."""

    name: str
    plain_name: str
    family: str


@dataclass(frozen=True, eq=False)
class ComparedNode:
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
    contents: tuple[InnerNode, ...]
    is_layer: bool = False  # of a vendor's, inside a partition
    is_copy: bool = False  # a layer that only converts a tensor

    @property
    def is_helper(self) -> bool:
        """Whether it only converts a tensor for a neighbour."""
        is_converter = self.op not in (*ops.COPIES, "Transpose") and names.is_inserted(
            self.name, self.op
        )
        return is_converter or self.is_copy or self.op in ops.CONVERSIONS


def in_one_layer(first: ComparedNode, second: ComparedNode) -> bool:
    """False only where both names show a layer, and the layers differ."""
    return all(x == y for x, y in zip(first.layer, second.layer, strict=False))


def nodes_of(scope: Scope) -> list[ComparedNode]:
    every_op, parents = scope.trace.nodes["op"].to_list(), scope.trace.nodes["parent"].to_list()
    partitions = scope.trace.facts.partitions if scope.trace.facts else {}

    def inside(node: int) -> tuple[str, ...]:
        return () if parents[node] == NONE else (*inside(parents[node]), every_op[parents[node]])

    columns = ("node", "name", "op", "module", "outputs", "partition", "inserted")
    rows = hotspots.by_node(scope).sort("node").select(columns).iter_rows()
    found = []
    # A layer goes by its main node's name, and takes that node from its partition's contents.
    main_names: dict[int, str] = {}
    if outer := scope.trace.outer:
        rows_of_layers = outer.layers.select("name", "model_nodes").iter_rows()
        for number, (name, named) in enumerate(rows_of_layers, len(outer.nodes)):
            main_names[number] = named[0] if named else name
        have_layers = set(outer.nodes["name"].gather(outer.layers["node"]))
        partitions = {key: own for key, own in partitions.items() if key not in have_layers}
    for position, (number, name, op, module, outputs, is_partition, is_inserted) in enumerate(rows):
        plain, tensors = names.plain(main_names.get(number, name)), shapes.parse(outputs)
        is_own = names.is_orts_own(name, op) or (is_partition and not names.has_hash(name))
        found.append(
            ComparedNode(
                number=number,
                position=position,
                name=name,
                op=op,
                family="partition" if is_partition else ops.family(op),
                inside=inside(parents[number] if number in main_names else number),
                is_layer=number in main_names,
                is_copy=number in main_names and is_inserted,
                plain_name=None if is_own else plain,
                is_numbered=names.is_counted(plain),
                module=module,
                layer=tuple(_LAYER.findall(module)),
                dims=tensors[0].dims if tensors else None,
                contents=tuple(
                    InnerNode(inner, names.plain(inner), ops.family(inner_op))
                    for inner, inner_op in partitions.get(name, [])
                ),
            )
        )
    return found
