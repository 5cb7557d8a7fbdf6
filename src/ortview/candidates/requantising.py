"""Rewrites for models that are already quantised."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ortview.candidates.candidate import RewriteInputs
from ortview.core.trace import Array

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

_CONVERSIONS = ("QuantizeLinear", "DequantizeLinear")
# These take signed weights, and a zero point for them, at these positions.
_WEIGHTED_OPS, _WEIGHT_POSITIONS = ("QLinearConv", "QLinearMatMul", "QGemm"), (3, 5)
_INT8_ARITHMETIC = 4
_16_TO_8_BITS = 257  # 65,535 / 255


class _Constants:
    """A model's initializers. Several nodes may share one, so a change makes a copy."""

    def __init__(self, model: ModelProto) -> None:
        self._graph = model.graph
        self._by_name = {tensor.name: tensor for tensor in model.graph.initializer}

    def get(self, node: NodeProto, position: int) -> Array | None:
        from onnx import numpy_helper

        if position >= len(node.input) or node.input[position] not in self._by_name:
            return None
        values: Array = numpy_helper.to_array(self._by_name[node.input[position]])
        return values

    def set(self, node: NodeProto, position: int, values: Array) -> None:
        from onnx import numpy_helper

        name = f"{node.input[position]}_requantised"
        if name not in self._by_name:
            self._graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
            self._by_name[name] = self._graph.initializer[-1]
        node.input[position] = name

    def finish(self) -> None:
        """Drop the types that no longer hold, and the constants that were replaced."""
        del self._graph.value_info[:]
        used = {name for node in self._graph.node for name in node.input}
        for name, tensor in self._by_name.items():
            if name not in used and f"{name}_requantised" in self._by_name:
                self._graph.initializer.remove(tensor)


def set_accuracy_level(model: ModelProto) -> bool:
    """Returns whether any node changed."""
    from onnx.helper import make_attribute

    has_changed = False
    for node in (node for node in model.graph.node if node.op_type == "MatMulNBits"):
        levels = [attribute for attribute in node.attribute if attribute.name == "accuracy_level"]
        if not levels:
            node.attribute.append(make_attribute("accuracy_level", _INT8_ARITHMETIC))
        elif levels[0].i != _INT8_ARITHMETIC:
            levels[0].i = _INT8_ARITHMETIC
        else:
            continue
        has_changed = True
    return has_changed


def int8_arithmetic(model: ModelProto, _: RewriteInputs) -> ModelProto:
    set_accuracy_level(model)
    return model


def copy_with_int8_arithmetic(folder: Path, file_name: str, copy: Path) -> bool:
    """Copy a model's whole folder with that change, unless it changes nothing."""
    import onnx

    model = onnx.load(folder / file_name, load_external_data=False)
    if not set_accuracy_level(model):
        return False
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns(Path(file_name).name))
    (copy / file_name).write_bytes(model.SerializeToString())
    return True


def _converts_activations(node: NodeProto, constants: _Constants) -> bool:
    return node.op_type in _CONVERSIONS and constants.get(node, 0) is None


def unsigned_activations(model: ModelProto, _: RewriteInputs) -> ModelProto:
    """Adding 128 to a value and to its zero point leaves the number that it stands for."""
    constants = _Constants(model)
    for node in model.graph.node:
        is_quantised = node.op_type.startswith("QLinear") or node.op_type in _WEIGHTED_OPS
        if not is_quantised and not _converts_activations(node, constants):
            continue
        has_weights = node.op_type in _WEIGHTED_OPS and constants.get(node, 3) is not None
        for position in range(len(node.input)):
            if has_weights and position in _WEIGHT_POSITIONS:
                continue
            values = constants.get(node, position)
            if values is not None and values.dtype == np.int8:
                constants.set(node, position, (values.astype(np.int16) + 128).astype(np.uint8))
    constants.finish()
    return model


def eight_bit_activations(model: ModelProto, _: RewriteInputs) -> ModelProto:
    """Each activation keeps its range, in coarser steps."""
    constants, coarser = _Constants(model), set()
    for node in model.graph.node:
        scale, zero = constants.get(node, 1), constants.get(node, 2)
        if not _converts_activations(node, constants) or scale is None or zero is None:
            continue
        if zero.dtype in (np.uint16, np.int16):
            from_lowest = zero.astype(np.int32) - np.iinfo(zero.dtype).min
            constants.set(node, 1, (scale * _16_TO_8_BITS).astype(scale.dtype))
            constants.set(node, 2, np.round(from_lowest / _16_TO_8_BITS).astype(np.uint8))
            coarser.add(node.output[0])
    # A fused kernel assumes that a bias has the product of the input's and the weights' scales.
    biases = {
        node.input[2]
        for node in model.graph.node
        if node.op_type in ("Conv", "Gemm") and len(node.input) > 2 and node.input[0] in coarser
    }
    for node in model.graph.node:
        values, scale = constants.get(node, 0), constants.get(node, 1)
        is_bias = node.op_type == "DequantizeLinear" and node.output[0] in biases
        if is_bias and values is not None and scale is not None:
            constants.set(node, 0, np.round(values / _16_TO_8_BITS).astype(values.dtype))
            constants.set(node, 1, (scale * _16_TO_8_BITS).astype(scale.dtype))
    constants.finish()
    return model
