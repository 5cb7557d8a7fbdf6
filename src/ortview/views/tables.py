"""The tables that users get, from Python and from `ortview export`."""

from collections.abc import Callable

import polars as pl

from ortview.analysis import (
    hotspots,
    memory,
    placement,
    roofline,
    work,
)
from ortview.analysis import modules as module_tree
from ortview.analysis import threads as pool_use
from ortview.analysis.budget import timed_on_device
from ortview.analysis.catalogue import catalogue
from ortview.analysis.layers import layers as all_layers
from ortview.analysis.scope import Scope
from ortview.core.trace import NONE
from ortview.ort import providers as provider_names

# A table has those of these columns that apply to it.
_FIGURES = (
    *("run_time_us", "run_share", "run_host_us", "run_device_us", "nodes", "calls", "self_us"),
    *("device_us", "median_us", "p95_us", "inputs", "outputs", "output_bytes", "harmless"),
    *("cpu_cause", "cpu_reason", "model_node", "opset", "flops", "bytes", "gflops_per_s"),
    *("bound", "of_peak", "run_headroom_us"),
)


def _ranking(rows: pl.DataFrame, *identity: str) -> pl.DataFrame:
    figures = [key for key in _FIGURES if key in rows.columns]
    return rows.select(*dict.fromkeys([*identity, *figures]))


def runs(scope: Scope) -> pl.DataFrame:
    return scope.all_runs.select(
        "run",
        "phase",
        pl.col("run").is_in(scope.selected).alias("selected"),
        "start_us",
        "dur_us",
        "calls",
        "shape_group",
        "context",
    )


def calls(scope: Scope) -> pl.DataFrame:
    own = scope.calls
    nodes = catalogue(scope.trace).select("name", "op", "provider", "module")[own["node"]]
    shapes = scope.trace.shapes.select("inputs", "outputs", "output_bytes")[own["shape"]]
    timing = own.select("thread", "depth", "start_us", "dur_us", "self_us", "device_us")
    table = pl.concat([own.select("run", "node"), nodes, timing, shapes], how="horizontal")
    return table.with_columns(
        pl.col("depth").cast(pl.Int32),
        device_us=pl.when(pl.col("provider").is_in(timed_on_device(scope))).then("device_us"),
        used_pool=pl.when(own["pool_state"] != NONE).then(own["pooled"]),
        stalled_us=own["stalled_us"],
    )


def nodes(scope: Scope) -> pl.DataFrame:
    rows = roofline.by_node(scope)
    reasons = [
        placement.cpu_reason(scope, name) if provider == provider_names.CPU else None
        for name, provider in rows.select("name", "provider").iter_rows()
    ]
    rows = rows.with_columns(
        pl.Series("cpu_cause", [reason and reason.cause for reason in reasons], pl.String),
        pl.Series("cpu_reason", [reason and reason.detail for reason in reasons], pl.String),
        *work.model_names(scope, rows["node"]),
    )
    return _ranking(rows, "node", "name", "op", "provider", "module", "module_inferred")


def ops(scope: Scope, by_shape: bool = False) -> pl.DataFrame:
    if by_shape:
        return _ranking(hotspots.by_shape(scope), "op", "provider", "inputs")
    return _ranking(hotspots.by_op(scope), "op", "provider")


def providers(scope: Scope) -> pl.DataFrame:
    return _ranking(hotspots.by_provider(scope), "provider")


def modules(scope: Scope, fold: bool = True) -> pl.DataFrame:
    return _ranking(module_tree.by_module(scope, "", fold), "module", "parent", "depth", "repeats")


def threads(scope: Scope) -> pl.DataFrame:
    found = pool_use.pool(scope)
    return found.threads if found else pl.DataFrame(schema=pool_use.THREAD_COLUMNS)


def memory_by_node(scope: Scope) -> pl.DataFrame:
    sizes = ("in_use_bytes", "held_bytes", "grown_bytes", "output_bytes")
    return memory.by_node(scope).select("node", "name", "op", "provider", *sizes)


def layers(scope: Scope) -> pl.DataFrame:
    return all_layers(scope).drop("node")


EXPORTS: dict[str, Callable[[Scope], pl.DataFrame]] = {
    "calls": calls,
    "nodes": nodes,
    "ops": ops,
    "runs": runs,
    "layers": layers,
}
