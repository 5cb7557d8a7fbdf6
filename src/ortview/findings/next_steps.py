"""Rules for a healthy profile: what limits it, and what is worth trying."""

import polars as pl

from ortview.analysis import budget, placement, roofline, work
from ortview.analysis.latency import latency
from ortview.analysis.roofline import Bound
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.findings.finding import Diagnosis, Outcome
from ortview.findings.remedy import Remedy, tune_command
from ortview.findings.share import Share
from ortview.ort import providers
from ortview.ort.settings import Settings
from ortview.tuning.candidates.candidate import Situation
from ortview.tuning.candidates.declared import CANDIDATES

_MOST_OF_THE_TIME = 0.5
_NEAR_PEAK_BANDWIDTH = 0.5
_NEAR_THE_PEAK, _WELL_COVERED = 0.75, 0.7
# More than a processor's caches hold.
_LARGE_WEIGHTS_BYTES = 50e6
_LEAST_SHARE = 0.15
# Of the candidates whose reach a profile shows, those that often gain. `unfused` names the others.
_OFTEN_GAIN = ("int8", "fp16", "conv2d", "int8-static", "transformer")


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


def _experiments(scope: Scope) -> dict[str, str]:
    """Titles by name. At most one changes the precision."""
    provider = next(iter(placement.accelerators(scope)), providers.CPU)
    situation = Situation(scope, Settings({provider: {}}), real_input_sets=2)
    if budget.untimed(scope) or budget.maybe_launching(scope) or situation.is_opaque:
        return {"all": f"the changes that apply to {providers.short(provider)}"}
    reached = []
    for candidate in CANDIDATES:
        share = candidate.reach(situation) if candidate.name in _OFTEN_GAIN else None
        is_for_here = provider == providers.CPU or not candidate.name.startswith(("int8", "conv2d"))
        if isinstance(share, float) and share >= _LEAST_SHARE and is_for_here:
            reached.append((share, candidate))
    shares = {candidate.name: share for share, candidate in reached}
    # Dynamic int8 needs no data, so it comes first wherever it reaches most of what static does.
    if shares.get("int8", 0) >= _MOST_OF_THE_TIME * shares.get("int8-static", 1):
        reached = [pair for pair in reached if pair[1].name != "int8-static"]
    chosen: dict[str, tuple[str, str]] = {}
    for _, candidate in sorted(reached, key=lambda pair: -pair[0]):
        chosen.setdefault(candidate.slot or candidate.name, (candidate.name, candidate.title))
    return dict(list(chosen.values())[:2])


def worth_trying(scope: Scope) -> Outcome:
    if not len(scope.calls) or not scope.trace.has_shapes:
        return None
    experiments, whole, bound = _experiments(scope), roofline.whole(scope), memory_bound(scope)
    if isinstance(bound, Diagnosis) and bound.remedy.command:
        experiments = {"int4": "4-bit weights", "int8": "int8"}
    if scope.trace.facts and scope.trace.facts.is_genai:
        experiments = {"all": "other providers and thread counts"}
    if not experiments and (timing := latency(scope)) and timing.is_cold:
        return None
    if not experiments:
        experiments = {"settings": "other session settings"}
    detail = ""
    if whole and whole.of_peak >= _NEAR_THE_PEAK and whole.share >= _WELL_COVERED:
        detail = "The model runs near this machine's peak, so only doing less work can gain much."
    command = tune_command(scope, *experiments)
    if "int8-static" in experiments and not (
        scope.trace.facts and scope.trace.facts.in_application
    ):
        command += " --inputs REAL_INPUTS.npz"
    remedy = Remedy("This command measures the effect:", command=command)
    return Diagnosis("note", f"Try {units.listing(list(experiments.values()))}", remedy, detail)
