"""Rebuild what the file leaves unsaid: which call encloses which, and each call's run and node."""

from bisect import bisect_left, insort
from typing import NamedTuple

import numpy as np

from ortview.core.errors import OrtviewError
from ortview.core.trace import NONE, Array
from ortview.reader import schema

# Start and duration are truncated separately, so a child can seem to outlast its parent.
_SLACK_US = 1


class Spans(NamedTuple):
    """Intervals in order of start."""

    start_us: Array
    end_us: Array
    thread: Array

    def take(self, rows: Array) -> "Spans":
        return Spans(self.start_us[rows], self.end_us[rows], self.thread[rows])


def groups(keys: Array) -> dict[int, Array]:
    """Return the row numbers that have each key, in order."""
    if not len(keys):
        return {}
    if keys.min() == keys.max():
        return {int(keys[0]): np.arange(len(keys), dtype=np.int32)}
    order = np.argsort(keys, kind="stable").astype(np.int32)
    cuts = np.flatnonzero(np.diff(keys[order])) + 1
    return {int(keys[rows[0]]): rows for rows in np.split(order, cuts)}


def start_order(start_us: Array, dur_us: Array, file_order: Array) -> Array | None:
    """Rows by start, a parent before its children. None if they are in that order already."""
    if np.all(start_us[1:] > start_us[:-1]):
        return None
    # A call of no length cannot enclose the one that starts with it, nor lie inside it.
    longest_first = np.where(dur_us == 0, np.iinfo(np.int64).min, -dur_us)
    return np.lexsort((np.where(dur_us == 0, file_order, -file_order), longest_first, start_us))


def find_parents(calls: Spans) -> tuple[Array, Array]:
    """Return each call's enclosing call and its depth, by peeling off one level at a time."""
    parent = np.full(len(calls.start_us), NONE, np.int32)
    depth = np.zeros(len(parent), np.int8)
    for rows in groups(calls.thread).values():
        for level in range(1, schema.CALL_DEPTH + 2):
            start_us, end_us = calls.start_us[rows], calls.end_us[rows]
            reach_us = np.maximum.accumulate(end_us)[:-1]
            inside = np.zeros(len(rows), bool)
            inside[1:] = (start_us[1:] < reach_us) & (end_us[1:] <= reach_us + _SLACK_US)
            if not inside.any():
                break
            if level > schema.CALL_DEPTH:
                raise OrtviewError(
                    f"Nodes are nested more than {schema.CALL_DEPTH} deep, which is ortview's "
                    "limit. The file's times are probably damaged."
                )
            outer = np.maximum.accumulate(np.where(inside, 0, rows))
            rows = rows[inside]
            parent[rows], depth[rows] = outer[inside], level
    return parent, depth


def _containing(spans: Spans, at_us: Array) -> Array:
    """Return the span that holds each instant, the latest to start if several do."""
    if not len(spans.start_us):
        return np.full(len(at_us), NONE, np.int32)
    latest = np.searchsorted(spans.start_us, at_us, "right") - 1
    is_longest = spans.end_us == np.maximum.accumulate(spans.end_us)
    longest = np.maximum.accumulate(np.where(is_longest, np.arange(len(is_longest)), 0))
    found = np.where(at_us <= spans.end_us[latest], latest, longest[latest])
    return np.where((latest >= 0) & (at_us <= spans.end_us[found]), found, NONE)


def find_runs(events: Spans, runs: Spans) -> tuple[Array, Array]:
    """Return each event's run, and whether it could have belonged to another."""
    run = np.full(len(events.start_us), NONE, np.int32)
    runs_by_thread = groups(runs.thread)
    run_ends_us = np.sort(runs.end_us)
    is_ambiguous = np.zeros(len(run), bool)
    for thread, rows in groups(events.thread).items():
        at_us = events.start_us[rows]
        if thread in runs_by_thread:
            own = runs_by_thread[thread]
            found = _containing(runs.take(own), at_us)
            run[rows] = np.where(found == NONE, NONE, own[found])
        else:
            # Parallel mode: the nodes run on a thread that never calls Run() itself.
            run[rows] = _containing(runs, at_us)
            begun = np.searchsorted(runs.start_us, at_us, "right")
            is_ambiguous[rows] = begun - np.searchsorted(run_ends_us, at_us, "right") > 1
    return run, is_ambiguous


def share_out(
    calls: Spans, site: Array, parent: Array, runs: Spans, run: Array, rows: Array
) -> None:
    """Reassign the calls of `rows`, which lie in several runs, so that each run has each node once.

    A call goes to the first to end of the runs that hold it and lack its node.
    """
    is_settled = np.ones(len(run), bool)
    is_settled[rows] = False
    taken = set(zip(run[is_settled].tolist(), site[is_settled].tolist(), strict=True))
    starts_us, ends_us = runs.start_us.tolist(), runs.end_us.tolist()
    open_runs: list[int] = []
    next_run = 0
    for row in rows.tolist():
        if parent[row] != NONE:
            run[row] = run[parent[row]]
            continue
        while next_run < len(starts_us) and starts_us[next_run] <= calls.start_us[row]:
            insort(open_runs, next_run, key=ends_us.__getitem__)
            next_run += 1
        del open_runs[: bisect_left(open_runs, calls.start_us[row], key=ends_us.__getitem__)]
        for candidate in open_runs:
            holds_it = ends_us[candidate] + _SLACK_US >= calls.end_us[row]
            if holds_it and (candidate, site[row]) not in taken:
                run[row] = candidate
                break
        taken.add((run[row], site[row]))


def find_passes(calls: Spans, depth: Array, executors: Spans) -> Array:
    """Return a number that changes with each executor pass of the graph that a call belongs to."""
    passes = np.zeros(len(depth), np.int64)
    executors_by_thread = groups(executors.thread)
    for thread, rows in groups(calls.thread).items():
        begins_us = executors.start_us[executors_by_thread.get(thread, np.empty(0, int))]
        start_us = calls.start_us[rows]
        ended = np.searchsorted(np.sort(calls.end_us[rows]), begins_us, "right")
        enclosing = np.maximum(np.searchsorted(start_us, begins_us, "left") - ended, 0)
        for level, at_level in groups(depth[rows]).items():
            begins_here_us = begins_us[enclosing == level]
            passes[rows[at_level]] = np.searchsorted(begins_here_us, start_us[at_level], "right")
    return passes


def union_us(calls: Spans, run: Array, run_count: int) -> Array:
    """For each run, return the time during which at least one of these calls was in progress."""
    start_us, end_us = calls.start_us, calls.end_us
    added_us = end_us - start_us
    if np.any(start_us[1:] < end_us[:-1]):
        for rows in groups(run).values():
            reach_us = np.maximum.accumulate(end_us[rows])
            added_us[rows[1:]] = reach_us[1:] - np.maximum(reach_us[:-1], start_us[rows[1:]])
    return np.bincount(run, added_us, run_count).astype(np.int64)
