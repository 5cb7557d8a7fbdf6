"""What to do about nodes on the CPU. That depends on the op, the provider and ORT's reason."""

import re

import polars as pl

from ortview.analysis import placement
from ortview.analysis.scope import Scope
from ortview.core.facts import Cause
from ortview.findings.finding import op_names
from ortview.findings.remedy import Remedy, record_command
from ortview.ort import ops, providers

_INT8_OPS = "^(QLinear|DynamicQuantize|QGemm$|QAttention$)|Integer"
_OPTIMISER_OPS = "^(Fused|Nhwc|Reorder)|^(Bias|Fast|Quick)Gelu$|^SkipLayerNorm"
FIX_SHAPES = "`python -m onnxruntime.tools.make_dynamic_shape_fixed`"


def is_int8(nodes: pl.DataFrame) -> bool:
    """Whether the slowest of the nodes is an int8 op."""
    return bool(re.search(_INT8_OPS, nodes["op"][0]))


def made_by_optimiser(nodes: pl.DataFrame) -> pl.DataFrame:
    return nodes.filter(pl.col("op").str.contains(_OPTIMISER_OPS))


def _for_reason(op: str, provider: str, cause: str, detail: str) -> str | None:
    if opsets := re.search(
        r"for opsets (\d+) (?:to (\d+)|and later); the model uses (\d+)", detail
    ):
        opset = opsets[1] if int(opsets[3]) < int(opsets[1]) else opsets[2]
        return f"Export the model with opset {opset}, for which {provider} has {op}."
    if "this node has" in detail:
        return (
            f"Cast the input of {op} to a type that {provider} supports, and cast the result back."
        )
    if "in any opset" in detail:
        return f"Replace {op} with ops that {provider} has, or compute it outside the model."
    if cause == Cause.ON_PURPOSE and "option" in detail:
        return f"Remove the {provider} option that keeps {op} on the CPU."
    if cause == Cause.DECLINED:
        return (
            f"Rewrite {op} in a form that {provider} supports. If the model's shapes are dynamic, "
            f"first make them fixed with {FIX_SHAPES}."
        )
    if cause == Cause.NO_KERNEL:
        return (
            f"Export {op} with an older opset or in another type, or try a newer ONNX Runtime. "
            "Record again to see whether that moved it."
        )
    return None


def _for_classical_ops(nodes: pl.DataFrame) -> Remedy:
    classical = nodes.filter(pl.col("op").is_in(ops.CLASSICAL))
    advice = (
        f"Accelerators have no kernels for {op_names(classical)}, or most other ops of "
        "ai.onnx.ml. Run the model on the CPU alone, or do those steps outside it."
    )
    if "ZipMap" in classical["op"]:
        advice += ' In skl2onnx, options={"zipmap": False} removes ZipMap.'
    return Remedy(advice)


def for_fallback(scope: Scope, nodes: pl.DataFrame, provider: str) -> Remedy:
    """`nodes` has the slowest first.

    This never suggests `session.disable_cpu_ep_fallback`, which also refuses shape arithmetic.
    """
    record, name = providers.about(provider), providers.short(provider)
    if len(nodes) and is_int8(nodes) and record.int8_advice:
        return Remedy(record.int8_advice)
    if len(nodes) and nodes["op"][0] in ops.CLASSICAL:
        return _for_classical_ops(nodes)
    slowest = nodes.head(1)
    reason = placement.cpu_reason(scope, slowest["name"][0]) if len(nodes) else None
    if reason and reason.cause == Cause.NO_KERNEL and is_int8(nodes):
        return Remedy(
            f"The model is quantised to int8, with ops that {name} does not have. Run the float "
            f"or fp16 model on {name}, or run this one on the CPU alone."
        )
    if reason is None:
        advice = f"Find out why {name} did not take {op_names(nodes) or 'the nodes'}."
        if len(nodes) and slowest["op"][0] in ops.SHAPE_READERS:
            advice = f"Fixed shapes would remove these nodes: use {FIX_SHAPES}. Or find out why."
        return Remedy(advice, command=record_command(scope, provider))
    return Remedy(
        _for_reason(op_names(slowest), name, reason.cause, reason.detail)
        or f"Export {op_names(slowest)} with an older opset, or try a newer ONNX Runtime. "
        "Record again to see whether that moved it."
    )
