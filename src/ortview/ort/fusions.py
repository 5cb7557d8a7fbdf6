"""Which of a model's ops ORT's optimiser folds into which."""

from typing import NamedTuple

# What a convolution or a product can take over from the nodes after it.
ABSORBED_OPS = {
    *("Add", "Sub", "Mul", "Div", "BatchNormalization"),
    *("Relu", "LeakyRelu", "Clip", "Tanh", "Sigmoid", "HardSigmoid", "HardSwish"),
}
_RESHAPING = {"Reshape", "Transpose", "Shape", "Gather", "Unsqueeze", "Concat", "Split", "Cast"}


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
