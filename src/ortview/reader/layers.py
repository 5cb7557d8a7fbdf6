"""Put layers under the calls of their partitions, including those in ORT's own profile."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.core import schemas
from ortview.core.ort import providers
from ortview.core.trace import NONE, Array, Basis, Notice, Trace
from ortview.reader.decode import Columns, DeviceLabel
from ortview.reader.nest import groups
from ortview.reader.vendors import openvino, qnn
from ortview.reader.vendors.layer_file import Execution, Layer

_UNKNOWN_IN_A_LAYER = ("pool_state", "core", "in_use_bytes", "held_bytes", "peak_bytes")
_ZERO_IN_A_LAYER = ("device_us", "pooled", "distribution_us", "own_us", "wait_us", "grown_bytes")
# The share of a partition's time by which its layers may miss its calls.
_MOST_MISFIT = 0.05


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


def _with_calls(trace: Trace, calls: pl.DataFrame) -> Trace:
    """Sort these calls by their start, number them anew, and make them the trace's calls."""
    calls = calls.sort("start_us", "call")
    new_numbers = np.full(max(len(calls), len(trace.calls)) + 1, NONE, np.int32)
    new_numbers[calls["call"].to_numpy()] = np.arange(len(calls))
    return replace(
        trace,
        calls=calls.with_columns(
            call=new_numbers[calls["call"].to_numpy()],
            parent=new_numbers[calls["parent"].to_numpy()],
        ),
        device=trace.device.with_columns(call=new_numbers[trace.device["call"].to_numpy()]),
    )


def without_layers(trace: Trace, partitions: Collection[int]) -> Trace:
    """Remove the layers of some partitions, whose calls get their whole time back."""
    is_removed = trace.layers["partition"].is_in(list(partitions))
    if not is_removed.any():
        return trace
    is_kept = ~trace.nodes["node"].is_in(trace.layers["node"].filter(is_removed).implode())
    numbers = is_kept.cum_sum().cast(pl.Int32) - 1

    def renumbered(table: pl.DataFrame) -> pl.DataFrame:
        kept = table.filter(is_kept.gather(table["node"]))
        return kept.with_columns(node=numbers.gather(kept["node"]))

    self_us = pl.when(pl.col("node").is_in(list(partitions))).then("dur_us").otherwise("self_us")
    trace = _with_calls(trace, renumbered(trace.calls.with_columns(self_us=self_us)))
    return replace(trace, nodes=renumbered(trace.nodes), layers=renumbered(trace.layers))


def _layer_calls(around: pl.DataFrame, times_us: Array, first_node: int) -> pl.DataFrame:
    """Lay layers end to end in the calls `around` them, because their starts are not known."""
    count = times_us.shape[1]
    ends_us = times_us.cumsum(axis=1)
    starts_us, ends_us = np.rint(ends_us - times_us).ravel(), np.rint(ends_us).ravel()
    absent = dict.fromkeys(_UNKNOWN_IN_A_LAYER, NONE) | dict.fromkeys(_ZERO_IN_A_LAYER, 0)
    calls = around[np.repeat(np.arange(len(around)), count)].with_columns(
        *(pl.lit(value).alias(name) for name, value in absent.items()),
        node=first_node + np.tile(np.arange(count), len(around)),
        depth=pl.col("depth") + 1,
        parent="call",
        start_us=pl.col("start_us") + pl.Series(starts_us),
        dur_us=ends_us - starts_us,
        self_us=times_us.ravel(),
    )
    return calls.select(pl.col(name).cast(dtype) for name, dtype in around.schema.items())


def with_layers(trace: Trace, insides: Iterable[Inside]) -> Trace:
    """Make each layer a node that is called inside its partition, as a Loop's body is.

    Layers are scaled down where they do not fit their call. What they leave is the partition's.
    """
    insides = [inside for inside in insides if inside.layers]
    if not insides:
        return trace
    calls = trace.calls.cast({"self_us": pl.Float64})  # a layer can take less than a microsecond
    self_us, layers, inner = calls["self_us"].to_numpy().copy(), [], []
    nodes: list[tuple[object, ...]] = []
    for partition, own, numbers, times_us, basis in insides:
        total_us = times_us.sum(axis=1)
        scale = np.minimum(self_us[numbers] / np.maximum(total_us, 1e-9), 1)
        self_us[numbers] = np.maximum(self_us[numbers] - total_us, 0)
        first = len(trace.nodes) + len(nodes)
        inner.append(_layer_calls(calls[numbers], times_us * scale[:, None], first))
        provider, depth = trace.nodes.select("provider", "depth").row(partition)
        for node, one in enumerate(own, first):
            nodes.append((node, one.name, one.op, provider, NONE, partition, depth + 1))
            about = list(one.model_nodes), one.kernel, one.precision, one.is_copy, basis.value
            layers.append((node, partition, *about))
    added = pl.concat(inner).with_columns(
        call=len(calls) + pl.int_range(pl.len(), dtype=pl.Int32), shape=len(trace.shapes)
    )
    return replace(
        _with_calls(trace, pl.concat([calls.with_columns(self_us=self_us), added])),
        nodes=trace.nodes.vstack(pl.DataFrame(nodes, schemas.NODES, orient="row")),
        layers=trace.layers.vstack(pl.DataFrame(layers, schemas.LAYERS, orient="row")),
        shapes=trace.shapes.vstack(trace.shapes.clear(1)),
    )


