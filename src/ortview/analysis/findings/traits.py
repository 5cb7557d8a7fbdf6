"""What stands out about one node, and the known cures for particular ops."""

from collections.abc import Callable
from typing import NamedTuple

from ortview.analysis.findings.finding import Remedy, tune_command
from ortview.analysis.profile import rankings, sources, work
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes, units
from ortview.core.cache import cached
from ortview.core.ort import ops, providers
from ortview.core.ort.names import display_name

_MUCH_LARGER, _LARGE_BYTES = 16, 1e6
_SLOWER_THAN_TWIN, _LONG_CALL_US = 3, 200
_MANY_CALLS, _TINY_CALL_US = 20, 20
_NMS_INPUTS_WITH_THRESHOLD, _MANY_BOXES = 5, 1_000
_MOST_NEIGHBOURS = 8
_ONLY_RESHAPING = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity")
_ONE_OUTPUT_AT_INFERENCE = ("BatchNormalization", "Dropout", "MaxPool")


class Member(NamedTuple):
    """A row of `measured_nodes`."""

    node: int
    name: str
    op: str
    provider: str
    partition: bool
    inputs: str | None
    outputs: str | None
    input_bytes: int | None
    output_bytes: int | None
    parameter_bytes: int | None
    calls_per_run: float
    median_us: float
    fastest_twin_us: float  # the least median among the nodes with its op and its shapes
    idle_threads: int  # that the pool has, and that it does not use
    is_last: bool  # only nodes that move data come after it
    is_timed: bool  # its time is that of its work, and not of its launch
    is_bounded: bool  # its arithmetic is known well enough to give it a floor
    has_measured_peaks: bool


class Cure(NamedTuple):
    """A known cure for an op. To add one, add a row to `CURES`."""

    ops: tuple[str, ...]
    advice: str
    # It says what is wrong with a node, or gives None if the node is already at its best.
    evidence: Callable[[Scope, Member], str | None]
    candidate: str = ""  # of `tune`
    least_share: float = 0.3  # of the run, for a warning


def _unlimited_boxes(_: Scope, node: Member) -> str | None:
    inputs, outputs = map(shapes.parse, (node.inputs, node.outputs))
    if not inputs or not outputs or not outputs[0].dims:
        return None
    returned = f"It returns {units.count(outputs[0].dims[0], 'box', 'boxes')}"
    if len(inputs) < _NMS_INPUTS_WITH_THRESHOLD:
        return f"{returned} and has no score threshold, so it compares every candidate."
    return f"{returned}." if outputs[0].dims[0] > _MANY_BOXES else None


def _tiny_iterations(scope: Scope, loop: Member) -> str | None:
    body = rankings.by_node(scope).filter(parent=loop.node)
    if body.is_empty():
        return None
    iterations = body["calls_per_run"].to_numpy().max()
    call_us = float(body["run_time_us"].sum()) / float(body["calls_per_run"].sum())
    if iterations < _MANY_CALLS or call_us > _TINY_CALL_US:
        return None
    return (
        f"That includes the {units.count(len(body), 'node')} inside, which run "
        f"{units.number(iterations)} times and take only {units.duration(call_us)} per call. "
        "Profiling can make such a loop look many times slower than it is, so also time it with "
        "the profiler off."
    )


def _extra_outputs(_: Scope, node: Member) -> str | None:
    count = len(shapes.parse(node.outputs))
    if node.op not in _ONE_OUTPUT_AT_INFERENCE or count < 2:
        return None
    return f"It has {count} outputs, although inference usually needs only the first."


def _weights_first(scope: Scope, node: Member) -> str | None:
    tensors = shapes.parse(node.inputs)
    if ops.family(node.op) != "MatMul" or len(tensors) < 2 or node.provider != providers.CPU:
        return None
    first, second = tensors[:2]
    is_weight = (node.parameter_bytes or 0) >= first.size_bytes >= _LARGE_BYTES / 4
    if not is_weight or first.elements < _MUCH_LARGER * second.elements:
        return None
    return "Its weights are the first operand, so ONNX Runtime cannot pack them in advance."


def inflation(_: Scope, node: Member) -> str | None:
    """Say how much larger a node's output is than its input, unless it is a lookup."""
    if not node.input_bytes or (node.output_bytes or 0) < _LARGE_BYTES or "Gather" in node.op:
        return None
    ratio = (node.output_bytes or 0) / node.input_bytes
    if ratio < _MUCH_LARGER:
        return None
    return f"Its output is {float(f'{ratio:.2g}'):,.0f} times as large as its input."


