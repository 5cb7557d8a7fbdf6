"""Put layers under the calls of their partitions."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.core import schemas
from ortview.core.trace import Array, Basis, Trace
from ortview.importers.layer_file import Execution, Layer


class Inside(NamedTuple):
    """The layers of one partition."""

    node: int
    layers: list[Layer]
    calls: Array
    times_us: Array  # a row for each call, and a column for each layer
    basis: Basis


def inside_of(node: int, calls: Array, executions: list[Execution], basis: Basis) -> Inside:
    layers = list(dict.fromkeys(layer for one in executions for layer in one.times_us))
    times_us = np.array([[one.times_us.get(layer, 0.0) for layer in layers] for one in executions])
    if basis is Basis.OTHER_RUN:
        times_us = np.tile(np.median(times_us, axis=0), (len(calls), 1))
    return Inside(node, layers, calls, times_us, basis)


def with_layers(trace: Trace, insides: Iterable[Inside]) -> Trace:
    """They replace any that a partition had."""
    for node, layers, calls, times_us, basis in (one for one in insides if one.layers):
        is_kept = trace.layers["node"] != node
        kept = trace.layer_times.filter(is_kept.gather(trace.layer_times["layer"]))
        numbers = is_kept.cum_sum().cast(pl.Int32) - 1
        first = int(is_kept.sum())
        rows = [
            (
                first + n,
                node,
                one.name,
                one.op,
                list(one.model_nodes),
                one.kernel,
                one.precision,
                one.is_copy,
                basis.value,
            )
            for n, one in enumerate(layers)
        ]
        own = {
            "layer": np.tile(first + np.arange(len(layers)), len(calls)),
            "call": np.repeat(calls, len(layers)),
            "dur_us": times_us.ravel(),
        }
        tables = (
            trace.layers.filter(is_kept).with_columns(layer=numbers.filter(is_kept)),
            pl.DataFrame(rows, schemas.LAYERS, orient="row"),
        )
        times = (
            kept.with_columns(layer=numbers.gather(kept["layer"])),
            pl.DataFrame(own, schemas.LAYER_TIMES),
        )
        trace = replace(trace, layers=pl.concat(tables), layer_times=pl.concat(times))
    return trace


def calls_of(trace: Trace, node: int) -> Array:
    return np.flatnonzero(trace.calls["node"].to_numpy() == node)
