"""Rules about which provider ran what."""

import polars as pl

from ortview.analysis import hotspots, placement
from ortview.analysis.budget import device_time, launching, providers_seen
from ortview.analysis.latency import latency
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.findings.finding import TRIVIAL_US, Diagnosis, a_run, op_names
from ortview.ort import providers

# A CPU head and tail, or one awkward op, give up to three; more is a pattern in the model.
_MOST_PARTITIONS = 3
_NEGLIGIBLE_SHARE = 0.01
_FAIL_LOUDLY = 'options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")'


def _short(names: list[str]) -> str:
    return units.listing([providers.short(name) for name in names])


def provider_not_loaded(scope: Scope) -> Diagnosis | None:
    missing = placement.not_loaded(scope.trace)
    if not missing:
        return None
    instead = _short(providers_seen(scope))
    first, reason = next(iter(missing.items()))
    return Diagnosis(
        "warning",
        f"{_short(list(missing))} was asked for but did not load"
        + (f", so the model ran on {instead}" if instead else ""),
        detail=" ".join(why.detail.rstrip(".") + "." for why in missing.values()),
        advice=f"{providers.install_advice(first, reason.cause == 'not-loaded')} "
        "`ortview doctor` checks the result.",
    )


def all_cpu(scope: Scope) -> Diagnosis | None:
    facts = scope.trace.facts
    if providers_seen(scope) != [providers.CPU] or placement.not_loaded(scope.trace):
        return None
    asked = list(filter(providers.is_accelerator, facts.requested_providers if facts else []))
    work = placement.work_on_cpu(scope)
    if asked:
        return Diagnosis(
            "warning",
            f"{_short(asked)} loaded but took no node: everything ran on the CPU",
            detail=_reasons(scope, work),
            advice="Try another opset, dtype or ONNX Runtime release. To fail instead:",
            code=(_FAIL_LOUDLY,),
            nodes=work,
        )
    if facts and facts.requested_providers:
        return None
    return Diagnosis(
        "note",
        f"Every node ran on the CPU, led by {op_names(hotspots.by_op(scope).head(1))}",
        detail="The file does not say whether another provider was asked for.",
        advice="If you expected a GPU, run `ortview doctor`, or ask the session itself:",
        code=("print(session.get_providers())  # get_device() names only the build",),
        nodes=work,
    )


def _reasons(scope: Scope, nodes: pl.DataFrame) -> str:
    reasons = [placement.cpu_reason(scope, name) for name in nodes["name"]]
    said = list(dict.fromkeys(reason.detail for reason in reasons if reason))
    return " ".join(f"{detail.rstrip('.')}." for detail in said[:3])


def _members(scope: Scope, islands: pl.DataFrame) -> pl.DataFrame:
    members = [node for island in islands["members"].to_list() for node in island]
    return hotspots.by_node(scope).filter(pl.col("node").is_in(members))


def _split(scope: Scope) -> tuple[int, pl.DataFrame, pl.DataFrame]:
    """The partitions, the CPU nodes that split them if there are too many, and their islands."""
    nodes, islands = hotspots.by_node(scope), placement.islands(scope)
    partitions = nodes.filter("partition", ~placement.ON_CPU)["node"].sort()
    if len(partitions) <= _MOST_PARTITIONS:
        return len(partitions), nodes.clear(), islands.clear()
    between = nodes.filter(placement.ON_CPU, pl.col("node").is_between(*partitions[[0, -1]]))
    real = between.filter(placement.REAL_WORK)
    # The same op at the head or the tail has the same cause.
    same_ops = pl.col("ops").list.set_difference(real["op"].unique().to_list() or [""]).list.len()
    absorbed = islands.filter(pl.col("between") | (same_ops == 0))
    return len(partitions), _members(scope, absorbed) if len(real) else between, absorbed


def fragmented(scope: Scope) -> Diagnosis | None:
    partitions, nodes, islands = _split(scope)
    if nodes.is_empty():
        return None
    cost_us = float(islands["cost_us"].sum() or nodes["per_run_us"].sum())
    return Diagnosis(
        "warning",
        f"{op_names(nodes)} on the CPU split the model into {partitions} partitions: "
        f"at least {a_run(cost_us)}",
        detail=f"Every switch also moves tensors and prevents fusion. {_reasons(scope, nodes)}",
        advice=f"Rewrite {op_names(nodes)} with ops that the provider supports. If shapes are "
        "dynamic, fix them with `python -m onnxruntime.tools.make_dynamic_shape_fixed`.",
        cost_us=cost_us,
        nodes=nodes,
    )


def cpu_fallback(scope: Scope) -> Diagnosis | None:
    absorbed = _split(scope)[2]["node"].to_list()
    islands, timing = (
        placement.islands(scope).filter(~pl.col("node").is_in(absorbed)),
        latency(scope),
    )
    if islands.is_empty() or timing is None:
        return None
    nodes = _members(scope, islands)
    cost_us, copies, copies_us = (
        islands.select("cost_us", "copies", "copies_per_run_us").sum().row(0)
    )
    what = units.count(len(nodes), f"{op_names(nodes)} node")
    if nodes["op"].n_unique() > 1:
        what = f"{units.count(len(nodes), 'node')} ({op_names(nodes)})"
    device, waiting = device_time(scope), " A copy to the host also waits for earlier device work."
    # Whatever the copies waited for, no run can be shorter than the device's own work.
    if device and (idle_us := timing.mean_us - device.tied_us / scope.node_run_count) < cost_us:
        cost_us = max(idle_us, float(islands["per_run_us"].sum()))
        waiting += " That work would remain, so the cost is the time in which the device is idle."
    cost, evidence = a_run(cost_us), ""
    if copies:
        is_bound = bool(launching(scope))
        cost = f"{'up to ' * is_bound}{cost}, copies included"
        moved = units.size(float(islands["copied_bytes"].sum()))
        evidence = (
            f"{units.count(copies, 'copy', 'copies')} of {moved} "
            f"in all take {units.duration(copies_us)}."
        ) + waiting * is_bound
    reasons = _reasons(scope, nodes) or "The file does not say why; `ortview record` does."
    is_trivial = cost_us < min(TRIVIAL_US, _NEGLIGIBLE_SHARE * timing.mean_us)
    return Diagnosis(
        "note" if is_trivial else "warning",
        f"{what} fell back to the CPU: {cost}",
        detail=f"{reasons} {evidence}".strip(),
        advice="Try another opset, dtype or ONNX Runtime release. To fail instead of falling back:",
        code=(_FAIL_LOUDLY,),
        cost_us=cost_us,
        nodes=nodes,
    )
