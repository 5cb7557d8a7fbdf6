"""The layers inside partitions, and the kernels of nodes on a device.

So every view of nodes shows layers too. A partition keeps as self time what its layers leave.
Layers are laid end to end, since their starts are not known, and are scaled down to fit their call.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from ortview.analysis.profile import hotspots
from ortview.analysis.profile.budget import typical_run
from ortview.analysis.profile.join import join
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.ort import ops
from ortview.core.trace import NONE, Array, Basis, Trace

_UNKNOWN_IN_A_LAYER = ("pool_state", "core", "in_use_bytes", "held_bytes", "peak_bytes")
_ZERO_IN_A_LAYER = ("device_us", "pooled", "distribution_us", "own_us", "wait_us", "grown_bytes")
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
        "node": pl.Int32(),  # in the opened profile
    }
)


def _layer_calls(trace: Trace) -> pl.DataFrame:
    times = trace.layer_times.sort("call", "layer")
    around, own_us = pl.col("dur_us"), pl.col("own")
    calls = trace.calls[times["call"]].with_columns(times["layer"], own=times["dur_us"])
    scale = (around / own_us.sum().over("call").clip(1e-9)).clip(upper_bound=1)
    calls = calls.with_columns(own=own_us * scale)
    end_us = own_us.cum_sum().over("call")
    start_us = (end_us - own_us).round().cast(pl.Int64)
    absent = dict.fromkeys(_UNKNOWN_IN_A_LAYER, NONE) | dict.fromkeys(_ZERO_IN_A_LAYER, 0)
    calls = calls.with_columns(
        *(pl.lit(value).alias(name) for name, value in absent.items()),
        node=pl.col("layer") + len(trace.nodes),
        shape=len(trace.shapes),
        depth=pl.col("depth") + 1,
        parent="call",
        call=len(trace.calls) + pl.int_range(pl.len()),
        start_us=pl.col("start_us") + start_us,
        dur_us=end_us.round().cast(pl.Int64) - start_us,
        self_us=own_us,
    )
    types = {**trace.calls.schema, "self_us": pl.Float64()}
    return calls.select(pl.col(name).cast(dtype) for name, dtype in types.items())


def _layer_nodes(trace: Trace) -> pl.DataFrame:
    layers = trace.layers
    return trace.nodes[layers["node"]].with_columns(
        layers["name"],
        layers["op"],
        node=layers["layer"] + len(trace.nodes),
        index=pl.lit(NONE, pl.Int32),
        parent=layers["node"],
        depth=pl.col("depth") + 1,
    )


def _modules(trace: Trace) -> dict[str, str]:
    """A layer is in its main node's module. A copy goes with the layer after it."""
    found, module = {}, ""
    for name, nodes, is_copy in trace.layers.select("name", "model_nodes", "is_copy").rows()[::-1]:
        if not is_copy:
            main = nodes[0] if nodes else ""
            module = trace.modules.get(main, main.rpartition("/")[0])
        found[name] = module
    return trace.modules | found


@cached
def _expanded_trace(trace: Trace) -> Trace:
    inner = _layer_calls(trace)
    inside_us = np.bincount(inner["parent"], inner["self_us"], len(trace.calls))
    outer = trace.calls.with_columns(self_us=(trace.calls["self_us"] - inside_us).clip(0))
    calls = pl.concat([outer, inner]).sort("start_us", "call")
    renumbered = np.append(np.argsort(calls["call"].to_numpy()), NONE).astype(np.int32)

    def new(numbers: pl.Series) -> Array:
        found: Array = renumbered[numbers.to_numpy()]
        return found

    has_layers = pl.col("node").is_in(trace.layers["node"].implode())
    op = pl.when(has_layers).then(pl.lit(ops.OPENED_PARTITION)).otherwise("op")
    return replace(
        trace,
        calls=calls.with_columns(call=new(calls["call"]), parent=new(calls["parent"])),
        nodes=pl.concat([trace.nodes.with_columns(op=op), _layer_nodes(trace)]),
        shapes=pl.concat([trace.shapes, trace.shapes.clear(1)]),
        device=trace.device.with_columns(call=new(trace.device["call"])),
        modules=_modules(trace),
        outer=trace,
    )


@cached
def _expanded(scope: Scope) -> Scope:
    return replace(scope, trace=_expanded_trace(scope.trace))


@cached
def _collapsed(scope: Scope) -> Scope:
    return replace(scope, trace=scope.trace.outer or scope.trace)


def collapse_partitions(scope: Scope) -> Scope:
    """Replace each partition's layers with the single node that ORT ran."""
    return _collapsed(scope) if scope.trace.outer else scope


def expand_partitions(scope: Scope) -> Scope:
    return scope if scope.trace.outer or scope.trace.layers.is_empty() else _expanded(scope)


def model_nodes(scope: Scope) -> list[list[str]]:
    """For each layer: from the model where there is one; else what its name says, of which a
    recording's list of the partition's contents can rule some out."""
    trace, joined = scope.trace.outer or scope.trace, join(expand_partitions(scope))
    contents = trace.facts.partitions.values() if trace.facts else ()
    listed = {name for nodes in contents for name, _ in nodes}
    found = []
    for node, named in enumerate(trace.layers["model_nodes"].to_list(), len(trace.nodes)):
        if joined:
            found.append([one.name or one.outputs[0] for one in joined.model_nodes(node)])
        else:
            found.append([name for name in named if name in listed] or named)
    return found


def _in_partitions(scope: Scope) -> pl.DataFrame:
    trace = scope.trace.outer or scope.trace
    runs = trace.calls["run"].to_numpy()[trace.layer_times["call"].to_numpy()]
    times = trace.layer_times.filter(np.isin(runs, scope.node_runs))
    total_us = np.bincount(times["layer"], times["dur_us"], len(trace.layers))
    partitions = trace.nodes[trace.layers["node"]]
    rows = trace.layers.with_columns(
        partitions["provider"],
        partition=partitions["name"],
        per_run_us=total_us / scope.node_run_count,
        model_nodes=pl.Series(model_nodes(scope), dtype=COLUMNS["model_nodes"]),
        node=pl.col("layer") + len(trace.nodes),
    )
    return rows.filter(pl.col("layer").is_in(times["layer"].unique().implode()))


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
    """A layer is a node of the expanded profile. A node's kernels share its device time."""
    if rows.is_empty():
        return pl.Series(dtype=pl.Float64)
    nodes = hotspots.by_node(expand_partitions(scope)).select("node", "run_time_us")
    share_of_node = pl.col("per_run_us") / pl.col("per_run_us").sum().over("node")
    joined = rows.join(nodes, on="node", how="left", maintain_order="left")
    return joined.select(
        (pl.col("run_time_us") * share_of_node).fill_nan(0).fill_null(0)
    ).to_series()


@cached
def layers(scope: Scope) -> pl.DataFrame:
    """Largest first. `share` is of all layers."""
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


def matching_layers(scope: Scope, find: str) -> pl.DataFrame:
    rows = layers(scope)
    words = pl.concat_str("name", "op", "kernel", pl.col("model_nodes").list.join(" "))
    for word in find.lower().split():
        rows = rows.filter(words.str.to_lowercase().str.contains(word, literal=True))
    return rows


def typical_layers(scope: Scope) -> pl.DataFrame:
    """Those inside partitions, as rows of `hotspots.by_node`, with their own columns."""
    own = layers(scope).select("node", "kernel", "precision", "is_copy")
    nodes = hotspots.by_node(expand_partitions(scope)).filter(pl.col("basis").is_not_null())
    return nodes.join(own, on="node", maintain_order="left")
