"""Times on the user's own model, for Netron and Model Explorer."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ortview.analysis.profile import rankings
from ortview.analysis.profile.join import join
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.ort import providers
from ortview.reader.model.graph import Graph, GraphNode
from ortview.render import palette


class Timed(NamedTuple):
    """A node of the model."""

    provider: str
    ran_as: str  # the profile's node or layer
    time_us: float | None  # None if it is fused into another, or lies in an opaque partition
    share: float | None
    basis: str | None


class Overlay(NamedTuple):
    graph: Graph
    nodes: dict[int, Timed]  # by position in the graph
    all_us: float  # of the profile's nodes

    @property
    def placed_share(self) -> float:
        return sum(one.time_us or 0 for one in self.nodes.values()) / (self.all_us or 1)


def overlay(scope: Scope) -> Overlay:
    """Write the times of a model's nodes.

    A fused node's time goes to the one that does its main work.
    """
    joined = join(scope)
    if joined is None:
        raise OrtviewError("An overlay is for a model. Add --model MODEL.onnx.")
    nodes: dict[int, Timed] = {}
    columns = "node", "provider", "name", "run_time_us", "run_share", "basis"
    for node, provider, name, time_us, share, basis in rankings.by_node(scope)[columns].rows():
        members = joined.members.get(node, [])
        for member in members:
            nodes.setdefault(member, Timed(providers.bare(provider), name, None, None, basis))
        if joined.main_node(node):
            so_far = nodes[members[0]]
            nodes[members[0]] = so_far._replace(
                time_us=(so_far.time_us or 0) + time_us, share=(so_far.share or 0) + share
            )
    return Overlay(joined.graph, nodes, float(rankings.by_node(scope)["run_time_us"].sum()))


def for_netron(found: Overlay) -> Overlay:
    """Netron can only address a node by its name."""
    nodes = {n: one for n, one in found.nodes.items() if found.graph.nodes[n].name}
    return found._replace(nodes=nodes)


def write_netron(found: Overlay, path: Path) -> None:
    metrics: list[dict[str, Any]] = []
    metadata: list[dict[str, Any]] = []
    for number, timed in sorted(found.nodes.items()):
        target = {"kind": "node", "target": found.graph.nodes[number].name}
        words = {"provider": timed.provider, "ran_as": timed.ran_as, "basis": timed.basis}
        if timed.time_us is not None:
            metrics.append(target | {"name": "time_us", "value": round(timed.time_us, 1)})
            metrics.append(target | {"name": "share", "value": round(timed.share or 0, 5)})
        metadata += [target | {"name": key, "value": text} for key, text in words.items() if text]
    placed = {"kind": "model", "target": "", "name": "time placed on nodes"}
    metadata.append(placed | {"value": units.share(found.placed_share)})
    document = {"signature": "netron:attachment", "metrics": metrics, "metadata": metadata}
    path.write_bytes(msgspec.json.encode(document))


def _explorer_id(node: GraphNode) -> str:
    """Name a node as Model Explorer does, which calls unnamed ones node, node_1, node_2
    and so on.
    """
    if node.name:
        return node.name
    return f"node_{node.unnamed_before}" if node.unnamed_before else "node"


def _result(timed: Timed, metric: str) -> dict[str, Any] | None:
    if metric == "provider":
        return {"value": timed.provider, "bgColor": palette.colour(timed.provider)}
    if timed.time_us is None:
        return None
    return {"value": round(timed.time_us if metric == "time" else (timed.share or 0) * 100, 2)}


def write_explorer(found: Overlay, path: Path, metric: str) -> None:
    """Model Explorer takes one metric from a file."""
    results = {}
    for number, timed in sorted(found.nodes.items()):
        if result := _result(timed, metric):
            results[_explorer_id(found.graph.nodes[number])] = result
    title = {"time": "time (µs)", "share": "share (%)"}.get(metric, metric)
    data: dict[str, Any] = {"name": f"ortview: {title}", "results": results}
    if metric != "provider":
        data["gradient"] = [{"stop": 0, "bgColor": "white"}, {"stop": 1, "bgColor": palette.SLOWER}]
    path.write_bytes(msgspec.json.encode({found.graph.title: data}))
