"""Rules about what limits a model, and about what is worth trying next."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from ortview.analysis.findings.finding import (
    Diagnosis,
    Outcome,
    Remedy,
    Share,
    op_names,
    tune_command,
)
from ortview.analysis.profile import budget, hotspots, placement, roofline, work
from ortview.analysis.profile.latency import latency
from ortview.analysis.profile.roofline import Bound
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes, units
from ortview.core.ort import providers

_LARGE_SHARE = 0.3
_NMS_INPUTS_WITH_THRESHOLD, _MANY_BOXES = 5, 1_000
_MANY_ITERATIONS, _TINY_CALL_US = 20, 20
_MOST_OF_THE_TIME = 0.5
_NEAR_PEAK_BANDWIDTH = 0.5
_NEAR_THE_PEAK, _WELL_COVERED = 0.75, 0.7
# More than a processor's caches hold.
_LARGE_WEIGHTS_BYTES = 50e6
_LEAST_SHARE = 0.15


class _Cure(NamedTuple):
    ops: tuple[str, ...]
    advice: str
    # Says what is wrong with these nodes, or gives None if they are already at their best.
    evidence: Callable[[Scope, pl.DataFrame], str | None]


def _dictionaries(_: Scope, __: pl.DataFrame) -> str:
    return "ZipMap builds a dictionary of class probabilities for every row."


def _unlimited_boxes(_: Scope, nodes: pl.DataFrame) -> str | None:
    inputs, outputs = map(shapes.parse, nodes.select("inputs", "outputs").row(0))
    if not inputs or not outputs or not outputs[0].dims:
        return None
    returned = f"It returns {units.count(outputs[0].dims[0], 'box', 'boxes')}"
    if len(inputs) < _NMS_INPUTS_WITH_THRESHOLD:
        return f"{returned} and has no score threshold, so it compares every candidate."
    return f"{returned}." if outputs[0].dims[0] > _MANY_BOXES else None


def _inside(scope: Scope, nodes: pl.DataFrame) -> pl.DataFrame:
    return hotspots.by_node(scope).filter(pl.col("parent").is_in(nodes["node"].implode()))


def _tiny_iterations(scope: Scope, loops: pl.DataFrame) -> str | None:
    body = _inside(scope, loops)
    if body.is_empty():
        return None
    calls = float(body["calls_per_run"].sum())
    iterations, call_us = (
        body["calls_per_run"].to_numpy().max(),
        float(body["run_time_us"].sum()) / calls,
    )
    if iterations < _MANY_ITERATIONS or call_us > _TINY_CALL_US:
        return None
    return (
        f"That includes the {units.count(len(body), 'node')} inside, which run "
        f"{units.number(iterations)} times and take only {units.duration(call_us)} per call. "
        "Profiling can make such a loop look many times slower than it is, so also time it with "
        "the profiler off."
    )


_CURES = (
    _Cure(
        ("ZipMap",),
        'Export the model without it. In skl2onnx, pass options={"zipmap": False}.',
        _dictionaries,
    ),
    _Cure(
        ("NonMaxSuppression",),
        "Give it a score_threshold, such as 0.25, and a max_output_boxes_per_class, such as 100. "
        "This drops low-scoring boxes from the output.",
        _unlimited_boxes,
    ),
    _Cure(
        ("Loop", "Scan"),
        "Replace the loop with one fused op, such as LSTM or GRU, or with ops on the whole "
        "sequence. In PyTorch, export nn.LSTM instead of a loop over a cell.",
        _tiny_iterations,
    ),
)


def costly_op(scope: Scope) -> Outcome:
    diagnoses = []
    for cure in _CURES:
        nodes = hotspots.by_node(scope).filter(pl.col("op").is_in(cure.ops))
        if nodes.is_empty():
            continue
        costly = Share.of_nodes(scope, [*nodes["node"], *_inside(scope, nodes)["node"]])
        if costly.share >= _LARGE_SHARE and (evidence := cure.evidence(scope, nodes)):
            title = f"{op_names(nodes)} takes {costly}"
            diagnoses.append(costly.diagnosis(title, Remedy(cure.advice), evidence))
    return max(diagnoses, key=lambda diagnosis: diagnosis.cost_us or 0, default=None)


def _share(scope: Scope, ops: str, inputs: str = "") -> float:
    """Return the share of node time whose op, and the start of whose inputs, match patterns."""
    is_op, first = pl.col("op").str.contains(f"^({ops})$"), pl.col("inputs").fill_null("")
    nodes = hotspots.by_node(scope).filter(is_op, first.str.contains(f"^({inputs})"))
    return hotspots.share_of_node_time(scope, nodes)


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
    """Choose up to two candidates of `tune`, and give each one's title by its name."""
    provider = next(iter(placement.accelerators(scope)), providers.CPU)
    if budget.untimed(scope) or budget.maybe_launching(scope) or hotspots.is_compiled(scope):
        return {"all": f"the changes that apply to {providers.short(provider)}"}
    shares, convs, floats = {}, "(Fused|Nhwc)?Conv", r"float\["
    if _share(scope, "Softmax", r"float(16)?\[\d+,\d+,\d+"):
        small_ops = "Softmax|Transpose|Reshape|Add|Mul|Div|Erf|LayerNorm.*"
        shares["transformer", "ORT's transformer fusions"] = _share(scope, small_ops)
    if provider == providers.CPU:
        shares["conv2d", "Conv1d as Conv2d"] = _share(scope, convs, r"float\[\d+,\d+,\d+\]")
        products = "(Fused)?(MatMul|Gemm)|LSTM"
        if not _share(scope, "Attention", r"(float\[\d+(,\d+){2,3}\] ?){3}"):
            products += "|Attention"
        dynamic, static = (_share(scope, ops, floats) for ops in (products, f"{products}|{convs}"))
        if dynamic >= max(_MOST_OF_THE_TIME * static, _LEAST_SHARE):
            shares["int8", "dynamic int8"] = dynamic
        else:
            shares["int8-static", "static int8"] = static
    elif providers.about(provider).has_fp16 and providers.about(provider).name != "Tensorrt":
        shares["fp16", "fp16"] = _share(scope, ".*", floats)
    large = [experiment for experiment, share in shares.items() if share >= _LEAST_SHARE]
    return dict(sorted(large, key=lambda experiment: -shares[experiment])[:2])


def worth_trying(scope: Scope) -> Outcome:
    if not len(scope.calls) or not scope.trace.has_shapes:
        return None
    experiments, whole, bound = _experiments(scope), roofline.whole(scope), memory_bound(scope)
    if isinstance(bound, Diagnosis) and bound.remedy.command:
        experiments = {"int4": "4-bit weights", "int8": "int8"}
    if scope.trace.metadata and scope.trace.metadata.is_genai:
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
        scope.trace.metadata and scope.trace.metadata.in_application
    ):
        command += " --inputs REAL_INPUTS.npz"
    remedy = Remedy("This command measures the effect:", command=command)
    return Diagnosis("note", f"Try {units.listing(list(experiments.values()))}", remedy, detail)
