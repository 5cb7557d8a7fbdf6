"""Rules about classes of op that take too large a share."""

from typing import NamedTuple

import polars as pl

from ortview.analysis import budget, hotspots, placement
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.findings.finding import Diagnosis, a_run, op_names, severity_of
from ortview.ort import ops

# ConvInteger has no fused, packed kernel; a healthy int8 transformer converts for under 10%.
_MOST_CONV_INTEGER = 0.2
_MOST_CONVERSIONS = 0.15
_MOST_CASTS = 0.05
_MOST_LAYOUT = 0.15
_RESCALING = r"_quant_(scales_mul|output_scale_mul)|_output_quantized_cast"


class _Share(NamedTuple):
    nodes: pl.DataFrame
    share: float
    cost_us: float

    def __str__(self) -> str:
        return f"{units.share(self.share)} of node time: {a_run(self.cost_us)}"


def _share(scope: Scope, which: pl.Expr) -> _Share:
    """Nothing, where node times may be launch times: a share of those means nothing."""
    nodes = hotspots.by_node(scope).filter(which)
    if budget.untimed(scope) or budget.maybe_launching(scope):
        nodes = nodes.clear()
    return _Share(nodes, float(nodes["share"].sum()), float(nodes["work_per_run_us"].sum()))


def quant_overhead(scope: Scope) -> Diagnosis | None:
    converts = pl.col("op").is_in(ops.CONVERSIONS) | pl.col("name").str.contains(_RESCALING)
    # Any quantised model must convert its inputs and its outputs.
    work = pl.col("node").filter(~converts & ~pl.col("harmless"))
    conversions = _share(scope, converts & pl.col("node").is_between(work.min(), work.max()))
    convolutions = _share(scope, pl.col("op") == "ConvInteger")
    advice = "Quantise statically (onnxruntime.quantization.quantize_static), or keep floats."
    if convolutions.share > _MOST_CONV_INTEGER:
        found, title = (
            convolutions,
            f"ConvInteger, the slow form of int8 Conv, takes {convolutions}",
        )
        detail = f"Conversions around it take another {a_run(conversions.cost_us)}."
    elif conversions.share > _MOST_CONVERSIONS:
        found, title = conversions, f"Quantising and dequantising between nodes take {conversions}"
        detail = f"The time is in {op_names(conversions.nodes)}."
        if not conversions.nodes["op"].eq("DynamicQuantizeLinear").any():
            advice = "Quantise the ops between the conversions too, or keep floats."
    else:
        return None
    if any(provider.startswith("CUDA") for provider in placement.accelerators(scope)):
        advice = "On CUDA, use fp16 or fp32: it has few int8 kernels."
    severity = severity_of(found.cost_us)
    return Diagnosis(severity, title, advice, (), detail, found.cost_us, found.nodes)


def fp16_casts(scope: Scope) -> Diagnosis | None:
    casts = _share(scope, placement.ON_CPU & pl.col("name").str.contains(ops.INSERTED_CAST))
    if casts.share <= _MOST_CASTS:
        return None
    return Diagnosis(
        severity_of(casts.cost_us),
        f"Casts to and from fp16 take {casts}",
        "On the CPU, use an fp32 or int8 model.",
        detail="The CPU has no fp16 kernel for these ops, so ONNX Runtime runs them in fp32.",
        cost_us=casts.cost_us,
        nodes=casts.nodes,
    )


def layout_overhead(scope: Scope) -> Diagnosis | None:
    layout = _share(scope, pl.col("op").is_in(ops.LAYOUT))
    if layout.share <= _MOST_LAYOUT:
        return None
    title = f"Layout changes ({op_names(layout.nodes)}) take {layout}"
    transposes = _share(scope, pl.col("op") == "Transpose")
    if transposes.share > layout.share / 2:
        advice = "Export the model in the layout that its ops use (NCHW for Conv)."
        severity = severity_of(layout.cost_us)
        return Diagnosis(severity, title, advice, cost_us=layout.cost_us, nodes=layout.nodes)
    level = "onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED"
    return Diagnosis(
        "note",
        title,
        "Record once more without the blocked layout, and compare:",
        code=(f"options.graph_optimization_level = {level}",),
        detail="Reorders often pay for themselves in faster convolutions.",
        cost_us=layout.cost_us,
        nodes=layout.nodes,
    )
