"""Rules about what limits a model, and about what is worth trying next."""

from collections import defaultdict

import polars as pl

from ortview.analysis.findings.finding import (
    Diagnosis,
    Outcome,
    Remedy,
    Share,
    op_names,
    tune_command,
)
from ortview.analysis.findings.hotspot import (
    HotSpot,
    Situation,
    hot_spot,
    measured_nodes,
)
from ortview.analysis.findings.traits import CURES, Cure, Member, cure_for
from ortview.analysis.profile import roofline, work
from ortview.analysis.profile.latency import latency
from ortview.analysis.profile.roofline import Bound
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.ort import ops, providers
from ortview.core.trace import typed_rows

_MOST_OF_THE_TIME = 0.5
_MOST_EXAMINED = 500
_NEAR_PEAK_BANDWIDTH = 0.5
# More than a processor's caches hold.
_LARGE_WEIGHTS_BYTES = 50e6


def costly_op(scope: Scope) -> Outcome:
    nodes, diagnoses = measured_nodes(scope), []
    curable = nodes.filter(pl.col("op").is_in([op for cure in CURES for op in cure.ops]))
    by_cure: dict[Cure, list[tuple[int, str, Remedy]]] = defaultdict(list)
    for member in typed_rows(curable.head(_MOST_EXAMINED), Member):
        if found := cure_for(scope, member):
            by_cure[found[0]].append((member.node, *found[1:]))
    for cure, cases in by_cure.items():
        own = pl.col("node").is_in([node for node, _, _ in cases])
        is_inside = pl.col("parent").is_in([node for node, _, _ in cases])
        costly, (_, evidence, remedy) = Share.of(scope, own | is_inside), cases[0]
        if costly.share >= cure.least_share:
            title = f"{op_names(nodes.filter(own))} takes {costly}"
            diagnoses.append(costly.diagnosis(title, remedy, evidence))
    return max(diagnoses, key=lambda diagnosis: diagnosis.cost_us or 0, default=None)


def _streaming_weights(scope: Scope) -> tuple[pl.DataFrame, bool]:
    """Products that are bound by reading their weights, and whether measured peaks show that."""
    if roofline.whole(scope):
        is_near_peak = pl.col("of_peak") >= _NEAR_PEAK_BANDWIDTH
        nodes = roofline.bounded(scope).filter(bound=Bound.MEMORY.value)
        return nodes.filter(pl.col("flops") > 0, is_near_peak), True
    nodes = work.by_node(scope).filter(work.is_timed(scope), work.USES_WEIGHTS_ONCE)
    return nodes if nodes["weight_bytes"].sum() >= _LARGE_WEIGHTS_BYTES else nodes.clear(), False


def memory_bound(scope: Scope) -> Outcome:
    products = Share.of(scope, pl.col("op").str.contains("MatMul|Gemm"))
    if products.share < _MOST_OF_THE_TIME or not scope.trace.has_shapes:
        return None
    nodes, is_measured = _streaming_weights(scope)
    bound = Share.of_nodes(scope, nodes["node"].to_list())
    if bound.share < _MOST_OF_THE_TIME or not bound.cost_us:
        return None
    moved_bytes = nodes["bytes"].fill_null(nodes["weight_bytes"])
    read_bytes = float((moved_bytes * nodes["calls_per_run"]).sum())
    rate = f"{read_bytes / bound.cost_us / 1e3:.1f} GB/s"
    if is_measured:
        of_peak = 1 - float(nodes["run_headroom_us"].sum()) / bound.cost_us
        rate += f", which is {units.share(of_peak)} of this machine's peak bandwidth"
    remedy = Remedy("Read fewer bytes per result: run several inputs in one batch.")
    if bound.nodes["op"][0] in ("MatMul", "Gemm", "FusedMatMul", "FusedGemm"):
        advice = "Use smaller weights, or run several inputs in one batch."
        remedy = Remedy(advice, command=tune_command(scope, "int4", "int8"))
    return Diagnosis(
        "note",
        f"Memory bandwidth {'limits' if is_measured else 'probably limits'} matrix products that "
        f"take {bound}",
        remedy,
        f"These nodes barely reuse their weights, and read {units.size(read_bytes)} per run at "
        f"{rate}.",
        bound.cost_us,
        bound.nodes,
    )


def _lower_precision(scope: Scope, hot: HotSpot) -> str | None:
    """Name the lossy change that could reduce the hot spot's work, if nothing else is wrong."""
    is_float_product = ops.family(hot.main.op) == "MatMul" and (hot.main.inputs or "").startswith(
        "float["
    )
    if hot.explanation.situation is Situation.BELOW_LIMIT or "Quant" in hot.main.op:
        return None
    if hot.main.provider != providers.CPU:
        return "fp16" if providers.about(hot.main.provider).has_fp16 and is_float_product else None
    return "int8" if is_float_product and "Bits" not in hot.main.op else None


def worth_trying(scope: Scope) -> Outcome:
    hot, timing = hot_spot(scope), latency(scope)
    if hot is None or not scope.trace.has_shapes or (timing and timing.is_cold):
        return None
    if hot.explanation.cure:
        return None
    title, names = "Try the settings and rewrites that keep the outputs", ["lossless"]
    detail, lossy = "", _lower_precision(scope, hot)
    if lossy and hot.explanation.situation is Situation.AT_LIMIT:
        title += f", and then {lossy}"
        names.append(lossy)
    elif lossy:
        detail = f"If they gain too little, add {lossy} to the list. It changes the results."
    remedy = Remedy("This command measures them:", command=tune_command(scope, *names))
    return Diagnosis("note", title, remedy, detail)
