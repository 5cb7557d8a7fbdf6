"""Floating-point (or integer) operations of one call: two for each multiply-add.

Only products are counted, as is usual: not a bias, a softmax or a gate.
"""

from collections import Counter
from collections.abc import Callable
from math import prod
from typing import NamedTuple

from ortview.core.metadata import NodeWork
from ortview.core.ort import ops
from ortview.core.shapes import Tensor


class CountedCall(NamedTuple):
    op: str
    inputs: list[Tensor]  # without weights that ORT has packed
    outputs: list[Tensor]
    work: NodeWork  # empty, if there is no model
    is_blocked: bool

    @property
    def weight_dims(self) -> tuple[int, ...]:
        position = 3 if self.op.startswith("QLinear") else 1
        if self.work.weight_dims or position >= len(self.inputs):
            return self.work.weight_dims
        return self.inputs[position].dims


def inner_size(call: CountedCall) -> int | None:
    """K, of a product of matrices."""
    left, result = call.inputs[0].dims, call.outputs[0].dims
    if call.work.attributes.get("K", "").isdigit():
        return int(call.work.attributes["K"])
    if not left:
        return None
    # A fused transpose may also move the batch axes. K is the size that the result has lost.
    lost = Counter(left) - Counter(result[:-1])
    if len(left) == len(result) > 2 and lost.total() == 1 and 1 not in lost:
        return next(iter(lost))
    # A fused transpose swaps the left side's last two axes. M is the one that the result kept.
    is_swapped = len(left) > 1 and len(result) > 1 and left[-2] != result[-2] == left[-1]
    is_by_a_vector = len(call.weight_dims) == 1 and len(result) < len(left)
    return left[-2] if is_swapped and not is_by_a_vector else left[-1]


def _matmul(call: CountedCall) -> int | None:
    inner = inner_size(call)
    return None if inner is None else 2 * call.outputs[0].elements * inner


def _conv(call: CountedCall) -> int | None:
    weight, output = call.weight_dims, call.outputs[0]
    if len(weight) < 3 or len(weight) != len(output.dims):
        return None
    results = output.elements
    # A blocked layout pads the channels, so they are counted from the weight.
    if call.is_blocked and output.dims[1] > weight[0]:
        results = results // output.dims[1] * weight[0]
    return 2 * results * prod(weight[1:])


def _conv_transpose(call: CountedCall) -> int | None:
    weight = call.weight_dims
    return 2 * call.inputs[0].elements * prod(weight[1:]) if len(weight) >= 3 else None


def _einsum(call: CountedCall) -> int | None:
    """Count the FLOPs of an Einsum of two tensors, which goes over every index once."""
    terms = call.work.attributes.get("equation", "").replace(" ", "").partition("->")[0].split(",")
    if len(terms) != 2 or len(call.inputs) != 2:
        return None
    sizes: dict[str | int, int] = {}
    for term, tensor in zip(terms, call.inputs, strict=True):
        before, _, after = term.partition("...")
        # What an ellipsis stands for is numbered from its end, as broadcasting has it.
        unnamed = range(len(before) + len(after) - len(tensor.dims), 0)
        indices: list[str | int] = [*before, *unnamed, *after]
        for index, size in zip(indices, tensor.dims, strict=False):
            sizes[index] = max(size, sizes.get(index, 0))
    return 2 * prod(sizes.values())


def _stft(call: CountedCall) -> int | None:
    """Count it as the dense product that it equals. A fast transform needs fewer."""
    result = call.outputs[0]
    return 4 * result.elements * max(result.dims[2] - 1, 1) if len(result.dims) == 4 else None


def _recurrent(gates: int) -> Callable[[CountedCall], int | None]:
    def count(call: CountedCall) -> int | None:
        x, y = call.inputs[0].dims, call.outputs[0].dims
        if len(x) != 3 or len(y) not in (3, 4):
            return None
        hidden, tokens = y[-1], x[0] * x[1]
        # Y has a vector for each token and direction. The last state has one for each direction.
        directions = call.outputs[0].elements // max(tokens * hidden, 1) if len(y) == 4 else y[0]
        return 2 * tokens * directions * gates * hidden * (x[2] + hidden)

    return count


def _keys(call: CountedCall) -> int | None:
    """Count the keys that each query meets: the new ones, and those in a cache."""
    query = call.inputs[0].dims
    caches = [tensor.dims for tensor in call.outputs[1:] if len(tensor.dims) in (4, 5)]
    if caches:
        return caches[0][-2]
    key = call.inputs[1].dims if len(call.inputs) > 1 else ()
    if len(key) == len(query) == 4 or (len(key) == 4 and call.op == "MultiHeadAttention"):
        return key[2]
    return key[1] if len(key) == 3 and call.inputs[1].dtype == call.inputs[0].dtype else query[1]


def _attention(call: CountedCall) -> int | None:
    """Scores and their product with the values. A causal mask is not taken off."""
    query, output = call.inputs[0], call.outputs[0]
    if len(query.dims) < 3 or len(output.dims) < 3:
        return None
    products = 4 * output.elements * (_keys(call) or 0)
    # ORT's own Attention, unlike ONNX's, also projects its input to queries, keys and values.
    projects = call.op in ("Attention", "QAttention") and (
        len(call.inputs) < 3 or len(call.inputs[1].dims) < 3
    )
    if not projects:
        return products
    columns = call.work.weight_dims[1] if len(call.work.weight_dims) == 2 else 3 * output.dims[-1]
    return products + 2 * query.elements * columns


_BY_FAMILY: dict[str, Callable[[CountedCall], int | None]] = {
    "MatMul": _matmul,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "Attention": _attention,
    "Einsum": _einsum,
    "LSTM": _recurrent(4),
    "DynamicQuantizeLSTM": _recurrent(4),
    "GRU": _recurrent(3),
    "RNN": _recurrent(1),
    "STFT": _stft,
}


def is_counted(op: str) -> bool:
    return ops.family(op) in _BY_FAMILY


def flops(call: CountedCall) -> int | None:
    if not call.inputs or not call.outputs or not is_counted(call.op):
        return None
    return _BY_FAMILY[ops.family(call.op)](call)
