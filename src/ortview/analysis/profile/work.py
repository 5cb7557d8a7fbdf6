"""How much arithmetic each node does, and how many bytes it moves."""

import re
from typing import NamedTuple

import polars as pl

from ortview.analysis.profile import budget, rankings
from ortview.analysis.profile.catalogue import catalogue
from ortview.analysis.profile.join import join
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes
from ortview.core.cache import cached
from ortview.core.metadata import NodeWork
from ortview.core.ort import flops, names, ops
from ortview.reader.model.graph import node_work

# ORT's sizes count whole tensors. These touch none of them, or only as much as they give.
_MOVES_NOTHING = "^(Shape|Size|Reshape|Squeeze|Unsqueeze|Flatten|Identity|If|Loop|Scan)$"
_MOVES_ITS_OUTPUT = "^(Gather.*|Slice|EmbedLayerNormalization)$"
_LOOKS_UP_POSITIONS = "GroupQueryAttention|RotaryEmbedding"
INTEGER_OPS = re.compile("Integer|QLinear|QGemm|QAttention|DynamicQuantize")
_CALL_COLUMNS = pl.Schema({"flops": pl.Float64(), "hidden_bytes": pl.Float64()})


# A MatMul of one row does two FLOPs for each weight, which has four bytes or fewer.
USES_WEIGHTS_ONCE = pl.col("flops") < 4 * pl.col("weight_bytes")


class CallWork(NamedTuple):
    flops: int | None
    hidden_bytes: int | None  # weights that ORT has packed, and leaves out of its sizes


@cached
def known_work(scope: Scope) -> dict[int, NodeWork]:
    """Return each node's work, from the model or else from what a recording stored of it."""
    joined, stored = join(scope), scope.trace.metadata.work if scope.trace.metadata else {}
    found = {}
    for node, name, op in scope.trace.nodes.select("node", "name", "op").iter_rows():
        origin = joined.main_node(node) if joined and flops.is_counted(op) else None
        if joined and origin and ops.family(origin.op) == ops.family(op):
            found[node] = node_work(joined.graph, origin)
        elif name in stored:
            found[node] = stored[name]
    return found


def arithmetic(op: str, inputs: str | None, work: NodeWork | None) -> str:
    """Return the type in which a node multiplies."""
    if INTEGER_OPS.search(op) or (work and work.attributes.get("accuracy_level") == "4"):
        return "int8"
    return (inputs or "").partition("[")[0]


def _hidden_bytes(call: flops.CountedCall, parameter_bytes: int) -> int | None:
    if call.work.weight_bytes:
        return max(call.work.weight_bytes - parameter_bytes, 0)
    if ops.family(call.op) != "MatMul":
        is_packed = ops.family(call.op) in ("LSTM", "GRU") or call.op.startswith("QLinear")
        return None if is_packed or len(call.inputs) < 2 else 0
    if any(len(tensor.dims) > 1 for tensor in call.inputs[1:2]):
        return 0
    if "Bits" in call.op or not call.outputs[0].dims:
        return None
    dtype = "int8" if INTEGER_OPS.search(call.op) else call.inputs[0].dtype
    return shapes.Tensor(dtype, (flops.inner_size(call) or 0, call.outputs[0].dims[-1])).size_bytes


def _call_work(
    name: str, op: str, work: NodeWork, inputs: str, outputs: str, parameter_bytes: int
) -> CallWork:
    call = flops.CountedCall(
        op, shapes.parse(inputs), shapes.parse(outputs), work, names.is_blocked(name)
    )
    count = flops.flops(call)
    return CallWork(count, None if count is None else _hidden_bytes(call, parameter_bytes))


