"""Explain the costliest group of nodes, whatever its op: its rate, its limit and what stands out.

Every op has a floor, which is the time for its bytes and its arithmetic at the machine's peaks.
A recording has measured peaks. In any other file, the best rates of its calls are a lower bound
on them, which can show that a node is below the limit, but never that it is at the limit.
"""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.findings.finding import Remedy, op_names, tune_command
from ortview.analysis.findings.traits import (
    TRAITS,
    Member,
    cure_for,
    double_precision,
    inflation,
    slower_twin,
    wasted_work,
)
from ortview.analysis.profile import budget, roofline, sources, threads, work
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes, units
from ortview.core.cache import cached
from ortview.core.metadata import Peaks
from ortview.core.ort import ops
from ortview.core.ort.names import display_name, shortened, without_optimiser_marks
from ortview.core.trace import Part, typed_row, typed_rows

# A group with less of the run than this says little, and its whole op takes its place.
_TELLING_SHARE = 0.2
_SECOND_SHARE, _LARGE_SECOND_SHARE = 0.1, 0.35
_AT_THE_LIMIT, _BELOW_THE_LIMIT, _FAR_BELOW = 0.5, 1 / 3, 0.05
# An op without a FLOP estimate may compute much for each element, and still be efficient.
_MANY_TIMES_A_COPY = 12
_SHORTEST_CALL_US = 10
# A smaller tensor lies in a faster cache, so its rate says nothing about a much larger one.
_COMPARABLE_SIZE = 1 / 16


class Situation(StrEnum):
    AT_LIMIT = "at-limit"
    BELOW_LIMIT = "below-limit"
    UNKNOWN = "unknown"


class Work(NamedTuple):
    """What some nodes do in a run, and the least time that this needs."""

    work_calls: float
    work_us: float
    work_flops: float
    work_bytes: float
    compute_us: float
    memory_us: float
    floor_us: float


@dataclass(frozen=True)
class Explanation:
    situation: Situation
    verdict: str  # a short sentence on what matters most, or nothing
    sentences: list[str]  # the rate, and each thing that stands out
    cure: Remedy | None


class HotSpot(NamedTuple):
    subject: str  # what the nodes have in common
    nodes: pl.DataFrame  # the slowest first
    explanation: Explanation

    @property
    def main(self) -> Member:
        return typed_row(self.nodes, 0, Member)

    @property
    def time_us(self) -> float:
        return float(self.nodes["run_time_us"].sum())

    @property
    def share(self) -> float:
        return float(self.nodes["run_share"].sum())


def _peaks_in_the_file(nodes: pl.DataFrame, provider: str) -> Peaks:
    calls = nodes.filter(pl.col("mean_call_us") >= _SHORTEST_CALL_US).drop_nulls("bytes")
    calls = calls.sort("bytes", descending=True)
    sizes = calls["bytes"].to_numpy() / _COMPARABLE_SIZE + 1
    rates = np.maximum.accumulate((calls["bytes"] / calls["mean_call_us"] / 1e3).to_numpy()) + 1e-9
    in_float = nodes.filter(
        pl.col("mean_call_us") >= _SHORTEST_CALL_US, pl.col("inputs").str.starts_with("float[")
    )
    best = float(in_float["gflops_per_s"].drop_nulls().to_numpy().max(initial=0))
    # Whatever can multiply floats that fast can multiply 8-bit integers as fast.
    compute = dict.fromkeys(("float", "int8"), best) if best else {}
    # Each rate holds up to its size, where the next and lower one takes over.
    steps = zip(np.repeat(sizes[::-1], 2), np.repeat(rates[::-1], 2)[1:], strict=False)
    return Peaks(provider, compute, list(steps) or [(1, 1e-9)])


def _with_floors(scope: Scope, nodes: pl.DataFrame) -> pl.DataFrame:
    """Add the columns of `Work` to the nodes of one provider."""
    peaks, provider = scope.trace.peaks, nodes["provider"][0]
    is_measured = bool(peaks and peaks.provider == provider and roofline.is_usable(peaks))
    if peaks is None or not is_measured:
        peaks = _peaks_in_the_file(nodes, provider)
    calls = pl.col("calls_per_run") * pl.col("activation_bytes").is_not_null()
    return nodes.with_columns(roofline.least_times(scope, nodes, peaks)).with_columns(
        pl.col("compute_us", "memory_us").fill_null(0) * calls,
        work_calls=calls,
        work_us=pl.col("mean_call_us") * calls,
        work_flops=pl.col("flops").fill_null(0) * calls,
        work_bytes=pl.col("bytes").fill_null(0) * calls,
        floor_us=pl.max_horizontal("compute_us", "memory_us").fill_null(0) * calls,
        is_bounded=pl.col("compute_us").is_not_null(),
        has_measured_peaks=pl.lit(is_measured),
    )


