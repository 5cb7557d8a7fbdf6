"""Rules about threads."""

import polars as pl

from ortview.analysis import threads
from ortview.analysis.latency import latency
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.findings.finding import (
    Diagnosis,
    NotEvaluated,
    Outcome,
    a_run,
    op_names,
)
from ortview.findings.remedy import Remedy
from ortview.ort.settings import Settings

_MOSTLY_SERIAL = 0.3
# More threads cannot win much from less time than this, or from a small part of the run.
_LEAST_SERIAL_US = 500
_LEAST_SHARE_OF_RUN = 0.1
_HARDLY_OVERLAPPING = 0.1
NO_SPINNING = {"session.intra_op.allow_spinning": "0"}
_NO_POOL = NotEvaluated("the file has no pool statistics")


def oversubscribed(scope: Scope) -> Outcome:
    pool = threads.pool(scope)
    if pool is None:
        return None if threads.has_one_thread(scope) else _NO_POOL
    if pool.active_threads > 1 and not pool.knows_cores:
        return NotEvaluated("the file does not show on which cores the threads ran")
    if not pool.is_oversubscribed:
        return None
    cores = len(pool.cores)
    return Diagnosis(
        "warning",
        f"{pool.placed_threads} threads took tasks on only {units.count(cores, 'core')}, so they "
        "probably compete",
        Remedy(
            "Give the pool no more threads than cores, and stop idle ones from spinning:",
            Settings(threads=cores, config=NO_SPINNING),
        ),
        detail="One file cannot show the cost. `ortview tune` measures it.",
    )


def serial_nodes(scope: Scope) -> Outcome:
    timing, has_pool = latency(scope), threads.pool(scope) is not None
    if timing is None or not (has_pool or threads.has_one_thread(scope)):
        return _NO_POOL
    nodes = threads.serial_nodes(scope)
    cost_us = float(nodes["typical_us"].sum())
    if cost_us < max(_LEAST_SERIAL_US, _LEAST_SHARE_OF_RUN * timing.median_us):
        return None
    share = cost_us / float(threads.pool_use(scope)["typical_us"].sum())
    if share <= _MOSTLY_SERIAL:
        return None
    title = f"All the CPU's work, {a_run(cost_us)}, was done by one thread"
    if has_pool:
        title = (
            f"{units.share(share)} of CPU time is in nodes that never used the pool: "
            f"{a_run(cost_us)}"
        )
    remedy = Remedy("Run `ortview tune MODEL.onnx` to see whether another thread count helps.")
    detail = f"The costliest are {op_names(nodes)}. Small ops are serial by design."
    return Diagnosis("note", title, remedy, detail, cost_us, nodes)


def parallel_mode(scope: Scope) -> Outcome:
    if not threads.in_parallel_mode(scope):
        return None
    gaps = pl.col("executor_us") - pl.col("busy_us")
    busy_us, self_us, gaps_us = scope.runs.select("busy_us", "self_us", gaps).median().row(0)
    overlap = max(1 - busy_us / max(self_us, 1), 0)
    if overlap >= _HARDLY_OVERLAPPING:
        return None
    return Diagnosis(
        "warning",
        f"Parallel mode is on, yet the nodes hardly overlap: up to {a_run(gaps_us)}",
        Remedy("Run the nodes on the calling thread:", Settings(is_sequential=True)),
        detail=f"{units.share(overlap)} of node time overlaps. The cost is that of all the gaps "
        "between nodes, which include the hand-overs.",
        cost_us=gaps_us,
    )
