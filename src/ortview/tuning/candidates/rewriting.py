"""Rewrites that keep a model's outputs. Each imports its tools itself, as they take seconds."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ortview.tuning.candidates.candidate import RewriteInputs
from ortview.tuning.candidates.editing import Constants, replace_all, use_counts, with_opset

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

# HardSwish came with 14; 17 adds LayerNormalization.
_OPSET_FOR_RULES = 17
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

    return optimizer.optimize(model)


def transformer_fusions(model: ModelProto, _: RewriteInputs) -> ModelProto:
    from onnxruntime.transformers.optimizer import optimize_by_fusion

    is_decoder = any("past" in value.name for value in model.graph.input)
    fused: ModelProto = optimize_by_fusion(model, "gpt2" if is_decoder else "bert").model
    return fused


def _as_conv2d(conv: NodeProto, axis: str) -> list[NodeProto]:
    """With a height of one. ORT folds the Unsqueeze of the weight."""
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
