"""Rewrites that trade accuracy for speed, and rewrites of models that are already quantised."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ortview.core.errors import OrtviewError
from ortview.tuning.candidates.candidate import RewriteInputs
from ortview.tuning.candidates.editing import (
    Constants,
    every_node,
    with_opset,
    with_weights_as_initializers,
)

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

# Not Conv: its dynamic form, ConvInteger, is slower than floats.
_DYNAMIC_OPS = ["MatMul", "Attention", "LSTM"]
_INT4_BLOCK = 32
_CONVERSIONS = ("QuantizeLinear", "DequantizeLinear")
# These take signed weights, and a zero point for them, at these positions.
_WEIGHTED_OPS, _WEIGHT_POSITIONS = ("QLinearConv", "QLinearMatMul", "QGemm"), (3, 5)
# These only move or select values, so it does not matter what the values stand for.
_MOVING_OPS = (
    *("Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Slice", "Split"),
    *("Concat", "Gather", "Pad", "MaxPool", "Resize", "Expand", "Tile", "Shape"),
)
_INT8_ARITHMETIC = 4
_16_TO_8_BITS = 257  # 65,535 / 255


def through_files(model: ModelProto, quantise: Callable[..., Any], **options: Any) -> ModelProto:
    from ortview.reader.model.load import read_model, write_model

    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "before.onnx"), Path(folder, "after.onnx")
        write_model(with_weights_as_initializers(model), before)
        quantise(before, after, use_external_data_format=True, **options)
        return read_model(after)


def dynamic_int8(model: ModelProto, _: RewriteInputs, **options: bool) -> ModelProto:
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic

    # Shape inference stops at ORT's fused ops, and the types after them would be unknown.
    extra = {"DefaultTensorType": TensorProto.FLOAT}
    # The quantiser would take ONNX's own Attention, which has no weights, for that of ORT.
    has_plain = any(n.op_type == "Attention" and not n.domain for n in every_node(model.graph))
    chosen = [op for op in _DYNAMIC_OPS if op != "Attention" or not has_plain]
    return through_files(
        model, quantize_dynamic, op_types_to_quantize=chosen, extra_options=extra, **options
    )


def static_int8(model: ModelProto, inputs: RewriteInputs) -> ModelProto:
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    batches = iter(inputs.calibration_sets)

    class Reader(CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Any] | None:
            return next(batches, None)

    return through_files(
        with_opset(model, 13),  # for a scale on each channel
        quantize_static,
        calibration_data_reader=Reader(),
        activation_type=QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,  # without VNNI, full-range weights overflow
    )


def int4_weights(model: ModelProto, _: RewriteInputs, accuracy_level: int | None) -> ModelProto:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
    from onnxruntime.quantization.onnx_model import ONNXModel

    plain = ONNXModel(with_weights_as_initializers(model))
    plain.replace_gemm_with_matmul()
    quantiser = MatMulNBitsQuantizer(
        plain.model, block_size=_INT4_BLOCK, is_symmetric=True, accuracy_level=accuracy_level
    )
    quantiser.process()
    quantised: ModelProto = quantiser.model.model
    return quantised


def fp16(model: ModelProto, _: RewriteInputs) -> ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    converted = OnnxModel(convert_float_to_float16(model, keep_io_types=True))
    converted.topological_sort()  # the converter puts its Cast nodes last
    in_order: ModelProto = converted.model
    return in_order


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


def _converts_activations(node: NodeProto, constants: Constants) -> bool:
    return node.op_type in _CONVERSIONS and constants.get(node, 0) is None


def unsigned_activations(model: ModelProto, _: RewriteInputs) -> ModelProto:
    """Add 128 to each int8 activation and to its zero point, which keeps what it stands for."""
    constants, unsigned = Constants(model), set[str]()
    for node in model.graph.node:
        zero = constants.get(node, 2) if node.op_type == "QuantizeLinear" else None
        begins = zero is not None and zero.dtype == np.int8 and constants.get(node, 0) is None
        if not begins and unsigned.isdisjoint(node.input):
            continue
        is_quantised = node.op_type.startswith("QLinear") or node.op_type in _WEIGHTED_OPS
        if not is_quantised and node.op_type not in (*_CONVERSIONS, *_MOVING_OPS):
            raise OrtviewError(f"a {node.op_type} computes with the int8 values")
        if node.op_type in ("Pad", "DequantizeLinear") and not any(node.input[2:3]):
            constants.set(node, 2, np.int8(0))  # the default, which must move too
        has_weights = node.op_type in _WEIGHTED_OPS and constants.get(node, 3) is not None
        for position in range(len(node.input)):
            values = constants.get(node, position)
            is_weight = has_weights and position in _WEIGHT_POSITIONS
            if values is not None and values.dtype == np.int8 and not is_weight:
                constants.set(node, position, (values.astype(np.int16) + 128).astype(np.uint8))
        is_float = node.op_type == "QGemm" and not any(node.input[7:8])
        if node.op_type not in ("DequantizeLinear", "Shape") and not is_float:
            unsigned.update(node.output)
    constants.finish()
    return model


def eight_bit_activations(model: ModelProto, _: RewriteInputs) -> ModelProto:
    """Give activations 8 bits. Each keeps its range, in coarser steps."""
    constants, coarser = Constants(model), set()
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
