"""Classes of operator that several analyses must agree on."""

COPY_TO_HOST = "MemcpyToHost"
COPY_FROM_HOST = "MemcpyFromHost"
COPIES = (COPY_TO_HOST, COPY_FROM_HOST)
CONTROL_FLOW = ("If", "Loop", "Scan")
SHAPE_READERS = ("Shape", "Size")
CONVERSIONS = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
LAYOUT = ("Transpose", "ReorderInput", "ReorderOutput")

# With equal shapes, these still take longer for some values than for others.
VALUE_DEPENDENT = (
    *CONTROL_FLOW,
    *("SequenceMap", "NonMaxSuppression", "BeamSearch", "WhisperBeamSearch", "GreedySearch"),
    "Sampling",
)
# ORT lists only tensors among a call's outputs, so these may succeed and list none.
MAY_GIVE_NO_TENSOR = (
    r"^(If|Loop|Identity|ZipMap|SplitToSequence|Optional|OptionalGetElement"
    r"|Sequence(Construct|Empty|Erase|Insert|Map))$"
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
