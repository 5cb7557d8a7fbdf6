"""Rules about work that did not run where it was meant to."""

from typing import NamedTuple

import polars as pl

from ortview.analysis import budget, hotspots, placement
from ortview.analysis.latency import latency
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.core.facts import Cause
from ortview.findings.finding import (
    TRIVIAL_US,
    Diagnosis,
    NotEvaluated,
    Outcome,
    op_names,
    per_run,
    sentences,
)
from ortview.findings.remedy import Remedy
from ortview.ort import providers

# A CPU head and tail, or one awkward op, give up to three; more is a pattern in the model.
_MOST_PARTITIONS = 3
_NEGLIGIBLE_SHARE = 0.01
_MOST_REASONS = 3


def _listed(provider_names: list[str]) -> str:
    return units.listing([providers.short(name) for name in provider_names])


def _fallback_remedy(accelerators: list[str]) -> Remedy:
    """Not `session.disable_cpu_ep_fallback`, which also refuses harmless shape arithmetic."""
    options = " ".join(f"--provider {providers.key(name)}" for name in accelerators)
    return Remedy(
        "Try another opset, dtype or ONNX Runtime release. In CI, "
        f"`ortview check PROFILE {options}` fails on a fallback."
    )


def provider_not_loaded(scope: Scope) -> Outcome:
    facts, missing = scope.trace.facts, placement.not_loaded(scope.trace)
    if facts is None or not facts.requested_providers:
        return NotEvaluated("the file does not say which providers were asked for")
    if not missing:
        return None
    first, reason = next(iter(missing.items()))
    what_happened = "failed in a run" if reason.cause == Cause.FAILED else "did not load"
    title = f"{_listed(list(missing))} was asked for but {what_happened}"
    if instead := budget.providers_seen(scope):
        title += f", so the model ran on {_listed(instead)}"
    advice = providers.install_advice(first, is_installed=reason.cause != Cause.NOT_IN_BUILD)
    if reason.cause == Cause.FAILED:
        advice = "Fix that error. `session.disable_fallback()` makes it an exception."
    return Diagnosis(
        "warning",
        title,
        Remedy(f"{advice} `ortview doctor` checks the result."),
        detail=" ".join(why.detail.rstrip(".") + "." for why in missing.values()),
    )


def all_cpu(scope: Scope) -> Outcome:
    facts = scope.trace.facts
    if budget.providers_seen(scope) != [providers.CPU] or placement.not_loaded(scope.trace):
        return None
    asked = list(filter(providers.is_accelerator, facts.requested_providers if facts else []))
    work = placement.work_on_cpu(scope)
    if asked:
        title = f"{_listed(asked)} loaded but took no node: everything ran on the CPU"
        return Diagnosis(
            "warning", title, _fallback_remedy(asked), _reasons(scope, work), nodes=work
        )
    if facts and facts.requested_providers:
        return None
    return Diagnosis(
        "note",
        f"Every node ran on the CPU, led by {op_names(hotspots.by_op(scope).head(1))}",
        Remedy(
            "If you expected a GPU, run `ortview doctor`, or ask the session itself:",
            statements=("print(session.get_providers())  # get_device() names only the build",),
        ),
        detail="The file does not say whether another provider was asked for.",
        nodes=work,
    )


def _reasons(scope: Scope, nodes: pl.DataFrame) -> str:
    reasons = [placement.cpu_reason(scope, name) for name in nodes["name"]]
    details = list(dict.fromkeys(reason.detail for reason in reasons if reason))
    return " ".join(f"{detail.rstrip('.')}." for detail in details[:_MOST_REASONS])


def _members(scope: Scope, islands: pl.DataFrame) -> pl.DataFrame:
    members = [node for island in islands["members"].to_list() for node in island]
    return hotspots.by_node(scope).filter(pl.col("node").is_in(members))


class _Split(NamedTuple):
    partitions: int
    nodes: pl.DataFrame  # those that split the partitions, if there are too many
    islands: pl.DataFrame  # of CPU work among them


