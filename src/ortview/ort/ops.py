"""Classes of operator that several analyses must agree on."""

COPY_TO_HOST = "MemcpyToHost"
COPY_FROM_HOST = "MemcpyFromHost"
COPIES = (COPY_TO_HOST, COPY_FROM_HOST)
CONTROL_FLOW = ("If", "Loop", "Scan")
SHAPE_READERS = ("Shape", "Size")
CONVERSIONS = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
LAYOUT = ("Transpose", "ReorderInput", "ReorderOutput")
INSERTED_CAST = r"^Inserted(PrecisionFree)?Cast_"

# The `op_name` that a compiling provider gives to a whole partition.
PARTITION_PATTERN = (
    r"^(OpenVINO-EP-subgraph|TRTKernel|MGXKernel|DmlFusedNode|QNN_|MkldnnCustomOp|DnnlCustomOp)"
    r"|\d{10,}"
)

_FAMILY_BY_PART = (
    ("MatMul", "MatMul"),
    ("Gemm", "MatMul"),
    ("ConvTranspose", "ConvTranspose"),
    ("Conv", "Conv"),
    ("Gelu", "Gelu"),
    ("LayerNorm", "LayerNormalization"),
    ("Attention", "Attention"),
)


def family(op: str) -> str:
    """One name for an operator and its fused and quantised forms."""
    for part, name in _FAMILY_BY_PART:
        if part in op:
            return name
    return op.removeprefix("QLinear").removeprefix("Nhwc")
