"""Read an ONNX file into a Graph, and read and write whole models with their weights."""

import hashlib
import os
import re
from hashlib import sha256
from pathlib import Path
from zlib import crc32

import numpy as np
import onnx

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.core.shapes import Tensor
from ortview.reader.model.graph import RANDOM_OPS, Graph, GraphInput, GraphNode

_TORCH_SCOPES, _TORCH_STACK = "pkg.torch.onnx.name_scopes", "pkg.torch.onnx.stack_trace"
# Before this version, every weight had to be listed as an input, and was still a constant.
_IR_WITH_CONSTANTS = 4
_ALL_BUT_THE_SIGN, _SMALLEST_NORMAL = 0x7FFFFFFF, 0x00800000  # as a float's bits
_SIMPLE_ATTRIBUTES = ("INT", "INTS", "FLOAT", "FLOATS", "STRING")
# protobuf cannot write 2 GB.
_LARGEST_FILE_BYTES = 2_000_000_000


def load_graph(model: StrPath | bytes) -> Graph:
    if not isinstance(model, str | bytes | os.PathLike):
        raise OrtviewError("Give the model as a path, or as bytes from SerializeToString().")
    path = None if isinstance(model, bytes) else user_path(model)
    name = path.name if path else "model"
    try:
        content = path.read_bytes() if path else model
        assert isinstance(content, bytes)
        if content[4:8] == b"ORTM":
            raise OrtviewError(
                f"{name} is in ORT's own format, whose graph ortview cannot read or change. Use "
                "the .onnx file that it was converted from."
            )
        proto = onnx.load_model_from_string(content)
    except OrtviewError:
        raise
    except OSError as error:
        raise OrtviewError(f"Cannot read the model {path}: {error.strerror}.") from error
    except Exception as error:  # protobuf's errors differ between its implementations
        raise OrtviewError(f"{name} is not an ONNX model, or is damaged.") from error
    if not proto.HasField("graph"):
        raise OrtviewError(f"{name} is not an ONNX model: it has no graph.")
    constants = {tensor.name for tensor in proto.graph.initializer}
    listed_weights = [value.name for value in proto.graph.input if value.name in constants]
    graph = Graph(
        name=name,
        path=path,
        sha256=hashlib.sha256(content).hexdigest(),
        opsets={opset.domain or "ai.onnx": opset.version for opset in proto.opset_import},
        inputs=[_input(value) for value in proto.graph.input if value.name not in constants],
        title=_text(proto.graph.name),
        outputs=list(map(_input, proto.graph.output)),
        optional_inputs=listed_weights if proto.ir_version >= _IR_WITH_CONSTANTS else [],
    )
    _add_nodes(graph, proto.graph)
    return graph


def _text(value: str | bytes) -> str:
    """protobuf hands over a name that is not UTF-8 as bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _input(value: onnx.ValueInfoProto) -> GraphInput:
    kind = value.type
    if kind.HasField("optional_type"):
        kind = kind.optional_type.elem_type
    is_sequence = kind.HasField("sequence_type")
    tensor = kind.sequence_type.elem_type.tensor_type if is_sequence else kind.tensor_type
    if not tensor.elem_type:
        return GraphInput(value.name, None, None)
    dims = tuple(
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param or f"{value.name}_{axis}"
        for axis, dim in enumerate(tensor.shape.dim)
    )
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    return GraphInput(value.name, dtype, dims if tensor.HasField("shape") else None, is_sequence)


def _weight(tensor: onnx.TensorProto) -> Tensor:
    return Tensor(onnx.TensorProto.DataType.Name(tensor.data_type).lower(), tuple(tensor.dims))


def _add_weight(graph: Graph, name: str, tensor: onnx.TensorProto) -> None:
    graph.weights[name] = _weight(tensor)
    for entry in tensor.external_data:
        if entry.key == "location" and entry.value not in graph.weight_files:
            graph.weight_files.append(_text(entry.value))
    if tensor.data_type != onnx.TensorProto.FLOAT:
        return
    raw = tensor.raw_data or np.array(tensor.float_data, "<f4").tobytes()
    magnitudes = np.frombuffer(raw, "<u4", len(raw) // 4) & _ALL_BUT_THE_SIGN
    if count := np.count_nonzero(magnitudes[magnitudes < _SMALLEST_NORMAL]):
        graph.denormals[name] = int(count)


def _attribute(attribute: onnx.AttributeProto) -> str:
    kind = onnx.AttributeProto.AttributeType.Name(attribute.type)
    if kind not in _SIMPLE_ATTRIBUTES:
        return f"({kind.lower()})"
    value = onnx.helper.get_attribute_value(attribute)
    if kind == "FLOAT":
        return f"{value:g}"
    return strings.head(_text(value) if kind == "STRING" else str(value).replace(" ", ""), 60)


def _property(node: onnx.NodeProto, key: str) -> str:
    return next((_text(entry.value) for entry in node.metadata_props if entry.key == key), "")


def _module(node: onnx.NodeProto) -> str:
    """PyTorch's default exporter names nodes by a counter, and lists their scopes beside them."""
    scopes = _property(node, _TORCH_SCOPES)
    # ['', 'h.0', 'h.0.mlp', 'addmm_3']: the last but one is the innermost module.
    *_, innermost, own = ["", "", *re.findall(r"'([^']*)'", scopes)]
    if node.op_type != "BatchNormalization" and "batch_norm" in own:
        # A Conv that absorbed a normalisation is given that one's scope; both lie in its parent.
        innermost = innermost.rpartition(".")[0]
    if not innermost or innermost.startswith("_empty_nn_module_stack"):
        return ""
    return "/" + re.sub(r"\.(?!\d+(\.|$))", "/", innermost)


