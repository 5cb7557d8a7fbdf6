"""Real models that are slow for a known reason. Each takes `fixed=True` to remove that reason."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

RANDOM = np.random.default_rng(0)
FLOAT = TensorProto.FLOAT


def model_of(nodes, inputs, outputs, constants, domains=()):
    weights = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    values = [helper.make_tensor_value_info(*described) for described in inputs]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    opsets = [helper.make_opsetid(*pair) for pair in [("", 21), *domains]]
    graph = helper.make_graph(nodes, "net", values, results, weights)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def weights(*shape):
    return (RANDOM.standard_normal(shape) / np.prod(shape[1:]) ** 0.5).astype(np.float32)


def image():
    return {"x0": RANDOM.random((1, 32, 28, 28), np.float32)}


def quantised_convs(activations, qdq):
    from onnxruntime import quantization

    nodes, constants = [], {}
    for n in range(5):
        inputs = [f"x{n}", f"w{n}", f"b{n}"]
        nodes.append(helper.make_node("Conv", inputs, [f"x{n + 1}"], f"conv{n}", pads=[1] * 4))
        constants |= {f"w{n}": weights(32, 32, 3, 3), f"b{n}": weights(32) / 10}
    model = onnx.load_model_from_string(
        model_of(nodes, [("x0", FLOAT, [1, 32, 28, 28])], [], constants)
    )
    model.graph.output.append(helper.make_tensor_value_info("x5", FLOAT, [1, 32, 28, 28]))
    feeds = iter([image() for _ in range(4)])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as folder:
        quantization.quantize_static(
            model,
            Path(folder, "q.onnx"),
            Reader(),
            quantization.QuantFormat.QDQ if qdq else quantization.QuantFormat.QOperator,
            activation_type=quantization.QuantType[activations],
            reduce_range=True,
        )
        return Path(folder, "q.onnx").read_bytes()


def signed_activations(fixed=False):
    return quantised_convs("QUInt8" if fixed else "QInt8", qdq=False)


def wide_activations(fixed=False):
    return quantised_convs("QUInt8" if fixed else "QUInt16", qdq=True)


def dequantised_weights():
    nodes, constants = [], {"scale": np.float32(0.001), "zero": np.int8(0)}
    for n in range(4):
        nodes.append(helper.make_node("DequantizeLinear", [f"q{n}", "scale", "zero"], [f"w{n}"]))
        nodes.append(helper.make_node("Conv", [f"x{n}", f"w{n}"], [f"x{n + 1}"], f"conv{n}"))
        constants[f"q{n}"] = RANDOM.integers(-100, 100, (512, 512, 1, 1), np.int8)
    return model_of(nodes, [("x0", FLOAT, [1, 512, 2, 2])], ["x4"], constants)


def int4_products(fixed=False, width=1024):
    sizes = {"K": width, "N": width, "bits": 4, "block_size": 32, "accuracy_level": 4 * fixed}
    nodes, constants = [], {"scales": np.full(width * width // 32, 0.005, np.float32)}
    for n in range(4):
        inputs, name = [f"x{n}", f"q{n}", "scales"], f"product{n}"
        nodes.append(
            helper.make_node(
                "MatMulNBits", inputs, [f"x{n + 1}"], name, None, "com.microsoft", **sizes
            )
        )
        constants[f"q{n}"] = RANDOM.integers(0, 256, (width, width // 32, 16), np.uint8)
    inputs = [("x0", FLOAT, [1, 1, width])]
    return model_of(nodes, inputs, ["x4"], constants, [("com.microsoft", 1)])


def classifier(fixed=False):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["scores"], "product")]
    if not fixed:
        labels = {"classlabels_int64s": range(10), "domain": "ai.onnx.ml"}
        nodes.append(helper.make_node("ZipMap", ["scores"], ["maps"], "zip", **labels))
    inputs, outputs = [("x", FLOAT, [2000, 20])], nodes[-1].output
    return model_of(nodes, inputs, outputs, {"w": weights(20, 10)}, [("ai.onnx.ml", 3)])


def detector(fixed=False):
    corners = RANDOM.random((1, 600, 2), np.float32)
    constants = {
        "boxes": np.concatenate([corners, corners + 0.02], axis=2),
        "most": np.array([100 if fixed else 1000]),
        "overlap": np.array([0.5], np.float32),
    }
    if fixed:
        constants["threshold"] = np.array([0.9], np.float32)
    inputs = ["boxes", "scores", *list(constants)[1:]]
    nodes = [
        helper.make_node("Sigmoid", ["x"], ["scores"], "sigmoid"),
        helper.make_node("NonMaxSuppression", inputs, ["kept"], "nms"),
    ]
    return model_of(nodes, [("x", FLOAT, [1, 8, 600])], ["kept"], constants)


def recurrence(fixed=False, steps=100):
    """The loop and the RNN op compute the same states."""
    w, r = weights(16, 16), weights(16, 16)
    inputs = [("x", FLOAT, [steps, 1, 16])]
    if fixed:
        rnn = helper.make_node("RNN", ["x", "w", "r"], ["", "last"], "rnn", hidden_size=16)
        return model_of([rnn], inputs, ["last"], {"w": w.T[None], "r": r.T[None]})
    cell = [
        helper.make_node("MatMul", ["item", "w"], ["a"], "input"),
        helper.make_node("MatMul", ["state", "r"], ["b"], "recurrent"),
        helper.make_node("Add", ["a", "b"], ["sum"], "add"),
        helper.make_node("Tanh", ["sum"], ["next"], "tanh"),
    ]
    state, item, following = (
        helper.make_tensor_value_info(name, FLOAT, [1, 16]) for name in ("state", "item", "next")
    )
    body = helper.make_graph(cell, "cell", [state, item], [following])
    scan = helper.make_node("Scan", ["zero", "x"], ["last"], "scan", body=body, num_scan_inputs=1)
    constants = {"w": w, "r": r, "zero": np.zeros((1, 16), np.float32)}
    return model_of([scan], inputs, ["last"], constants)


def masked_encoder(width=256):
    """Its time grows with the number of tokens, padded or not."""
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["x0"], "embed"),
        *(helper.make_node("MatMul", [f"x{n}", "w"], [f"x{n + 1}"], f"dense{n}") for n in range(4)),
        helper.make_node("Cast", ["attention_mask"], ["mask"], "cast", to=FLOAT),
        helper.make_node("Einsum", ["x4", "mask"], ["pooled"], "pool", equation="btd,bt->bd"),
    ]
    inputs = [
        (name, TensorProto.INT64, ["batch", "tokens"]) for name in ("input_ids", "attention_mask")
    ]
    constants = {"table": weights(100, width), "w": weights(width, width)}
    return model_of(nodes, inputs, ["pooled"], constants)


def row_scorer():
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"], "dense")]
    return model_of(nodes, [("x", FLOAT, ["batch", 256])], ["y"], {"w": weights(256, 1024)})


def two_heads(fixed=False):
    """A cheap output, and a costly one that the program does not need."""
    nodes = [helper.make_node("MatMul", ["x", "w"], ["cheap"], "small")]
    if not fixed:
        nodes.append(helper.make_node("MatMul", ["x", "large"], ["costly"], "head"))
    constants = {"w": weights(256, 8), "large": weights(256, 4096)}
    outputs = [node.output[0] for node in nodes]
    return model_of(nodes, [("x", FLOAT, [64, 256])], outputs, constants)


def frame_reader():
    """It reads only a corner of a large frame, so copying the frame costs more than the run."""
    nodes = [helper.make_node("Slice", ["frame", "zero", "two", "last"], ["corner"], "crop")]
    constants = {"zero": np.array([0]), "two": np.array([2]), "last": np.array([-1])}
    return model_of(nodes, [("frame", FLOAT, [3, 600, 800])], ["corner"], constants)


def attention_step():
    inputs = ["q", "k", "v", "past_key", "past_value", "lengths", "total"]
    outputs = ["y", "present_key", "present_value"]
    heads = {"num_heads": 4, "kv_num_heads": 4, "domain": "com.microsoft"}
    described = [(name, FLOAT, [1, 1, 256]) for name in inputs[:3]]
    described += [(name, FLOAT, [1, 4, "past", 64]) for name in inputs[3:5]]
    described += [("lengths", TensorProto.INT32, [1]), ("total", TensorProto.INT32, [])]
    node = helper.make_node("GroupQueryAttention", inputs, outputs, "attention", **heads)
    return model_of([node], described, outputs, {}, [("com.microsoft", 1)])
