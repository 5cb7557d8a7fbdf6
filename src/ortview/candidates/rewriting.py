"""Rewrites that keep a model's outputs. Each imports its tools itself, as they take seconds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ortview.candidates.candidate import RewriteInputs

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

# HardSwish came with 14; 17 adds LayerNormalization.
_OPSET_FOR_RULES = 17
_ATTRIBUTES_BY_AXIS = {"kernel_shape", "strides", "dilations"}


def opset(model: ModelProto) -> int:
    return max(
        (one.version for one in model.opset_import if one.domain in ("", "ai.onnx")), default=0
    )


def with_opset(model: ModelProto, least: int) -> ModelProto:
    import onnx

    if opset(model) >= least:
        return model
    converted: ModelProto = onnx.version_converter.convert_version(model, least)
    needed = onnx.helper.find_min_ir_version_for(converted.opset_import, ignore_unknown=True)
    converted.ir_version = max(converted.ir_version, needed)
    # An old model lists its weights as inputs, which in a newer one makes them variable.
    return constant_weights(converted, RewriteInputs()) if model.ir_version < 4 else converted


def constant_weights(model: ModelProto, inputs: RewriteInputs) -> ModelProto:
    """An input with a default value stays an input if it is known to be fed."""
    weights = {tensor.name for tensor in model.graph.initializer} - inputs.fed_names
    kept = [value for value in model.graph.input if value.name not in weights]
    del model.graph.input[:]
    model.graph.input.extend(kept)
    return model


def _with_rules(model: ModelProto, rules: Sequence[Any]) -> ModelProto:
    import onnx_ir
    from onnxscript import optimizer, rewriter

    graph = onnx_ir.from_proto(with_opset(model, _OPSET_FOR_RULES))
    optimizer.fold_constants(graph)  # the rules look for constants
    if not rewriter.RewriteRuleSet(rules, commute=True).apply_to_model(graph):
        return model
    optimizer.remove_unused_nodes(graph)
    rewritten: ModelProto = onnx_ir.to_proto(graph)
    return rewritten


def conv_affine(model: ModelProto, _: RewriteInputs) -> ModelProto:
    from onnxscript.rewriter.rules import common

    return _with_rules(model, [common.conv_affine_fusion_rule, common.affine_conv_fusion_rule])


def hardswish(model: ModelProto, _: RewriteInputs) -> ModelProto:
    from onnxscript.rewriter.rules import common

    return _with_rules(model, common.fuse_hardswish_rules().rules)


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
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    model.graph.initializer.append(axis)
    return model
