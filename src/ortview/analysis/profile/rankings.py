"""Where the time goes: by node, op, shape and provider.

run_time_us and run_share are a row's time in the typical run (`budget.py`): device time where
there is any, and self time elsewhere. Rows are ranked by them. calls, self_us and device_us (null
where the provider has no device events) are totals over the selected runs.

`wanted` has a flag for each node. It narrows the rows, but shares stay those of the whole run.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.profile.budget import is_in_typical_run, timed_on_device, typical_run
from ortview.analysis.profile.catalogue import IS_LAYER, catalogue
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.trace import Array

_TOTALS = (
    pl.len().cast(pl.Int64).alias("calls"),
    pl.col("self_us", "device_us", "outlier_us", "device_outlier_us").sum(),
    ((pl.col("self_us") - pl.col("outlier_us")) * pl.col("is_typical")).sum().alias("near_host_us"),
    ((pl.col("device_us") - pl.col("device_outlier_us")) * pl.col("is_typical"))
    .sum()
    .alias("near_device_us"),
)
_CALL_COLUMNS = ("node", "shape", "self_us", "device_us", "outlier_us", "device_outlier_us")
_SPREAD = (
    pl.col("self_us").median().alias("median_us"),
    pl.col("self_us").quantile(0.95, "linear").alias("p95_us"),
)


class RankedRow(NamedTuple):
    """A row of any of these tables, or of the module tree. Some fields are only in some."""

    node: int
    run_time_us: float
    run_share: float
    run_host_us: float
    run_device_us: float | None
    calls_per_run: float
    name: str = ""
    op: str = ""
    provider: str = ""
    part: str = ""
    module: str = ""
    source: str = ""
    inputs: str | None = None
    median_us: float | None = None
    p95_us: float | None = None


def _calls(scope: Scope) -> pl.DataFrame:
    return scope.calls.select(_CALL_COLUMNS).with_columns(is_in_typical_run(scope))


def _with_work(scope: Scope, rows: pl.DataFrame) -> pl.DataFrame:
    on_device, typical = pl.col("provider").is_in(timed_on_device(scope)), typical_run(scope)
    run_host_us = pl.col("near_host_us") * typical.host_weight
    run_device_us = pl.when(on_device).then(pl.col("near_device_us") * typical.weight)
    outliers_us = pl.when(on_device).then("device_outlier_us").otherwise("outlier_us")
    total_us = pl.when(on_device).then("device_us").otherwise("self_us")
    return rows.with_columns(
        run_host_us=run_host_us,
        run_device_us=run_device_us,
        run_time_us=run_device_us.otherwise(run_host_us),
        device_us=pl.when(on_device).then("device_us"),
        mean_outliers_us=outliers_us / scope.node_run_count,
        # Rates and significance tests need every call, and not only those of the typical run.
        mean_call_us=(total_us - outliers_us) / pl.col("calls"),
    )


def _ranked(scope: Scope, rows: pl.DataFrame, *tie_breakers: str) -> pl.DataFrame:
    rows = rows.with_columns(
        calls_per_run=pl.col("calls") / scope.node_run_count,
        run_share=pl.col("run_time_us") / (typical_run(scope).latency_us or 1),
    )
    descending = [True, True] + [False for _ in tie_breakers]
    return rows.sort("run_time_us", "self_us", *tie_breakers, descending=descending)


def share_of_node_time(scope: Scope, rows: pl.DataFrame) -> float:
    """Return the share of all nodes' time that some rows have, in the typical run."""
    return float(rows["run_time_us"].sum()) / (float(by_node(scope)["run_time_us"].sum()) or 1)


def is_compiled(scope: Scope) -> bool:
    """Say whether most of the time is in partitions, whose ops a change to the model may
    not reach.
    """
    return share_of_node_time(scope, by_node(scope).filter(pl.col("partition") | IS_LAYER)) > 0.5


@cached
def by_node(scope: Scope) -> pl.DataFrame:
    """Give one row for each node, with the shapes of its last selected call."""
    totals = _calls(scope).group_by("node").agg(*_TOTALS, *_SPREAD, pl.col("shape").last())
    shapes = scope.trace.shapes[totals["shape"]]
    described = catalogue(scope.trace)[totals["node"]].hstack(totals.drop("node", "shape"))
    return _ranked(scope, _with_work(scope, described.hstack(shapes)), "node")


