"""Rules about models that are already quantised, and are slower than they should be."""

import polars as pl

from ortview.analysis import quantisation, work
from ortview.analysis.placement import ON_CPU
from ortview.analysis.scope import Scope
from ortview.findings.finding import NO_SHAPES, Diagnosis, Outcome, op_names, sentences
from ortview.findings.remedy import Remedy, tune_command
from ortview.findings.share import Share
from ortview.ort.settings import FOLD_DEQUANTIZE, Settings

_LARGE_SHARE = 0.3
_NOTICEABLE_SHARE = 0.1
_INT8_ARITHMETIC = "4"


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
    processor = scope.trace.facts.processor if scope.trace.facts else None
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
    types = quantisation.unfused_activation_types(scope)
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
    converting = Share.of_nodes(scope, quantisation.weight_dequantizers(scope)["node"].to_list())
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
