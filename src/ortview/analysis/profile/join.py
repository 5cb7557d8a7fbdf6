"""Join each node of the profile to the model's nodes that it stands for."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ortview.analysis.profile import rankings
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.cache import cached
from ortview.core.ort import names, ops
from ortview.core.trace import Notice
from ortview.reader.model.graph import Graph, GraphNode

_LONGEST_WALK = 40
_MOST_ABSORBED = 8
_WRONG_MODEL_BELOW = 0.5


@dataclass(frozen=True)
class Join:
    graph: Graph
    # By the profile's node: positions in `graph.nodes`. The one that does its main work is first.
    members: dict[int, list[int]]
    partitions: frozenset[int]  # the profile's nodes that have no main one

    def main_node(self, node: int) -> GraphNode | None:
        if node not in self.members or node in self.partitions:
            return None
        return self.graph.nodes[self.members[node][0]]

    def model_nodes(self, node: int) -> list[GraphNode]:
        return [self.graph.nodes[number] for number in self.members.get(node, [])]

    @cached_property
    def _profiled_as(self) -> dict[int, int]:
        return {
            number: own for own, numbers in reversed(self.members.items()) for number in numbers
        }

    def neighbours(self, node: int, upstream: bool) -> list[int]:
        """Return the profile's nodes that feed a node, or that it feeds, past any that were
        removed.
        """
        found: list[int] = []
        waiting = list(self.members.get(node, []))
        longest = len(waiting) + _LONGEST_WALK
        for current in waiting:
            for step in self.graph.adjacent(current, upstream):
                owner = self._profiled_as.get(step, node)
                if owner != node:
                    found.append(owner)
                elif step not in waiting and len(waiting) < longest:
                    waiting.append(step)
        return list(dict.fromkeys(found))


class Joiner:
    """Finds the model's nodes behind names and ops, whether of ORT's nodes or a vendor's layers."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.members: dict[int, list[int]] = {}
        self._by_name: dict[str, list[int]] = defaultdict(list)
        for number, node in enumerate(graph.nodes):
            self._by_name[node.name or names.for_unnamed(node.op, node.position)].append(number)

    def find(self, name: str, op: str) -> int | None:
        same = self._by_name.get(name, [])
        alike = [n for n in same if ops.family(self.graph.nodes[n].op) == ops.family(op)]
        taken = self._taken() if len(same) > 1 else set()
        for candidates in (alike, same):
            # Subgraphs may repeat a name. Their nodes then pair up in order.
            if candidates:
                return next((n for n in candidates if n not in taken), candidates[-1])
        bare = names.without_optimiser_marks(name)
        # A bare op name with a counter is ORT's own, even if the model has a node of that name.
        if bare != op and bare in self._by_name:
            return self._by_name[bare][0]
        tensor = names.blocked_tensor(name)
        return None if tensor is None else self._maker(tensor, op)

    def join_layer(self, own: int, layer: str, op: str, named: list[str]) -> None:
        """Join a layer to the model by its nodes' names, or by a tensor's.

        It may have absorbed more.
        """
        if layer in self._by_name and len(named) == 1:
            named = [layer]  # what looked like a vendor's counter is the model's
        found = [self._by_name[name][0] for name in named if name in self._by_name]
        if not found and named and (maker := self._maker(named[-1], op)) is not None:
            found = [maker]
        if found:
            self.members[own] = found

    def _taken(self) -> set[int]:
        return {number for numbers in self.members.values() for number in numbers}

    def _maker(self, tensor: str, op: str) -> int | None:
        """Return the node that makes a tensor, or the one before it that absorbed that node."""
        if tensor not in self.graph.producer:
            return None
        waiting = [self.graph.producer[tensor]]
        for number in waiting:
            if ops.family(self.graph.nodes[number].op) == ops.family(op):
                return number
            if len(waiting) < _MOST_ABSORBED:
                waiting += self.graph.adjacent(number, upstream=True)
        return waiting[0]

    def join(self, nodes: list[tuple[int, str, str]]) -> None:
        """Join nodes to the model.

        Each has a number, a name and an op, and they are in running order.
        """
        for own, name, op in nodes:
            found = None if names.is_inserted(name, op) else self.find(name, op)
            if found is not None:
                self.members[own] = [found]
        self._join_nameless_fusions(nodes)
        self._add_absorbed([node for node in nodes if node[0] in self.members])

    def _join_nameless_fusions(self, nodes: list[tuple[int, str, str]]) -> None:
        """Pair fusions in order, where they ran as often as the model has their key op
        left over.
        """
        taken = self._taken()
        for family, fusion in ops.NAMELESS.items():
            fused = [n for n, _, op in nodes if n not in self.members and ops.family(op) == family]
            for key_op in fusion.key_ops:
                left = [
                    number
                    for number, node in enumerate(self.graph.nodes)
                    if node.op == key_op and number not in taken
                ]
                if len(left) == len(fused):
                    self.members |= {own: [number] for own, number in zip(fused, left, strict=True)}
                    break

    def _add_absorbed(self, nodes: list[tuple[int, str, str]]) -> None:
        """Give each product its bias, before any fusion that follows can claim that."""
        taken = self._taken()
        fused = [
            (own, ops.NAMELESS.get(ops.family(op)))
            for own, name, op in nodes
            if names.shows_fusion(name) or op != self.graph.nodes[self.members[own][0]].op
        ]
        for own, fusion in fused:
            if fusion is None:
                self._grow(own, {"Add"}, taken, most=1)
        for own, fusion in fused:
            if fusion:
                self._grow(own, fusion.ops, taken, most=fusion.most_nodes, both_ways=True)
        self.absorb_after([(own, op) for own, _, op in nodes])

    def absorb_after(self, nodes: list[tuple[int, str]]) -> None:
        """Let nodes, each given by its number and op, absorb the model's nodes that follow them."""
        taken = self._taken()
        for own, op in nodes:
            if own in self.members and ops.family(op) in ("Conv", "ConvTranspose", "MatMul"):
                self._grow(own, ops.ABSORBED_OPS, taken, most=_MOST_ABSORBED)

    def _grow(
        self, own: int, wanted: set[str], taken: set[int], most: int, both_ways: bool = False
    ) -> None:
        members = self.members[own]
        limit = len(members) + most
        for current in members:
            steps = self.graph.adjacent(current, upstream=False)
            if both_ways:
                steps += self.graph.adjacent(current, upstream=True)
            for step in steps:
                if (
                    step not in taken
                    and self.graph.nodes[step].op in wanted
                    and len(members) < limit
                ):
                    members.append(step)
                    taken.add(step)