@cached
def _op_numbers(scope: Scope) -> pl.Series:
    """Number the nodes so that those with the same op and provider share a number."""
    numbers = catalogue(scope.trace).select(pl.struct("op", "provider").rank("dense"))
    return numbers.to_series().cast(pl.Int64)


def _group_totals(scope: Scope, calls: pl.DataFrame, by_inputs: bool) -> pl.DataFrame:
    nodes = catalogue(scope.trace)
    key = _op_numbers(scope).gather(calls["node"])
    if by_inputs:
        key = key * (1 << 32) + _input_numbers(scope).gather(calls["shape"])
    slowest = (pl.col("self_us") - pl.col("outlier_us")).arg_max()
    groups = (
        calls.with_columns(key=key)
        .group_by("key")
        .agg(
            *_TOTALS,
            *_SPREAD,
            nodes=pl.col("node").n_unique().cast(pl.Int64),
            node=pl.col("node").get(slowest),
            shape=pl.col("shape").first(),
        )
    )
    described = nodes.select("op", "provider", "part")[groups["node"]]
    if by_inputs:
        described = described.with_columns(scope.trace.shapes["inputs"].gather(groups["shape"]))
    return _with_work(scope, described.hstack(groups.drop("key", "shape")))


@cached
def _input_numbers(scope: Scope) -> pl.Series:
    return scope.trace.shapes["inputs"].fill_null("").rank("dense").cast(pl.Int64)


@cached
def _all_group_totals(scope: Scope, by_inputs: bool) -> pl.DataFrame:
    return _group_totals(scope, _calls(scope), by_inputs)


def _grouped(scope: Scope, wanted: Array | None, by_inputs: bool) -> pl.DataFrame:
    rows = _all_group_totals(scope, by_inputs)
    if wanted is not None:
        # Going through the calls is slow, and is needed only for ops that match in part.
        ops = _op_numbers(scope).to_numpy()
        is_whole = ~np.isin(ops, ops[~wanted])
        rows = rows.filter(is_whole[rows["node"].to_numpy()])
        if (in_part := wanted & ~is_whole).any():
            calls = _calls(scope)
            calls = calls.filter(in_part.take(calls["node"].to_numpy()))
            rows = rows.vstack(_group_totals(scope, calls, by_inputs))
    return _ranked(scope, rows, "op", "provider", *(["inputs"] if by_inputs else []))


def by_op(scope: Scope, wanted: Array | None = None) -> pl.DataFrame:
    """Give one row for each op and provider. `node` is the one with the slowest call."""
    return _grouped(scope, wanted, False)


def by_shape(scope: Scope, wanted: Array | None = None) -> pl.DataFrame:
    """Give one row for each op, provider and set of input shapes."""
    return _grouped(scope, wanted, True)


def summed(scope: Scope, nodes: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Rows of `by_node` added up by some of their columns. `node` is the costliest."""
    device_us = pl.col("device_us")
    groups = nodes.group_by(keys).agg(
        pl.col("node").first(),
        pl.col("calls", "self_us", "mean_outliers_us", "run_time_us", "run_host_us").sum(),
        run_device_us=pl.when(device_us.is_not_null().any()).then(pl.col("run_device_us").sum()),
        device_us=pl.when(device_us.is_not_null().any()).then(device_us.sum()),
        nodes=pl.len().cast(pl.Int64),
    )
    return _ranked(scope, groups, *keys)


def by_provider(scope: Scope) -> pl.DataFrame:
    """Give one row for each provider, including its copy nodes and its control flow."""
    return summed(scope, by_node(scope), "provider")


def with_cumulative_share(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(cumulative_share=pl.col("run_share").cum_sum().clip(upper_bound=1))


def node_by_run(scope: Scope, node: int) -> pl.Series:
    """Return a node's self time in each selected run in which it ran."""
    calls = scope.calls.select("run", "self_us").filter(scope.calls["node"] == node)
    return calls.group_by("run").sum().sort("run")["self_us"]
