"""Chunks of events in, columns out. No object per event outlives its chunk."""

import numpy as np
from msgspec import Raw

from ortview.core import facts
from ortview.reader import schema
from ortview.reader.batch import CALL_TYPES, DEVICE_TYPES, SPAN_TYPES, Batch, Columns, DeviceLabel
from ortview.reader.call_columns import call_values, typed
from ortview.reader.repair import DOTTED_TID, Damage, recover
from ortview.reader.schema import DECODE_ERRORS, Event
from ortview.reader.split import Chunk, event_starts

CALL_SUFFIX = "_kernel_time"
FENCE_SUFFIXES = ("_fence_before", "_fence_after")
# Small enough for a chunk's objects to stay in the processor's cache.
CHUNK_BYTES = 1 << 18

_TAIL_BYTES = 256  # enough for the comma and indentation after an event
_MARKERS = ("profile_truncated", facts.EVENT_NAME)  # these do not count towards ORT's limit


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
    """Only the final event takes the tolerant path, which finds out how the file ends."""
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
    """The events that are no calls. This counts them, and the calls that lay among them."""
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
    elif event.name == facts.EVENT_NAME:
        batch.stored_facts = bytes(event.args.version), bytes(event.args.facts)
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
