"""The lines that onnxruntime-web prints about each WebGPU kernel, as the events of a profile."""

import re
from itertools import groupby

import msgspec

from ortview.core.trace import Notice

_LINE = re.compile(r'\[profiling\] kernel "(\d+)\|([^"\n]*)"([^\n]*?)execution time: (\d+) ns')
_TENSOR = re.compile(r"(input|output)\[\d+\]: \[([\d,]*)\] \| (\w+)")
_PROVIDER = "JsExecutionProvider"
NOTICE = Notice(
    "web-console",
    "These console lines give only each kernel's time on the device. Runs are the sums of their "
    "kernels, without the host's time or any node on the CPU.",
)


def is_log(start: bytes) -> bool:
    return bool(_LINE.search(start.decode(errors="replace")))


def _identity(label: str) -> tuple[str, str, str]:
    """Split a label into its op, node and program. Older releases give fewer of them."""
    if older := re.fullmatch(r"\[(\w+)\] (.*)", label):
        return older[1], older[2], older[1]
    op, name, program = [*label.split("|"), "", ""][:3]
    return op, name, program or op


def _shapes(text: str, side: str) -> list[dict[str, list[int]]]:
    return [
        {dtype.replace("float32", "float"): [int(size) for size in dims.split(",") if size]}
        for own_side, dims, dtype in _TENSOR.findall(text)
        if own_side == side
    ]


def as_profile(content: bytes) -> bytes:
    """Lay the kernels end to end. A run lasts until one of its nodes comes again."""
    events: list[dict[str, object]] = []
    indices: dict[str, int] = {}
    seen: set[str] = set()
    now_ns = run_start_ns = 0

    def add(category: str, name: str, start_ns: int, **args: object) -> None:
        times = {"ts": start_ns // 1000, "dur": now_ns // 1000 - start_ns // 1000}
        events.append({"cat": category, "name": name, **times, "args": args})

    def end_run() -> None:
        for name in ("SequentialExecutor::Execute", "model_run"):
            add("Session", name, run_start_ns)

    lines = _LINE.findall(content.decode(errors="replace"))
    for kernel, alike in groupby(lines, lambda line: line[0]):
        if kernel in seen:
            end_run()
            now_ns = run_start_ns = now_ns + 2000
            seen.clear()
        seen.add(kernel)
        programs, node_start_ns, first = list(alike), now_ns, len(events)
        op, name, _ = _identity(programs[0][1])
        index = indices.setdefault(kernel, len(indices))
        event_name = f"{name or f'{op}_{index}'}_kernel_time"
        for _, label, _, length_ns in programs:
            now_ns += int(length_ns)
            add("Kernel", _identity(label)[2], now_ns - int(length_ns), parent_name=event_name)
        about: dict[str, object] = {"op_name": op, "provider": _PROVIDER, "node_index": index}
        if inputs := _shapes(programs[0][2], "input"):
            about |= {"input_type_shape": inputs}
            about |= {"output_type_shape": _shapes(programs[-1][2], "output")}
        add("Node", event_name, node_start_ns, **about)
        events.insert(first, events.pop())  # a call comes before its kernels
    end_run()
    return b"[\n" + b",\n".join(map(msgspec.json.encode, events)) + b"\n]\n"
