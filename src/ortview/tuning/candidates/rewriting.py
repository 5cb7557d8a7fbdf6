"""Rewrites that keep a model's outputs. Each imports its tools itself, as they take seconds."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ortview.core.trace import Array
from ortview.tuning.candidates.candidate import RewriteInputs
from ortview.tuning.candidates.editing import (
    Constants,
    replace_all,
    use_counts,
    with_opset,
    with_weights_as_initializers,
)

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

# HardSwish came with 14; 17 adds LayerNormalization.
_OPSET_FOR_RULES = 17
# The time that other tools take grows with the square of the number of nodes, so a larger graph
# goes without their slowest step.
_LARGE_GRAPH_NODES = 2000
# A Conv's work and weights grow with the square of the length.
_LONGEST_FRAME = 4096
_CONTRIB_DOMAIN = "com.microsoft"
_ATTRIBUTES_BY_AXIS = {"kernel_shape", "strides", "dilations"}


def _scalar_operation(node: NodeProto | None, constants: Constants) -> tuple[str, float] | None:
    """For a Mul or an Add by a single number, return the other operand and that number."""
    if node is None or node.op_type not in ("Mul", "Add"):
        return None
    for position in (0, 1):
        values = constants.get(node, position)
        if values is not None and values.size == 1 and values.dtype == np.float32:
            return node.input[1 - position], values.item()
    return None


def _is_padded(conv: NodeProto) -> bool:
    return any(
        any(one.ints) if one.name == "pads" else one.s.startswith(b"SAME")
        for one in conv.attribute
        if one.name in ("pads", "auto_pad")
    )


def conv_affine(model: ModelProto, _: RewriteInputs) -> ModelProto:
    """Fold Mul and Add by single numbers into the Conv that they follow or precede."""
    constants, uses = Constants(model), use_counts(model.graph)
    nodes = list(model.graph.node)
    # Only a tensor with a single use can vanish.
    producer = {node.output[0]: node for node in nodes if uses[node.output[0]] == 1}
    consumer = {name: node for node in nodes for name in node.input if uses[name] == 1}
    folded: set[int] = set()
    for conv in (node for node in nodes if node.op_type == "Conv"):
        weight, bias, count = constants.get(conv, 1), constants.get(conv, 2), len(folded)
        if weight is None or weight.dtype != np.float32 or (bias is None and any(conv.input[2:])):
            continue
        weight = weight.astype(float)
        bias = np.zeros(len(weight)) if bias is None else bias.astype(float)
        while found := _scalar_operation(node := producer.get(conv.input[0]), constants):
            # Padding adds zeros, which a folded offset would shift.
            if node is None or id(node) in folded or (node.op_type == "Add" and _is_padded(conv)):
                break
            if node.op_type == "Mul":
                weight = weight * found[1]
            else:
                bias = bias + found[1] * weight.reshape(len(weight), -1).sum(1)
            conv.input[0] = found[0]
            folded.add(id(node))
        while found := _scalar_operation(node := consumer.get(conv.output[0]), constants):
            assert node
            if node.op_type == "Mul":
                weight, bias = weight * found[1], bias * found[1]
            else:
                bias = bias + found[1]
            conv.output[0] = node.output[0]
            folded.add(id(node))
        if len(folded) > count:
            constants.set(conv, 1, weight.astype(np.float32))
            constants.set(conv, 2, bias.astype(np.float32))
    replace_all(model.graph.node, (node for node in nodes if id(node) not in folded))
    constants.finish()
    return model


def hardswish(model: ModelProto, _: RewriteInputs) -> ModelProto:
    import onnx_ir
    from onnxscript import optimizer, rewriter
    from onnxscript.rewriter.rules.common import fuse_hardswish_rules

    graph = onnx_ir.from_proto(with_opset(model, _OPSET_FOR_RULES))
    optimizer.fold_constants(graph)  # the rules look for constants
    if not rewriter.RewriteRuleSet(fuse_hardswish_rules().rules, commute=True).apply_to_model(
        graph
    ):
        return model
    optimizer.remove_unused_nodes(graph)
    rewritten: ModelProto = onnx_ir.to_proto(graph)
    return rewritten


def optimised(model: ModelProto, _: RewriteInputs) -> ModelProto:
    from onnxscript import optimizer

    if len(model.graph.node) <= _LARGE_GRAPH_NODES:
        return optimizer.optimize(model)
    optimizer.fold_constants(model)
    optimizer.remove_unused_nodes(model)
    return model


def transformer_fusions(model: ModelProto, _: RewriteInputs) -> ModelProto:
    from onnxruntime.transformers.fusion_options import FusionOptions
    from onnxruntime.transformers.optimizer import optimize_by_fusion

    kind = "gpt2" if any("past" in value.name for value in model.graph.input) else "bert"
    model, options = with_weights_as_initializers(model), FusionOptions(kind)
    options.enable_shape_inference = len(model.graph.node) <= _LARGE_GRAPH_NODES
    fused: ModelProto = optimize_by_fusion(model, kind, optimization_options=options).model
    if all(opset.domain != _CONTRIB_DOMAIN for opset in fused.opset_import):  # quantising needs it
        fused.opset_import.add(domain=_CONTRIB_DOMAIN, version=1)
    return fused


def _as_conv2d(conv: NodeProto, axis: str) -> list[NodeProto]:
    """Express a 1-D Conv as a 2-D one with a height of one.

    ORT folds the Unsqueeze of the weight.
    """
    from onnx.helper import get_attribute_value, make_node

    attributes = {one.name: get_attribute_value(one) for one in conv.attribute}
    for name in _ATTRIBUTES_BY_AXIS & attributes.keys():
        attributes[name] = [1, *attributes[name]]
    if "pads" in attributes:
        attributes["pads"] = [0, attributes["pads"][0], 0, attributes["pads"][1]]
    output = conv.output[0]
    image, kernel, result = (f"{output}_2d_{part}" for part in ("image", "kernel", "result"))
    return [
        make_node("Unsqueeze", [conv.input[0], axis], [image], f"{conv.name or output}/Unsqueeze"),
        make_node("Unsqueeze", [conv.input[1], axis], [kernel]),
        make_node("Conv", [image, kernel, *conv.input[2:]], [result], conv.name, **attributes),
        make_node("Squeeze", [result, axis], [output], f"{conv.name or output}/Squeeze"),
    ]


def conv1d_as_conv2d(model: ModelProto, _: RewriteInputs) -> ModelProto:
    """ORT's blocked layout, and so its fastest kernels, are for two dimensions only."""
    from onnx import TensorProto, helper

    ranks = {tensor.name: len(tensor.dims) for tensor in model.graph.initializer}

    def is_conv1d(node: NodeProto) -> bool:
        return node.op_type == "Conv" and ranks.get(node.input[1]) == 3

    if not any(map(is_conv1d, model.graph.node)):
        return model
    model = with_opset(model, 13)
    axis = helper.make_tensor("conv2d_axis", TensorProto.INT64, [1], [2])
    nodes: list[NodeProto] = []
    for node in model.graph.node:
        nodes += _as_conv2d(node, axis.name) if is_conv1d(node) else [node]
    replace_all(model.graph.node, nodes)
    model.graph.initializer.append(axis)
    return model