@cached
def by_shape(scope: Scope) -> pl.DataFrame:
    """Estimate the work of each node, separately for each set of shapes that it ran with.

    The columns are calls, and one call's flops, weight_bytes and activation_bytes.
    """
    rows = scope.calls.group_by("node", "shape").agg(calls=pl.len()).sort("node", "shape")
    rows = rows.hstack(catalogue(scope.trace).select("name", "op", "partition")[rows["node"]])
    rows = rows.hstack(scope.trace.shapes[rows["shape"]])
    counted_ops = [op for op in rows["op"].unique() if flops.is_counted(op)]
    is_counted = pl.col("op").is_in(counted_ops) & ~pl.col("partition")
    counted, known, unknown = rows.filter(is_counted), known_work(scope), NodeWork()
    columns = "node", "name", "op", "inputs", "outputs", "parameter_bytes"
    found = [
        _call_work(name, op, known.get(node, unknown), inputs, outputs, parameter_bytes or 0)
        for node, name, op, inputs, outputs, parameter_bytes in counted.select(columns).iter_rows()
    ]
    counts = counted.select("node", "shape").hstack(
        pl.DataFrame(found, _CALL_COLUMNS, orient="row")
    )
    rows = rows.join(counts, on=["node", "shape"], how="left", maintain_order="left")

    op, output_bytes = pl.col("op").str, pl.col("output_bytes")
    is_unknown = op.contains(_MOVES_NOTHING) | pl.col("partition")
    is_partial = op.contains(_MOVES_ITS_OUTPUT)
    has_tables = is_partial | op.contains(_LOOKS_UP_POSITIONS)
    hidden_bytes = pl.when(is_counted).then("hidden_bytes").otherwise(0)
    weight_bytes = pl.col("parameter_bytes").fill_null(0) + hidden_bytes
    return rows.select(
        *("node", "shape", "calls", "flops"),
        weight_bytes=pl.when(has_tables).then(0).otherwise(weight_bytes).cast(pl.Float64),
        activation_bytes=pl.when(is_unknown)
        .then(None)
        .when(is_partial)
        .then(2.0 * output_bytes)
        .otherwise(1.0 * output_bytes + pl.col("input_bytes")),
    )


def call_flops(scope: Scope, node: int, shape: int) -> float | None:
    found = by_shape(scope).filter(node=node, shape=shape)["flops"]
    return found[0] if len(found) else None


def _mean_of_calls(column: str) -> pl.Expr:
    total = (pl.col(column) * pl.col("calls")).sum() / pl.col("calls").sum()
    return pl.when(pl.col(column).null_count() == 0).then(total).alias(column)


def is_timed(scope: Scope) -> pl.Expr:
    """Say, for rows of `rankings.by_node`, whether the time is that of the work, and not of a
    launch.
    """
    launching = [*budget.untimed(scope), *budget.maybe_launching(scope)]
    return ~pl.col("provider").is_in(launching) & (pl.col("mean_call_us") > 0)


@cached
def by_node(scope: Scope) -> pl.DataFrame:
    """Return the means of a call: flops, weight_bytes, activation_bytes and bytes; and
    gflops_per_s.
    """
    means = (
        by_shape(scope)
        .group_by("node")
        .agg(map(_mean_of_calls, ("flops", "weight_bytes", "activation_bytes")))
    )
    rows = rankings.by_node(scope).join(means, on="node", maintain_order="left")
    rate = pl.col("flops") / pl.col("mean_call_us") / 1e3
    return rows.with_columns(
        bytes=pl.col("weight_bytes") + pl.col("activation_bytes"),
        gflops_per_s=pl.when(is_timed(scope) & (pl.col("flops") > 0)).then(rate),
    )


def model_names(scope: Scope, nodes: pl.Series) -> list[pl.Series]:
    """Return the columns model_node and opset."""
    joined = join(scope)
    origins = [joined.main_node(node) if joined else None for node in nodes]
    opsets = [joined.graph.opset(origin) if joined and origin else None for origin in origins]
    return [
        pl.Series("model_node", [origin and origin.name for origin in origins], pl.String),
        pl.Series("opset", opsets, pl.Int64),
    ]
