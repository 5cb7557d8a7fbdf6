"""What can be derived about the intra-op pool. ORT records no worker time, so no utilisation."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ortview.analysis.profile import rankings
from ortview.analysis.profile.catalogue import catalogue
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.ort import providers
from ortview.core.trace import NONE, Array, Trace

THREAD_COLUMNS = pl.Schema({"thread": pl.Int64(), "tasks": pl.Int64(), "cores": pl.List(pl.Int64)})
_STATES_AT_A_TIME = 20_000
# A long call may use the pool for one small step. In a short one, the rest is the profiler.
_HARDLY_PARALLEL, _LONG_CALL_US = 0.25, 1_000


@dataclass(frozen=True)
class Pool:
    """Times are totals over the selection, on the calling thread."""

    size: int
    distribution_us: int
    own_us: int
    wait_us: int
    cpu_us: int  # the self time of CPU nodes, control flow aside
    threads: pl.DataFrame  # thread (0 is the caller), tasks (null for the caller), cores
    cores: list[int]

    @property
    def serial_us(self) -> int:
        return max(self.cpu_us - self.distribution_us - self.own_us - self.wait_us, 0)

    @property
    def active_threads(self) -> int:
        return 1 + int((self.threads["tasks"] > 0).sum())

    @property
    def placed_threads(self) -> int:
        """The threads that were seen on some core."""
        return int((self.threads["cores"].list.len() > 0).sum())

    @property
    def knows_cores(self) -> bool:
        """In a browser, ORT gives every thread the number of cores in place of its core."""
        is_core_count = len(self.cores) == 1 and self.cores[0] >= self.size
        return bool(self.cores) and not is_core_count

    @property
    def is_oversubscribed(self) -> bool:
        """Cores are sampled, and two threads can meet on one by chance, so it takes a margin."""
        cores = len(self.cores)
        return self.knows_cores and self.placed_threads >= max(2 * cores, cores + 2)


@cached
def pool_use(scope: Scope) -> pl.DataFrame:
    """Return the CPU nodes, with the share of their calls that used the pool, and of their time in
    it.
    """
    calls = scope.calls
    if scope.trace.consecutive_runs is not None and len(scope.trace.pool.tasks):
        calls = calls.filter(pl.col("pool_state") != NONE)  # a sampled run's first call has none
    in_pool_us = pl.sum_horizontal("distribution_us", "own_us", "wait_us")
    used = calls.group_by("node").agg(
        pooled_share=pl.col("pooled").mean(),
        parallel_share=(in_pool_us / pl.col("self_us").clip(lower_bound=1)).median(),
    )
    nodes = rankings.by_node(scope).filter(pl.col("part") == providers.CPU)
    return nodes.join(used, on="node", maintain_order="left")


def serial_nodes(scope: Scope) -> pl.DataFrame:
    is_long_and_serial = (pl.col("parallel_share") < _HARDLY_PARALLEL) & (
        pl.col("median_us") > _LONG_CALL_US
    )
    return pool_use(scope).filter((pl.col("pooled_share") == 0) | is_long_and_serial)


def has_one_thread(scope: Scope) -> bool:
    """No pool statistics, in a file new enough to have them. Shapes came later than they did."""
    return scope.trace.has_shapes and not len(scope.trace.pool.tasks)


@cached
def _previous_states(trace: Trace) -> Array:
    """For each call, return the workers' snapshot when the call before it ended."""
    calls = trace.calls
    state = calls["pool_state"].to_numpy()
    end_us = (calls["start_us"] + calls["dur_us"]).to_numpy()
    order = np.flatnonzero(state != NONE)
    if np.any(np.diff(end_us) < 0):
        order = order[np.lexsort((-calls["depth"].to_numpy()[order], end_us[order]))]
    previous = state.copy()
    previous[order[1:]] = state[order[:-1]]
    if trace.consecutive_runs is not None:  # other runs came between, and had tasks too
        run = calls["run"].to_numpy()[order]
        firsts = order[1:][(run[1:] != run[:-1]) & (run[1:] >= trace.consecutive_runs)]
        previous[firsts] = state[firsts]
    if trace.pool.counts_from_zero:
        previous[order[:1]] = NONE
    return previous


def _new_tasks(trace: Trace, state: Array, previous: Array) -> Array:
    tasks = trace.pool.tasks
    before = np.where((previous == NONE)[:, None], 0, np.maximum(tasks[previous], 0))
    new: Array = np.maximum(tasks[state] - before, 0)
    return new


