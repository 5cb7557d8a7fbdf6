"""Build the Trace's tables from the decoded columns."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from ortview.core import schemas, units
from ortview.core.metadata import VERSION, Metadata
from ortview.core.trace import NONE, Array, Notice, PoolStates, Trace
from ortview.reader import device, gather, nest
from ortview.reader.decode import CALL_TYPES, DEVICE_TYPES, SPAN_TYPES, Batch, Columns, ShapeKey
from ortview.reader.gather import take_columns, take_rows
from ortview.reader.layer_fit import with_stored_layers
from ortview.reader.layers import with_own_layers
from ortview.reader.nest import Spans
from ortview.reader.schema import DECODE_ERRORS


def assemble(name: str, paths: tuple[Path, ...], whole: Batch, warnings: list[Notice]) -> Trace:
    calls = _sorted_calls(take_columns(whole.calls, CALL_TYPES))
    session_spans = take_columns(whole.spans, SPAN_TYPES)
    thread_ids = _number_threads(session_spans, calls)
    runs, executors = _runs_and_executors(session_spans)
    spans = Spans(calls["start_us"], calls["start_us"] + calls["dur_us"], calls["thread"])
    calls["parent"], calls["depth"] = nest.find_parents(spans)
    calls["self_us"] = _self_us(calls["dur_us"], calls["parent"])
    run, is_ambiguous = nest.find_runs(spans, runs)
    ambiguous = np.flatnonzero(is_ambiguous)
    if len(ambiguous):
        nest.share_out(spans, calls["site"], calls["parent"], runs, run, ambiguous)
    calls["run"] = np.where(run == NONE, np.int32(len(runs.start_us)), run)
    run_table = _run_table(runs, executors, spans, calls)

    sites = gather.site_table(whole.sites)
    occurrence = None
    if (sites["index"] < 0).any():
        # An index is unique within a graph, so only nodes without one can collide in a pass.
        passes = nest.find_passes(spans, calls["depth"], executors)
        occurrence = gather.occurrences(calls["site"], calls["parent"], calls["run"], passes)
    calls["node"], nodes = gather.find_nodes(
        sites, calls.pop("site"), calls["parent"], calls["depth"], occurrence
    )
    events, labels = take_columns(whole.device, DEVICE_TYPES), list(whole.labels)
    has_replays = bool((run_table["calls"] == 0).any())
    events["call"] = device.tie(events, labels, calls, nodes, has_replays)
    is_layer = np.array([bool(label.layer_op) for label in labels], bool)[events["label"]]
    kernels = _rows(events, ~is_layer)
    shifts_us, is_aligned = device.clock_shifts_us(kernels, calls, nodes, run_table)
    device_table = device.table(kernels, labels, shifts_us)
    warnings = warnings if is_aligned else [*warnings, device.UNALIGNED]
    tied = device_table.filter(pl.col("call") != NONE)
    calls["device_us"] = np.zeros(len(run), np.int64)
    np.add.at(calls["device_us"], tied["call"].to_numpy(), tied["dur_us"].to_numpy())
    calls["call"] = np.arange(len(run), dtype=np.int32)
    del calls["order"]

    stored_metadata, metadata_warnings = _metadata(whole.stored_metadata)
    trace = Trace(
        name=name,
        paths=paths,
        calls=pl.DataFrame(calls),
        nodes=nodes,
        shapes=_shape_table(whole.shapes),
        runs=run_table,
        device=device_table,
        startup=pl.DataFrame(whole.startup, schemas.STARTUP, orient="row").sort("start_us"),
        pool=PoolStates(
            take_rows(whole.pool_tasks, np.int32),
            take_rows(whole.pool_cores, np.int16),
            counts_from_zero=bool(whole.startup) and not whole.has_global_pool,
            session_number=whole.session_number,
        ),
        events=whole.events,
        device_shift_us=int(np.median(shifts_us)) if len(shifts_us) else 0,
        warnings=(*warnings, *metadata_warnings, *_ambiguity(len(ambiguous))),
        metadata=stored_metadata,
        modules=stored_metadata.modules if stored_metadata else {},
        peaks=stored_metadata.peaks if stored_metadata else None,
        origin_unix_ns=stored_metadata.origin_unix_ns if stored_metadata else None,
        thread_ids=tuple(thread_ids.tolist()),
    )
    return with_stored_layers(with_own_layers(trace, _rows(events, is_layer), labels))


def _rows(columns: Columns, is_wanted: Array) -> Columns:
    return {name: values[is_wanted] for name, values in columns.items()}


def _sorted_calls(calls: Columns) -> Columns:
    if not np.any(calls["in_use_bytes"] >= 0):
        for name in schemas.CALL_MEMORY:
            del calls[name]
    order = nest.start_order(calls["start_us"], calls["dur_us"], calls["order"])
    if order is not None:
        for name in calls:
            calls[name] = calls[name][order]
    return calls


def _number_threads(spans: Columns, calls: Columns) -> Array:
    """Replace the thread ids in both tables with numbers from 0, and return the ids."""
    ids: Array = np.union1d(pl.Series(calls["tid"]).unique().to_numpy(), spans["tid"])
    for columns in (spans, calls):
        columns["thread"] = np.searchsorted(ids, columns.pop("tid")).astype(np.int32)
    return ids


def _runs_and_executors(spans: Columns) -> tuple[Spans, Spans]:
    thread = spans["thread"]
    both = Spans(spans["start_us"], spans["start_us"] + spans["dur_us"], thread)
    order = np.lexsort((thread, -spans["dur_us"], spans["start_us"]))
    is_run = spans["is_run"][order]
    return both.take(order[is_run]), both.take(order[~is_run])


def _self_us(dur_us: Array, parent: Array) -> Array:
    nested = parent != NONE
    if not nested.any():
        return dur_us
    inside_us = np.bincount(parent[nested], dur_us[nested], len(parent)).astype(np.int64)
    self_us: Array = np.maximum(dur_us - inside_us, 0)
    return self_us


def _run_table(runs: Spans, executors: Spans, spans: Spans, calls: Columns) -> pl.DataFrame:
    complete = len(runs.start_us)
    run = calls["run"]
    orphans = np.flatnonzero(run == complete)
    start_us, end_us, thread = runs
    if len(orphans):
        start_us = np.append(start_us, spans.start_us[orphans[0]])
        end_us = np.append(end_us, spans.end_us[orphans].max())
        thread = np.append(thread, spans.thread[orphans[0]])
    count, dur_us = len(start_us), end_us - start_us

    executor_us = np.zeros(count, np.int64)
    owner, _ = nest.find_runs(executors, runs)
    owned = owner != NONE
    np.maximum.at(executor_us, owner[owned], (executors.end_us - executors.start_us)[owned])
    executor_us[complete:] = dur_us[complete:]
    top = calls["depth"] == 0
    outermost = spans if top.all() else spans.take(top)
    busy_us = np.minimum(nest.union_us(outermost, run[top], count), dur_us)
    return pl.DataFrame(
        {
            "run": np.arange(count, dtype=np.int32),
            "thread": thread,
            "start_us": start_us,
            "dur_us": dur_us,
            "executor_us": np.clip(executor_us, busy_us, dur_us),
            "busy_us": busy_us,
            "self_us": np.bincount(run, calls["self_us"], count).astype(np.int64),
            "calls": np.bincount(run, minlength=count),
            "complete": np.arange(count) < complete,
        }
    )


def _shape_table(shapes: dict[ShapeKey, int]) -> pl.DataFrame:
    def text(written: Iterable[bytes]) -> pl.Series:
        raws = [raw.decode(errors="replace") or None for raw in written]
        # [{"float":[1,3]},{"int64":[]}] becomes float[1,3] int64[]
        bare = pl.Series(raws, dtype=pl.String).str.replace_all(r'\.0+\b|[\s"\\:{]', "")
        return bare.str.replace_all(r"^\[|\}?\]$", "").str.replace_all("},", " ", literal=True)

    columns = {"inputs": text(key[0] for key in shapes), "outputs": text(key[1] for key in shapes)}
    for position, name in enumerate(("input_bytes", "parameter_bytes", "output_bytes"), 2):
        sizes = pl.Series([key[position] for key in shapes], dtype=pl.Int64)
        columns[name] = sizes.set(sizes < 0, None)
    return pl.DataFrame(columns)


def _metadata(stored: tuple[bytes, bytes] | None) -> tuple[Metadata | None, list[Notice]]:
    if stored is None:
        return None, []
    try:
        if msgspec.json.decode(stored[0], type=int, strict=False) <= VERSION:
            return msgspec.json.decode(stored[1], type=Metadata, strict=False), []
        problem = "comes from a newer ortview, and was ignored. Upgrade to see it"
    except DECODE_ERRORS:
        problem = "is damaged, and was ignored"
    return None, [Notice("facts-unread", f"The recording metadata in this profile {problem}.")]


def _ambiguity(calls: int) -> list[Notice]:
    message = (
        f"{units.count(calls, 'call')} ran in parallel mode during several runs at once. The file "
        "does not say which run they belong to; they were divided evenly between the runs."
    )
    return [Notice("ambiguous-runs", message)] if calls else []
