"""Dynamic int8 that keeps the matrix products which cause most of its error in float."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ortview.core import units
from ortview.core.worker import Progress
from ortview.recording.model.session_process import Model
from ortview.tuning.candidates import reach
from ortview.tuning.candidates.candidate import Candidate, Family, RewriteInputs
from ortview.tuning.candidates.editing import (
    read_for_editing,
    replace_all,
    with_weights_as_initializers,
)
from ortview.tuning.candidates.quantising import through_files

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto, TensorProto

# An input with one flag for each product: whether to compute it in int8.
SWITCHES = "ortview_use_int8"
_LARGEST_7_BIT = 64
# The nodes are chosen on a few input sets, and the error on others is often somewhat larger.
_MARGINS = (0.85, 0.6, 0.35)

ErrorWith = Callable[[Collection[str]], float]  # given the products that are in int8


def _prepared(model: ModelProto) -> ModelProto:
    """Rewrite every product as a MatMul that has a name."""
    from onnxruntime.quantization.onnx_model import ONNXModel

    plain = ONNXModel(with_weights_as_initializers(model))
    plain.replace_gemm_with_matmul()
    for node in plain.model.graph.node:
        if node.op_type == "MatMul" and not node.name:
            node.name = node.output[0]
    prepared: ModelProto = plain.model
    return prepared


def int8_except(model: ModelProto, _: RewriteInputs, in_float: Collection[str]) -> ModelProto:
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic

    return through_files(
        _prepared(model),
        quantize_dynamic,
        op_types_to_quantize=["MatMul"],
        nodes_to_exclude=list(in_float),
        per_channel=True,
        reduce_range=True,
        extra_options={"DefaultTensorType": TensorProto.FLOAT},
    )


def _switched(
    product: NodeProto, weight: TensorProto, number: int
) -> tuple[list[NodeProto], list[TensorProto]]:
    """Return an If that computes the product either in float or in int8, and its new constants."""
    from onnx import TensorProto, helper, numpy_helper

    values, name = numpy_helper.to_array(weight), f"ortview_{number}"
    scale = np.maximum(np.abs(values).max(axis=0), 1e-12) / _LARGEST_7_BIT
    constants = [
        numpy_helper.from_array(np.round(values / scale).astype(np.int8), f"{name}_weight"),
        numpy_helper.from_array(scale.astype(np.float32), f"{name}_scale"),
        numpy_helper.from_array(np.array(number, np.int64), f"{name}_number"),
    ]
    branches = {}
    for branch, op, domain, inputs in (
        ("else_branch", "MatMul", "", [weight.name]),
        ("then_branch", "DynamicQuantizeMatMul", "com.microsoft", [c.name for c in constants[:2]]),
    ):
        result = helper.make_tensor_value_info(f"{name}_{branch}", TensorProto.FLOAT, None)
        node = helper.make_node(op, [product.input[0], *inputs], [result.name], domain=domain)
        branches[branch] = helper.make_graph([node], result.name, [], [result])
    flag = helper.make_node("Gather", [SWITCHES, constants[2].name], [f"{name}_flag"])
    choice = helper.make_node("If", flag.output, product.output)
    choice.attribute.extend(helper.make_attribute(*branch) for branch in branches.items())
    return [flag, choice], constants


def write_switchable(source: Model, path: Path) -> dict[str, int]:
    """Write a model with `SWITCHES`, so that one session can try any mixture.

    Returns the number of weights of each product, by name, in the order of the switches.
    """
    from onnx import TensorProto, helper

    from ortview.reader.model.load import write_model

    model = _prepared(read_for_editing(source))
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    nodes: list[NodeProto] = []
    sizes: dict[str, int] = {}
    for node in model.graph.node:
        weight = weights.get(node.input[1]) if node.op_type == "MatMul" else None
        if weight is None or len(weight.dims) != 2 or weight.data_type != TensorProto.FLOAT:
            nodes.append(node)
            continue
        replacement, constants = _switched(node, weight, len(sizes))
        nodes += replacement
        model.graph.initializer.extend(constants)
        sizes[node.name] = weight.dims[0] * weight.dims[1]
    replace_all(model.graph.node, nodes)
    model.graph.input.append(
        helper.make_tensor_value_info(SWITCHES, TensorProto.BOOL, [len(sizes)])
    )
    if all(opset.domain != "com.microsoft" for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    write_model(model, path)
    return sizes


class Mixture(NamedTuple):
    in_float: dict[str, float]  # by name: the error when only that product is in int8
    products: int


def mixtures(
    sizes: Mapping[str, int], error_with: ErrorWith, max_error: float, progress: Progress
) -> list[Mixture]:
    """List the mixtures that should meet the limit, with ever more margin and fewer int8
    products.
    """
    errors = {}
    for number, name in enumerate(sizes, 1):
        progress(f"measuring each product's int8 error ({number} of {len(sizes)})")
        errors[name] = error_with([name])
    # Keeping a product in float costs time in proportion to its size.
    order = sorted(sizes, key=lambda name: errors[name] / sizes[name], reverse=True)
    progress("choosing the products to keep in float")

    def is_within(limit: float, kept: int) -> bool:
        return error_with(order[kept:]) <= limit

    counts = {
        bisect_left(range(len(order)), True, lo=1, key=partial(is_within, margin * max_error))
        for margin in _MARGINS
    }
    return [
        Mixture({name: errors[name] for name in order[:kept]}, len(order))
        for kept in sorted(counts)
        if kept < len(order)
    ]


def candidate(mixture: Mixture) -> Candidate:
    kept = len(mixture.in_float)
    return Candidate(
        f"int8-mixed-{kept}",
        Family.LOSSY,
        f"dynamic int8 with {kept} of {units.count(mixture.products, 'MatMul')} kept in float",
        reach.weights,
        rewrite=partial(int8_except, in_float=list(mixture.in_float)),
        group="int8",
        slot="precision",
        is_calibrated=True,
        sensitive_nodes=mixture.in_float,
    )
