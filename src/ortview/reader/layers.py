"""Put layers under the calls of their partitions, including those in ORT's own profile."""

from collections.abc import Iterable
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
    times_us = np.maximum(times_us, 0)
    scale = np.minimum(call_us / np.maximum(times_us.sum(axis=1), 1), 1)
    return Inside(node, layers, calls, times_us * scale[:, None], basis)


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
    """`events` are the device's columns, with the call that their names tie them to."""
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
