"""Each node against the machine's limits: could it be faster at all?

A node needs at least the time that its arithmetic takes at peak compute, and the time that
its bytes take at peak bandwidth. The larger of the two bounds it.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.profile import work
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.metadata import Peaks
from ortview.core.trace import Array

# These do so little arithmetic on each element that only the memory can bound them. Others with no
# count, such as Softmax and Gelu, get no bound.
_LITTLE_ARITHMETIC = (
    "^(Add|Sub|Mul|Div|Neg|Abs|Relu|LeakyRelu|Clip|Min|Max|Sum|Where|Cast|Transpose|Concat|Split"
    "|Slice|Gather|Pad|Expand|Tile|Reorder(In|Out)put|Reduce(Mean|Sum|Max)|GlobalAveragePool"
    "|BatchNormalization|(Skip)?(Simplified)?LayerNormalization|(De)?[Qq]uantizeLinear)$"
)
# Shorter than this, a call is mostly ORT's own bookkeeping and the profiler's.
_SHORTEST_CALL_US = 10
# The peaks are measured too, so a node may pass them by a little.
HIGHEST_CREDIBLE = 1.15


class Bound(StrEnum):
    COMPUTE = "compute"
    MEMORY = "memory"


class Whole(NamedTuple):
    """Of the nodes that have a bound."""

    time_us: float
    at_limit_us: float
    share: float  # of the run

    @property
    def of_peak(self) -> float:
        return self.at_limit_us / self.time_us


def bandwidth(peaks: Peaks, working_set_bytes: Array | float) -> Array:
    """GB/s. What fits in a cache moves faster."""
    sizes, rates = zip(*peaks.gbytes_per_s, strict=True)
    found: Array = np.interp(np.log(np.maximum(working_set_bytes, 1)), np.log(sizes), rates)
    return found


def is_usable(peaks: Peaks) -> bool:
    figures = [
        *peaks.gflops_per_s.values(),
        *(n for pair in peaks.gbytes_per_s for n in pair),
    ]
    return bool(peaks.gbytes_per_s) and min(figures) > 0


def least_times(scope: Scope, nodes: pl.DataFrame, peaks: Peaks) -> list[pl.Expr]:
    """Give the least time that a call needs for its arithmetic, and for its bytes."""
    known = work.known_work(scope)
    kinds = [
        work.arithmetic(op, inputs, known.get(node))
        for node, op, inputs in nodes.select("node", "op", "inputs").iter_rows()
    ]
    peak = pl.Series([peaks.gflops_per_s.get(kind) for kind in kinds], dtype=pl.Float64)
    # Activations are fresh from the node before. A weight comes round again only in the next run.
    weights_rate = float(bandwidth(peaks, float(nodes["weight_bytes"].sum())))
    own_rate = pl.Series(bandwidth(peaks, nodes["activation_bytes"].fill_null(1).to_numpy()))
    compute_us = pl.col("flops") / peak / 1e3
    memory_us = (
        pl.col("weight_bytes") / weights_rate + pl.col("activation_bytes") / own_rate
    ) / 1e3
    has_little_arithmetic = pl.col("op").str.contains(_LITTLE_ARITHMETIC)
    return [
        pl.when(has_little_arithmetic).then(0).otherwise(compute_us).alias("compute_us"),
        memory_us.alias("memory_us"),
    ]


@cached
def by_node(scope: Scope) -> pl.DataFrame:
    """Return `work.by_node`, with bound, of_peak and run_headroom_us. Null where unknown."""
    nodes, peaks = work.by_node(scope), scope.trace.peaks
    if peaks is None or not is_usable(peaks) or nodes.is_empty():
        unknown = pl.lit(None, pl.Float64)
        return nodes.with_columns(
            bound=pl.lit(None, pl.String),
            of_peak=unknown,
            run_headroom_us=unknown,
            is_above_peak=False,
        )
    compute_us, memory_us, call_us = map(pl.col, ("compute_us", "memory_us", "mean_call_us"))
    is_known = (
        work.is_timed(scope)
        & (pl.col("provider") == peaks.provider)
        & (call_us >= _SHORTEST_CALL_US)
        & compute_us.is_not_null()
        & memory_us.is_not_null()
    )
    bound = pl.when(compute_us > memory_us).then(pl.lit(Bound.COMPUTE.value))
    estimate = pl.max_horizontal(compute_us, memory_us) / call_us
    is_above_peak = is_known & (estimate > HIGHEST_CREDIBLE)
    is_known &= ~is_above_peak
    of_peak = pl.when(is_known).then(estimate.clip(upper_bound=1))
    return nodes.with_columns(least_times(scope, nodes, peaks)).with_columns(
        bound=pl.when(is_known).then(bound.otherwise(pl.lit(Bound.MEMORY.value))),
        of_peak=of_peak,
        run_headroom_us=pl.col("run_time_us") * (1 - of_peak),
        is_above_peak=is_above_peak,
    )


def bounded(scope: Scope) -> pl.DataFrame:
    """Return the nodes that have a bound, by the time that they could gain."""
    nodes = by_node(scope).filter(pl.col("bound").is_not_null())
    return nodes.sort("run_headroom_us", descending=True, maintain_order=True)


def left_out(scope: Scope) -> dict[str, pl.DataFrame]:
    """Return the nodes that have no bound, by the reason."""
    nodes = by_node(scope).filter(pl.col("bound").is_null())
    is_quantised = pl.col("op").str.contains(f"{work.INTEGER_OPS.pattern}|Bits")
    above, others = nodes.filter("is_above_peak"), nodes.filter(~pl.col("is_above_peak"))
    reasons = {
        "they seem faster than the peak, so the peak or their estimate is wrong": above,
        "they are quantised, and their peak or their work is unknown": others.filter(is_quantised),
        "they are too short to judge, or have no estimate": others.filter(~is_quantised),
    }
    return {reason: rows for reason, rows in reasons.items() if len(rows)}


def whole(scope: Scope) -> Whole | None:
    if scope.trace.peaks is None or bounded(scope).is_empty():
        return None
    totals = bounded(scope).select("run_time_us", "run_headroom_us", "run_share").sum()
    time_us, headroom_us, share = totals.row(0)
    return Whole(time_us, time_us - headroom_us, share) if time_us else None
