"""Decode chunks of events into columns. No object for an event outlives its chunk."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from msgspec import Raw
from numpy.typing import NDArray

from ortview.core.errors import OrtviewError
from ortview.core.metadata import EVENT_NAME
from ortview.core.ort import providers
from ortview.reader import schema
from ortview.reader.repair import DOTTED_TID, Damage, recover
from ortview.reader.schema import DECODE_ERRORS, Event, MainThread, PoolStats
from ortview.reader.split import Chunk, event_starts

Columns = dict[str, NDArray[Any]]
Site = tuple[str, str, str, int]  # event name, op, provider, index
ShapeKey = tuple[bytes, bytes, int, int, int]  # inputs, outputs, and ORT's three sizes

CALL_TYPES = {
    "order": np.int32,
    "start_us": np.int64,
    "dur_us": np.int64,
    "tid": np.int64,
    "site": np.int32,
    "shape": np.int32,
    "pool_state": np.int32,
    "pooled": np.bool_,
    "core": np.int16,
    "distribution_us": np.int32,
    "own_us": np.int32,
    "wait_us": np.int32,
    "in_use_bytes": np.int64,
    "held_bytes": np.int64,
    "grown_bytes": np.int64,
    "peak_bytes": np.int64,
}
SPAN_TYPES = {"start_us": np.int64, "dur_us": np.int64, "tid": np.int64, "is_run": np.bool_}
DEVICE_TYPES = {
    "order": np.int32,
    "start_us": np.int64,
    "dur_us": np.int64,
    "label": np.int32,
    "correlation": np.int64,
    "value": np.float64,
}
_NO_POOL = MainThread()
_WORKER = re.compile(rb"\{[^{}]*\}")
CALL_SUFFIX = "_kernel_time"
FENCE_SUFFIXES = ("_fence_before", "_fence_after")
# Small enough for a chunk's objects to stay in the processor's cache.
CHUNK_BYTES = 1 << 18

_TAIL_BYTES = 256  # enough for the comma and indentation after an event
_MARKERS = ("profile_truncated", EVENT_NAME)  # these do not count towards ORT's limit


class DeviceLabel(NamedTuple):
    name: str
    parent: str  # the name of the host event that launched it, if given
    op: str
    is_appended: bool  # written at the end of the file, so its position says nothing
    layer_op: str = ""  # only in an event about the inside of a partition, like the next two
    kernel: str = ""
    unit: str = ""


@dataclass
class Batch:
    """The events of one stretch of a file. Row numbers are local to the batch."""

    calls: list[Columns] = field(default_factory=list)
    spans: list[Columns] = field(default_factory=list)  # runs and executor passes
    device: list[Columns] = field(default_factory=list)
    sites: dict[Site, int] = field(default_factory=dict)
    shapes: dict[ShapeKey, int] = field(default_factory=dict)
    labels: dict[DeviceLabel, int] = field(default_factory=dict)
    pool_tasks: list[NDArray[np.int32]] = field(default_factory=list)
    pool_cores: list[NDArray[np.int16]] = field(default_factory=list)
    has_global_pool: bool = False
    session_number: int | None = None  # within its process, from the pool's name
    startup: list[tuple[str, int, int]] = field(default_factory=list)
    events: int = 0
    host_events: int = 0  # those that count towards ORT's limit
    dropped_events: int | None = None
    stored_metadata: tuple[bytes, bytes] | None = None  # version and content
    damage: Counter[Damage] = field(default_factory=Counter)
    ending: bytes | None = None  # what follows the file's last event

    def note_pool_name(self, quoted: bytes) -> None:
        self.has_global_pool |= quoted == b'"intra-op"'
        if numbered := re.match(rb'"session-(\d{1,9})-', quoted):
            self.session_number = int(numbered[1])


def typed(batch: Batch, types: dict[str, Any], values: list[Any]) -> Columns:
    columns = {}
    for (name, dtype), column in zip(types.items(), values, strict=True):
        if name in ("start_us", "dur_us"):
            exact = np.fromiter(column, np.float64, len(column))
            columns[name] = np.rint(exact).astype(dtype)
            batch.damage[Damage.FRACTION] += int(np.count_nonzero(columns[name] != exact))
        else:
            columns[name] = np.fromiter(column, dtype, len(column))
    return columns


def call_values(batch: Batch, calls: list[Event], orders: list[int]) -> list[Any]:
    """Return one list for each of CALL_TYPES. A comprehension a column is the fastest way to get
    them.
    """
    sites, shapes = batch.sites, batch.shapes
    args = [call.args for call in calls]
    stats = [arg.thread_scheduling_stats for arg in args]
    mains = [s.main_thread if type(s) is PoolStats else _NO_POOL for s in stats]
    batch.note_pool_name(bytes(mains[0].thread_pool_name))
    site_keys = [
        (
            c.name,
            a.op_name,
            a.provider or providers.UNKNOWN,
            a.graph_index if a.node_index < 0 else a.node_index,
        )
        for c, a in zip(calls, args, strict=True)
    ]
    shape_keys = [
        (
            bytes(a.input_type_shape),
            bytes(a.output_type_shape),
            a.activation_size,
            a.parameter_size,
            a.output_size,
        )
        for a in args
    ]
    return [
        orders,
        [call.ts for call in calls],
        [call.dur for call in calls],
        [call.tid for call in calls],
        [sites.setdefault(key, len(sites)) for key in site_keys],
        [shapes.setdefault(key, len(shapes)) for key in shape_keys],
        _pool_states(batch, stats),
        [len(m.block_size) > 2 and bool(bytes(m.block_size).strip(b"[] \t\r\n")) for m in mains],
        [main.core for main in mains],
        [main.distribution_us for main in mains],
        [main.own_us for main in mains],
        [main.wait_us for main in mains],
        [arg.mem_bytes_in_use for arg in args],
        [arg.mem_arena_held for arg in args],
        [arg.mem_arena_held_delta for arg in args],
        [arg.mem_in_use_peak for arg in args],
    ]


def _pool_states(batch: Batch, stats: list[PoolStats | str | None]) -> list[int]:
    """Return a snapshot number for each call. Calls that leave the workers unchanged share one."""
    first = sum(map(len, batch.pool_tasks))
    snapshots: list[Raw] = []
    states, latest = [], None
    for one in stats:
        if type(one) is not PoolStats:
            states.append(-1)
            continue
        if one.sub_threads != latest:
            latest = one.sub_threads
            snapshots.append(latest)
        states.append(first + len(snapshots) - 1)
    if snapshots:
        pools = [_workers(bytes(raw), batch) for raw in snapshots]
        width = max(map(len, pools))
        if width > schema.WORKERS:
            raise OrtviewError(f"A pool has over {schema.WORKERS:,} threads, ortview's limit.")
        absent = schema.WorkerStats(-1, -1)
        workers = [worker for pool in pools for worker in pool + [absent] * (width - len(pool))]
        shape = len(pools), width
        batch.pool_tasks.append(np.array([w.num_run for w in workers], np.int32).reshape(shape))
        batch.pool_cores.append(np.array([w.core for w in workers], np.int16).reshape(shape))
    return states


def _workers(raw: bytes, batch: Batch) -> list[schema.WorkerStats]:
    try:
        workers = list(schema.decode_workers(raw or b"{}").values())
        if len(workers) < raw.count(b"}") - 1:
            # Workers that have not started share one key.
            workers = [schema.decode_worker(one) for one in _WORKER.findall(raw, 1)]
    except DECODE_ERRORS:
        batch.damage[Damage.POOL] += 1
        return []
    return workers


def decode(stretch: Chunk, chunk_bytes: int = CHUNK_BYTES) -> Batch:
    batch, data, start = Batch(), stretch.data, 0
    while start < len(data):
        end = next(event_starts(data, start + chunk_bytes), len(data))
        if end == len(data) and stretch.is_last:
            _add_last_chunk(batch, data[start:])
        else:
            _add_events(batch, _events(memoryview(data)[start:end], batch))
        start = end
    batch.calls, batch.spans = _merged(batch.calls), _merged(batch.spans)
    batch.device = _merged(batch.device)
    return batch


def _add_last_chunk(batch: Batch, data: bytes) -> None:
    """Add a file's last chunk. Only its final event takes the tolerant path."""
    cut = max(event_starts(data), default=0)
    _add_events(batch, _events(memoryview(data)[:cut], batch) if cut else [])
    events, batch.ending = recover(Chunk(data[cut:], is_last=True), batch.damage)
    _add_events(batch, events)


