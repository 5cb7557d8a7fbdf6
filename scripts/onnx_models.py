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
        for domain in sorted({node.domain for node in self.nodes} - {""}):
            opsets.append(helper.make_opsetid(domain, 1))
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


def decoder(layers=2, width=64, vocabulary=256):
    """One attention head over a cache, with the names that Optimum gives."""
    b = Builder()
    ids = b.input("input_ids", ["batch_size", "sequence_length"], INT64)
    mask = b.input("attention_mask", ["batch_size", "past_sequence_length + 1"], INT64)
    x = b.add("Gather", "/embed/Gather", b.weight(vocabulary, width), ids)
    mask = b.add("Cast", "/mask/Cast", mask, to=FLOAT)
    mask = b.add("Unsqueeze", "/mask/Unsqueeze", mask, b.constant([1]))
    presents = []
    for layer in range(layers):
        path, cached = f"/layers.{layer}", {}
        normal = b.add("LayerNormalization", f"{path}/norm/LayerNorm", x, b.weight(width))
        for part in ("key", "value"):
            shape = ["batch_size", "past_sequence_length", width]
            past = b.input(f"past_key_values.{layer}.{part}", shape)
            new = b.linear(f"{path}/attn/{part}", normal, width, width)
            b.add("Concat", f"{path}/attn/{part}/Concat", past, new, axis=1)
            cached[part] = b.nodes[-1].output[0] = f"present.{layer}.{part}"
        presents += cached.values()
        keys = b.add("Transpose", f"{path}/attn/Transpose", cached["key"], perm=[0, 2, 1])
        query = b.linear(f"{path}/attn/query", normal, width, width)
        scores = b.add("MatMul", f"{path}/attn/scores", query, keys)
        scores = b.add(
            "Softmax", f"{path}/attn/Softmax", b.add("Mul", f"{path}/attn/Mul", scores, mask)
        )
        mixed = b.add("MatMul", f"{path}/attn/mix", scores, cached["value"])
        x = b.add("Add", f"{path}/attn/Add", x, mixed)
        hidden = b.add(
            "Relu", f"{path}/mlp/Relu", b.linear(f"{path}/mlp/up", normal, width, 4 * width)
        )
        x = b.add(
            "Add", f"{path}/mlp/Add", x, b.linear(f"{path}/mlp/down", hidden, 4 * width, width)
        )
    return b.model(b.linear("/lm_head", x, width, vocabulary), *presents)


def decomposed_cnn(blocks=4, channels=32, side=64):
    """As Paddle exports: a scale and a shift after each Conv, and HardSwish in four nodes."""
    b = Builder()
    x = b.input("image", ["batch", channels, side, side])

    def number(value):
        return b.constant(np.float32([value]))

    for block in range(blocks):
        path = f"/block.{block}"
        x = b.add("Conv", f"{path}/Conv", x, b.weight(channels, channels, 1, 1), b.weight(channels))
        x = b.add(
            "Add", f"{path}/shift", b.add("Mul", f"{path}/scale", x, number(1.5)), number(0.1)
        )
        gate = b.add("Add", f"{path}/act/Add", x, number(3))
        gate = b.add("Clip", f"{path}/act/Clip", gate, *map(b.constant, np.float32([0, 6])))
        x = b.add("Div", f"{path}/act/Div", b.add("Mul", f"{path}/act/Mul", gate, x), number(6))
    return b.model(x)
