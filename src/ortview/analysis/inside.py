"""A profile with its partitions opened: each layer becomes a node, called inside its partition.

So every view of nodes shows layers too. A partition keeps as self time what its layers leave.
Layers are laid end to end, since their starts are not known, and are scaled down to fit their call.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from ortview.analysis.scope import Scope
from ortview.core.cache import cached
from ortview.core.trace import NONE, Array, Trace
from ortview.ort import ops

_UNKNOWN_IN_A_LAYER = ("pool_state", "core", "in_use_bytes", "held_bytes", "peak_bytes")
_ZERO_IN_A_LAYER = ("device_us", "pooled", "distribution_us", "own_us", "wait_us", "grown_bytes")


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
