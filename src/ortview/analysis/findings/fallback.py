"""Rules about work that did not run where it was meant to."""

import re
from typing import NamedTuple

import polars as pl

from ortview.analysis.findings.finding import (
    TRIVIAL_US,
    Diagnosis,
    NotEvaluated,
    Outcome,
    Remedy,
    op_names,
    per_run,
    record_command,
    sentences,
)
from ortview.analysis.profile import budget, placement, rankings
from ortview.analysis.profile.budget import typical_run
from ortview.analysis.profile.latency import latency
from ortview.analysis.profile.patterns import weight_dequantizers
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.metadata import Cause, Obstacle, Reason
from ortview.core.ort import ops, providers
from ortview.core.ort.settings import Settings
from ortview.core.trace import Part

# A CPU head and tail, or one awkward op, give up to three; more is a pattern in the model.
_MOST_PARTITIONS = 3
_NEGLIGIBLE_SHARE = 0.01
_MOST_REASONS = 3
_MANY_PARTITIONS = 10
_LARGE_SHARE = 0.3
_INT8_OPS = "^(QLinear|DynamicQuantize|QGemm$|QAttention$)|Integer"
_OPTIMISER_OPS = "^(Fused|Nhwc|Reorder)|^(Bias|Fast|Quick)Gelu$|^SkipLayerNorm"
FIX_SHAPES = "`python -m onnxruntime.tools.make_dynamic_shape_fixed`"


def _listed(provider_names: list[str]) -> str:
    return units.listing([providers.short(name) for name in provider_names])


def provider_not_loaded(scope: Scope) -> Outcome:
    metadata, missing = scope.trace.metadata, placement.not_loaded(scope.trace)
    if metadata is None or not metadata.requested_providers:
        return NotEvaluated("the file does not say which providers were requested")
    if not missing:
        return None
    first, reason = next(iter(missing.items()))
    what_happened = "failed in a run" if reason.cause == Cause.FAILED else "did not load"
    title = f"{_listed(list(missing))} was requested but {what_happened}"
    if instead := budget.providers_seen(scope):
        title += f", so the model ran on {_listed(instead)}"
    advice = providers.install_advice(first, is_installed=reason.cause != Cause.NOT_IN_BUILD)
    if reason.cause == Cause.FAILED:
        advice = "Fix that error. To get an exception instead, call `session.disable_fallback()`."
    return Diagnosis(
        "warning",
        title,
        Remedy(f"{advice} Then check it with `ortview doctor`."),
        detail=" ".join(why.detail.rstrip(".") + "." for why in missing.values()),
    )


def all_cpu(scope: Scope) -> Outcome:
    metadata = scope.trace.metadata
    if budget.providers_seen(scope) != [providers.CPU] or placement.not_loaded(scope.trace):
        return None
    asked = list(filter(providers.is_accelerator, metadata.requested_providers if metadata else []))
    work = placement.work_on_cpu(scope)
    if asked:
        title = f"{_listed(asked)} loaded, but every node ran on the CPU"
        return Diagnosis(
            "warning", title, for_fallback(scope, work, asked[0]), _reasons(scope, work), nodes=work
        )
    if metadata and metadata.requested_providers:
        return None
    return Diagnosis(
        "note",
        "Every node ran on the CPU",
        Remedy(
            "If you expected a GPU, `ortview doctor` shows whether its provider loads, and "
            f"`{record_command(scope, 'cuda')}` shows why each node did not run there."
        ),
        detail="The file does not say whether another provider was requested.",
        nodes=work,
    )


def _reasons(scope: Scope, nodes: pl.DataFrame) -> str:
    reasons = [placement.cpu_reason(scope, name) for name in nodes["name"]]
    details = list(dict.fromkeys(reason.detail for reason in reasons if reason))
    return " ".join(f"{detail.rstrip('.')}." for detail in details[:_MOST_REASONS])


def _members(scope: Scope, islands: pl.DataFrame) -> pl.DataFrame:
    members = [node for island in islands["members"].to_list() for node in island]
    return rankings.by_node(scope).filter(pl.col("node").is_in(members))