def workers_in_call(trace: Trace, call: int) -> int:
    """Count the workers that finished a task during a call. A task can slip into the next call."""
    state = trace.calls["pool_state"].to_numpy()[[call]]
    return int(np.count_nonzero(_new_tasks(trace, state, _previous_states(trace)[[call]])))


def threads_in_calls(trace: Trace, calls: Array) -> Array:
    """Estimate the mean number of threads at work.

    Workers count while the caller is in the pool.
    """
    rows = trace.calls.select("pool_state", "self_us", "distribution_us", "own_us", "wait_us")[
        calls
    ]
    in_pool = pl.sum_horizontal("distribution_us", "own_us", "wait_us") / pl.col("self_us").clip(1)
    share = rows.select(in_pool.clip(0, 1)).to_series().to_numpy()
    state, previous = rows["pool_state"].to_numpy(), _previous_states(trace)[calls]
    workers, used = np.zeros(len(calls)), np.flatnonzero((share > 0) & (state != NONE))
    for begin in range(0, len(used), _STATES_AT_A_TIME):
        part = used[begin : begin + _STATES_AT_A_TIME]
        workers[part] = np.count_nonzero(_new_tasks(trace, state[part], previous[part]), axis=1)
    count: Array = np.round(1 + workers * share, 1)
    return count


def waiting_by_op(scope: Scope) -> pl.DataFrame:
    """Return the CPU's ops, with the part of `run_time_us` that the caller waited for workers."""
    calls = scope.calls.select("node", "self_us", "wait_us")
    waits = calls.group_by("node").agg(waited=pl.col("wait_us").sum() / pl.col("self_us").sum())
    nodes = pool_use(scope).join(waits.fill_nan(0), on="node", maintain_order="left")
    waiting_us = pl.col("run_time_us") * pl.col("waited").clip(0, 1)
    ops = nodes.group_by("op").agg(pl.col("run_time_us").sum(), waiting_us=waiting_us.sum())
    return ops.sort("run_time_us", "op", descending=[True, False])


@cached
def pool(scope: Scope) -> Pool | None:
    trace, calls = scope.trace, scope.calls
    state = calls["pool_state"].to_numpy()
    if not np.any(state != NONE):
        return None
    previous = _previous_states(trace)[calls["call"].to_numpy()]
    # A core is sticky, so it only counts when it comes with new work.
    changed = np.flatnonzero((state != previous) & (state != NONE))
    width = trace.pool.tasks.shape[1]
    tasks = np.zeros(width, np.int64)
    sightings = [np.empty(0, np.int64)]
    for begin in range(0, len(changed), _STATES_AT_A_TIME):
        rows = changed[begin : begin + _STATES_AT_A_TIME]
        new = _new_tasks(trace, state[rows], previous[rows])
        tasks += new.sum(axis=0)
        cores = trace.pool.cores[state[rows]]
        keys = (np.arange(1, width + 1) << 16 | cores)[(new > 0) & (cores >= 0)]
        sightings.append(pl.Series(keys).unique().to_numpy())
    own_cores = calls["core"].filter(calls["pooled"] & (calls["core"] >= 0)).unique().to_numpy()
    seen = np.unique(np.concatenate([own_cores, *sightings]))
    threads = pl.DataFrame(
        {
            "thread": range(width + 1),
            "tasks": [None, *tasks.tolist()],
            "cores": [(seen[seen >> 16 == n] & 0xFFFF).tolist() for n in range(width + 1)],
        },
        THREAD_COLUMNS,
    )
    on_cpu = (catalogue(trace)["part"] == providers.CPU).to_numpy()[calls["node"].to_numpy()]
    return Pool(
        size=width + 1,
        distribution_us=int(calls["distribution_us"].to_numpy().sum(dtype=np.int64)),
        own_us=int(calls["own_us"].to_numpy().sum(dtype=np.int64)),
        wait_us=int(calls["wait_us"].to_numpy().sum(dtype=np.int64)),
        cpu_us=int(calls["self_us"].to_numpy().sum(where=on_cpu)),
        threads=threads,
        cores=np.unique(seen & 0xFFFF).tolist(),
    )


def in_parallel_mode(scope: Scope) -> bool:
    """Say whether most calls ran on a thread other than the one that called Run()."""
    caller = scope.trace.runs["thread"].to_numpy()[scope.calls["run"].to_numpy()]
    return bool(np.count_nonzero(caller != scope.calls["thread"].to_numpy()) > len(caller) / 2)


def pool_size(scope: Scope) -> int | None:
    if found := pool(scope):
        return found.size
    return 1 if has_one_thread(scope) else None
