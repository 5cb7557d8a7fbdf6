"""Rules about conversions of type and layout, and about slow quantised models."""

import polars as pl

from ortview.analysis.findings.finding import (
    LAUNCH_TIMES,
    NO_SHAPES,
    Diagnosis,
    Outcome,
    Remedy,
    Share,
    op_names,
    per_run,
    sentences,
    tune_command,
)
from ortview.analysis.profile import budget, patterns, placement, work
from ortview.analysis.profile.patterns import weight_dequantizers
from ortview.analysis.profile.placement import ON_CPU
from ortview.analysis.profile.scope import Scope
from ortview.core.ort import names, ops, providers
from ortview.core.ort.settings import FOLD_DEQUANTIZE, Settings

# ConvInteger has no fused, packed kernel; a healthy int8 transformer converts for under 10%.
_MOST_CONV_INTEGER = 0.2
_MOST_CONVERSIONS = 0.15
_MOST_CASTS = 0.05
_MOST_LAYOUT = 0.15
_LARGE_SHARE = 0.3
_NOTICEABLE_SHARE = 0.1
_INT8_ARITHMETIC = "4"


def _has_only_launch_times(scope: Scope) -> bool:
    """Say whether the profile has only launch times, of which a share means nothing."""
    return bool(budget.untimed(scope) or budget.maybe_launching(scope))


def _no_fast_int8(scope: Scope) -> str | None:
    processor = scope.trace.metadata.processor if scope.trace.metadata else None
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
        advice = (
            "Find the steps in the model that reorder its tensors, and keep one layout between "
            "them. A rewrite can remove those that undo each other."
        )
        return layout.diagnosis(title, Remedy(advice, command=tune_command(scope, "lossless")))
    advice = "Measure the model without that layout:"
    detail = (
        "ONNX Runtime adds ReorderInput and ReorderOutput to convert tensors to and from the "
        "layout of its fastest Conv kernels. The faster Convs often save more than this costs."
    )
    remedy = Remedy(
        advice, Settings(optimization="extended"), command=tune_command(scope, "optimization")
    )
    return Diagnosis("note", title, remedy, detail, layout.cost_us, layout.nodes)


def int4_accuracy_level(scope: Scope) -> Outcome:
    products = Share.of(scope, ON_CPU & (pl.col("op") == "MatMulNBits"))
    if products.share < _LARGE_SHARE:
        return None
    known = work.known_work(scope)
    remedy = Remedy(
        "Set accuracy_level=4 on the MatMulNBits nodes, and check the accuracy.",
        command=tune_command(scope, "accuracy-level"),
    )
    detail = "With accuracy_level=4 they compute in int8, which is usually several times faster."
    if not known.keys() >= set(products.nodes["node"]):
        title = f"MatMulNBits takes {products}. Check that its accuracy_level is 4"
        detail += " The profile alone does not show the level."
        return Diagnosis("note", title, remedy, detail, products.cost_us, products.nodes)
    in_float = [
        node
        for node in products.nodes["node"]
        if known[node].attributes.get("accuracy_level") != _INT8_ARITHMETIC
    ]
    slow = Share.of_nodes(scope, in_float)
    if slow.share < _LARGE_SHARE:
        return None
    return slow.diagnosis(
        f"MatMulNBits computes in floating point, and takes {slow}", remedy, detail
    )


def signed_activations(scope: Scope) -> Outcome:
    if not scope.trace.has_shapes:
        return NO_SHAPES
    is_signed = (pl.col("op") == "QLinearConv") & pl.col("inputs").str.starts_with("int8[")
    signed = Share.of(scope, ON_CPU & is_signed)
    processor = scope.trace.metadata.processor if scope.trace.metadata else None
    if signed.share < _LARGE_SHARE or (processor and not processor.is_x86):
        return None
    title = f"QLinearConv has int8 activations, which are slow on x86, and takes {signed}"
    remedy = Remedy(
        "Quantise with activation_type=QuantType.QUInt8. Without VNNI, add reduce_range=True.",
        command=tune_command(scope, "unsigned-activations"),
    )
    detail = "On x86 processors, ONNX Runtime's fast int8 kernels need uint8 activations."
    if processor:
        return signed.diagnosis(title, remedy, f"{detail} This one is {processor.description}.")
    detail += " The file does not name the processor. On Arm, int8 activations are fast."
    return Diagnosis("note", title, remedy, detail, signed.cost_us, signed.nodes)


def qdq_not_fused(scope: Scope) -> Outcome:
    if not scope.trace.has_shapes:
        return NO_SHAPES
    types = patterns.unfused_activation_types(scope)
    unfused = Share.of_nodes(scope, list(types))
    if unfused.share < _LARGE_SHARE:
        return None
    cause = "ONNX Runtime did not fuse these nodes with their quantisation."
    remedy = Remedy(
        "Quantise with uint8 activations and int8 weights, and leave graph optimisation at its "
        "default level. Otherwise, the float model is probably faster."
    )
    if any(dtype.endswith("int16") for dtype in types.values()):
        cause = "The activations have 16 bits, and the CPU has no 16-bit kernels for these ops."
        remedy = Remedy(
            "Quantise with 8-bit activations (QuantType.QUInt8), and check the accuracy.",
            command=tune_command(scope, "8-bit-activations"),
        )
    return unfused.diagnosis(
        f"The model is quantised, but {op_names(unfused.nodes)} still runs in floating point, "
        f"and takes {unfused}",
        remedy,
        sentences("Each is between a DequantizeLinear and a QuantizeLinear.", cause),
    )


def weights_dequantized(scope: Scope) -> Outcome:
    if not scope.trace.has_shapes:
        return NO_SHAPES
    converting = Share.of_nodes(scope, patterns.weight_dequantizers(scope)["node"].to_list())
    if converting.share < _NOTICEABLE_SHARE:
        return None
    return converting.diagnosis(
        f"Constant weights are dequantised again in every run, which takes {converting}",
        Remedy(
            "Dequantise them once, when the model loads. They then use more memory:",
            Settings(config={FOLD_DEQUANTIZE: "1"}),
            command=tune_command(scope, "fold-dequantize"),
        ),
        "This also keeps the nodes that use those weights from preparing them in advance.",
    )
