"""Join the profile's nodes, which are those of the optimised graph, to the model's."""

import re
from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from ortview.analysis import hotspots
from ortview.analysis.catalogue import ADDED_PREFIX, FUSION_SUFFIX
from ortview.analysis.parts import COPIES
from ortview.analysis.scope import Scope
from ortview.core import shapes, units
from ortview.core.cache import cached
from ortview.core.trace import Notice
from ortview.model.flops import flops
from ortview.model.graph import Graph
from ortview.ort import ops, providers

_WRONG_MODEL_BELOW = 0.5
# A fusion that keeps no name is recognised by the op at its heart.
_HEART_OF_FUSION = {
    "Gelu": ("Gelu", "Erf", "Tanh"),
    "LayerNormalization": ("LayerNormalization", "Sqrt"),
    "Attention": ("Attention", "Softmax"),
}
_LONGEST_WALK = 40


@dataclass(frozen=True)
class Join:
    graph: Graph
    origin: dict[int, int]  # the profile's node → the model's

    def neighbours(self, node: int, upstream: bool) -> list[int]:
        """The profile's nodes that feed a node, or that it feeds, past any that were fused away."""
        if node not in self.origin:
            return []
        profiled = {origin: own for own, origin in reversed(self.origin.items())}
        found: list[int] = []
        waiting = [self.origin[node]]
        for current in waiting:
            for step in _adjacent(self.graph, current, upstream):
                if step in profiled and profiled[step] != node:
                    found.append(profiled[step])
                elif step not in waiting and len(waiting) < _LONGEST_WALK:
                    waiting.append(step)
        return list(dict.fromkeys(found))


def _adjacent(graph: Graph, number: int, upstream: bool) -> list[int]:
    node = graph.nodes[number]
    if upstream:
        return [graph.producer[tensor] for tensor in node.inputs if tensor in graph.producer]
    return [user for tensor in node.outputs for user in graph.consumers.get(tensor, [])]


@cached
def join(scope: Scope) -> Join | None:
    graph = scope.graph
    if graph is None:
        return None
    by_name: dict[str, list[int]] = defaultdict(list)
    for number, node in enumerate(graph.nodes):
        by_name[node.name or f"{node.op}_{node.position}"].append(number)
    origin: dict[int, int] = {}
    nodes = scope.trace.nodes.select("node", "name", "op").rows()
    for own, name, op in nodes:
        bare = re.sub(FUSION_SUFFIX, "", re.sub(ADDED_PREFIX, "", name))
        same = by_name.get(name, [])
        found = [n for n in same if ops.family(graph.nodes[n].op) == ops.family(op)] or same
        # A bare op name with a counter is ORT's own, even if the model has a node of that name.
        found = found or (by_name.get(bare, []) if bare != op else [])
        if found:
            origin[own] = found.pop(0) if len(found) > 1 else found[0]
        elif (tensor := re.sub(r"_(nchwc|bn_nchwc|mul_nchwc)$", "", bare)) != bare:
            maker = _maker(graph, tensor, op)
            origin |= {} if maker is None else {own: maker}
    _join_nameless_fusions(graph, origin, [(own, op) for own, _, op in nodes])
    return Join(graph, dict(sorted(origin.items())))


def _maker(graph: Graph, tensor: str, op: str) -> int | None:
    """A blocked-layout node is named after an output, perhaps that of an op that it absorbed."""
    waiting = [graph.producer[tensor]] if tensor in graph.producer else []
    for number in waiting:
        if ops.family(graph.nodes[number].op) == ops.family(op):
            return number
        if len(waiting) < 8:
            waiting += _adjacent(graph, number, upstream=True)
    return waiting[0] if waiting else None


