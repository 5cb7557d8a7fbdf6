"""Classes of operator, and which of them ORT's optimiser folds into which."""

import re
from enum import StrEnum
from functools import cache
from typing import NamedTuple

COPY_TO_HOST = "MemcpyToHost"
COPY_FROM_HOST = "MemcpyFromHost"
COPIES = (COPY_TO_HOST, COPY_FROM_HOST)
OPENED_PARTITION = "partition overhead"  # its self time is what its layers leave
CONTROL_FLOW = ("If", "Loop", "Scan")
SHAPE_READERS = ("Shape", "Size")
CONVERSIONS = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
LAYOUT = ("Transpose", "ReorderInput", "ReorderOutput")
# The domain ai.onnx.ml, for which only the CPU has kernels.
CLASSICAL = (
    *("ArrayFeatureExtractor", "Binarizer", "CastMap", "CategoryMapper", "DictVectorizer"),
    *("FeatureVectorizer", "Imputer", "LabelEncoder", "LinearClassifier", "LinearRegressor"),
    *("Normalizer", "OneHotEncoder", "SVMClassifier", "SVMRegressor", "Scaler", "TreeEnsemble"),
    *("TreeEnsembleClassifier", "TreeEnsembleRegressor", "ZipMap"),
)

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
    ("FullyConnected", "MatMul"),
    ("Convert", "Cast"),
    ("MVN", "LayerNormalization"),
    ("Gemm", "MatMul"),
    ("ConvTranspose", "ConvTranspose"),
    ("Conv", "Conv"),
    ("Gelu", "Gelu"),
    ("LayerNorm", "LayerNormalization"),
    ("Attention", "Attention"),
    ("Upsample", "Resize"),  # the blocked layout's form of it
)
# What a convolution or a product can take over from the nodes after it.
ABSORBED_OPS = {
    *("Add", "Sub", "Mul", "Div", "BatchNormalization"),
    *("Relu", "LeakyRelu", "Clip", "Tanh", "Sigmoid", "HardSigmoid", "HardSwish"),
}
_RESHAPING = {"Reshape", "Transpose", "Shape", "Gather", "Unsqueeze", "Concat", "Split", "Cast"}


def family(op: str) -> str:
    """Return one name for an operator and its fused and quantised forms."""
    for part, name in _FAMILY_BY_PART:
        if part in op:
            return name
    return op.removeprefix("QLinear").removeprefix("Nhwc")


class Category(StrEnum):
    """Kinds of work, few enough to have a colour each."""

    # No label is the name of an op, whose share would differ from its category's.
    MATMUL = "matrix products"
    CONV = "convolutions"
    ATTENTION = "attention ops"
    NORM = "normalisation"
    ELEMENTWISE = "elementwise ops"
    REDUCE = "reductions"
    MOVE = "data movement"
    CONVERT = "type conversions"
    OTHER = "other"
    PARTITION = "partition overhead"


_CATEGORY_PATTERNS = {
    Category.PARTITION: re.escape(OPENED_PARTITION),
    Category.ATTENTION: "Attention|Softmax|Rotary",
    Category.CONVERT: "^(Cast|Convert|(Dynamic|De)?[Qq]uantizeLinear)",
    Category.MATMUL: "MatMul|Gemm|Einsum|FullyConnected|LSTM|GRU|RNN",
    Category.CONV: "Conv",
    Category.NORM: "Norm|MVN|LRN",
    Category.REDUCE: "Pool|^Reduce|^Arg|TopK|CumSum",
    Category.MOVE: "Memcpy|Reorder|Reformat|Transpose|Reshape|Concat|Split|Slice|Gather|Scatter|Pad"
    "|Expand|Tile|[Ss]queeze|Flatten|Identity|Shape|Resize|Upsample|ToSpace|ToDepth|Range",
    Category.ELEMENTWISE: "Add|Sub$|Mul|Div|Pow|Sqrt|Exp|Log|Erf|Neg|Abs|Sin|Cos|Tanh|Sigmoid"
    "|[Ee]lu|Clip|Swish|Mish|Softplus|Where|Equal|Less|Greater|^(Not|And|Or|Min|Max|Sum)$"
    "|Ceil|Floor|Reciprocal|Eltwise|PointWise|Activation",
}


@cache
def category(op: str) -> Category:
    for found, pattern in _CATEGORY_PATTERNS.items():
        if re.search(pattern, op):
            return found
    return Category.OTHER


class Fusion(NamedTuple):
    key_ops: tuple[str, ...]  # one of these occurs once in each instance, and seldom elsewhere
    ops: set[str]
    most_nodes: int


# The fusions that keep nothing of their nodes' names, by the family of the fused op.
NAMELESS = {
    "Gelu": Fusion(("Gelu", "Erf", "Tanh"), {"Add", "Mul", "Div", "Pow"}, 8),
    "LayerNormalization": Fusion(
        ("LayerNormalization", "Sqrt"), {"Add", "Sub", "Mul", "Div", "Pow", "ReduceMean"}, 10
    ),
    "Attention": Fusion(
        ("Attention", "Softmax"), {"MatMul", "Add", "Mul", "Div", "Where", *_RESHAPING}, 60
    ),
}