def calls_of(trace: Trace, node: int) -> Array:
    return np.flatnonzero(trace.calls["node"].to_numpy() == node)


def _of_openvino(trace: Trace, node: int, events: Columns, labels: list[DeviceLabel]) -> Inside:
    calls = calls_of(trace, node)
    numbers, first, column = np.unique(events["label"], return_index=True, return_inverse=True)
    means_us = np.zeros((len(calls), len(numbers)))
    np.add.at(means_us, (np.searchsorted(calls, events["call"]), column), events["dur_us"])
    # A file that was cut off has lost the layers of its last calls.
    calls = calls[calls <= events["call"].max()]
    order = np.argsort(first)
    means_us = means_us[: len(calls), order]
    layers = [
        openvino.layer(label.name, label.layer_op, label.kernel)
        for label in (labels[number] for number in numbers[order])
    ]
    call_us = trace.calls["dur_us"].to_numpy()[calls]
    times_us, basis = openvino.call_times_us(means_us), Basis.MEASURED
    misfit_us = np.maximum(times_us.sum(axis=1) - call_us, 0).sum() - times_us[times_us < 0].sum()
    if misfit_us > _MOST_MISFIT * call_us.sum():  # the means began before the file did
        times_us, basis = means_us, Basis.ESTIMATED
    return Inside(node, layers, calls, np.maximum(times_us, 0), basis)


def _of_qnn(trace: Trace, node: int, events: Columns, labels: list[DeviceLabel]) -> Inside:
    def row(event: int) -> qnn.CsvRow:
        label = labels[events["label"][event]]
        value = events["dur_us" if label.unit == "US" else "value"][event]
        return qnn.CsvRow(label.layer_op == "NODE", max(float(value), 0), label.unit, label.name)

    by_call = groups(events["call"])
    executions = [qnn.execution(map(row, own.tolist())) for own in by_call.values()]
    return inside_of(node, np.array(list(by_call)), executions, Basis.ESTIMATED)


def _qnn_calls(trace: Trace, start_us: Array) -> Array:
    """QNN runs within its call, so time ties them. Set-up lies in none."""
    is_qnn = [providers.key(name) == "qnn" for name in trace.nodes["provider"]]
    calls = trace.calls.filter(np.array(is_qnn, bool)[trace.calls["node"].to_numpy()])
    if calls.is_empty():
        return np.full(len(start_us), NONE)
    last = np.searchsorted(calls["start_us"].to_numpy(), start_us, "right") - 1
    is_inside = (last >= 0) & (start_us <= (calls["start_us"] + calls["dur_us"]).to_numpy()[last])
    return np.where(is_inside, calls["call"].to_numpy()[last], NONE)


def with_own_layers(trace: Trace, events: Columns, labels: list[DeviceLabel]) -> Trace:
    """Add the layers that are in ORT's own profile.

    `events` are the device's columns, with the call that their names tie them to.
    """
    if not len(events["label"]):
        return trace
    is_qnn = np.array([bool(label.unit) for label in labels])[events["label"]]
    events["call"] = np.where(is_qnn, _qnn_calls(trace, events["start_us"]), events["call"])
    insides = []
    for rows, inside in ((~is_qnn, _of_openvino), (is_qnn, _of_qnn)):
        tied = np.flatnonzero(rows & (events["call"] != NONE))
        nodes = trace.calls["node"].to_numpy()[events["call"][tied]]
        for node, own in groups(nodes).items():
            columns = {name: values[tied[own]] for name, values in events.items()}
            insides.append(inside(trace, node, columns, labels))
    trace = with_layers(trace, insides)
    if loose := np.count_nonzero(~is_qnn & (events["call"] == NONE)):
        message = f"{loose:,} of OpenVINO's events belong to no call, and were skipped."
        return trace.with_warnings(Notice("layers", message))
    return trace
