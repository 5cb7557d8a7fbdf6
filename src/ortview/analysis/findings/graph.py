"""Rules about the model itself: unfused nodes, slow weights, and the inside of partitions."""

import polars as pl

from ortview.analysis.findings.finding import (
    NO_SHAPES,
    Diagnosis,
    NotEvaluated,
    Outcome,
    Remedy,
    Share,
    on_provider,
    op_names,
    per_run,
    sentences,
    severity_of,
    tune_command,
)
from ortview.analysis.profile import noise, patterns, placement, rankings, roofline, work
from ortview.analysis.profile.budget import share_of_run
from ortview.analysis.profile.layers import typical_layers
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.metadata import Metadata
from ortview.core.ort import providers
from ortview.core.ort.names import display_name, shortened
from ortview.core.ort.settings import DENORMALS_AS_ZERO, Settings

_LEAST_SHARE = 0.1
_MOST_CONVS, _FEWEST_CONVS = 0.5, 2
# Strides, dilations and cold caches make equal shapes differ by two or three times.
_SLOWER_THAN_PEERS = 5
_FAR_UNDER_THE_PEAK = 0.1
_FEWEST_CALLS = 3
_LEAST_EXCESS_US = 500
_NOTICEABLE = 0.1
_MOST = 0.5


def _why_nothing_was_fused(scope: Scope) -> tuple[str, Remedy]:
    metadata, graph = scope.trace.metadata, scope.graph
    level = metadata.options.get("graph_optimization_level") if metadata else None
    if level in ("ORT_DISABLE_ALL", "ORT_ENABLE_BASIC"):
        return f"The optimisation level is {level}.", Remedy(
            "Turn all optimisations on:", Settings(optimization="all")
        )
    command = tune_command(scope, "constant-weights")
    listed = (graph or metadata or Metadata()).weights_as_inputs
    if listed:
        cause = f"The model lists {units.count(listed, 'weight')} as inputs, so none is a constant."
        return cause, Remedy("Take the weights out of the inputs.", command=command)
    return (
        "Probably the model lists its weights as inputs, or the optimiser is off.",
        Remedy(
            "Check graph_optimization_level, and take weights out of the inputs.", command=command
        ),
    )


def _nothing_fused(scope: Scope, nodes: pl.DataFrame) -> Diagnosis | None:
    found = patterns.matches(scope, nodes, patterns.AFTER_CONV)
    convs = int((nodes["op"] == "Conv").sum())
    if len(found) < max(_FEWEST_CONVS, _MOST_CONVS * convs) or patterns.shows_conv_fusion(nodes):
        return None
    numbers = nodes["node"].gather([row for rows in found for row in rows])
    left = Share.of(scope, pl.col("node").is_in(numbers.implode()))
    affected = Share.of(scope, pl.col("node").is_in(numbers.implode()) | (pl.col("op") == "Conv"))
    cause, remedy = _why_nothing_was_fused(scope)
    return affected.diagnosis(
        f"ONNX Runtime did not optimise the Conv nodes or the {op_names(left.nodes)} after them, "
        f"which take {affected}",
        remedy,
        sentences(
            f"{len(found)} of {convs} were not fused, so they probably miss their fastest kernels "
            "too. A fix saves a part of that time.",
            cause,
        ),
    )


def unfused(scope: Scope) -> Outcome:
    if not scope.trace.has_shapes:
        return NO_SHAPES
    if not rankings.by_node(scope)["op"].is_in(["Conv", "Clip", "Erf", "Sqrt"]).any():
        return None
    nodes = patterns.in_order(scope)
    if diagnosis := _nothing_fused(scope, nodes):
        return diagnosis
    found = {pattern: patterns.matches(scope, nodes, pattern) for pattern in patterns.DECOMPOSED}
    found = {pattern: stretches for pattern, stretches in found.items() if stretches}
    rows = [row for stretches in found.values() for stretch in stretches for row in stretch]
    decomposed = Share.of(scope, pl.col("node").is_in(nodes["node"].gather(rows).implode()))
    if decomposed.share < _LEAST_SHARE or placement.accelerators(scope):
        return None
    counts = [
        f"{pattern.title} ({units.count(len(stretches), 'time')})"
        for pattern, stretches in found.items()
    ]
    names = dict.fromkeys(pattern.experiment for pattern in found)
    ops = decomposed.nodes["op"].unique().sort().to_list()
    named = units.listing(ops, most=4) if len(ops) <= 4 else "elementwise"
    return decomposed.diagnosis(
        f"Unfused {named} nodes take {decomposed}",
        Remedy(
            "Fuse the unfused nodes. The outputs change only by rounding.",
            command=tune_command(scope, *names),
        ),
        f"The model has {units.listing(counts)}.",
    )


def _slower_than_peers(scope: Scope, heavy: pl.DataFrame) -> pl.DataFrame:
    """Find the nodes whose quicker calls take far longer than the same work elsewhere
    (`peer_us`).
    """
    calls = noise.like_calls(scope).filter(pl.col("calls") >= _FEWEST_CALLS)
    own = heavy.join(calls.select("node", "shape", "low_us"), on="node", maintain_order="left")
    own = own.join(work.by_shape(scope).select("node", "shape", "flops"), on=["node", "shape"])
    own = own.filter(pl.col("flops") > 0, pl.len().over("node") == 1)
    peer_us = pl.col("median_us").min().over("op", "inputs", "outputs", "flops")
    return own.with_columns(peer_us=peer_us).filter(
        pl.col("low_us") > _SLOWER_THAN_PEERS * pl.col("peer_us"),
        pl.col("low_us") - pl.col("peer_us") > _LEAST_EXCESS_US,
    )