def _merged(parts: list[Columns]) -> list[Columns]:
    if not parts:
        return []
    return [{name: np.concatenate([part[name] for part in parts]) for name in parts[0]}]


def _events(data: memoryview, batch: Batch) -> list[Event]:
    tail = bytes(data[-_TAIL_BYTES:])
    if not DOTTED_TID.search(data, 0, 200):
        try:
            if tail.rstrip().endswith(b","):
                comma = tail.rindex(b",") - len(tail)
                return schema.decode_array(b"".join((b"[", data[:comma], b"]")))
            return schema.decode_lines(data)
        except DECODE_ERRORS:
            pass
    return recover(Chunk(bytes(data), is_last=False), batch.damage)[0]


def _add_events(batch: Batch, events: list[Event]) -> None:
    calls: list[Event] = []
    others: list[Event] = []
    call_orders: list[int] = []
    other_orders: list[int] = []
    order = batch.events
    for event in events:
        if event.ph != "X":
            if event.ph != "M":  # metadata carries no time, so nothing is lost
                batch.damage[Damage.OTHER_EVENT] += 1
            continue
        if event.cat == "Node" and event.name.endswith(CALL_SUFFIX):
            calls.append(event)
            call_orders.append(order)
        else:
            others.append(event)
            other_orders.append(order)
        order += 1
    if calls:
        batch.calls.append(typed(batch, CALL_TYPES, call_values(batch, calls, call_orders)))
    _add_others(batch, others, other_orders, len(calls))


