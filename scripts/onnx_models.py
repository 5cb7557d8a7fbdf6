"""Small ONNX models, for the samples and the tests."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, shape_inference

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


class Builder:
    def __init__(self, prefix=""):
        self.nodes, self.weights, self.inputs = [], [], []
        self._prefix, self._rng = prefix, np.random.default_rng(0)

    def input(self, name, shape, dtype=FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def constant(self, values):
        name = f"{self._prefix}weight{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def weight(self, *shape, dtype=np.float32):
        return self.constant(self._rng.normal(0, 0.1, shape).astype(dtype))

    def add(self, op, name, *inputs, **attributes):
        output = f"{name or f'{self._prefix}tensor{len(self.nodes)}'}_output_0"
        self.nodes.append(helper.make_node(op, inputs, [output], name, **attributes))
        return output

    def linear(self, path, x, size_in, size_out):
        product = self.add("MatMul", f"{path}/MatMul", x, self.weight(size_in, size_out))
        return self.add("Add", f"{path}/Add", product, self.weight(size_out))

    def graph(self, *outputs):
        described = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, "graph", self.inputs, described, self.weights)

    def model(self, *outputs, opset=17):
        opsets = [helper.make_opsetid("", opset)]
        model = helper.make_model(self.graph(*outputs), opset_imports=opsets, ir_version=10)
        return shape_inference.infer_shapes(model).SerializeToString()


def mnist_cnn():
    b = Builder()
    x = b.input("image", ["batch", 1, 28, 28])
    for block, (size_in, size_out) in enumerate([(1, 32), (32, 64)]):
        path, kernel = f"/features/features.{block}", b.weight(size_out, size_in, 5, 5)
        x = b.add("Conv", f"{path}/Conv", x, kernel, b.weight(size_out), pads=[2] * 4)
        x = b.add("Relu", f"{path}/Relu", x)
        x = b.add("MaxPool", f"{path}/MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = b.linear("/classifier/hidden", b.add("Flatten", "/Flatten", x), 64 * 7 * 7, 128)
    x = b.linear("/classifier/output", b.add("Relu", "/classifier/Relu", x), 128, 10)
    return b.model(b.add("Softmax", "/Softmax", x))


def mlp(layers=6, width=256, rows=128):
    b = Builder()
    x = b.input("x", [rows, width])
    for layer in range(layers):
        x = b.add("Tanh", f"/layer.{layer}/Tanh", b.linear(f"/layer.{layer}", x, width, width))
    return b.model(x)


def loop(iterations=8, width=256):
    """A recurrent cell in a Loop."""
    cell = Builder("cell_")
    cell.input("iteration", [], INT64)
    going, state = cell.input("going", [], BOOL), cell.input("state", [32, width])
    state = cell.add("Tanh", "/rnn/cell/Tanh", cell.linear("/rnn/cell", state, width, width))
    body = cell.graph(cell.add("Identity", "/rnn/cell/Identity", going), state)
    b = Builder()
    x = b.linear("/embed", b.input("x", [32, width]), width, width)
    x = b.add("Loop", "/rnn/Loop", b.constant(iterations), b.constant(True), x, body=body)
    return b.model(b.linear("/head", x, width, 10))


def routed_encoder(layers=3, width=64, tokens=32, experts=4):
    """A small transformer that picks an expert with Hardmax, which WebGPU and OpenVINO lack."""
    b = Builder()
    x = b.input("x", [1, tokens, width])
    for layer in range(layers):
        path = f"/layer.{layer}"
        q, k, v = (b.linear(f"{path}/attention/{n}", x, width, width) for n in "qkv")
        k = b.add("Transpose", f"{path}/attention/Transpose", k, perm=[0, 2, 1])
        scores = b.add("MatMul", f"{path}/attention/scores", q, k)
        scores = b.add("Softmax", f"{path}/attention/Softmax", scores)
        mixed = b.add("MatMul", f"{path}/attention/context", scores, v)
        x = b.add("Add", f"{path}/attention/Add", x, mixed)
        route = b.add(
            "Hardmax", f"{path}/router/Hardmax", b.linear(f"{path}/router", x, width, experts)
        )
        gate = b.add("MatMul", f"{path}/router/gate", route, b.weight(experts, 4 * width))
        hidden = b.add("Relu", f"{path}/mlp/Relu", b.linear(f"{path}/mlp/up", x, width, 4 * width))
        hidden = b.linear(
            f"{path}/mlp/down", b.add("Mul", f"{path}/mlp/Mul", hidden, gate), 4 * width, width
        )
        x = b.add("Add", f"{path}/mlp/Add", x, hidden)
        x = b.add(
            "LayerNormalization", f"{path}/mlp/LayerNorm", x, b.weight(width), b.weight(width)
        )
    return b.model(b.linear("/head", x, width, 10))
