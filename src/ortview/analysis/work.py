"""How much arithmetic each node does."""

from collections import defaultdict

import polars as pl

from ortview.analysis import hotspots
from ortview.analysis.join import join
from ortview.analysis.scope import Scope
from ortview.core import shapes
from ortview.core.cache import cached
from ortview.model.flops import flops
from ortview.ort import names, ops, providers

_COLUMNS = pl.Schema(
    {
        "node": pl.Int32(),
        "model_node": pl.String(),
        "opset": pl.Int64(),
        "flops": pl.Float64(),
        "gflops_per_s": pl.Float64(),
    }
)


def call_flops(scope: Scope, node: int, shape: int) -> int | None:
    joined = join(scope)
    origin = joined.main_node(node) if joined else None
    name, op = scope.trace.nodes.select("name", "op").row(node)
    if joined is None or origin is None or ops.family(origin.op) != ops.family(op):
        return None
    inputs, outputs = map(shapes.parse, scope.trace.shapes.select("inputs", "outputs").row(shape))
    return flops(joined.graph, origin, inputs, outputs, is_blocked=names.is_blocked(name))


@cached
def model_columns(scope: Scope) -> pl.DataFrame:
    """By node: model_node, opset, flops (mean of a call) and gflops_per_s. Null where unknown."""
    joined, nodes = join(scope), hotspots.by_node(scope)
    totals: dict[int, int] = defaultdict(int)
    if joined:
        counted = nodes.filter(pl.col("op").str.contains("MatMul|Gemm|Conv"))["node"].to_list()
        calls = scope.calls.select("node", "shape").filter(pl.col("node").is_in(counted))
        for node, shape, count in calls.group_by("node", "shape").len().iter_rows():
            if (each := call_flops(scope, node, shape)) is not None:
                totals[node] += each * count
    rows = []
    columns = "node", "provider", "calls", "typical_us", "device_us"
    for node, provider, calls_made, typical_us, device_us in nodes.select(columns).iter_rows():
        origin = joined.main_node(node) if joined else None
        total = totals.get(node)
        is_timed = typical_us and (device_us is not None or not providers.is_asynchronous(provider))
        rows.append(
            (
                node,
                origin.name if origin else None,
                joined.graph.opset(origin) if joined and origin else None,
                None if total is None else total / calls_made,
                total / scope.node_run_count / typical_us / 1e3 if total and is_timed else None,
            )
        )
    return pl.DataFrame(rows, _COLUMNS, orient="row")