def denormals(scope: Scope) -> Outcome:
    metadata = scope.trace.metadata
    if not scope.trace.has_shapes:
        return NO_SHAPES
    if metadata and metadata.options.get(DENORMALS_AS_ZERO) == "1":
        return None
    if len(scope.node_runs) < _FEWEST_CALLS:
        return NotEvaluated(f"it needs at least {_FEWEST_CALLS} runs")
    heavy = rankings.by_node(scope).filter(
        pl.col("op").str.contains("^(Fused)?(Conv|MatMul|Gemm)"),
        pl.col("inputs").str.starts_with("float["),
        provider=providers.CPU,
    )
    if heavy.is_empty() or heavy["median_us"].to_numpy().max() < _LEAST_EXCESS_US:
        return None
    counts = {node: own.denormals for node, own in work.known_work(scope).items() if own.denormals}
    slow = _slower_than_peers(scope, heavy).sort("run_time_us", "node", descending=True)
    if len(slow):
        name, time_us, peer_us = slow.select("name", "median_us", "peer_us").row(0)
        cost_us = float((slow["run_time_us"] - slow["peer_us"] * slow["calls_per_run"]).sum())
        evidence = (
            f"{shortened(display_name(name), 40)} takes {units.duration(time_us)} in every run, "
            "but "
            f"another node with the same op and shapes takes {units.duration(peer_us)}."
        )
    else:
        slow = roofline.bounded(scope).filter(
            pl.col("node").is_in(list(counts)), pl.col("of_peak") < _FAR_UNDER_THE_PEAK
        )
        cost_us = float(slow["run_headroom_us"].sum())
        evidence = "They reach less than a tenth of the machine's peak."
    if slow.is_empty() or cost_us < _LEAST_SHARE * float(
        rankings.by_node(scope)["run_time_us"].sum()
    ):
        return None
    count = sum(counts.get(node, 0) for node in slow["node"])
    what = units.count(len(slow), f"{op_names(slow)} node")
    return Diagnosis(
        severity_of(cost_us),
        f"{what} {'is' if len(slow) == 1 else 'are'} far too slow, probably because of denormal "
        f"numbers, which costs {per_run(cost_us)}",
        Remedy(
            "Treat denormals as zero. This works only in the first session of a process:",
            Settings(config={DENORMALS_AS_ZERO: "1"}),
            command=tune_command(scope, "denormals"),
        ),
        sentences(evidence, f"{count:,} of their weights are denormal." if count else None),
        cost_us,
        slow,
    )


def _costly(scope: Scope, which: pl.Expr, subject: str, remedy: Remedy, detail: str) -> Outcome:
    if scope.trace.layers.is_empty():
        return None
    every = typical_layers(scope)
    found = every.filter(which)
    cost_us, all_us = float(found["run_time_us"].sum()), float(every["run_time_us"].sum())
    if not cost_us or cost_us < _NOTICEABLE * all_us:
        return None
    title = f"{subject} take {per_run(cost_us)} ({units.share(share_of_run(scope, cost_us))})"
    evidence = f"The time is in {op_names(found)}. {detail}"
    return Diagnosis(severity_of(cost_us), title, remedy, evidence, cost_us, found)


def layer_copies(scope: Scope) -> Outcome:
    advice = "Keep neighbouring ops in one precision, and give the input in the first op's layout."
    detail = "They only change a tensor's layout or precision."
    return _costly(scope, pl.col("is_copy"), "Copies inside partitions", Remedy(advice), detail)


def fp32_layers(scope: Scope) -> Outcome:
    precision, is_work = pl.col("precision"), ~pl.col("is_copy")
    is_known = is_work & (precision != "")
    mostly_smaller = (precision.filter(is_known) != "fp32").mean() > _MOST
    return _costly(
        scope,
        is_work & (precision == "fp32") & mostly_smaller,
        "Layers left in fp32",
        Remedy("Quantise or convert those nodes too, where accuracy allows."),
        "Most other layers are in a smaller type.",
    )


def reference_kernels(scope: Scope) -> Outcome:
    return _costly(
        scope,
        pl.col("kernel").str.starts_with("ref"),
        "OpenVINO's unoptimised kernels",
        Remedy("Try fixed shapes, floats for integer tensors, or a newer OpenVINO."),
        "It has no fast kernel for their types or shapes.",
    )


def _way_inside(scope: Scope, provider: str) -> Remedy | None:
    record = providers.about(provider)
    if record.layers_advice is None:
        return None
    options = {**record.layer_switch, **(record.compile_cache if record.layers_steps else {})}
    change = on_provider(scope, provider, options) if options else None
    return Remedy(record.layers_advice, change, command=" && ".join(record.layers_steps))


def opaque_partition(scope: Scope) -> Outcome:
    has_layers = pl.col("node").is_in(scope.trace.layers["partition"].implode())
    opaque = rankings.by_node(scope).filter("partition", ~has_layers)
    share = float(opaque["run_share"].sum())
    if share < _MOST or not (remedy := _way_inside(scope, opaque["provider"][0])):
        return None
    title = (
        f"{units.share(share)} of the run is inside "
        f"{units.count(len(opaque), providers.short(opaque['provider'][0]) + ' partition')}, "
        "whose layers the file does not show"
    )
    return Diagnosis("note", title, remedy, nodes=opaque)