class _Split(NamedTuple):
    partitions: int
    nodes: pl.DataFrame  # those that split the partitions, if there are too many
    islands: pl.DataFrame  # of CPU work among them


def _split(scope: Scope) -> _Split:
    nodes, islands = rankings.by_node(scope), placement.islands(scope)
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


def _joining_remedy(scope: Scope, nodes: pl.DataFrame, partitions: int) -> Remedy:
    if len(fused := made_by_optimiser(nodes)):
        return Remedy(
            f"ONNX Runtime's optimiser made {op_names(fused)}, which only the CPU can run. Convert "
            "or save the model again from the original, at the basic optimisation level:",
            Settings(optimization="basic"),
        )
    advice = (
        f"replace {op_names(nodes)} with ops that the provider supports. If the shapes are "
        f"dynamic, make them fixed with {FIX_SHAPES}."
    )
    if partitions < _MANY_PARTITIONS:
        return Remedy(f"To join the partitions, {advice}")
    return Remedy(
        "With so many partitions, the CPU alone may be faster, so time that first. To join the "
        "partitions instead, "
        f"{advice}",
        command=record_command(scope, providers.CPU, "cpu.json"),
    )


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
        f"{op_names(nodes)} nodes on {where} split the model into {partitions} partitions, which "
        f"costs at least {per_run(cost_us)}",
        _joining_remedy(scope, nodes, partitions),
        sentences(
            "Each change of provider also copies tensors and prevents fusion.",
            _reasons(scope, nodes),
        ),
        cost_us,
        nodes,
    )


def _cost_of_islands(scope: Scope, islands: pl.DataFrame, run_us: float) -> tuple[float, str]:
    """Return the cost of a run, and what to know about its copies."""
    cost_us, copies, copies_us, copied_bytes = (
        islands.select("cost_us", "copies", "copies_per_run_us", "copied_bytes").sum().row(0)
    )
    evidence = []
    if copies:
        evidence.append(
            f"Copying to and from the device takes {per_run(copies_us)} "
            f"({units.count(copies, 'copy', 'copies')}, {units.size(copied_bytes)} in total)."
        )
    if copies and budget.launching(scope):
        evidence.append("That includes waiting for the device to finish its earlier work.")
    # Whatever the copies waited for, no run can be shorter than the device's own work.
    device_us = float(rankings.by_node(scope)["run_device_us"].sum())
    if device_us and run_us - device_us < cost_us:
        cost_us = max(run_us - device_us, float(islands["run_time_us"].sum()))
        if copies:
            idle = units.duration(cost_us)
            evidence.append(f"A fix can save only the {idle} in which the device is idle.")
    return cost_us, " ".join(evidence)


def _companions(scope: Scope, members: pl.DataFrame) -> pl.DataFrame:
    """Nodes that are usually harmless on the CPU, but here are part of the cost.

    Those are control flow that takes much of the run, and the dequantisation of members' weights.
    """
    nodes = rankings.by_node(scope).filter(~pl.col("node").is_in(members["node"].implode()))
    inputs = {tensor for text in members["inputs"].drop_nulls() for tensor in text.split()}
    weights = weight_dequantizers(scope).filter(pl.col("outputs").is_in(list(inputs)))
    is_slow_loop = (pl.col("part") == Part.CONTROL_FLOW) & (pl.col("run_share") >= _LARGE_SHARE)
    is_weight = pl.col("node").is_in(weights["node"].implode())
    return nodes.filter(placement.ON_CPU, is_weight | (is_slow_loop & (len(members) > 0)))


