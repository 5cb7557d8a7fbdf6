"""Rewrites that trade accuracy for speed, with ORT's own tools."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ortview.tuning.candidates.candidate import RewriteInputs
from ortview.tuning.candidates.editing import every_node, with_opset, with_weights_as_initializers

if TYPE_CHECKING:
    from onnx import ModelProto

# Not Conv: its dynamic form, ConvInteger, is slower than floats.
_DYNAMIC_OPS = ["MatMul", "Attention", "LSTM"]
_INT4_BLOCK = 32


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
