"""trtexec's --exportProfile, with its --exportLayerInfo if there is one."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from ortview.core.errors import OrtviewError
from ortview.core.trace import Basis
from ortview.reader.vendors.layer_file import Execution, Layer, LayerFile, op_in_name

PROFILE_SIGN = rb'\A\s*\[([^\]]*"count".*"averageMs"|\s*\{\s*"count"\s*:\s*\d+\s*\}\s*\]\s*\Z)'
INFO_SIGN = rb'\A\s*\{.*"Layers"\s*:\s*\['
_COPY = re.compile(r"^Reformatting CopyNode|(in|out)put reformatter \d+$")
_NOT_A_NODE = re.compile(r"^\(Unnamed Layer|^__myl|^dummy_shape_call|^$")
_PRECISIONS = {"int8": "int8", "fp16|half": "fp16", "bf16|bfloat": "bf16", "fp32|float": "fp32"}


class _Timed(Struct):
    name: str | None = None
    count: int = 0
    average_ms: Annotated[float, Meta(ge=0, le=1e9)] | None = field(default=None, name="averageMs")


class _Tensor(Struct):
    format: str = field(default="", name="Format/Datatype")


class _Info(Struct, rename="pascal"):
    name: str
    layer_type: str = ""
    tactic_name: str = ""
    metadata: str = ""
    outputs: list[_Tensor] = []


class _Engine(Struct, rename="pascal"):
    layers: list[_Info | str]  # only names, at TensorRT's default verbosity


def _nodes_in_name(name: str) -> list[str]:
    name = re.sub(r"_myl\d+_\d+$", "", name)
    parts = re.split(r" \+ | \|\| |, |\.\.\.", re.sub(r"PWN\(|^\{ForeignNode\[|\]\}$", "", name))
    return [part.rstrip(")") for part in parts if not _NOT_A_NODE.search(part)]


def _layer(info: _Info) -> Layer:
    is_copy = info.layer_type == "Reformat" or bool(_COPY.search(info.name))
    nodes = re.findall(r"\[ONNX Layer: (.*?)\](?=[\x1e\x1f]|$)", info.metadata)
    if not nodes and not is_copy:
        nodes = _nodes_in_name(info.name)
    written = info.outputs[0].format.lower() if info.outputs else ""
    precision = next((name for sign, name in _PRECISIONS.items() if re.search(sign, written)), "")
    op = "Reformat" if is_copy else op_in_name(nodes[0] if nodes else "")
    if info.name.startswith("{ForeignNode"):
        op = "Myelin"
    kernel = info.tactic_name or info.layer_type
    return Layer(
        info.name, op or info.layer_type or "unknown", tuple(nodes), kernel, precision, is_copy
    )


def read(name: str, profile: bytes, layer_info: bytes | None = None) -> LayerFile:
    rows = msgspec.json.decode(profile, type=list[_Timed])
    timed = [(row.name, row.average_ms) for row in rows if row.name is not None]
    if not timed:
        raise OrtviewError(
            f"{name} is trtexec's profile, but it has no layers. Run trtexec with "
            "--separateProfileRun, and without --useCudaGraph or --skipInference."
        )
    if any(average_ms is None for _, average_ms in timed):
        raise ValueError("a layer has no averageMs")
    infos: dict[str, _Info] = {}
    if layer_info is not None:
        listed = msgspec.json.decode(layer_info, type=_Engine).layers
        infos = {i.name: i for i in (_Info(one) if isinstance(one, str) else one for one in listed)}
        if missing := [layer for layer, _ in timed if layer not in infos]:
            raise OrtviewError(
                f"The layer info describes another engine than {name}: it lacks {len(missing)} of "
                f"that file's {len(timed)} layers."
            )
    layers = [(_layer(infos.get(one) or _Info(one)), (ms or 0) * 1000) for one, ms in timed]
    about = (
        f"This is trtexec's mean of {rows[0].count:,} runs. The latency is the layers' sum, which "
        "timing them inflates: trust the shares."
    )
    mean = Execution.of(sum(time_us for _, time_us in layers), layers)
    return LayerFile(name, "TensorrtExecutionProvider", Basis.OTHER_RUN, [mean], about)
