"""The trace that TensorRT-RTX's plugin writes. A process is a partition, and a thread a call."""

from collections import defaultdict
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from ortview.core.trace import Basis
from ortview.reader.vendors.layer_file import Execution, Layer, LayerFile, op_in_name

SIGN = rb'"nv::trt::layer"'


class _Args(Struct):
    name: str = ""
    onnx_nodes: str = ""


class _Event(Struct):
    name: str
    pid: int = 0
    tid: int = 0
    cat: str = ""
    dur: Annotated[float, Meta(ge=0, le=1e12)] = 0
    args: _Args = field(default_factory=_Args)


class _Wrapped(Struct, rename="camel"):
    trace_events: list[_Event]


def _layer(event: _Event) -> Layer:
    is_copy = event.name.startswith("Reformatting")
    nodes = tuple(filter(None, event.args.onnx_nodes.split(", ")))
    op = "Reformat" if is_copy else op_in_name(nodes[0] if nodes else event.name)
    return Layer(event.name, op or "unknown", nodes, is_copy=is_copy)


def read(name: str, content: bytes) -> LayerFile:
    found: list[_Event] | _Wrapped = msgspec.json.decode(content, type=list[_Event] | _Wrapped)
    events = found.trace_events if isinstance(found, _Wrapped) else found
    partitions = {event.pid: event.args.name for event in events if event.name == "process_name"}
    calls: dict[tuple[int, int], list[tuple[Layer, float]]] = defaultdict(list)
    for event in events:
        if event.cat == "nv::trt::layer":
            calls[event.tid, event.pid].append((_layer(event), event.dur))
    executions = [
        Execution.of(sum(us for _, us in timed), timed, partitions.get(pid, str(pid)))
        for (_, pid), timed in sorted(calls.items())
    ]
    about = "This is TensorRT-RTX's trace alone. A run's time is the sum of its layers."
    return LayerFile(name, "NvTensorRTRTXExecutionProvider", Basis.MEASURED, executions, about)