@cached
def measured_nodes(scope: Scope) -> pl.DataFrame:
    """Give `work.by_node`, with each node's source line and the columns of `Member` and `Work`."""
    nodes, pool_size = work.by_node(scope), threads.pool_size(scope) or 1
    if nodes.is_empty():
        return nodes
    serial = threads.serial_nodes(scope)["node"].to_list() if pool_size > 1 else []
    moving = [op for op in nodes["op"].unique() if _only_moves_data(op)]
    computes = ~pl.col("op").is_in(moving) & ~pl.col("inserted")
    nodes = nodes.with_row_index("rank").with_columns(
        source=sources.places(scope).gather(nodes["node"]),
        fastest_twin_us=pl.col("median_us").min().over("op", "provider", "inputs", "outputs"),
        idle_threads=pl.col("node").is_in(serial) * (pool_size - 1),
        moves_data=pl.col("op").is_in(moving),
        is_last=(pl.col("node") >= pl.col("node").filter(computes).max()).fill_null(True),
        is_timed=work.is_timed(scope),
    )
    return pl.concat(_with_floors(scope, own) for own in nodes.partition_by("provider")).sort(
        "rank"
    )


def _rate(main: Member, total: Work) -> tuple[Situation, str, str]:
    """Judge some nodes against their floor. Give the situation, a few words, and a sentence."""
    if main.partition:
        return Situation.UNKNOWN, "", "The provider compiled it, and the file does not show inside."
    if not main.is_timed:
        return Situation.UNKNOWN, "", "Its time may cover only its launch, so it has no known rate."
    time_us, flops, is_measured = total.work_us, total.work_flops, main.has_measured_peaks
    if time_us < _SHORTEST_CALL_US * total.work_calls or not time_us:
        return Situation.UNKNOWN, "", ""
    if not flops and not total.work_bytes:  # the file does not give its sizes
        return Situation.UNKNOWN, "", ""
    reached, is_bounded = total.floor_us / time_us, main.is_bounded
    rate = total.work_bytes / time_us / 1e3
    does = f"It moves {units.size(total.work_bytes)} at {float(f'{rate:.3g}'):g} GB/s"
    if flops and (total.compute_us >= total.memory_us or not is_bounded or not is_measured):
        does = f"It computes {units.number(flops / time_us / 1e3)} GFLOP/s"
    if is_measured and _AT_THE_LIMIT <= reached <= roofline.HIGHEST_CREDIBLE:
        sentence = f"{does}, which is near this machine's peak, so only less work can help much."
        return Situation.AT_LIMIT, "It runs near this machine's peak.", sentence
    if is_bounded and reached < _BELOW_THE_LIMIT:
        peak = "this machine's peak" if is_measured else "what other nodes in this file reach"
        sentence = f"{does}, which is only {units.share(reached)} of {peak}."
        return Situation.BELOW_LIMIT, "It runs far below the machine's limit.", sentence
    if not flops and reached and 1 / reached >= _MANY_TIMES_A_COPY:
        sentence = (
            f"It takes {float(f'{1 / reached:.2g}'):,.0f} times as long as copying its data would."
        )
        is_simple = ops.category(main.op) not in (ops.Category.OTHER, ops.Category.MATMUL)
        return Situation.BELOW_LIMIT if is_simple else Situation.UNKNOWN, sentence, sentence
    if is_bounded and is_measured and reached < 1:
        does += f", which is {units.share(reached)} of this machine's peak"
    return Situation.UNKNOWN, "", f"{does}."


def _only_moves_data(op: str) -> bool:
    is_computed = op in ("Resize", "Upsample", *ops.COPIES)
    return ops.category(op) in (ops.Category.MOVE, ops.Category.CONVERT) and not is_computed


def explain(scope: Scope, main: Member, total: Work) -> Explanation:
    """Explain some nodes by the work of all, and by what stands out in the costliest."""
    situation, verdict, rate = _rate(main, total)
    sentences = list(filter(None, [rate, *(trait(scope, main) for trait in TRAITS)]))
    cure = None
    if known := cure_for(scope, main):
        _, evidence, cure = known
        sentences = list(dict.fromkeys([*sentences, evidence]))
    verdict = double_precision(scope, main) or slower_twin(scope, main) or verdict
    if cure is None and (wasted := wasted_work(scope, main)):
        verdict, cure = wasted
        sentences = [*(one for one in sentences if one[:-1] not in verdict), verdict]
    elif inflated := inflation(scope, main):
        verdict = inflated
        if cure is None and main.is_last:
            cure = Remedy(
                "Does the program use all of that output? If not, compute only that part."
            )
    if cure is None and double_precision(scope, main):
        cure = Remedy("Unless this step needs the precision, keep its tensors in float.")
    return Explanation(situation, verdict, sentences, cure)