def cpu_fallback(scope: Scope) -> Outcome:
    timing, explained = latency(scope), _split(scope).islands["node"].to_list()
    islands = placement.islands(scope).filter(~pl.col("node").is_in(explained))
    if islands.is_empty() or timing is None:
        return None
    members = _members(scope, islands)
    companions = _companions(scope, members)
    nodes = members.vstack(companions).sort("run_time_us", descending=True, maintain_order=True)
    what = units.count(len(nodes), f"{op_names(nodes)} node")
    if nodes["op"].n_unique() > 1:
        what = f"{units.count(len(nodes), 'node')} ({op_names(nodes)})"
    cost_us, evidence = _cost_of_islands(scope, islands, typical_run(scope).latency_us)
    cost_us += float(companions["run_time_us"].sum())
    cost = per_run(cost_us)
    if islands["copies"].sum():
        cost = f"{'up to ' if budget.launching(scope) else ''}{cost} with the copies"
    provider = placement.accelerators(scope)[-1]
    reasons = _reasons(scope, nodes)
    if not reasons and not (is_int8(nodes) and providers.about(provider).int8_advice):
        reasons = "The file does not say why."
    is_trivial = cost_us < min(TRIVIAL_US, _NEGLIGIBLE_SHARE * timing.median_us)
    return Diagnosis(
        "note" if is_trivial else "warning",
        f"{what} fell back to the CPU, which costs {cost}",
        for_fallback(scope, nodes, provider),
        sentences(reasons, evidence),
        cost_us,
        nodes,
    )


def is_int8(nodes: pl.DataFrame) -> bool:
    """Say whether the slowest of the nodes is an int8 op."""
    return bool(re.search(_INT8_OPS, nodes["op"][0]))


def made_by_optimiser(nodes: pl.DataFrame) -> pl.DataFrame:
    return nodes.filter(pl.col("op").str.contains(_OPTIMISER_OPS))


def _for_reason(op: str, provider: str, reason: Reason) -> str:
    match reason.obstacle:
        case Obstacle.OPSET:
            opset = reason.nearest_opset
            return f"Export the model with opset {opset}, for which {provider} has {op}."
        case Obstacle.TYPE:
            return (
                f"Cast the input of {op} to a type that {provider} has, and cast its result back."
            )
        case Obstacle.OP:
            return f"Replace {op} with ops that {provider} has, or compute it outside the model."
        case Obstacle.OPTION:
            return f"Remove the {provider} option that keeps {op} on the CPU."
    if reason.cause == Cause.DECLINED:
        return (
            f"Rewrite {op} in a form that {provider} supports. If the model's shapes are dynamic, "
            f"first make them fixed with {FIX_SHAPES}."
        )
    return (
        f"Export {op} with an opset and a type that {provider} supports, or replace it. Record "
        "again to see whether that moved it."
    )


def _for_classical_ops(nodes: pl.DataFrame) -> Remedy:
    classical = nodes.filter(pl.col("op").is_in(ops.CLASSICAL))
    advice = (
        f"Accelerators have no kernels for {op_names(classical)}, or most other ops of "
        "ai.onnx.ml. Run the model on the CPU alone, or do those steps outside it."
    )
    if "ZipMap" in classical["op"]:
        advice += ' In skl2onnx, options={"zipmap": False} removes ZipMap.'
    return Remedy(advice)


def for_fallback(scope: Scope, nodes: pl.DataFrame, provider: str) -> Remedy:
    """Choose the remedy for nodes that fell back to the CPU. `nodes` has the slowest first.

    This never suggests `session.disable_cpu_ep_fallback`, which also refuses shape arithmetic.
    """
    record, name = providers.about(provider), providers.short(provider)
    if len(nodes) and is_int8(nodes) and record.int8_advice:
        return Remedy(record.int8_advice)
    if len(nodes) and nodes["op"][0] in ops.CLASSICAL:
        return _for_classical_ops(nodes)
    slowest = nodes.head(1)
    reason = placement.cpu_reason(scope, slowest["name"][0]) if len(nodes) else None
    if reason and reason.cause == Cause.NO_KERNEL and is_int8(nodes):
        return Remedy(
            f"The model is quantised to int8, with ops that {name} does not have. Run the float "
            f"or fp16 model on {name}, or run this one on the CPU alone."
        )
    if reason is None:
        advice = f"Find out why {name} did not take {op_names(nodes) or 'the nodes'}."
        if len(nodes) and slowest["op"][0] in ops.SHAPE_READERS:
            advice = f"Fixed shapes would remove these nodes: use {FIX_SHAPES}. Or find out why."
        return Remedy(advice, command=record_command(scope, provider))
    return Remedy(_for_reason(op_names(slowest), name, reason))
