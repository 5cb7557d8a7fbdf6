"""The parts of ORT's events that are read, and the sizes past which a file is refused."""

from typing import Annotated

import msgspec
from msgspec import DecodeError, Meta, Raw, Struct, field, json

EVENTS = 20_000_000  # ORT stops at 1,000,000 host events a file
EVENT_BYTES = 32 << 20
CALL_DEPTH = 100
WORKERS = 4_096
DECOMPRESSED_BYTES = 64 << 30
TIME_US = 1 << 53  # 285 years, and exact as a float
LAYER_FILE_BYTES = 256 << 20
# Bounds keep a damaged number from overflowing its column.
Small = Annotated[int, Meta(ge=-1, lt=1 << 31)]
Large = Annotated[int, Meta(ge=-(1 << 62), le=1 << 62)]
Core = Annotated[int, Meta(ge=-1, lt=1 << 15)]
Instant = Annotated[float, Meta(ge=-TIME_US, le=TIME_US)]
Duration = Annotated[float, Meta(ge=0, le=1 << 42)]
ABSENT = Raw(b"")


class WorkerStats(Struct, gc=False):
    num_run: Small = 0
    core: Core = -1


class MainThread(Struct, gc=False):
    thread_pool_name: Raw = ABSENT
    block_size: Raw = ABSENT
    core: Core = -1
    distribution_us: Small = field(default=0, name="Distribution")
    own_us: Small = field(default=0, name="Run")
    wait_us: Small = field(default=0, name="Wait")


class PoolStats(Struct, gc=False):
    main_thread: MainThread = field(default_factory=MainThread)
    sub_threads: Raw = ABSENT  # raw, because a dict would merge workers that share a key


class Args(Struct, gc=False):
    op_name: str = ""
    provider: str = ""
    node_index: Small = -1
    graph_index: Small = -1
    activation_size: Large = -1
    parameter_size: Large = -1
    output_size: Large = -1
    input_type_shape: Raw = ABSENT
    output_type_shape: Raw = ABSENT
    thread_scheduling_stats: PoolStats | str | None = None
    mem_bytes_in_use: Large = -1
    mem_arena_held: Large = -1
    mem_arena_held_delta: Large = 0
    mem_in_use_peak: Large = -1
    parent_name: str = ""
    ort_event_name: str = ""
    parent_ort_event_name: str = ""
    ort_correlation_id: Large = -1
    ov_node_type: str = ""
    ov_exec_type: str = ""
    qnn_event_type: str = ""
    unit: Raw = ABSENT
    value: Raw = ABSENT
    dropped_event_count: Large = -1
    version: Raw = ABSENT
    metadata: Raw = msgspec.field(default=ABSENT, name="facts")


class Event(Struct, gc=False):
    cat: str
    name: str
    ts: Instant
    dur: Duration
    tid: Large = 0
    ph: str = "X"
    args: Args = field(default_factory=Args)


decode_event = json.Decoder(Event, strict=False).decode
decode_array = json.Decoder(list[Event], strict=False).decode
decode_lines = json.Decoder(Event, strict=False).decode_lines
decode_worker = json.Decoder(WorkerStats, strict=False).decode
decode_workers = json.Decoder(dict[str, WorkerStats], strict=False).decode

# ValueError covers bytes that are not UTF-8.
DECODE_ERRORS = (DecodeError, ValueError, RecursionError)