def of_each(scope: Scope, nodes: pl.DataFrame) -> list[Explanation]:
    """Explain each of some rows of `measured_nodes` by itself."""
    rows = zip(typed_rows(nodes, Member), typed_rows(nodes, Work), strict=True)
    return [explain(scope, node, own) for node, own in rows]


def _explained(scope: Scope, subject: str, nodes: pl.DataFrame) -> HotSpot:
    total = Work(*nodes.select(Work._fields).sum().row(0))
    main, times_us = typed_row(nodes, 0, Member), nodes["run_time_us"].to_numpy()
    if times_us[nodes["idle_threads"].to_numpy() > 0].sum() < times_us.sum() / 2:
        # The group uses the pool, even if its slowest node does not.
        main = main._replace(idle_threads=0)
    found = explain(scope, main, total)
    if len(nodes) > 1 and nodes["moves_data"].all():
        advice = (
            "Look for steps that undo each other, or for one op that does the work of them all."
        )
        found = replace(
            found,
            sentences=[
                "It only moves or converts data, and computes nothing.",
                *found.sentences,
            ],
            cure=found.cure or Remedy(advice, command=tune_command(scope, "lossless")),
        )
    elif (
        found.cure is None
        and total.floor_us < _FAR_BELOW * total.work_us
        and found.situation is Situation.BELOW_LIMIT
    ):
        advice = (
            "Either its attributes ask for much work, or its kernel is slow for these shapes. "
            "Write the same step in another way, and compare the two models:"
        )
        found = replace(found, cure=Remedy(advice, command="ortview compare OLD.onnx NEW.onnx"))
    return HotSpot(subject, nodes, found)


def _chains_that_move_data(nodes: pl.DataFrame) -> pl.DataFrame:
    moves = pl.col("moves_data") & (pl.col("part") == pl.col("provider"))
    in_order = nodes.sort("node").filter(moves & (moves.shift(1) | moves.shift(-1)))
    return in_order.sort("run_time_us", descending=True, maintain_order=True)


def _costliest(nodes: pl.DataFrame, *keys: str) -> pl.DataFrame:
    total_us = pl.col("run_time_us").sum().over(keys)
    first = nodes.with_columns(total_us=total_us).sort(
        "total_us", descending=True, maintain_order=True
    )
    return nodes.join(first.head(1).select(keys), on=keys, maintain_order="left", nulls_equal=True)


def _costliest_group(nodes: pl.DataFrame) -> tuple[str, pl.DataFrame]:
    """Choose among equal ops with equal shapes, lines of source code, and chains of data moves."""
    alike = _costliest(nodes, "op", "provider", "inputs", "outputs")
    name, op = display_name(without_optimiser_marks(alike["name"][0])), display_name(alike["op"][0])
    subject = shortened(name or op, 44)
    if len(alike) > 1:
        sides = [shapes.brief(alike[side][0]).partition(",")[0] for side in ("inputs", "outputs")]
        sizes = f" {' → '.join(sides)}" if all(sides) else ""
        subject = f"{op}{sizes} ({len(alike):,} nodes)"
    groups = [(subject, alike)]
    if len(line := _costliest(nodes.drop_nulls("source"), "source")):
        groups.append((f"{line['source'][0]} ({op_names(line, 2)})", line))
    if len(chains := _chains_that_move_data(nodes)):
        groups.append((f"Moving data ({op_names(chains, 2)})", chains))
    best = max(groups, key=lambda group: round(float(group[1]["run_time_us"].sum()), 3))
    whole_op, share = _costliest(nodes, "op", "provider"), float(best[1]["run_share"].sum())
    if share < _TELLING_SHARE and whole_op["run_share"].sum() >= 1.5 * share:
        return display_name(whole_op["op"][0]), whole_op
    return best


def _candidates(scope: Scope) -> pl.DataFrame:
    return measured_nodes(scope).filter(pl.col("run_time_us") > 0)


@cached
def hot_spot(scope: Scope) -> HotSpot | None:
    nodes = _candidates(scope)
    # A copy from a device mostly waits for the work before it.
    if budget.launching(scope) and len(others := nodes.filter(pl.col("part") != Part.COPIES)):
        nodes = others
    return _explained(scope, *_costliest_group(nodes)) if len(nodes) else None


@cached
def second_spot(scope: Scope) -> HotSpot | None:
    """Explain the next costliest group too, if it is very large, or large and faulty."""
    first = hot_spot(scope)
    if first is None or first.share > 1 - _SECOND_SHARE:
        return None
    rest = _candidates(scope).filter(~pl.col("node").is_in(first.nodes["node"].implode()))
    if rest.is_empty():
        return None
    subject, group = _costliest_group(rest)
    if group["run_share"].sum() < _SECOND_SHARE:
        return None
    second = _explained(scope, subject, group)
    is_wrong = second.explanation.cure or second.explanation.situation is Situation.BELOW_LIMIT
    return second if is_wrong or second.share >= _LARGE_SECOND_SHARE else None