def _add_others(batch: Batch, events: list[Event], orders: list[int], calls: int) -> None:
    """Add the events that are not calls, and count them and the calls that lay among them."""
    spans: list[tuple[float, float, int, bool]] = []
    device: list[tuple[int, float, float, int, int, float]] = []
    not_host = 0
    for event, order in zip(events, orders, strict=True):
        category, name, args = event.cat, event.name, event.args
        if category == "Session":
            if name == "model_run" or name.endswith("Executor::Execute"):
                spans.append((event.ts, event.dur, event.tid, name == "model_run"))
            else:
                _add_session_event(batch, event)
                if name in _MARKERS:
                    not_host += 1
        elif category in ("Kernel", "Api"):
            label = batch.labels.setdefault(_device_label(event), len(batch.labels))
            device.append(
                (order, event.ts, event.dur, label, args.ort_correlation_id, _count(args.value))
            )
            not_host += 1
        elif not (category == "Node" and name.endswith(FENCE_SUFFIXES)):
            batch.damage[Damage.OTHER_EVENT] += 1
            if category != "Node":
                not_host += 1
    batch.host_events += calls + len(events) - not_host
    batch.events += calls + len(events)
    if spans:
        batch.spans.append(typed(batch, SPAN_TYPES, list(zip(*spans, strict=True))))
    if device:
        batch.device.append(typed(batch, DEVICE_TYPES, list(zip(*device, strict=True))))


def _add_session_event(batch: Batch, event: Event) -> None:
    """Keep an event that is neither run nor pass."""
    if event.name == "profile_truncated":
        batch.dropped_events = event.args.dropped_event_count
    elif event.name == EVENT_NAME:
        batch.stored_metadata = bytes(event.args.version), bytes(event.args.metadata)
    elif event.name.startswith(("model_loading", "session_initialization")):
        batch.startup.append((event.name, round(event.ts), round(event.dur)))
    else:
        batch.damage[Damage.OTHER_EVENT] += 1


def _count(raw: Raw) -> float:
    digits = bytes(raw).strip(b'"')
    return float(digits) if digits.isdigit() and len(digits) < 19 else 0


def _device_label(event: Event) -> DeviceLabel:
    args = event.args
    if args.qnn_event_type:
        unit = bytes(args.unit).strip(b'"').decode(errors="replace") or "none"
        return DeviceLabel(event.name, "", "", False, args.qnn_event_type, unit=unit)
    if parent := args.ort_event_name or args.parent_ort_event_name:
        return DeviceLabel(event.name, parent, "", True, args.ov_node_type, args.ov_exec_type)
    if event.cat == "Api" and not args.parent_name and event.name.count("&") >= 2:
        node, op, _ = event.name.rsplit("&", 2)
        return DeviceLabel(event.name, node and node + CALL_SUFFIX, op, is_appended=True)
    return DeviceLabel(event.name, args.parent_name, args.op_name, is_appended=False)
