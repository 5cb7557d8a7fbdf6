"""Read and write whole models, weights and all."""

from hashlib import sha256
from pathlib import Path
from zlib import crc32

import onnx

from ortview.model.graph import RANDOM_OPS

# protobuf cannot write 2 GB.
_LARGEST_FILE_BYTES = 2_000_000_000


def read_model(model: Path | bytes) -> onnx.ModelProto:
    return onnx.load_model_from_string(model) if isinstance(model, bytes) else onnx.load(model)


def data_file(path: Path) -> Path:
    """Where a model too large for one file keeps its weights."""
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
    """A copy that draws the same random numbers in the first run of every session."""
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