def _split(scope: Scope) -> _Split:
    nodes, islands = hotspots.by_node(scope), placement.islands(scope)
    partitions = nodes.filter("partition", ~placement.ON_CPU)["node"].sort()
    if len(partitions) <= _MOST_PARTITIONS:
        return _Split(len(partitions), nodes.clear(), islands.clear())
    between = nodes.filter(
        ~pl.col("provider").is_in(
            pl.col("provider").filter("partition", ~placement.ON_CPU).implode()
        ),
        placement.ON_CPU | ~pl.col("inserted"),
        pl.col("node").is_between(partitions[0], partitions[-1]),
    )
    real = between.filter(placement.ON_CPU, placement.REAL_WORK)
    # The same op at the head or the tail has the same cause.
    other_ops = pl.col("ops").list.set_difference(real["op"].unique().to_list() or [""])
    absorbed = islands.filter(pl.col("between") | (other_ops.list.len() == 0))
    if real.is_empty():
        return _Split(len(partitions), between, absorbed)
    elsewhere = between.filter(~placement.ON_CPU)
    return _Split(len(partitions), _members(scope, absorbed).vstack(elsewhere), absorbed)


def fragmented(scope: Scope) -> Outcome:
    partitions, nodes, islands = _split(scope)
    if nodes.is_empty():
        return None
    not_in_islands = nodes.filter(~placement.ON_CPU) if len(islands) else nodes
    cost_us = float(islands["cost_us"].sum()) + float(not_in_islands["run_time_us"].sum())
    hosts = nodes["provider"].unique(maintain_order=True).to_list()
    where = "the CPU" if hosts == [providers.CPU] else _listed(hosts)
    return Diagnosis(
        "warning",
        f"{op_names(nodes)} on {where} split the model into {partitions} partitions: "
        f"at least {per_run(cost_us)}",
        Remedy(
            f"Rewrite {op_names(nodes)} with ops that the provider supports. If shapes are "
            "dynamic, fix them with `python -m onnxruntime.tools.make_dynamic_shape_fixed`."
        ),
        sentences("Every switch also moves tensors and prevents fusion.", _reasons(scope, nodes)),
        cost_us,
        nodes,
    )


def _cost_of_islands(scope: Scope, islands: pl.DataFrame, run_us: float) -> tuple[float, str]:
    """The cost of a run, and what to know about its copies."""
    cost_us, copies, copies_us, copied_bytes = (
        islands.select("cost_us", "copies", "copies_per_run_us", "copied_bytes").sum().row(0)
    )
    evidence = []
    if copies:
        evidence.append(
            f"{units.count(copies, 'copy', 'copies')} of {units.size(copied_bytes)} in all take "
            f"{units.duration(copies_us)}."
        )
    if copies and budget.launching(scope):
        evidence.append("A copy to the host also waits for earlier device work.")
    # Whatever the copies waited for, no run can be shorter than the device's own work.
    device_us = float(hotspots.by_node(scope)["run_device_us"].sum())
    if device_us and run_us - device_us < cost_us:
        cost_us = max(run_us - device_us, float(islands["per_run_us"].sum()))
        if copies:
            evidence.append("That work would remain, so the cost is the device's idle time.")
    return cost_us, " ".join(evidence)


def cpu_fallback(scope: Scope) -> Outcome:
    timing, explained = latency(scope), _split(scope).islands["node"].to_list()
    islands = placement.islands(scope).filter(~pl.col("node").is_in(explained))
    if islands.is_empty() or timing is None:
        return None
    nodes = _members(scope, islands)
    what = units.count(len(nodes), f"{op_names(nodes)} node")
    if nodes["op"].n_unique() > 1:
        what = f"{units.count(len(nodes), 'node')} ({op_names(nodes)})"
    cost_us, evidence = _cost_of_islands(scope, islands, timing.median_us)
    cost = per_run(cost_us)
    if islands["copies"].sum():
        cost = f"{cost}, copies included"
        if budget.launching(scope):
            cost = f"up to {cost}"
    reasons = _reasons(scope, nodes) or "The file does not say why; `ortview record` does."
    is_trivial = cost_us < min(TRIVIAL_US, _NEGLIGIBLE_SHARE * timing.median_us)
    return Diagnosis(
        "note" if is_trivial else "warning",
        f"{what} fell back to the CPU: {cost}",
        _fallback_remedy(placement.accelerators(scope)),
        sentences(reasons, evidence),
        cost_us,
        nodes,
    )
