"""Which work stayed on the CPU among accelerator nodes, and what that cost in copies."""

from bisect import bisect
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from ortview.analysis.profile import rankings
from ortview.analysis.profile.budget import providers_seen
from ortview.analysis.profile.catalogue import IS_LAYER
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.metadata import Cause, Metadata, Reason
from ortview.core.ort import ops, providers
from ortview.core.trace import Part, Trace, typed_rows

ON_CPU = pl.col("provider") == providers.CPU
REAL_WORK = ~pl.col("harmless") & (pl.col("part") != Part.COPIES)
_ISLAND_COLUMNS: dict[str, Any] = {
    "node": pl.Int32,
    "members": pl.List(pl.Int32),
    "name": pl.String,
    "ops": pl.List(pl.String),
    "run_time_us": pl.Float64,
    "copies": pl.Int64,
    "copies_per_run_us": pl.Float64,
    "copied_bytes": pl.Float64,
    "between": pl.Boolean,
}


@cached
def accelerators(scope: Scope) -> list[str]:
    return [provider for provider in providers_seen(scope) if providers.is_accelerator(provider)]


def harmless_on_cpu(scope: Scope) -> pl.DataFrame:
    return rankings.by_node(scope).filter(ON_CPU, "harmless")


def work_on_cpu(scope: Scope) -> pl.DataFrame:
    return rankings.by_node(scope).filter(ON_CPU, REAL_WORK)


def work_elsewhere(scope: Scope, allowed: list[str]) -> pl.DataFrame:
    """Return the nodes that did real work on none of the allowed providers."""
    keys = {providers.key(provider) for provider in allowed}
    others = [provider for provider in providers_seen(scope) if providers.key(provider) not in keys]
    excused = (ON_CPU & pl.col("harmless")) | (pl.col("part") == Part.COPIES)
    return rankings.by_node(scope).filter(pl.col("provider").is_in(others), ~excused)


@cached
def copies(scope: Scope) -> pl.DataFrame:
    """List the copy nodes, with the bytes that each moves in a run."""
    nodes = rankings.by_node(scope).filter(pl.col("part") == Part.COPIES)
    calls = scope.calls.select("node", "shape").filter(
        pl.col("node").is_in(nodes["node"].implode())
    )
    calls = calls.with_columns(size=scope.trace.shapes["output_bytes"].gather(calls["shape"]))
    moved = calls.group_by("node").agg(copied_bytes=pl.col("size").sum() / scope.node_run_count)
    return nodes.join(moved, on="node", maintain_order="left")


class _Member(NamedTuple):
    node: int
    name: str
    op: str
    provider: str
    inputs: str | None
    outputs: str | None
    run_host_us: float
    copied_bytes: float = 0


@dataclass
class _Island:
    nodes: list[_Member]
    copies: list[_Member] = field(default_factory=list)

    def needs(self, copy: _Member) -> bool:
        """Say whether a copy belongs to this island. The file has no edges, so shapes decide."""
        if not copy.inputs:
            return True
        if copy.op == ops.COPY_TO_HOST:
            return any(copy.inputs in (node.inputs or "") for node in self.nodes)
        return any(copy.inputs in (node.outputs or "") for node in self.nodes)

    def row(self, between: bool) -> tuple[object, ...]:
        costliest = max(self.nodes, key=lambda node: node.run_host_us)
        return (
            costliest.node,
            [node.node for node in self.nodes],
            costliest.name,
            [node.op for node in self.nodes],
            sum(node.run_host_us for node in self.nodes),
            len(self.copies),
            sum(copy.run_host_us for copy in self.copies),
            sum(copy.copied_bytes for copy in self.copies),
            between,
        )


@cached
def islands(scope: Scope) -> pl.DataFrame:
    """Unbroken stretches of real CPU work, costliest first. `between`: not a head or a tail."""
    found: list[_Island] = []
    accelerated: list[int] = []
    if accelerators(scope) and not work_on_cpu(scope).is_empty():
        is_work = REAL_WORK | (~ON_CPU & pl.col("partition"))
        work = rankings.by_node(scope).filter(is_work, ~IS_LAYER)
        is_open = False
        for node in typed_rows(work.sort("node"), _Member):
            if node.provider != providers.CPU:
                accelerated.append(node.node)
            elif is_open:
                found[-1].nodes.append(node)
            else:
                found.append(_Island([node]))
            is_open = node.provider == providers.CPU
        _attach_copies(found, copies(scope))
    first, last = min(accelerated, default=0), max(accelerated, default=0)
    rows = [island.row(first < island.nodes[0].node < last) for island in found]
    table = pl.DataFrame(rows, _ISLAND_COLUMNS, orient="row")
    cost_us = pl.col("run_time_us") + pl.col("copies_per_run_us")
    return table.with_columns(cost_us=cost_us).sort("cost_us", descending=True, maintain_order=True)


def _attach_copies(found: list[_Island], copy_nodes: pl.DataFrame) -> None:
    firsts = [island.nodes[0].node for island in found]
    lasts = [island.nodes[-1].node for island in found]
    for copy in typed_rows(copy_nodes, _Member):
        if copy.op == ops.COPY_TO_HOST:
            place = bisect(lasts, copy.node)
        else:
            place = bisect(firsts, copy.node) - 1
        if 0 <= place < len(found) and found[place].needs(copy):
            found[place].copies.append(copy)


def cpu_reason(scope: Scope, name: str) -> Reason | None:
    """Why a CPU node ran there, if the profile was recorded with that knowledge."""
    metadata = scope.trace.metadata
    if metadata is None:
        return None
    if name in metadata.cpu_reasons:
        return metadata.cpu_reasons[name]
    if any(map(providers.is_accelerator, metadata.loaded_providers)):
        return None  # no one asked ORT, as when a session's owner made it
    return next(iter(metadata.load_errors.values()), None)


def not_loaded(trace: Trace) -> dict[str, Reason]:
    """Return the providers that a recording asked for and did not get."""
    metadata = trace.metadata or Metadata()
    loaded = set(map(providers.key, metadata.loaded_providers))
    unexplained = Reason(Cause.NOT_LOADED, "ONNX Runtime dropped it without an error")
    return {
        provider: metadata.load_errors.get(provider, unexplained)
        for provider in metadata.requested_providers
        if providers.key(provider) not in loaded
    }
