"""Rules about classes of op that take too large a share."""

from typing import NamedTuple

import polars as pl

from ortview.analysis import budget, hotspots, placement
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.findings.finding import (
    LAUNCH_TIMES,
    Diagnosis,
    Outcome,
    op_names,
    per_run,
    severity_of,
)
from ortview.findings.remedy import Remedy, tune_command
from ortview.ort import names, ops, providers
from ortview.ort.settings import Settings

# ConvInteger has no fused, packed kernel; a healthy int8 transformer converts for under 10%.
_MOST_CONV_INTEGER = 0.2
_MOST_CONVERSIONS = 0.15
_MOST_CASTS = 0.05
_MOST_LAYOUT = 0.15


class Share(NamedTuple):
    """Some nodes, and their part of the typical time."""

    nodes: pl.DataFrame
    share: float
    cost_us: float

    @classmethod
    def of(cls, scope: Scope, which: pl.Expr) -> "Share":
        nodes = hotspots.by_node(scope).filter(which)
        return cls(nodes, float(nodes["typical_share"].sum()), float(nodes["typical_us"].sum()))

    def __str__(self) -> str:
        return f"{units.share(self.share)} of node time: {per_run(self.cost_us)}"

    def diagnosis(self, title: str, remedy: Remedy, detail: str = "") -> Diagnosis:
        return Diagnosis(severity_of(self.cost_us), title, remedy, detail, self.cost_us, self.nodes)


def _has_only_launch_times(scope: Scope) -> bool:
    """A share of those means nothing."""
    return bool(budget.untimed(scope) or budget.maybe_launching(scope))


def quant_overhead(scope: Scope) -> Outcome:
    converts = pl.col("op").is_in(ops.CONVERSIONS) | pl.col("name").str.contains(names.RESCALING)
    # Any quantised model must convert its inputs and its outputs.
    work = pl.col("node").filter(~converts & ~pl.col("harmless"))
    conversions = Share.of(scope, converts & pl.col("node").is_between(work.min(), work.max()))
    convolutions = Share.of(scope, pl.col("op") == "ConvInteger")
    if conversions.nodes.is_empty() and convolutions.nodes.is_empty():
        return None
    if _has_only_launch_times(scope):
        return LAUNCH_TIMES

    own_advice = (providers.about(name).int8_advice for name in placement.accelerators(scope))
    advice = next(filter(None, own_advice), None)
    statically = "Quantise statically (onnxruntime.quantization.quantize_static), or keep floats."
    if convolutions.share > _MOST_CONV_INTEGER:
        return convolutions.diagnosis(
            f"ConvInteger, the slow form of int8 Conv, takes {convolutions}",
            Remedy(advice or statically),
            f"Conversions around it take another {per_run(conversions.cost_us)}.",
        )
    if conversions.share <= _MOST_CONVERSIONS:
        return None
    if not advice and "DynamicQuantizeLinear" not in conversions.nodes["op"]:
        advice = "Quantise the ops between the conversions too, or keep floats."
    return conversions.diagnosis(
        f"Quantising and dequantising between nodes take {conversions}",
        Remedy(advice or statically),
        f"The time is in {op_names(conversions.nodes)}.",
    )


def fp16_casts(scope: Scope) -> Outcome:
    casts = Share.of(scope, placement.ON_CPU & pl.col("inserted") & (pl.col("op") == "Cast"))
    if len(casts.nodes) and _has_only_launch_times(scope):
        return LAUNCH_TIMES
    if casts.nodes.is_empty():
        return None
    remedy = Remedy("On the CPU, use an fp32 or int8 model.")
    detail = "The CPU has no fp16 kernel for these ops, so ONNX Runtime runs them in fp32."
    if casts.share > _MOST_CASTS:
        return casts.diagnosis(f"Casts to and from fp16 take {casts}", remedy, detail)
    if placement.accelerators(scope):
        return None
    title = f"The fp16 ops run in fp32, so fp16 gains nothing here. The casts take {casts}"
    return Diagnosis("note", title, remedy, detail, casts.cost_us, casts.nodes)


def layout_overhead(scope: Scope) -> Outcome:
    layout = Share.of(scope, pl.col("op").is_in(ops.LAYOUT))
    if len(layout.nodes) and _has_only_launch_times(scope):
        return LAUNCH_TIMES
    if layout.share <= _MOST_LAYOUT:
        return None
    title = f"Layout changes ({op_names(layout.nodes)}) take {layout}"
    transposes = pl.col("op") == "Transpose"
    if Share.of(scope, transposes & pl.col("inserted")).share > layout.share / 2:
        detail = "ONNX Runtime added them, around ops that want channels last."
        advice = "Keep the ops between them in one precision and on one provider."
        return layout.diagnosis(title, Remedy(advice), detail)
    if Share.of(scope, transposes).share > layout.share / 2:
        advice = "Export the model in the layout that its ops use (NCHW for Conv)."
        return layout.diagnosis(title, Remedy(advice))
    advice = "Record once more without the blocked layout, and compare:"
    detail = "Reorders often pay for themselves in faster convolutions."
    remedy = Remedy(
        advice, Settings(optimization="extended"), command=tune_command(scope, "optimization")
    )
    return Diagnosis("note", title, remedy, detail, layout.cost_us, layout.nodes)
