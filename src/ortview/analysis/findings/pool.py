"""Rules about threads."""

from ortview.analysis.findings.finding import (
    Diagnosis,
    NotEvaluated,
    Outcome,
    Remedy,
    per_run,
    tune_command,
)
from ortview.analysis.profile import noise, rankings, threads
from ortview.analysis.profile.budget import breakdown, share_of_run
from ortview.analysis.profile.latency import latency
from ortview.analysis.profile.phases import has_concurrent_runs
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.ort.names import display_name
from ortview.core.ort.settings import SPINNING, Settings
from ortview.core.trace import Part

_MOSTLY_SERIAL = 0.3
# More threads cannot win much from less time than this, or from a small part of the run.
_LEAST_SERIAL_US = 500
_LEAST_SHARE_OF_RUN = 0.1
# Spinning pools make a run several times as long. Less is as likely to be any other program.
_MOSTLY_OUTLIERS = 2 / 3
_HARDLY_OVERLAPPING = 0.1
NO_SPINNING = {SPINNING: "0"}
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
        f"{pool.placed_threads} threads ran on only {units.count(cores, 'core')}, so they probably "
        "slow each other down",
        Remedy(
            "Use no more threads than cores, and stop idle threads from spinning:",
            Settings(threads=cores, config=NO_SPINNING),
            command=tune_command(scope, "threads", "spinning"),
        ),
        detail="One profile cannot show what this costs.",
    )


def pool_contention(scope: Scope) -> Outcome:
    """Look for a hint of competing thread pools.

    An application's rule sees the other sessions too.
    """
    number, metadata = scope.trace.pool.session_number or 1, scope.trace.metadata
    is_spinning = not (metadata and metadata.options.get(SPINNING) == "0")
    found = noise.noise(scope)
    if number < 2 or not is_spinning or not noise.is_noisy(scope) or not found.has_steady_outliers:
        return None
    cost_us = float(noise.outlier_us_by_run(scope).sum()) / len(scope.selected)
    if cost_us < _MOSTLY_OUTLIERS * float(scope.runs["dur_us"].to_numpy().mean()):
        return None
    return Diagnosis(
        "warning",
        f"Outliers add {per_run(cost_us)} on average, perhaps because the idle threads of "
        "other sessions are spinning",
        Remedy(
            "If the program has several sessions, turn spinning off in all of them:",
            Settings(config=NO_SPINNING),
        ),
        f"This is session {number} of its process, and {found.runs_with_outliers} of "
        f"{len(scope.selected)} runs have outliers. A busy machine would look the same. "
        "`ortview run` can tell them apart.",
        cost_us,
    )


def serial_nodes(scope: Scope) -> Outcome:
    timing, has_pool = latency(scope), threads.pool(scope) is not None
    if timing is None or not (has_pool or threads.has_one_thread(scope)):
        return _NO_POOL
    metadata = scope.trace.metadata
    if metadata and metadata.options.get("intra_op_num_threads") == "1":
        return None
    nodes = threads.serial_nodes(scope)
    cost_us = float(nodes["run_time_us"].sum())
    if cost_us < max(_LEAST_SERIAL_US, _LEAST_SHARE_OF_RUN * timing.median_us):
        return None
    cpu_us, pool = float(threads.pool_use(scope)["run_time_us"].sum()), threads.pool(scope)
    if cost_us <= _MOSTLY_SERIAL * cpu_us:
        return None
    if pool is None:
        remedy = Remedy("More threads may help.", command=tune_command(scope, "threads"))
        title = f"One thread does all the CPU's work, {per_run(cost_us)}"
        return Diagnosis("note", title, remedy, "", cost_us, nodes)
    ops = rankings.summed(scope, nodes, "op")
    sums = [
        f"{display_name(op)} ({units.duration(time_us)})"
        for op, time_us in ops.select("op", "run_time_us").iter_rows()
    ]
    advice = "More threads cannot speed this part up. For throughput, run several inputs at once."
    if ops["op"][0] == "Einsum":
        advice = "Rewrite the Einsum as a MatMul, which uses all threads."
    # Nodes that use the pool also spend time outside its loops.
    cost_us = cpu_us * pool.serial_us / max(pool.cpu_us, 1)
    share = units.share(share_of_run(scope, cost_us))
    title = f"Only one of the {pool.size} threads works for {per_run(cost_us)} ({share})"
    detail = f"The nodes that hardly use the pool are {units.listing(sums)}."
    return Diagnosis("note", title, Remedy(advice), detail, cost_us, nodes)


def parallel_mode(scope: Scope) -> Outcome:
    if not threads.in_parallel_mode(scope):
        return None
    busy_us, self_us = scope.runs.select("busy_us", "self_us").median().row(0)
    gaps_us = breakdown(scope).get(Part.BETWEEN_NODES, 0)
    overlap = max(1 - busy_us / max(self_us, 1), 0)
    if overlap >= _HARDLY_OVERLAPPING:
        return None
    remedy = Remedy("Run the nodes on the calling thread:", Settings(is_sequential=True))
    if has_concurrent_runs(scope.trace):  # their gaps are mostly waits for one another
        return Diagnosis("warning", "Parallel mode is on, but the nodes hardly overlap", remedy)
    return Diagnosis(
        "warning",
        f"Parallel mode is on, but the nodes hardly overlap. It costs up to {per_run(gaps_us)}",
        remedy,
        detail=f"{units.share(overlap)} of node time overlaps. The time between nodes "
        "includes passing each node to another thread.",
        cost_us=gaps_us,
    )
