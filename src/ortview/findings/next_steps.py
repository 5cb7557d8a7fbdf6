"""Rules for a healthy profile: what bounds it, and what is worth trying."""

import polars as pl

from ortview.analysis import budget, hotspots, placement, roofline, work
from ortview.analysis.roofline import Bound
from ortview.analysis.scope import Scope
from ortview.candidates.candidate import Situation
from ortview.candidates.declared import CANDIDATES
from ortview.core import units
from ortview.findings.finding import Diagnosis, Outcome
from ortview.findings.operators import Share
from ortview.findings.remedy import Remedy, tune_command
from ortview.ort import providers
from ortview.ort.settings import Settings

_MOST_OF_THE_TIME = 0.5
_NEAR_THE_CEILING = 0.5
_NEAR_THE_LIMIT, _WELL_COVERED = 0.75, 0.7
# More than a processor's caches hold.
_LARGE_WEIGHTS_BYTES = 50e6
_LEAST_SHARE = 0.15
# Of the candidates whose reach a profile shows, those that often gain. `unfused` names the others.
_OFTEN_GAIN = ("int8", "fp16", "conv2d", "int8-static", "transformer")


def _streaming_weights(scope: Scope) -> tuple[pl.DataFrame, bool]:
    """Products that are bound by their weights, and whether ceilings show that."""
    if roofline.whole(scope):
        nodes = roofline.bounded(scope).filter(
            pl.col("flops") > 0, pl.col("of_peak") >= _NEAR_THE_CEILING, bound=Bound.MEMORY.value
        )
        return nodes, True
    nodes = work.by_node(scope).filter(work.is_timed(scope), work.USES_WEIGHTS_ONCE)
    return nodes if nodes["weight_bytes"].sum() >= _LARGE_WEIGHTS_BYTES else nodes.clear(), False


def memory_bound(scope: Scope) -> Outcome:
    ops = hotspots.by_op(scope).filter(pl.col("op").str.contains("MatMul|Gemm"))
    if ops["typical_share"].sum() < _MOST_OF_THE_TIME or not scope.trace.has_shapes:
        return None
    nodes, is_measured = _streaming_weights(scope)
    bound = Share.of(scope, pl.col("node").is_in(nodes["node"].implode()))
    if bound.share < _MOST_OF_THE_TIME:
        return None
    moved_bytes = nodes["bytes"].fill_null(nodes["weight_bytes"])
    read_bytes = float((moved_bytes * nodes["calls_per_run"]).sum())
    rate = (
        f"They read {units.size(read_bytes)} a run, at {read_bytes / bound.cost_us / 1e3:.1f} GB/s"
    )
    if is_measured:
        of_peak = 1 - float(nodes["headroom_us"].sum()) / bound.cost_us
        rate += f": {units.share(of_peak)} of what this machine can"
    return Diagnosis(
        "note",
        f"The memory, not the arithmetic, {'bounds' if is_measured else 'probably bounds'} {bound}",
        Remedy(
            "Move fewer bytes: smaller weights, or a batch.",
            command=tune_command(scope, "int4", "int8"),
        ),
        f"Each weight is read to be used once or twice. {rate}.",
        bound.cost_us,
        bound.nodes,
    )


def _experiments(scope: Scope) -> dict[str, str]:
    """By name, what to say of each. At most one changes the precision."""
    provider = next(iter(placement.accelerators(scope)), providers.CPU)
    situation = Situation(scope, Settings({provider: {}}), real_input_sets=2)
    if budget.untimed(scope) or budget.maybe_launching(scope) or situation.is_opaque:
        text = "fp16, unless the engine is that already" if situation.is_opaque else "fp16"
        return {"fp16": text} if situation.provider.has_fp16 and _takes_floats(scope) else {}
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
    for share, one in sorted(reached, key=lambda pair: -pair[0]):
        text = f"{one.title} (touches {units.share(share)})"
        chosen.setdefault(one.slot or one.name, (one.name, text))
    return dict(list(chosen.values())[:2])


def _takes_floats(scope: Scope) -> bool:
    return not hotspots.by_node(scope)["inputs"].str.contains("float16").any()


def worth_trying(scope: Scope) -> Outcome:
    if not len(scope.calls) or not scope.trace.has_shapes:
        return None
    experiments, whole = _experiments(scope), roofline.whole(scope)
    if isinstance(memory_bound(scope), Diagnosis):
        experiments = {"int4": "4-bit weights", "int8": "int8"}
    if not experiments:
        experiments = {"settings": "other session settings"}
    title = f"Worth trying: {units.listing(list(experiments.values()))}"
    detail = ""
    if whole and whole.of_peak >= _NEAR_THE_LIMIT and whole.share >= _WELL_COVERED:
        detail = "The model is near this machine's limit: only less work can gain much."
    command = tune_command(scope, *experiments)
    if "int8-static" in experiments:
        command += " --inputs REAL.npz"
    remedy = Remedy("Only a timing shows whether it gains:", command=command)
    return Diagnosis("note", title, remedy, detail)
