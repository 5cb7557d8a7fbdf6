"""Small models that test a provider, or ask as much of one part of the machine as it can give."""

from typing import NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper


class Probe(NamedTuple):
    model: bytes
    feeds: dict[str, np.ndarray]
    amount: int  # FLOPs or bytes, in a run


def _filled(name: str, shape: tuple[int, ...], value: np.generic) -> list[NodeProto]:
    """ORT folds this into a weight, and so the model itself stays tiny."""
    dims = numpy_helper.from_array(np.array(shape, np.int64))
    fill = numpy_helper.from_array(np.array([value]))
    return [
        helper.make_node("Constant", [], [f"{name}_shape"], value=dims),
        helper.make_node("ConstantOfShape", [f"{name}_shape"], [name], value=fill),
    ]


def _probe(nodes: list[NodeProto], x: np.ndarray, amount: int) -> Probe:
    dtype = helper.np_dtype_to_tensor_dtype(x.dtype)
    inputs = [helper.make_tensor_value_info("x0", dtype, x.shape)]
    outputs = [helper.make_empty_tensor_value_info(nodes[-1].output[0])]
    graph = helper.make_graph(nodes, "probe", inputs, outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return Probe(model.SerializeToString(), {"x0": x}, amount)


def _chain(op: str, length: int) -> list[NodeProto]:
    return [helper.make_node(op, [f"x{n}", "w"], [f"x{n + 1}"]) for n in range(length)]


def products(side: int, length: int, dtype: type[np.floating]) -> Probe:
    nodes = _filled("w", (side, side), dtype(1 / side)) + _chain("MatMul", length)
    return _probe(nodes, np.ones((side, side), dtype), 2 * side**3 * length)


def integer_product(side: int) -> Probe:
    """Long in K, so that writing the wide result counts for little."""
    nodes = _filled("w", (4 * side, side), np.int8(1)) + _chain("MatMulInteger", 1)
    return _probe(nodes, np.ones((side, 4 * side), np.uint8), 8 * side**3)


def sums(elements: int, length: int) -> Probe:
    """Build a model of sums, each of which reads two tensors and writes a third."""
    nodes = _filled("w", (elements,), np.float32(1)) + _chain("Add", length)
    return _probe(nodes, np.ones(elements, np.float32), 3 * 4 * elements * length)


def one_row(side: int, length: int) -> Probe:
    """Build a model of products that read each weight once and use it once."""
    nodes = _filled("w", (side, side), np.float32(1 / side)) + _chain("MatMul", length)
    return _probe(nodes, np.ones((1, side), np.float32), 4 * side * side * length)


def tiny_model() -> bytes:
    weight = numpy_helper.from_array(np.full((8, 3, 3, 3), 0.1, np.float32), "weight")
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["image", "weight"], ["features"], "conv"),
            helper.make_node("Relu", ["features"], ["result"], "relu"),
        ],
        "tiny",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 32, 32])],
        [helper.make_tensor_value_info("result", TensorProto.FLOAT, [1, 8, 30, 30])],
        [weight],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    return bytes(model.SerializeToString())