def _join_nameless_fusions(
    graph: Graph, origin: dict[int, int], nodes: list[tuple[int, str]]
) -> None:
    """Where as many of a fusion ran as the model has unclaimed hearts, they pair up in order."""
    claimed = set(origin.values())
    for family, hearts in _HEART_OF_FUSION.items():
        fused = [own for own, op in nodes if own not in origin and ops.family(op) == family]
        for heart in hearts:
            free = [
                n for n, node in enumerate(graph.nodes) if node.op == heart and n not in claimed
            ]
            if len(free) == len(fused):
                origin.update(zip(fused, free, strict=True))
                break


def exported_modules(scope: Scope) -> dict[str, str]:
    """By the profile's node name: the modules that the model knows better than those names do."""
    joined, found = join(scope), {}
    if joined is None:
        return {}
    for own, number in joined.origin.items():
        name, origin = scope.trace.nodes["name"][own], joined.graph.nodes[number]
        # A blocked-layout node is named after a tensor, perhaps in the next module.
        found[name] = origin.module or origin.name.rpartition("/")[0] * name.endswith("_nchwc")
    return {name: module for name, module in found.items() if module}


def joined_share(scope: Scope) -> float | None:
    """The share of node time that found its origin. Copies and partitions have none to find."""
    joined = join(scope)
    if joined is None:
        return None
    nodes = hotspots.by_node(scope).filter(pl.col("part") != COPIES, ~pl.col("partition"))
    if not nodes["self_us"].sum():
        return None
    found = nodes.filter(pl.col("node").is_in(list(joined.origin)))
    return float(found["self_us"].sum()) / float(nodes["self_us"].sum())


def warnings(scope: Scope) -> list[Notice]:
    """The file's warnings, and one more if the model does not fit it."""
    share = joined_share(scope)
    if scope.graph is None or share is None or share >= _WRONG_MODEL_BELOW:
        return list(scope.trace.warnings)
    message = (
        f"Only {units.share(share)} of node time matches {scope.graph.name}. "
        "It is probably not the model that was profiled."
    )
    return [*scope.trace.warnings, Notice("wrong-model", message)]


def call_flops(scope: Scope, node: int, shape: int) -> int | None:
    joined = join(scope)
    if joined is None or node not in joined.origin:
        return None
    origin = joined.graph.nodes[joined.origin[node]]
    if ops.family(origin.op) != ops.family(scope.trace.nodes["op"][node]):
        return None
    inputs, outputs = scope.trace.shapes.select("inputs", "outputs").row(shape)
    return flops(joined.graph, origin, shapes.parse(inputs), shapes.parse(outputs))


@cached
def model_columns(scope: Scope) -> pl.DataFrame:
    """By node: model_node, opset, flops (mean of a call) and gflops_per_s. Null where unknown."""
    joined = join(scope)
    nodes = hotspots.by_node(scope).select(
        "node", "op", "provider", "calls", "work_us", "device_us"
    )
    totals: dict[int, int] = defaultdict(int)
    if joined:
        counted = [
            n for n, op in nodes.select("node", "op").rows() if re.search("MatMul|Gemm|Conv", op)
        ]
        calls = scope.calls.select("node", "shape").filter(pl.col("node").is_in(counted))
        for node, shape, count in calls.group_by("node", "shape").len().iter_rows():
            if (each := call_flops(scope, node, shape)) is not None:
                totals[node] += each * count
    rows = []
    for node, _, provider, calls_made, work_us, device_us in nodes.iter_rows():
        origin = (
            joined.graph.nodes[joined.origin[node]] if joined and node in joined.origin else None
        )
        total = totals.get(node)
        is_timed = work_us and (device_us is not None or not providers.is_asynchronous(provider))
        rows.append(
            (
                node,
                origin.name if origin else None,
                joined.graph.opset(origin) if joined and origin else None,
                None if total is None else total / calls_made,
                total / work_us / 1e3 if total is not None and is_timed else None,
            )
        )
    schema = {"node": pl.Int32, "model_node": pl.String, "opset": pl.Int64}
    return pl.DataFrame(
        rows, schema | {"flops": pl.Float64, "gflops_per_s": pl.Float64}, orient="row"
    )
