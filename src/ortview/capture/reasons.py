"""Read ORT's log and kernel registry for why a provider did not load, or did not take a node."""

import getpass
import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ortview.capture.jobs import Build, Kernel
from ortview.core import shapes, strings, units
from ortview.core.facts import Reason
from ortview.ort import providers

_OPEN_ENDED = 1 << 30
_FOLDER = re.compile(r"(?<![\w:/.])(?:[A-Za-z]:\\|/)(?:[^\s\"'\\/]+[\\/])+")
_LOG_PREFIX = re.compile(r"^.*?\[[EWF]:onnxruntime:[^\]]*\]\s*")
_SOURCE_PLACE = re.compile(r"\S+\.(?:cc|cpp|h):\d+ .*?\) (?:const )?(?:\[with .*?\] )?")
_LOAD_FAILURES = (
    r"Failed to load library .*",
    r"Error loading .*|LoadLibrary failed .*",
    r"(?:CUDA|CUDNN|HIP) failure .*?(?= ; GPU=|$)",
    r"(?<=EP Error ).*?(?= when using |$)",
    r"Failed to create \w+ExecutionProvider\..*?(?= Please |$)",
)
_NO_KERNEL = re.compile(r"kernel not found in registries for Op type: (\S+) node name: ?(.*)")
_ON_PURPOSE = re.compile(r"Force fallback to CPU execution for node: (.*?) because")


def scrubbed(text: str) -> str:
    """Without folders, or the names of this machine and its user: profiles get shared."""
    with suppress(RuntimeError):
        if len(home := str(Path.home())) > 1:
            text = re.sub(re.escape(home) + r"(?![\w.-])", "", text)
    text = re.sub(r"hostname=\S+", "", _FOLDER.sub("", text))
    with suppress(OSError, KeyError):
        for private in filter(None, (socket.gethostname(), getpass.getuser())):
            # A very short name is more likely an ordinary word.
            text = re.sub(rf"\b{re.escape(private)}\b", "…", text) if len(private) > 4 else text
    return text


def load_error(provider: str, build: Build, log: str) -> Reason:
    name = providers.short(provider)
    if provider not in build.available:
        has = units.listing([providers.short(other) for other in build.available], 8)
        return Reason(
            "not-in-build", f"{name} is not in this build of ONNX Runtime, which has {has}"
        )
    lines = [_SOURCE_PLACE.sub("", _LOG_PREFIX.sub("", line)) for line in log.splitlines()]
    # With several providers asked for, prefer the lines that name this one.
    own = [line for line in lines if providers.key(provider) in line.lower()]
    for candidates in (own, lines):
        found = [
            match[0].strip().rstrip(".")
            for pattern in _LOAD_FAILURES
            if (match := next(filter(None, map(re.compile(pattern).search, candidates)), None))
        ]
        if found:
            said = ". ".join(x for x in found if not any(x in y and x != y for y in found))
            return Reason(
                "not-loaded", strings.head(scrubbed(f"{name} failed to load: {said}"), 600)
            )
    return Reason("not-loaded", f"{name} failed to load, and ONNX Runtime logged no reason")


@dataclass(frozen=True)
class CpuNode:
    names: tuple[str, ...]  # those by which the log may know it; "" if the model gave it none
    op: str
    domain: str
    opset: int | None
    inputs: str | None


@dataclass(frozen=True)
class Evidence:
    provider: str  # the accelerator that could have taken the nodes
    log: str
    registry: list[Kernel]
    compiles: bool

    @cached_property
    def _without_kernel(self) -> set[tuple[str, str]]:
        return {(op, name.strip()) for op, name in _NO_KERNEL.findall(self.log)}

    @cached_property
    def _forced(self) -> set[str]:
        return set(_ON_PURPOSE.findall(self.log))

    def reason(self, node: CpuNode) -> Reason:
        name = providers.short(self.provider)
        is_logged = any((node.op, known) in self._without_kernel for known in node.names)
        is_forced = bool(self._forced.intersection(node.names))
        # An unnamed node could be any of the unnamed ones that the log mentions.
        if (
            is_forced
            and (any(node.names) or not is_logged)
            and (any(node.names) or _is_integer(node))
        ):
            return Reason("on-purpose", "ONNX Runtime keeps shape arithmetic on the CPU on purpose")
        if self.compiles:
            return Reason("declined", f"{name} compiles what it supports, and declined {node.op}")
        if gap := self._gap_in_registry(node, name):
            return Reason("no-kernel", gap)
        if is_logged:
            tensors = shapes.parse(node.inputs)
            case = [f"opset {node.opset}"] * bool(node.opset) + [t.dtype for t in tensors[:1]]
            detail = f" ({', '.join(case)})" if case else ""
            return Reason("no-kernel", f"{name} has no kernel for {node.op}{detail}")
        return Reason("unknown", "ONNX Runtime gave no reason")

    def _gap_in_registry(self, node: CpuNode, name: str) -> str | None:
        own = [kernel for kernel in self.registry if kernel.provider == self.provider]
        # A fused op was made for the CPU after placement, so its absence proves nothing.
        if not own or node.opset is None:
            return None
        kernels = [k for k in own if (k.domain, k.op) == (node.domain, node.op)]
        if not kernels:
            return f"{name} has no kernel for {node.op} in any opset"
        fitting = [k for k in kernels if k.opsets[0] <= node.opset <= k.opsets[1]]
        if not fitting:
            first, last = min(k.opsets[0] for k in kernels), max(k.opsets[1] for k in kernels)
            span = f"{first} and later" if last > _OPEN_ENDED else f"{first} to {last}"
            return f"{name} has {node.op} for opsets {span}; the model uses {node.opset}"
        dtypes = sorted({dtype for kernel in fitting for dtype in kernel.dtypes})
        tensors = shapes.parse(node.inputs)
        if dtypes and tensors and tensors[0].dtype not in dtypes:
            known = units.listing(dtypes, 6)
            return f"{name} has {node.op} for {known}; this node has {tensors[0].dtype}"
        return None


def _is_integer(node: CpuNode) -> bool:
    return all(
        "int" in tensor.dtype or tensor.dtype == "bool" for tensor in shapes.parse(node.inputs)
    )
