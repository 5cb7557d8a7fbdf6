"""A model so plain that any working provider takes it."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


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
