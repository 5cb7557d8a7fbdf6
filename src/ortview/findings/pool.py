"""Rules about threads."""

import polars as pl

from ortview.analysis import threads
from ortview.analysis.latency import latency
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.findings.finding import Diagnosis, a_run, op_names

_MOSTLY_SERIAL = 0.3
# More threads cannot win much from less time than this, or from a small part of the run.
_LEAST_SERIAL_US = 500
_LEAST_SHARE_OF_RUN = 0.1
_HARDLY_OVERLAPPING = 0.1
_TUNE = "Run `ortview tune MODEL.onnx` to see whether another thread count helps."


def oversubscribed(scope: Scope) -> Diagnosis | None:
    pool = threads.pool(scope)
    if pool is None or not pool.is_oversubscribed:
        return None
    cores = len(pool.cores)
    return Diagnosis(
        "warning",
        f"{pool.placed_threads} threads took tasks on only {units.count(cores, 'core')}, so they "
        "probably compete",
        "Give the pool no more threads than cores, and stop idle ones from spinning:",
        code=(
            f"options.intra_op_num_threads = {cores}",
            'options.add_session_config_entry("session.intra_op.allow_spinning", "0")',
        ),
        detail="One file cannot show the cost. `ortview tune` measures it.",
    )


def serial_nodes(scope: Scope) -> Diagnosis | None:
    timing, has_pool = latency(scope), threads.pool(scope) is not None
    if timing is None or not (has_pool or threads.has_one_thread(scope)):
        return None
    nodes = threads.serial_nodes(scope)
    cost_us = float(nodes["per_run_us"].sum())
    if cost_us < max(_LEAST_SERIAL_US, _LEAST_SHARE_OF_RUN * timing.mean_us):
        return None
    share = cost_us / float(threads.pool_use(scope)["per_run_us"].sum())
    if share <= _MOSTLY_SERIAL:
        return None
    title = f"All the CPU's work, {a_run(cost_us)}, was done by one thread"
    if has_pool:
        title = f"{units.share(share)} of CPU time is in nodes that never used the pool"
        title += f": {a_run(cost_us)}"
    detail = f"The costliest are {op_names(nodes)}. Small ops are serial by design."
    return Diagnosis("note", title, _TUNE, detail=detail, cost_us=cost_us, nodes=nodes)


def parallel_mode(scope: Scope) -> Diagnosis | None:
    if not threads.in_parallel_mode(scope):
        return None
    gaps = pl.col("executor_us") - pl.col("busy_us")
    busy_us, self_us, gaps_us = scope.runs.select("busy_us", "self_us", gaps).mean().row(0)
    overlap = max(1 - busy_us / max(self_us, 1), 0)
    if overlap >= _HARDLY_OVERLAPPING:
        return None
    return Diagnosis(
        "warning",
        f"Parallel mode is on, yet the nodes hardly overlap: up to {a_run(gaps_us)}",
        "Run the nodes on the calling thread:",
        code=("options.execution_mode = onnxruntime.ExecutionMode.ORT_SEQUENTIAL",),
        detail=f"{units.share(overlap)} of node time overlaps. The cost is that of all the gaps "
        "between nodes, which include the hand-overs.",
        cost_us=gaps_us,
    )
