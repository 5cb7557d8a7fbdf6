"""Find the partitions that a vendor's file is of. What does not fit is refused or warned of."""

import re
from collections import defaultdict

import numpy as np

from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.ort import names, providers
from ortview.core.trace import Array, Basis, Notice, Trace
from ortview.reader.layers import Inside, calls_of, inside_of, with_layers, without_layers
from ortview.reader.vendors.kinds import read_layer_files
from ortview.reader.vendors.layer_file import Execution, LayerFile

# Two clocks time a call and its execution.
_CLOCK_SLACK = 1.05
_MOST_TIME_RATIO = 2
_LEAST_KNOWN = 0.5


def _partitions(trace: Trace, provider: str) -> dict[int, str]:
    rows = trace.ort_nodes.select("node", "name", "op", "provider").iter_rows()
    return {
        node: name
        for node, name, op, own in rows
        if providers.key(own) == providers.key(provider) and not names.is_inserted(name, op)
    }


def _fits_in_order(trace: Trace, calls: Array, executions: list[Execution]) -> bool:
    if len(calls) != len(executions):
        return False
    totals_us = np.array([one.total_us for one in executions])
    return bool(np.all(totals_us <= trace.calls["dur_us"].to_numpy()[calls] * _CLOCK_SLACK + 1))


def _known_share(trace: Trace, partition: str, executions: list[Execution]) -> float | None:
    """Return the share of the layers that name a node which the recording lists in a partition."""
    contents = trace.metadata.partitions.get(partition, []) if trace.metadata else []
    known = {names.plain(name) for name, _ in contents if name}
    named = [layer for layer in executions[0].times_us if layer.model_nodes]
    if not known or not named:
        return None
    found = [any(names.plain(node) in known for node in layer.model_nodes) for layer in named]
    return sum(found) / len(named)


def _has_word(text: str, word: str) -> bool:
    """Look for a whole word in a name, so that `graph_10` does not have `graph_1`."""
    return bool(re.search(rf"{re.escape(word)}(?![0-9])", text))


def _owner(trace: Trace, file: LayerFile, executions: list[Execution]) -> int:
    """Return the partition that some executions are of."""
    partitions, stated = _partitions(trace, file.provider), executions[0].partition
    short = providers.short(file.provider)
    named = [
        node
        for node, name in partitions.items()
        if _has_word(file.name, name) or (stated and _has_word(name, stated))
    ]
    if len(named) == 1:
        return named[0]
    shares = {node: _known_share(trace, name, executions) for node, name in partitions.items()}
    fitting = [node for node, share in shares.items() if share is None or share >= _LEAST_KNOWN]
    if len(fitting) == 1 and not stated:
        return fitting[0]
    if len(fitting) < 2 or stated:
        raise OrtviewError(
            f"{file.name} does not fit {trace.name}: its layers do not belong to any {short} "
            "partition there."
        )
    raise OrtviewError(
        f"{trace.name} has {len(partitions)} {short} partitions, and {file.name} does not say "
        "which one it describes. Put the partition's name in the file name, as in "
        f"{partitions[fitting[0]]}."
    )


def _by_partition(trace: Trace, file: LayerFile) -> dict[int, list[Execution]]:
    nodes = list(_partitions(trace, file.provider))
    if not nodes:
        raise OrtviewError(
            f"{file.name} describes {providers.short(file.provider)}, which ran nothing in "
            f"{trace.name}. Open it alone."
        )
    calls = np.flatnonzero(trace.calls["node"].is_in(nodes).to_numpy())
    found: dict[int, list[Execution]] = defaultdict(list)
    is_unnamed = not file.executions[0].partition and file.basis is not Basis.OTHER_RUN
    if len(nodes) > 1 and is_unnamed and _fits_in_order(trace, calls, file.executions):
        for node, one in zip(trace.calls["node"].gather(calls), file.executions, strict=True):
            found[node].append(one)
        return found
    for own in by_content(file).values():
        found[_owner(trace, file, own)] += own
    return found


def by_content(file: LayerFile) -> dict[object, list[Execution]]:
    """Executions of one partition have its name, or else the same layers."""
    found: dict[object, list[Execution]] = defaultdict(list)
    for one in file.executions:
        found[one.partition or tuple(one.times_us)].append(one)
    return found


def _doubt(
    trace: Trace, file: LayerFile, inside: Inside, executions: list[Execution]
) -> str | None:
    """About layers from another run."""
    if trace.is_layer_file or not inside.layers:
        return None
    call_us = float(np.median(trace.calls["dur_us"].to_numpy()[inside.calls]))
    file_us = float(np.median([one.total_us for one in executions]))
    if max(call_us, file_us) > _MOST_TIME_RATIO * min(call_us, file_us):
        return (
            f"It takes {units.duration(file_us)}, and the partition {units.duration(call_us)}. "
            "It may come from another model, shape or device."
        )
    if file.basis is not Basis.OTHER_RUN:
        return "Its executions are not this profile's calls, so their median is used for each call."
    if _known_share(trace, trace.nodes["name"][inside.node], executions) is None:
        return "Only its time suggests that it describes this partition."
    return None


def with_layer_file(trace: Trace, file: LayerFile) -> Trace:
    """Add a file's layers to their partitions, in place of any layers that those had."""
    insides, notices, by_partition = [], list(file.notices), _by_partition(trace, file)
    trace = without_layers(trace, by_partition)
    for node, executions in by_partition.items():
        calls = calls_of(trace, node)
        basis = file.basis if _fits_in_order(trace, calls, executions) else Basis.OTHER_RUN
        insides.append(inside_of(node, calls, executions, basis))
        if basis is Basis.OTHER_RUN and (doubt := _doubt(trace, file, insides[-1], executions)):
            notices.append(Notice("layers-fit", f"{file.name}: {doubt}"))
    return with_layers(trace, insides).with_warnings(*notices)


def with_stored_layers(trace: Trace) -> Trace:
    """Add the layers that a recording collected to a trace."""
    for name, text in (trace.metadata.layer_files if trace.metadata else {}).items():
        try:
            trace = with_layer_file(trace, read_layer_files([(name, text.encode())])[0])
        except OrtviewError as error:
            trace = trace.with_warnings(Notice("layers", f"The layers were not used. {error}"))
    return trace
