"""Runs that failed. ORT marks none, but they stop at a call that lists no output."""

import polars as pl

from ortview.analysis.scope import Scope
from ortview.core.cache import cached
from ortview.core.trace import Trace
from ortview.ort import ops


@cached
def _all_failed_runs(trace: Trace) -> pl.DataFrame:
    no_output = (trace.shapes["outputs"] == "").fill_null(False)
    calls = trace.calls.select("run", "node", "shape", "depth")
    if not no_output.any():
        return calls.clear().select("run", "node")
    last = calls.group_by("run").agg(
        pl.col("node", "shape").last(), top_calls=(pl.col("depth") == 0).sum()
    )
    # An op that gives a sequence or a map lists no output either. Then only a short run tells.
    gives_tensors = ~trace.nodes["op"].str.contains(ops.MAY_GIVE_NO_TENSOR).gather(last["node"])
    is_short = last["top_calls"] < last["top_calls"].max()
    is_complete = trace.runs["complete"].gather(last["run"])
    failed = is_complete & no_output.gather(last["shape"]) & (gives_tensors | is_short)
    return last.filter(failed).select("run", "node").sort("run")


def failed_runs(scope: Scope) -> pl.DataFrame:
    """The selected runs that failed: run, and the node, name and op at which each stopped."""
    failed = _all_failed_runs(scope.trace).filter(pl.col("run").is_in(scope.selected))
    return failed.hstack(scope.trace.nodes.select("name", "op")[failed["node"]])


def unseen_failures(trace: Trace) -> int:
    """Runs that the recording saw raise, and that left no trace: ORT rejected their inputs."""
    raised = sum(trace.facts.run_errors.values()) if trace.facts else 0
    return max(raised - len(_all_failed_runs(trace)), 0)


def has_failures(scope: Scope) -> bool:
    return len(failed_runs(scope)) > 0 or unseen_failures(scope.trace) > 0
