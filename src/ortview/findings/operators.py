"""Rules about classes of op that take too large a share."""

import polars as pl

from ortview.analysis import budget, placement
from ortview.analysis.quantisation import weight_dequantizers
from ortview.analysis.scope import Scope
from ortview.findings.finding import (
    LAUNCH_TIMES,
    Diagnosis,
    Outcome,
    op_names,
    per_run,
    sentences,
)
from ortview.findings.remedy import Remedy, tune_command
from ortview.findings.share import Share
from ortview.ort import names, ops, providers
from ortview.ort.settings import Settings

# ConvInteger has no fused, packed kernel; a healthy int8 transformer converts for under 10%.
_MOST_CONV_INTEGER = 0.2
_MOST_CONVERSIONS = 0.15
_MOST_CASTS = 0.05
_MOST_LAYOUT = 0.15


def _has_only_launch_times(scope: Scope) -> bool:
    """A share of those means nothing."""
    return bool(budget.untimed(scope) or budget.maybe_launching(scope))


def _no_fast_int8(scope: Scope) -> str | None:
    processor = scope.trace.facts.processor if scope.trace.facts else None
    if processor is None or processor.int8_instructions != [] or placement.accelerators(scope):
        return None
    return "This processor has no fast int8 instructions, such as VNNI, so int8 gains less here."


def quant_overhead(scope: Scope) -> Outcome:
    converts = pl.col("op").is_in(ops.CONVERSIONS) | pl.col("name").str.contains(names.RESCALING)
    # Any quantised model must convert its inputs and its outputs.
    work = pl.col("node").filter(~converts & ~pl.col("harmless"))
    is_between = pl.col("node").is_between(work.min(), work.max())
    of_weights = pl.col("node").is_in(weight_dequantizers(scope)["node"].implode())
    conversions = Share.of(scope, converts & is_between & ~of_weights)
    convolutions = Share.of(scope, pl.col("op") == "ConvInteger")
    if conversions.nodes.is_empty() and convolutions.nodes.is_empty():
        return None
    if _has_only_launch_times(scope):
        return LAUNCH_TIMES

    own_advice = (providers.about(name).int8_advice for name in placement.accelerators(scope))
    advice = next(filter(None, own_advice), None)
    statically = (
        "Quantise statically (onnxruntime.quantization.quantize_static), or use the float model."
    )
    if convolutions.share > _MOST_CONV_INTEGER:
        return convolutions.diagnosis(
            f"ConvInteger, the slow form of int8 Conv, takes {convolutions}",
            Remedy(advice or statically),
            sentences(
                f"The conversions around it take another {per_run(conversions.cost_us)}.",
                _no_fast_int8(scope),
            ),
        )
    if conversions.share <= _MOST_CONVERSIONS:
        return None
    if not advice and "DynamicQuantizeLinear" not in conversions.nodes["op"]:
        advice = "Quantise the ops between the conversions too, or use the float model."
    return conversions.diagnosis(
        f"Quantising and dequantising between nodes take {conversions}",
        Remedy(advice or statically),
        sentences(f"The time is in {op_names(conversions.nodes)}.", _no_fast_int8(scope)),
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
        detail = "ONNX Runtime added them around ops that need the channels last (NHWC)."
        advice = "Keep the ops between them in one precision and on one provider."
        return layout.diagnosis(title, Remedy(advice), detail)
    if Share.of(scope, transposes).share > layout.share / 2:
        advice = "Export the model in the layout that its ops use (NCHW for Conv)."
        return layout.diagnosis(title, Remedy(advice))
    advice = "Measure the model without that layout:"
    detail = (
        "ONNX Runtime adds ReorderInput and ReorderOutput to convert tensors to and from the "
        "layout of its fastest Conv kernels. The faster Convs often save more than this costs."
    )
    remedy = Remedy(
        advice, Settings(optimization="extended"), command=tune_command(scope, "optimization")
    )
    return Diagnosis("note", title, remedy, detail, layout.cost_us, layout.nodes)
