"""How near the nodes come to the machine's peak compute and peak bandwidth."""

from dataclasses import replace

import polars as pl

from ortview.analysis import budget, hotspots, roofline
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.core.facts import Ceilings
from ortview.core.interface import option
from ortview.ort import providers
from ortview.views import columns
from ortview.views.blocks import Block, Column, Table, Text, muted, prose


def why_none(scope: Scope) -> str | None:
    if roofline.whole(scope):
        return None
    if launching := [*budget.untimed(scope), *budget.maybe_launching(scope)]:
        return (
            f"{providers.short(launching[0])} node times cover only the launch, so they cannot be "
            "compared with a peak."
        )
    if not scope.trace.has_shapes:
        return "The file has no shapes, so FLOPs cannot be estimated."
    if scope.trace.ceilings is None:
        return (
            "The roofline needs the peak compute and bandwidth of the machine that made this file. "
            f"`ortview record` measures them, or you can give them with `{option('--ceilings')}`."
        )
    return " ".join(["No node can be compared with the machine's peak.", *_left_out(scope)])


def _left_out(scope: Scope) -> list[str]:
    sentences = []
    for reason, nodes in roofline.left_out(scope).items():
        ops = nodes.sort("run_time_us", descending=True)["op"].unique(maintain_order=True)
        sentences.append(
            f"Not included: {units.count(len(nodes), 'node')} ({units.listing(ops.to_list(), 2)}) "
            f"with {units.duration(float(nodes['run_time_us'].sum()))} per run, because {reason}."
        )
    return sentences


def _ceilings(ceilings: Ceilings) -> str:
    rates = [rate for _, rate in ceilings.gbytes_per_s]
    memory = units.span(lambda rate: units.number(round(rate)), min(rates), max(rates))
    return f"{units.number(round(ceilings.gflops_per_s.get('float', 0)))} GFLOP/s, {memory} GB/s"


def whole_run(scope: Scope) -> list[Block]:
    whole, ceilings = roofline.whole(scope), scope.trace.ceilings
    if whole is None or ceilings is None:
        return []
    text = (
        f"The nodes with a FLOP estimate take {units.duration(whole.time_us)} per run. At this "
        f"machine's peak ({_ceilings(ceilings)}) they would take "
        f"{units.duration(whole.at_limit_us)}."
    )
    return [Text(prose(text)), *map(muted, _left_out(scope))]


def table(scope: Scope, find: str = "") -> Table:
    rows = hotspots.keep_matching(scope, roofline.bounded(scope), find)
    rate = pl.col("bytes") * pl.col("calls_per_run") / pl.col("run_time_us") / 1e3
    shown = [
        columns.NODE,
        columns.OP,
        Column("time/run", "run_time_us", units.duration),
        columns.HEADROOM,
        replace(columns.OF_PEAK, rank=0),
        replace(columns.GFLOPS, rank=4),
        Column("GB/s", "gbytes_per_s", units.number, rank=4),
        columns.BYTES,
    ]
    return Table(shown, rows.with_columns(gbytes_per_s=rate), order=("run_headroom_us", True))
