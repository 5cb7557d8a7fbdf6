"""Runs that failed. ORT marks none, but they stop early, or at a call that lists no output."""

import polars as pl

from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.ort import ops
from ortview.core.trace import Trace

_MAY_LACK_CALLS = {"bad-events", "ambiguous-runs", "mixed-models", "other-text"}


def _stopped_short(trace: Trace, last: pl.DataFrame) -> pl.Series:
    """Say whether each run is a strict prefix of the longest.

    Some ops, such as Gather, list their outputs even when they raise.
    """
    if {notice.id for notice in trace.warnings} & _MAY_LACK_CALLS:
        return pl.repeat(False, len(last), eager=True)
    longest = last["run"][int(last["top_calls"].arg_max() or 0)]
    order = trace.calls.filter(run=longest, depth=0)["node"]
    expected = order.gather((last["top_calls"].cast(pl.Int64) - 1).clip(0))
    return ((last["top_calls"] < len(order)) & (last["top_node"] == expected)).fill_null(False)


@cached
def _all_failed_runs(trace: Trace) -> pl.DataFrame:
    no_output = (trace.shapes["outputs"] == "").fill_null(False)
    calls = trace.calls.select("run", "node", "shape", "depth")
    counts = trace.runs.filter(pl.col("calls") > 0)["calls"]
    if not no_output.any() and counts.n_unique() < 2:
        return calls.clear().select("run", "node")
    is_top = pl.col("depth") == 0
    last = calls.group_by("run", maintain_order=True).agg(
        pl.col("node", "shape").last(),
        top_calls=is_top.sum(),
        top_node=pl.col("node").filter(is_top).last(),
    )
    # An op that gives a sequence or a map lists no output either. Then only a short run tells.
    gives_tensors = ~trace.nodes["op"].str.contains(ops.MAY_GIVE_NO_TENSOR).gather(last["node"])
    is_short = last["top_calls"] < last["top_calls"].max()
    gave_nothing = no_output.gather(last["shape"]) & (gives_tensors | is_short)
    failed = trace.runs["complete"].gather(last["run"]) & (
        gave_nothing | _stopped_short(trace, last)
    )
    return last.filter(failed).select("run", "node").sort("run")


def failed_runs(scope: Scope) -> pl.DataFrame:
    """Give the selected runs that failed: run, and the node, name and op at which each stopped."""
    failed = _all_failed_runs(scope.trace).filter(pl.col("run").is_in(scope.selected))
    return failed.hstack(scope.trace.nodes.select("name", "op")[failed["node"]])


def unseen_failures(trace: Trace) -> int:
    """Runs that the recording saw raise, and that left no trace: ORT rejected their inputs."""
    raised = sum(trace.metadata.run_errors.values()) if trace.metadata else 0
    return max(raised - len(_all_failed_runs(trace)), 0)


def has_failures(scope: Scope) -> bool:
    return len(failed_runs(scope)) > 0 or unseen_failures(scope.trace) > 0
