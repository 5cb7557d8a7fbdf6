"""Single calls that took far longer than the same work usually does.

The excess is an outlier. What is left is the call's typical time, on which everything is ranked.
"""

import numpy as np
import polars as pl

from ortview.analysis.profile.phases import Phase, phased_runs
from ortview.core.cache import cached
from ortview.core.ort import ops, providers
from ortview.core.trace import Array, Trace

# About the shortest slice for which a scheduler takes the processor away.
LEAST_OUTLIER_US = 1_000
OUTLIER_RATIO = 5
# A node that is otherwise steady has outliers at a lower ratio, if that is far outside its spread.
_STEADY_RATIO, _STEADY_SPREADS, _FEWEST_FOR_SPREAD = 2, 10, 5
# A node that is slow this often, and far more often than its length explains, varies by itself.
_HABIT_CALLS, _HABIT_SHARE, _HABIT_RATIO = 4, 0.25, 5

_time_us = pl.col("us")


@cached
def calls_with_outliers(trace: Trace) -> pl.DataFrame:
    """Return the trace's calls, with outlier_us (of self time) and device_outlier_us."""
    return trace.calls.with_columns(
        outlier_us=_outlier_us(trace, "self_us"), device_outlier_us=_outlier_us(trace, "device_us")
    )


def _outlier_us(trace: Trace, column: str) -> Array:
    time_us, node = trace.calls[column].to_numpy(), trace.calls["node"].to_numpy()
    outlier_us = np.zeros_like(time_us)
    could_have_outliers = np.zeros(len(trace.nodes), bool)
    could_have_outliers[node[time_us > LEAST_OUTLIER_US]] = True
    could_have_outliers &= ~trace.nodes["op"].is_in(ops.VALUE_DEPENDENT).to_numpy()
    if not could_have_outliers.any():
        return outlier_us

    calls = trace.calls.select("call", "node", "shape", "run", us=column).filter(
        could_have_outliers[node]
    )
    judged = _judged(trace, calls)
    outliers = _without_habits(judged, total_us=int(time_us.sum()))
    outlier_us[outliers["call"].to_numpy()] = (outliers["us"] - outliers["usual_us"]).to_numpy()
    return outlier_us


def _judged(trace: Trace, calls: pl.DataFrame) -> pl.DataFrame:
    """Return the warm calls, with usual_us and is_stall."""
    is_warm = phased_runs(trace)["phase"] != Phase.WARM_UP
    is_first = pl.struct("node", "shape").is_first_distinct()
    if is_warm.sum() >= _FEWEST_FOR_SPREAD:
        # A first run that was no slower than the rest must not move the ranking either.
        is_first &= ~pl.col("node").is_first_distinct()
    calls = calls.with_columns(is_new_shape=is_first).filter(is_warm.gather(calls["run"]))

    peers = calls.group_by("node", "shape").agg(
        peers=pl.len(),
        usual_us=_time_us.quantile(0.5, "lower").cast(pl.Int64),
        spread_us=_time_us.quantile(0.75, "lower") - _time_us.quantile(0.25, "lower"),
    )
    calls = _with_peers_by_size(trace, calls.join(peers, on=["node", "shape"]))
    usual_us = pl.col("usual_us")
    stands_out = (_time_us > OUTLIER_RATIO * usual_us) | (
        (_time_us > _STEADY_RATIO * usual_us)
        & (pl.col("peers") >= _FEWEST_FOR_SPREAD)
        & (_time_us - usual_us > _STEADY_SPREADS * pl.col("spread_us"))
    )
    is_outlier = stands_out & (_time_us - usual_us > LEAST_OUTLIER_US) & ~pl.col("is_new_shape")
    return calls.with_columns(is_outlier=is_outlier)


def _with_peers_by_size(trace: Trace, calls: pl.DataFrame) -> pl.DataFrame:
    """Let calls of like size stand in where shapes never repeat, as in a decoder's attention.

    Only on the CPU: an accelerator may search for an algorithm at every new shape.
    """
    on_cpu = (trace.nodes["provider"] == providers.CPU).gather(calls["node"])
    is_alone = on_cpu & (calls["peers"] == 1)
    if not is_alone.any():
        return calls
    size_bytes = trace.shapes["input_bytes"] + trace.shapes["output_bytes"]
    half_octave = ((size_bytes + 1).log(2) * 2).floor().gather(calls["shape"])
    like_size = "node", "half_octave"
    has_peers = pl.col("is_alone") & pl.col("half_octave").is_not_null()
    has_peers &= pl.len().over(like_size) >= 3
    usual_us = _time_us.quantile(0.5, "higher").over(like_size).cast(pl.Int64)
    return calls.with_columns(is_alone=is_alone, half_octave=half_octave).with_columns(
        usual_us=pl.when(has_peers).then(usual_us).otherwise("usual_us"),
        is_new_shape=pl.col("is_new_shape") & ~has_peers,
    )


def _without_habits(calls: pl.DataFrame, total_us: int) -> pl.DataFrame:
    """List the outliers. Interruptions fall on each node in proportion to its time."""
    nodes = calls.group_by("node").agg(
        pl.col("usual_us").sum(), calls=pl.len(), outliers=pl.col("is_outlier").sum()
    )
    outliers = calls.filter("is_outlier")
    typical_us = total_us - int((outliers["us"] - outliers["usual_us"]).sum())
    own, own_us = pl.col("outliers"), pl.col("usual_us")
    expected = (len(outliers) - own) * own_us / (typical_us - own_us).clip(lower_bound=1)
    habitual = nodes.filter(
        own >= _HABIT_CALLS, own >= _HABIT_SHARE * pl.col("calls"), own > _HABIT_RATIO * expected
    )
    return outliers.filter(~pl.col("node").is_in(habitual["node"].implode()))
