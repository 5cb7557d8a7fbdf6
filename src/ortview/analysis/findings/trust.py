"""Rules about whether the times can be believed: failures, outliers, noise and the profiler."""

import numpy as np
import polars as pl

from ortview.analysis.findings.finding import (
    NO_NODES,
    NO_SHAPES,
    Diagnosis,
    NotEvaluated,
    Outcome,
    Remedy,
    per_run,
    severity_of,
)
from ortview.analysis.profile import failures, noise, rankings
from ortview.analysis.profile.budget import breakdown
from ortview.analysis.profile.phases import Phase, has_concurrent_runs
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.errors import option
from ortview.core.ort.names import display_name, shortened
from ortview.core.trace import Part

# Below this share of the time, outliers change no figure on the screen.
_LEAST_OUTLIER_SHARE = 0.002
_OUTLIERS_NAMED = 3
_FAR_SLOWER_THAN_UNPROFILED = 1.5
_FEWEST_RUNS_FOR_OUTLIERS = 2
_TINY_NODE_US = 10
_MANY_GAPS = 0.2


def failed_runs(scope: Scope) -> Outcome:
    failed, unseen = failures.failed_runs(scope), failures.unseen_failures(scope.trace)
    if failed.is_empty() and not unseen:
        return None if scope.trace.has_shapes or not len(scope.calls) else NO_SHAPES
    errors = scope.trace.metadata.run_errors if scope.trace.metadata else {}
    raised = " ".join(f"{message}." for message in list(errors)[:2])
    if failed.is_empty():
        title = f"{units.count(unseen, 'run')} raised an error, and recorded no nodes"
        return Diagnosis("warning", title, Remedy("Fix the error."), raised)

    name, op = failed.select("name", "op").row(0)
    place = shortened(display_name(name or op), 40)
    if len(failed) == len(scope.selected):
        title = f"Every selected run failed at {place}, so these times are not those of a whole run"
        advice = "Fix the error, and record again."
    else:
        which = units.listing([str(run) for run in failed["run"]])
        title = f"{len(failed):,} of {len(scope.selected):,} runs failed ({which}), at {place}"
        advice = f"Fix the error. Until then, exclude those runs with `{option('--runs')}`."
    return Diagnosis(
        "warning",
        title,
        Remedy(advice),
        detail=raised or f"The run ends early, at a {display_name(op)} node.",
        nodes=failed.unique("node", maintain_order=True),
        run=failed["run"][0],
    )


def outliers(scope: Scope) -> Outcome:
    if (scope.all_runs["phase"] != Phase.WARM_UP).sum() < _FEWEST_RUNS_FOR_OUTLIERS:
        return NotEvaluated("it needs two runs after warm-up")
    calls = noise.outlier_calls(scope)
    outlier_us = float(calls["excess_us"].sum())
    if outlier_us <= _LEAST_OUTLIER_SHARE * float(scope.runs["dur_us"].sum()):
        return None
    examples = [
        f"{shortened(display_name(name or op), 32)} took {units.duration(took_us)} in run {run} "
        f"(usually {units.duration(took_us - excess_us)})"
        for name, op, run, took_us, excess_us in calls.head(_OUTLIERS_NAMED)
        .select("name", "op", "run", "took_us", "excess_us")
        .iter_rows()
    ]
    cost_us = outlier_us / scope.node_run_count
    title = (
        f"{len(calls):,} calls took far longer than usual. These outliers add {per_run(cost_us)} "
        "on average"
    )
    if len(calls) == 1:
        title = f"One call took far longer than usual: {examples.pop()}"
    return Diagnosis(
        "note",
        title,
        Remedy(
            "The tables exclude these outliers. Other programs or paging usually cause them, "
            "so check what else is running."
        ),
        detail=f"{'; '.join(examples)}." if examples else "",
        cost_us=cost_us,
        nodes=calls.unique("node", keep="first", maintain_order=True),
        run=calls["run"][0],
    )


def noise_evidence(scope: Scope) -> list[str]:
    found, evidence = noise.noise(scope), []
    if found.was_kept_waiting:
        evidence.append(
            f"runs waited for a free core for {units.share(found.waiting_share)} of the time"
        )
    if found.has_steady_outliers:
        evidence.append(
            f"in {found.runs_with_outliers} of {len(scope.selected)} runs, some node took far "
            "longer than usual"
        )
    if found.is_spread_widely:
        evidence.append(f"nodes take {units.times(found.spread)} as long as in their faster calls")
    return evidence


def noisy(scope: Scope) -> Outcome:
    found = noise.noise(scope)
    if has_concurrent_runs(scope.trace):
        return NotEvaluated("the runs overlap, and so disturb one another")
    if not noise.is_noisy(scope):
        if found.spread is None and found.waiting_share is None:
            return NotEvaluated(f"it needs {noise.FEWEST_RUNS_FOR_SPREAD} runs of equal shapes")
        return None
    run_us, undisturbed_us = (
        float(scope.runs["dur_us"].to_numpy().mean()),
        noise.undisturbed_run_us(scope),
    )
    evidence = noise_evidence(scope)
    # The outliers have a finding of their own.
    cost_us = max(
        float(noise.latencies_without_outliers_us(scope).to_numpy().mean()) - undisturbed_us, 0
    )
    advice, metadata = "Record again on a quiet machine.", scope.trace.metadata
    if metadata and metadata.unprofiled_median_us:
        ratio = float(np.median(scope.runs["dur_us"])) / metadata.unprofiled_median_us
        if ratio > _FAR_SLOWER_THAN_UNPROFILED:
            advice += (
                f" The profiled runs took {units.times(ratio)} as long as those without the "
                "profiler, so all the node times are probably too high."
            )
    return Diagnosis(
        severity_of(run_us - undisturbed_us),
        f"The machine was probably busy: {evidence[0]}",
        Remedy(advice),
        detail=f"Also, {units.listing(evidence[1:])}." if evidence[1:] else "",
        cost_us=cost_us,
        run=int(scope.selected[scope.runs["dur_us"].to_numpy().argmax()]),
    )


def profiler_overhead(scope: Scope) -> Outcome:
    nodes, runs = rankings.by_node(scope), scope.runs.filter(pl.col("calls") > 0)
    if runs.is_empty():
        return NO_NODES
    gaps_us = breakdown(scope).get(Part.BETWEEN_NODES, 0)
    node_us = float(np.median(nodes["median_us"]))
    if gaps_us <= _MANY_GAPS * np.median(runs["dur_us"]) or node_us >= _TINY_NODE_US:
        return None
    metadata = scope.trace.metadata
    advice = "Time it with profiling off, as `ortview record` does."
    if metadata and metadata.unprofiled_median_us:
        advice = (
            f"Use the median without the profiler, {units.duration(metadata.unprofiled_median_us)}."
        )
    return Diagnosis(
        "note",
        f"Much of the {per_run(gaps_us)} between nodes is probably the profiler's own work",
        Remedy(advice),
        detail=f"The median node takes {units.duration(node_us)}, about as long as recording it. "
        "That cannot be subtracted exactly.",
        cost_us=gaps_us,
    )
