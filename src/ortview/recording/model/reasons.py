"""Read ORT's log and kernel registry for why a provider did not load, or did not take a node."""

import re
from dataclasses import dataclass
from functools import cached_property

from ortview.core import shapes, strings, units
from ortview.core.metadata import Cause, Obstacle, Reason
from ortview.core.ort import providers
from ortview.recording.child import plain_message, scrubbed
from ortview.recording.machine.availability import Kernel

_OPEN_ENDED = 1 << 30
_LOAD_FAILURES = (
    r"Failed to load library .*",
    r"Error loading .*|LoadLibrary failed .*",
    r"(?:CUDA|CUDNN|HIP) failure .*?(?= ; GPU=|$)",
    r"(?<=EP Error ).*?(?= when using |$)",
    r"Failed to create \w+ExecutionProvider\..*?(?= Please |$)",
)
_NO_KERNEL = re.compile(
    r"kernel (?:not found in registries|not supported\. Fallback to CPU execution provider) "
    r"for Op type: (\S+) node name: ?(.*)"
)
_SHAPE_ARITHMETIC = re.compile(r"Force fallback to CPU execution for node:? (.*?) because")
_FORCED_BY_OPTION = re.compile(r"Force CPU execution for node: (.*)")
_DROPPED = re.compile(r"Dropping the \w+ node: (.*?) to CPU because (.*?)\.?$", re.MULTILINE)
_UNSUPPORTED_FORM = re.compile(r"Operator \[(\w+)\] is not supported by the impl")


def load_error(provider: str, log: str) -> Reason:
    """Explain why a provider that is in the build was dropped when the session was made."""
    name = providers.short(provider)
    lines = [plain_message(line) for line in log.splitlines()]
    # With several providers asked for, prefer the lines that name this one.
    own_lines = [line for line in lines if providers.key(provider) in line.lower()]
    failures = _failures(own_lines) or _failures(lines)
    if not failures:
        return Reason(Cause.NOT_LOADED, f"{name} failed to load, and ONNX Runtime logged no reason")
    detail = scrubbed(f"{name} failed to load: {'. '.join(failures)}")
    return Reason(Cause.NOT_LOADED, strings.head(detail, 600))


def _failures(lines: list[str]) -> list[str]:
    """Return the first of each kind, apart from those that another one quotes."""
    text, found = "\n".join(lines), []
    for pattern in _LOAD_FAILURES:
        if match := re.search(pattern, text, re.MULTILINE):
            found.append(match[0].strip().rstrip("."))
    return [one for one in found if not any(one in other and one != other for other in found)]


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
    def _shape_arithmetic(self) -> set[str]:
        return set(_SHAPE_ARITHMETIC.findall(self.log))

    @cached_property
    def _named_reasons(self) -> dict[str, Reason]:
        """What the log says of single nodes, in so many words."""
        name, found = providers.short(self.provider), {}
        for node in _FORCED_BY_OPTION.findall(self.log):
            detail = f"An option of {name} keeps it there"
            found[node.strip()] = Reason(Cause.ON_PURPOSE, detail, Obstacle.OPTION)
        for node, why in _DROPPED.findall(self.log):
            found[node] = Reason(Cause.DECLINED, f"{name} declined it because {why}")
        return found

    @cached_property
    def _unsupported_forms(self) -> set[str]:
        return set(_UNSUPPORTED_FORM.findall(self.log))

    def reason(self, node: CpuNode) -> Reason:
        name = providers.short(self.provider)
        for known_as in filter(None, node.names):
            if known_as in self._named_reasons:
                return self._named_reasons[known_as]
        lacks_kernel = any((node.op, known_as) in self._without_kernel for known_as in node.names)
        if self._is_shape_arithmetic(node, lacks_kernel):
            detail = "ONNX Runtime keeps shape arithmetic on the CPU on purpose"
            return Reason(Cause.ON_PURPOSE, detail)
        if node.op in self._unsupported_forms:
            detail = f"{name} has {node.op}, but not for some node's attributes or shapes"
            return Reason(Cause.DECLINED, detail)
        if self.compiles:
            return Reason(
                Cause.DECLINED, f"{name} compiles what it supports, and declined {node.op}"
            )
        if gap := self._gap_in_registry(node, name):
            return gap
        if lacks_kernel:
            return Reason(Cause.NO_KERNEL, f"{name} has no kernel for {_case(node)}")
        return Reason(Cause.UNKNOWN, "ONNX Runtime gave no reason")

    def _is_shape_arithmetic(self, node: CpuNode, lacks_kernel: bool) -> bool:
        if not self._shape_arithmetic.intersection(node.names):
            return False
        if any(node.names):
            return True
        # An unnamed node could be any of the unnamed ones that the log mentions.
        dtypes = [tensor.dtype for tensor in shapes.parse(node.inputs)]
        return not lacks_kernel and all("int" in dtype or dtype == "bool" for dtype in dtypes)

    def _gap_in_registry(self, node: CpuNode, name: str) -> Reason | None:
        own = [kernel for kernel in self.registry if kernel.provider == self.provider]
        # A fused op was made for the CPU after placement, so its absence proves nothing.
        if not own or node.opset is None:
            return None
        kernels = [k for k in own if (k.domain, k.op) == (node.domain, node.op)]
        if not kernels:
            detail = f"{name} has no kernel for {node.op} in any opset"
            return Reason(Cause.NO_KERNEL, detail, Obstacle.OP)
        fitting = [k for k in kernels if k.opsets[0] <= node.opset <= k.opsets[1]]
        if not fitting:
            first, last = min(k.opsets[0] for k in kernels), max(k.opsets[1] for k in kernels)
            span = f"{first} and later" if last > _OPEN_ENDED else f"{first} to {last}"
            detail = f"{name} has {node.op} for opsets {span}; the model uses {node.opset}"
            nearest = first if node.opset < first else min(last, node.opset - 1)
            return Reason(Cause.NO_KERNEL, detail, Obstacle.OPSET, nearest)
        dtypes = sorted({dtype for kernel in fitting for dtype in kernel.dtypes})
        tensors = shapes.parse(node.inputs)
        if dtypes and tensors and tensors[0].dtype not in dtypes:
            known = units.listing(dtypes, 6)
            detail = f"{name} has {node.op} for {known}; this node has {tensors[0].dtype}"
            return Reason(Cause.NO_KERNEL, detail, Obstacle.TYPE)
        return None


def _case(node: CpuNode) -> str:
    """Describe a node's kernel, as in `Resize (opset 24, float)`."""
    details = [f"opset {node.opset}"] if node.opset else []
    details += [tensor.dtype for tensor in shapes.parse(node.inputs)[:1]]
    return f"{node.op} ({', '.join(details)})" if details else node.op
