"""Ops that can dominate a run, and have a known cure. To add one, add a row to `_CURES`."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from ortview.analysis import hotspots
from ortview.analysis.scope import Scope
from ortview.core import shapes, units
from ortview.findings.finding import Outcome, op_names
from ortview.findings.remedy import Remedy
from ortview.findings.share import Share

_LARGE_SHARE = 0.3
_NMS_INPUTS_WITH_THRESHOLD, _MANY_BOXES = 5, 1_000
_MANY_ITERATIONS, _TINY_CALL_US = 20, 20


class _Cure(NamedTuple):
    ops: tuple[str, ...]
    advice: str
    # Says what is wrong with these nodes, or gives None if they are already at their best.
    evidence: Callable[[Scope, pl.DataFrame], str | None]


def _dictionaries(_: Scope, __: pl.DataFrame) -> str:
    return "ZipMap builds a dictionary of class probabilities for every row."


def _unlimited_boxes(_: Scope, nodes: pl.DataFrame) -> str | None:
    inputs, outputs = map(shapes.parse, nodes.select("inputs", "outputs").row(0))
    if not inputs or not outputs or not outputs[0].dims:
        return None
    returned = f"It returns {units.count(outputs[0].dims[0], 'box', 'boxes')}"
    if len(inputs) < _NMS_INPUTS_WITH_THRESHOLD:
        return f"{returned} and has no score threshold, so it compares every candidate."
    return f"{returned}." if outputs[0].dims[0] > _MANY_BOXES else None


def _inside(scope: Scope, nodes: pl.DataFrame) -> pl.DataFrame:
    return hotspots.by_node(scope).filter(pl.col("parent").is_in(nodes["node"].implode()))


def _tiny_iterations(scope: Scope, loops: pl.DataFrame) -> str | None:
    body = _inside(scope, loops)
    if body.is_empty():
        return None
    calls = float(body["calls_per_run"].sum())
    iterations, call_us = (
        body["calls_per_run"].to_numpy().max(),
        float(body["run_time_us"].sum()) / calls,
    )
    if iterations < _MANY_ITERATIONS or call_us > _TINY_CALL_US:
        return None
    return (
        f"That includes the {units.count(len(body), 'node')} inside, which run "
        f"{units.number(iterations)} times and take only {units.duration(call_us)} per call. "
        "Profiling can make such a loop look many times slower than it is, so also time it with "
        "the profiler off."
    )


_CURES = (
    _Cure(
        ("ZipMap",),
        'Export the model without it. In skl2onnx, pass options={"zipmap": False}.',
        _dictionaries,
    ),
    _Cure(
        ("NonMaxSuppression",),
        "Give it a score_threshold, such as 0.25, and a max_output_boxes_per_class, such as 100. "
        "This drops low-scoring boxes from the output.",
        _unlimited_boxes,
    ),
    _Cure(
        ("Loop", "Scan"),
        "Replace the loop with one fused op, such as LSTM or GRU, or with ops on the whole "
        "sequence. In PyTorch, export nn.LSTM instead of a loop over a cell.",
        _tiny_iterations,
    ),
)


def costly_op(scope: Scope) -> Outcome:
    diagnoses = []
    for cure in _CURES:
        nodes = hotspots.by_node(scope).filter(pl.col("op").is_in(cure.ops))
        if nodes.is_empty():
            continue
        costly = Share.of_nodes(scope, [*nodes["node"], *_inside(scope, nodes)["node"]])
        if costly.share >= _LARGE_SHARE and (evidence := cure.evidence(scope, nodes)):
            title = f"{op_names(nodes)} takes {costly}"
            diagnoses.append(costly.diagnosis(title, Remedy(cure.advice), evidence))
    return max(diagnoses, key=lambda diagnosis: diagnosis.cost_us or 0, default=None)
