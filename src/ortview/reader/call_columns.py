"""Decoded calls as columns."""

import re
from typing import Any

import numpy as np
from msgspec import Raw

from ortview.core.errors import OrtviewError
from ortview.ort import providers
from ortview.reader import limits, schema
from ortview.reader.batch import Batch, Columns
from ortview.reader.repair import Damage
from ortview.reader.schema import DECODE_ERRORS, Event, MainThread, PoolStats

_NO_POOL = MainThread()
_WORKER = re.compile(rb"\{[^{}]*\}")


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
    """One list for each of CALL_TYPES. A comprehension a column is the fastest way to get them."""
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
    """A snapshot number for each call. Calls that leave the workers unchanged share one."""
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
        if width > limits.WORKERS:
            raise OrtviewError(f"A pool has over {limits.WORKERS:,} threads, ortview's limit.")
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