CURES = (
    Cure(
        ("ZipMap",),
        'Export the model without it. In skl2onnx, pass options={"zipmap": False}.',
        lambda _, __: "ZipMap builds a dictionary of class probabilities for every row.",
    ),
    Cure(
        ("NonMaxSuppression",),
        "Give it a score_threshold, such as 0.25, and a max_output_boxes_per_class, such as 100. "
        "This drops low-scoring boxes from the output.",
        _unlimited_boxes,
    ),
    Cure(
        ("Loop", "Scan"),
        "Replace the loop with one fused op, such as LSTM or GRU, or with ops on the whole "
        "sequence. In PyTorch, export nn.LSTM instead of a loop over a cell.",
        _tiny_iterations,
    ),
    Cure(
        ("STFT",),
        "Express it as a Conv whose weights are the window times the Fourier basis.",
        lambda _, node: (
            "ONNX Runtime's STFT is slow on the CPU." if node.provider == providers.CPU else None
        ),
        "stft-conv",
    ),
    Cure(
        ("OneHot",),
        "If its result is only multiplied, use Gather or ScatterND with the indices instead.",
        inflation,
    ),
    Cure(
        ("BatchNormalization",),
        "It was exported in training mode. Call model.eval() before the export, so that it can be "
        "folded into the Conv before it.",
        _extra_outputs,
        least_share=0.1,
    ),
    Cure(
        ("MatMul", "MatMulInteger", "FusedMatMul"),
        "Swap the operands, and transpose both and the result.",
        _weights_first,
        "weights-second",
    ),
)


def cure_for(scope: Scope, node: Member) -> tuple[Cure, str, Remedy] | None:
    """Find the known cure that applies to a node, with its evidence and its remedy."""
    for cure in CURES:
        if node.op in cure.ops and (evidence := cure.evidence(scope, node)):
            command = tune_command(scope, cure.candidate) if cure.candidate else ""
            return cure, evidence, Remedy(cure.advice, command=command)
    return None


def slower_twin(_: Scope, node: Member) -> str | None:
    if not node.inputs or node.median_us < max(
        _SLOWER_THAN_TWIN * node.fastest_twin_us, _LONG_CALL_US
    ):
        return None
    return (
        f"Another {display_name(node.op)} with the same shapes takes only "
        f"{units.duration(node.fastest_twin_us)}, so look at its attributes and its values."
    )


def _one_thread(_: Scope, node: Member) -> str | None:
    if not node.idle_threads or node.median_us < _LONG_CALL_US:
        return None
    return f"It runs mostly on one of the {node.idle_threads + 1} threads."


def _many_calls(_: Scope, node: Member) -> str | None:
    if node.calls_per_run < _MANY_CALLS:
        return None
    return f"It is in a loop, and is called {units.number(node.calls_per_run)} times per run."


def double_precision(_: Scope, node: Member) -> str | None:
    is_double = (node.inputs or "").startswith("double[")
    return (
        "It computes in double precision, which is much slower than float." if is_double else None
    )


def _neighbours_past_reshapes(
    scope: Scope, edges: dict[int, list[int]], node: int
) -> list[tuple[str, float]]:
    """List the op of each adjacent node, and how many times as large its output is as its input."""
    found: list[tuple[str, float]] = []
    waiting = list(edges.get(node, []))
    while waiting and len(found) < _MOST_NEIGHBOURS:
        op, inputs, outputs = _ops_and_shapes(scope).get(other := waiting.pop(), ("", "", ""))
        if op in _ONLY_RESHAPING:
            waiting += edges.get(other, [])
        else:
            before, after = (
                max((one.elements for one in shapes.parse(text)), default=0)
                for text in (inputs, outputs)
            )
            found.append((op, after / before if before and after else 1))
    return found


@cached
def _ops_and_shapes(scope: Scope) -> dict[int, tuple[str, str, str]]:
    rows = work.by_node(scope).select("node", "op", "inputs", "outputs").iter_rows()
    return {node: (op, inputs, outputs) for node, op, inputs, outputs in rows}


def wasted_work(scope: Scope, node: Member) -> tuple[str, Remedy] | None:
    """Look at a node's neighbours for signs that it does more than the result needs."""
    feeding = sources.producers(scope)
    if feeding is None or node.median_us < _LONG_CALL_US:
        return None
    for op, growth in _neighbours_past_reshapes(scope, feeding, node.node):
        # An operand that is only repeated to match another one carries no repeated work.
        if op in ("Tile", "Expand") and growth >= _MUCH_LARGER and len(feeding[node.node]) == 1:
            said = f"{op} has made its input {growth:,.0f} times as large by repeating it."
            return said, Remedy(
                "If the copies are equal, do this step once, and repeat its result."
            )
    users = _neighbours_past_reshapes(scope, sources.consumers(scope), node.node)
    if not users or (kept := max(growth for _, growth in users)) > 1 / _MUCH_LARGER:
        return None
    if all(op in ("Slice", "Gather") for op, _ in users):
        said = f"The {users[0][0]} after it keeps {units.share(kept)} of its output."
        return said, Remedy("Compute only the part that is kept.")
    if inflated := inflation(scope, node):
        said = f"{inflated.removesuffix('.')}, and the next node shrinks it again."
        return said, Remedy(
            "Reorder or combine these steps, so that the large tensor is not needed."
        )
    return None


TRAITS = (
    inflation,
    _weights_first,
    _extra_outputs,
    double_precision,
    slower_twin,
    _many_calls,
    _one_thread,
)
