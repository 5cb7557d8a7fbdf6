"""Vendors' layers with known times, in their own formats."""

import json

import numpy as np
from support import as_bytes, event, events_of, node

OPENVINO_LAYERS = [
    ("x_abcd_acdb_/a/Conv/WithoutBiases", "Reorder", "reorder_f32"),
    ("/a/Conv/WithoutBiases", "Convolution", "jit_avx2_f32"),
    ("/b/Gather", "Gather", "ref_any_f32"),
]


def partition(provider, dur_us, number=0):
    op = f"{provider}ExecutionProvider_1234567890123_{number}"
    return node(f"{provider}ExecutionProvider_{op}_{number}", dur_us, op, provider)


def on_openvino(times_us, layers=OPENVINO_LAYERS):
    """A row for each run. Each call takes 50 µs more than its layers, written as running means."""
    runs = [[partition("OpenVINO", int(sum(row)) + 50)] for row in times_us]
    events = events_of(runs)
    means_us = np.cumsum(times_us, axis=0) // np.arange(1, len(runs) + 1)[:, None]
    for call, row in zip([one for one in events if one["cat"] == "Node"], means_us, strict=True):
        for (name, op, kernel), mean_us in zip(layers, row.tolist(), strict=True):
            about = {"ov_node_type": op, "ov_exec_type": kernel, "ort_correlation_id": call["ts"]}
            tie = {"parent_ort_event_name": call["name"]}
            events.append(event(f"OV::{name}", call["ts"], mean_us, "Kernel", **about, **tie))
    return as_bytes(events)


def trtexec(times_ms):
    """`times_ms` is by layer."""
    rows = [{"name": name, "timeMs": ms * 10, "averageMs": ms} for name, ms in times_ms.items()]
    return json.dumps([{"count": 10}, *rows]).encode()


def qnn_rows(cycles, accelerator_us=400):
    """One execution: message, value, unit and identifier."""
    return [
        ("BACKEND", accelerator_us + 50, "US", "RPC (execute) time"),
        ("BACKEND", sum(cycles.values()), "CYCLES", "Accelerator (execute) time (cycles)"),
        *(("NODE", count, "CYCLES", f"{name}:OpId_7 (cycles)") for name, count in cycles.items()),
        ("BACKEND", accelerator_us, "US", "Accelerator (execute) time"),
        ("EXECUTE", accelerator_us + 100, "US", "QNN (execute) time"),
    ]


def qnn_csv(*executions):
    header = (
        "Msg Timestamp,Message,Time,Unit of Measurement,Timing Source,Event Level,Event Identifier"
    )
    rows = [("FINALIZE", 9000, "US", "QNN (finalize) time")]
    rows += [row for one in executions for row in one]
    lines = [f"0,{kind},{value},{unit},BACKEND,ROOT,{name}" for kind, value, unit, name in rows]
    return "\n".join([header, *lines, ""]).encode()


def rtx_trace(partition_name, *calls):
    """Each call has the times of two layers."""
    events = [{"name": "process_name", "ph": "M", "pid": 3, "args": {"name": partition_name}}]
    for number, times_us in enumerate(calls):
        for name, dur_us in zip("ab", times_us, strict=True):
            place = {"cat": "nv::trt::layer", "ph": "X", "pid": 3, "tid": number, "ts": 0}
            args = {"onnx_nodes": f"/{name}/Conv, /{name}/Relu"}
            events.append(place | {"name": name, "dur": dur_us, "args": args})
    return json.dumps({"traceEvents": events}).encode()