def _add_nodes(graph: Graph, proto: onnx.GraphProto) -> None:
    for tensor in proto.initializer:
        _add_weight(graph, _text(tensor.name), tensor)
    position = unnamed = 0
    for node in proto.node:
        unnamed_before = unnamed
        if not node.name:
            unnamed += 1
        if node.op_type == "Constant":
            tensors = [attribute.t for attribute in node.attribute if attribute.name == "value"]
            for name, tensor in zip(node.output, tensors, strict=False):
                _add_weight(graph, _text(name), tensor)
            continue
        graph.nodes.append(
            GraphNode(
                name=_text(node.name),
                op=node.op_type,
                domain=node.domain,
                position=position,
                inputs=tuple(map(_text, node.input)),
                outputs=tuple(map(_text, node.output)),
                attributes={attribute.name: _attribute(attribute) for attribute in node.attribute},
                module=_module(node),
                unnamed_before=unnamed_before,
                stack_trace=_property(node, _TORCH_STACK) or _text(node.doc_string),
            )
        )
        position += 1
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _add_nodes(graph, attribute.g)


def read_model(model: Path | bytes) -> onnx.ModelProto:
    return onnx.load_model_from_string(model) if isinstance(model, bytes) else onnx.load(model)


def data_file(path: Path) -> Path:
    """Name the file in which a model that is too large for one file keeps its weights."""
    return path.with_name(f"{path.name}.data")


def write_model(model: onnx.ModelProto, path: Path) -> None:
    weight_bytes = sum(tensor.ByteSize() for tensor in model.graph.initializer)
    is_large = weight_bytes > _LARGEST_FILE_BYTES
    onnx.save(model, path, save_as_external_data=is_large, location=data_file(path).name)


def _seed(graph: onnx.GraphProto) -> None:
    for node in graph.node:
        if node.op_type in RANDOM_OPS and all(one.name != "seed" for one in node.attribute):
            # By its output's name, which a rewrite keeps. A float holds 24 bits.
            seed = float(crc32(node.output[0].encode()) >> 8)
            node.attribute.append(onnx.helper.make_attribute("seed", seed))
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _seed(attribute.g)


def write_seeded(model: Path | bytes, path: Path) -> None:
    """Write a copy that draws the same random numbers in the first run of every session."""
    proto = read_model(model)
    _seed(proto.graph)
    write_model(proto, path)


def output_fingerprints(model: Path | bytes) -> dict[str, bytes]:
    """Digest the nodes and weights that compute each output, whatever they are called."""
    proto = read_model(model)
    context = repr((proto.opset_import, proto.functions)).encode()
    digests = {value.name: value.name.encode() for value in proto.graph.input}
    for tensor in proto.graph.initializer:
        name, tensor.name = tensor.name, ""
        digests[name] = sha256(tensor.SerializeToString()).digest()
    for node in proto.graph.node:
        # A subgraph can use any earlier tensor, without listing it as an input.
        has_subgraph = any(attribute.HasField("g") for attribute in node.attribute)
        parts = [context, f"{node.domain}.{node.op_type}".encode()]
        parts += [
            digests.get(name, b"") for name in [*node.input, *(digests if has_subgraph else ())]
        ]
        parts += [attribute.SerializeToString() for attribute in node.attribute]
        for number, name in enumerate(node.output):
            digests[name] = sha256(b"\0".join([*parts, b"%d" % number])).digest()
    return {value.name: digests.get(value.name, b"") for value in proto.graph.output}