@cached
def join(scope: Scope) -> Join | None:
    if scope.graph is None:
        return None
    trace = scope.trace
    contents = trace.metadata.partitions if trace.metadata else {}
    # A partition's recorded contents are joined like nodes, numbered after the profile's own.
    nodes: list[tuple[int, str, str]] = []
    owners: dict[int, int] = {}
    opened = set(trace.layers["partition"])
    for own, name, op in trace.ort_nodes.select("node", "name", "op").iter_rows():
        if own in opened:
            continue
        if name not in contents:
            nodes.append((own, name, op))
        for inner_name, inner_op in contents.get(name, []):
            nodes.append((len(trace.nodes) + len(owners), inner_name, inner_op))
            owners[nodes[-1][0]] = own
    joiner = Joiner(scope.graph)
    layers = trace.nodes.join(trace.layers, on="node", maintain_order="left")
    for layer in layers.select("node", "name", "op", "model_nodes").iter_rows():
        joiner.join_layer(*layer)
    joiner.join(nodes)
    joiner.absorb_after(layers.select("node", "op").rows())
    members: dict[int, list[int]] = {}
    for number, found in sorted(joiner.members.items()):
        members.setdefault(owners.get(number, number), []).extend(found)
    return Join(scope.graph, members, frozenset(owners.values()))


def exported_modules(scope: Scope) -> dict[str, str]:
    """Map the profile's node names to the modules that the model knows better than those
    names do.
    """
    joined, found = join(scope), {}
    for own, name in enumerate(scope.trace.nodes["name"] if joined else ()):
        origin = joined.main_node(own) if joined else None
        if origin and origin.module:
            found[name] = origin.module
        elif origin and names.is_blocked(name) and origin.name.rpartition("/")[0]:
            # It is named after a tensor, perhaps in the next module.
            found[name] = origin.name.rpartition("/")[0]
    return found


def _joinable_nodes(scope: Scope) -> pl.DataFrame:
    """List the nodes that could be in the model, with `is_joined`.

    Inserted nodes and partitions cannot.
    """
    joined = join(scope)
    nodes = rankings.by_node(scope).filter(~pl.col("inserted"), ~pl.col("partition"))
    return nodes.with_columns(
        is_joined=pl.col("node").is_in(list(joined.members if joined else ()))
    )


def joined_share(scope: Scope) -> float | None:
    """Return the share of node time that found its origin."""
    if scope.graph is None:
        return None
    nodes = _joinable_nodes(scope)
    total_us = float(nodes["run_time_us"].sum())
    return float(nodes.filter("is_joined")["run_time_us"].sum()) / total_us if total_us else None


def _wrong_model(scope: Scope) -> str | None:
    graph, metadata, share = scope.graph, scope.trace.metadata, joined_share(scope)
    if graph is None or share is None or share >= _WRONG_MODEL_BELOW:
        return None
    if metadata and metadata.model_sha256 == graph.sha256:
        return None
    # One large node that ORT renamed can hold most of the time.
    if _joinable_nodes(scope)["is_joined"].to_numpy().mean() >= _WRONG_MODEL_BELOW:
        return None
    return (
        f"The nodes that match {graph.name} take only {units.share(share)} of the time. "
        "It is probably not the model that was profiled."
    )


def warnings(scope: Scope) -> list[Notice]:
    """Return the file's warnings, and one more if the model does not fit it."""
    found = list(scope.trace.warnings)
    if message := _wrong_model(scope):
        found.append(Notice("wrong-model", message))
    return found