def _fourier_basis(length: int) -> Array:
    """Give Conv weights with two filters for each frequency: its real and its imaginary part."""
    turns = np.outer(np.arange(length // 2 + 1), np.arange(length)) % length / length
    parts = np.stack([np.cos(2 * np.pi * turns), -np.sin(2 * np.pi * turns)], axis=1)
    return parts.reshape(-1, 1, length)


def _as_conv(stft: NodeProto, constants: Constants) -> list[NodeProto]:
    """Express a one-sided STFT with constant sizes as a Conv. Any other is returned as it is."""
    from onnx.helper import make_node

    step, window, length = (constants.get(stft, position) for position in (1, 2, 3))
    size = int(length.item()) if length is not None else 0 if window is None else len(window)
    is_two_sided = any(one.name == "onesided" and not one.i for one in stft.attribute)
    if step is None or not 0 < size <= _LONGEST_FRAME or is_two_sided:
        return [stft]
    output, signal = stft.output[0], stft.input[0]
    basis, kernel, rows, bins, frames = (f"{output}_conv_{n}" for n in range(5))
    nodes = [make_node("CastLike", [constants.add(_fourier_basis(size)), signal], [basis])]
    if any(stft.input[2:3]):
        nodes.append(make_node("Mul", [basis, stft.input[2]], [kernel]))
    inputs = [rows, nodes[-1].output[0]]
    return [
        *nodes,
        make_node("Reshape", [signal, constants.add(np.array([0, 1, -1], np.int64))], [rows]),
        make_node("Conv", inputs, [bins], stft.name, strides=[int(step.item())]),
        make_node("Transpose", [bins], [frames], perm=[0, 2, 1]),
        make_node("Reshape", [frames, constants.add(np.array([0, 0, -1, 2], np.int64))], [output]),
    ]


def stft_as_conv(model: ModelProto, _: RewriteInputs) -> ModelProto:
    constants = Constants(model)
    nodes: list[NodeProto] = []
    for node in list(model.graph.node):
        nodes += _as_conv(node, constants) if node.op_type == "STFT" else [node]
    replace_all(model.graph.node, nodes)
    constants.finish()
    return model


def _swapped(product: NodeProto, weight: str, rank: int) -> list[NodeProto]:
    from onnx.helper import make_node

    output, order = product.output[0], [*range(rank - 2), rank - 1, rank - 2]
    before, after = f"{output}_operand", f"{output}_transposed"
    zero_points = [*product.input[2:], "", ""][1::-1] if any(product.input[2:]) else []
    return [
        make_node("Transpose", [product.input[1]], [before], perm=order),
        make_node(product.op_type, [before, weight, *zero_points], [after], product.name),
        make_node("Transpose", [after], [output], perm=order),
    ]


def weights_second(model: ModelProto, _: RewriteInputs) -> ModelProto:
    """Swap the operands of products whose first is a weight. ORT packs only the second."""
    from onnx import shape_inference

    constants = Constants(model)
    nodes: list[NodeProto] = []
    graph = shape_inference.infer_shapes(model).graph
    ranks = {v.name: len(v.type.tensor_type.shape.dim) for v in (*graph.input, *graph.value_info)}
    for node in list(model.graph.node):
        is_product = node.op_type in ("MatMul", "MatMulInteger") and ranks.get(node.input[1], 0) > 1
        weight = constants.get(node, 0) if is_product and constants.get(node, 1) is None else None
        if weight is not None and weight.ndim == 2:
            nodes += _swapped(node, constants.add(weight.T), ranks[node.input[1]])
        else:
            nodes.append(node)
    replace_all(model.graph.node, nodes)
    constants.finish()
    return model
