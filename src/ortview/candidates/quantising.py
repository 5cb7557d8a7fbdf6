"""Rewrites that trade accuracy for speed, with ORT's own tools."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ortview.candidates.candidate import RewriteInputs
from ortview.candidates.rewriting import with_opset

if TYPE_CHECKING:
    from onnx import ModelProto

# Not Conv: its dynamic form, ConvInteger, is slower than floats.
_DYNAMIC_OPS = ["MatMul", "Attention", "LSTM"]
_INT4_BLOCK = 32


def with_weights_as_initializers(model: ModelProto) -> ModelProto:
    """The quantisers overlook weights in Constant nodes, where Paddle puts them."""
    kept = []
    for node in model.graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            model.graph.initializer.append(node.attribute[0].t)
            model.graph.initializer[-1].name = node.output[0]
        else:
            kept.append(node)
    del model.graph.node[:]
    model.graph.node.extend(kept)
    model.ir_version = max(model.ir_version, 4)
    return model


def through_files(model: ModelProto, quantise: Callable[..., Any], **options: Any) -> ModelProto:
    from ortview.model.files import read_model, write_model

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
    return through_files(
        model, quantize_dynamic, op_types_to_quantize=_DYNAMIC_OPS, extra_options=extra, **options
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
