"""The layers inside partitions, and the kernels of nodes on a device."""

import polars as pl

from ortview.analysis.profile import rankings
from ortview.analysis.profile.budget import typical_run
from ortview.analysis.profile.join import join
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.trace import NONE, Basis

COLUMNS = pl.Schema(
    {
        "name": pl.String(),
        "op": pl.String(),
        "partition": pl.String(),
        "per_run_us": pl.Float64(),
        "model_nodes": pl.List(pl.String()),
        "basis": pl.String(),
        "kernel": pl.String(),
        "precision": pl.String(),
        "is_copy": pl.Boolean(),
        "provider": pl.String(),
        "node": pl.Int32(),
    }
)


def model_nodes(scope: Scope) -> list[list[str]]:
    """List each layer's nodes, from the model where there is one, or else from its name, of which a
    recording's list of the partition's contents can rule some out.
    """
    trace, joined = scope.trace, join(scope)
    contents = trace.metadata.partitions.values() if trace.metadata else ()
    listed = {name for nodes in contents for name, _ in nodes}
    found = []
    for node, named in trace.layers.select("node", "model_nodes").iter_rows():
        if joined:
            found.append([one.name or one.outputs[0] for one in joined.model_nodes(node)])
        else:
            found.append([name for name in named if name in listed] or named)
    return found


def _in_partitions(scope: Scope) -> pl.DataFrame:
    layers = scope.trace.layers.with_columns(
        partition=scope.trace.nodes["name"].gather(scope.trace.layers["partition"]),
        model_nodes=pl.Series(model_nodes(scope), dtype=COLUMNS["model_nodes"]),
    )
    nodes = rankings.by_node(scope).select("node", "name", "op", "provider", "self_us")
    rows = layers.join(nodes, on="node", maintain_order="left")
    return rows.with_columns(per_run_us=pl.col("self_us") / scope.node_run_count)


def _kernels(scope: Scope) -> pl.DataFrame:
    trace = scope.trace
    events = trace.device.filter(pl.col("call") != NONE)
    events = events.hstack(trace.calls.select("node", "run")[events["call"]])
    events = events.filter(pl.col("run").is_in(scope.node_runs.tolist()))
    rows = events.group_by("node", "name", maintain_order=True).agg(pl.col("dur_us").sum())
    nodes = trace.nodes[rows["node"]]
    return rows.with_columns(
        nodes["op"],
        nodes["provider"],
        partition=nodes["name"],
        per_run_us=pl.col("dur_us") / scope.node_run_count,
        model_nodes=pl.Series([[name] for name in nodes["name"]], dtype=COLUMNS["model_nodes"]),
        basis=pl.lit(Basis.MEASURED.value),
        kernel="name",
        precision=pl.lit(""),
        is_copy=False,
    )


def _in_typical_run(scope: Scope, rows: pl.DataFrame) -> pl.Series:
    """Return each row's time in the typical run. A node's kernels share its device time."""
    if rows.is_empty():
        return pl.Series(dtype=pl.Float64)
    nodes = rankings.by_node(scope).select("node", "run_time_us")
    share_of_node = pl.col("per_run_us") / pl.col("per_run_us").sum().over("node")
    joined = rows.join(nodes, on="node", how="left", maintain_order="left")
    return joined.select(
        (pl.col("run_time_us") * share_of_node).fill_nan(0).fill_null(0)
    ).to_series()


@cached
def layers(scope: Scope) -> pl.DataFrame:
    """List the layers and kernels, largest first. `share` is of all layers."""
    parts = [COLUMNS.to_frame()]
    if len(scope.trace.layers):
        parts.append(_in_partitions(scope))
    if len(scope.trace.device):
        parts.append(_kernels(scope))
    rows = pl.concat(part.select(COLUMNS.names()).cast(COLUMNS) for part in parts)
    share = pl.col("per_run_us") / max(float(rows["per_run_us"].sum()), 1e-9)
    rows = rows.insert_column(COLUMNS.names().index("per_run_us") + 1, share.alias("share"))
    rows = rows.with_columns(run_time_us=_in_typical_run(scope, rows))
    rows = rows.with_columns(run_share=pl.col("run_time_us") / (typical_run(scope).latency_us or 1))
    return rows.sort("run_time_us", "per_run_us", descending=True, maintain_order=True)


def typical_layers(scope: Scope) -> pl.DataFrame:
    """Return the layers inside partitions as rows of `rankings.by_node`, with their own columns."""
    own = layers(scope).select("node", "kernel", "precision", "is_copy")
    nodes = rankings.by_node(scope).filter(pl.col("basis").is_not_null())
    return nodes.join(own, on="node", maintain_order="left")
