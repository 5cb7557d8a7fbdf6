"""The change between the mean runs. Any table's delta_us, and `other_delta_us`, add up to it.

Rows are ranked and judged by their typical_us, which excludes outliers. Screens show the run_us
columns, which describe the typical run of each side.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.parts import Part
from ortview.analysis.scope import Scope
from ortview.analysis.typical_run import breakdown, typical_run
from ortview.comparison import rows as grouping
from ortview.comparison.pair import FEWEST_RUNS, Pair, call_times, run_count, timed_nodes
from ortview.comparison.rows import Row
from ortview.core import statistics
from ortview.core.cache import cached
from ortview.core.trace import Array

GROUPINGS = {
    "node": grouping.node_rows,
    "op": grouping.op_rows,
    "module": grouping.module_rows,
    "provider": grouping.provider_rows,
}
OUTSIDE_NODES = "outside the nodes"
_TIMES = ("a_us", "b_us", "delta_us", "speedup", "within_noise")
_TYPICAL = ("a_typical_us", "b_typical_us", "typical_delta_us", "typical_speedup")
_RUN = ("a_run_us", "b_run_us", "run_delta_us", "run_speedup")
# What users get. Columns are only ever added.
NODE_COLUMNS = ("name", "a", "b", *_TIMES, "matched_by", "change", *_TYPICAL, *_RUN)
GROUP_COLUMNS = ("name", *_TIMES, "change", *_TYPICAL, *_RUN)


class Change(NamedTuple):
    """A row of `changes`."""

    name: str
    a: list[str]
    b: list[str]
    a_nodes: list[int]
    b_nodes: list[int]
    a_run_us: float
    b_run_us: float
    run_delta_us: float
    run_speedup: float | None
    within_noise: bool | None
    matched_by: str | None
    change: str


def _table(rows: list[Row]) -> pl.DataFrame:
    columns = {
        "name": pl.Series([row.name for row in rows], dtype=pl.String),
        "matched_by": pl.Series([row.matched_by for row in rows], dtype=pl.String),
        "change": pl.Series([row.change for row in rows], dtype=pl.String),
    }
    for side, members in (("a", [row.a for row in rows]), ("b", [row.b for row in rows])):
        names = [[node.name for node in nodes] for nodes in members]
        numbers = [[node.node for node in nodes] for nodes in members]
        time_us = [sum(node.time_us for node in nodes) for nodes in members]
        typical_us = [sum(node.typical_us for node in nodes) for nodes in members]
        run_us = [sum(node.run_time_us for node in nodes) for nodes in members]
        columns |= {
            f"{side}_run_us": pl.Series(np.array(run_us, float)),
            side: pl.Series(names, dtype=pl.List(pl.String)),
            f"{side}_nodes": pl.Series(numbers, dtype=pl.List(pl.Int32)),
            f"{side}_us": pl.Series(np.array(time_us, float)),
            f"{side}_typical_us": pl.Series(np.array(typical_us, float)),
        }
    return pl.DataFrame(columns)


def _variances(scope: Scope, members: pl.Series, mean_us: Array) -> tuple[Array, int]:
    """Each row's variance between runs, and the number of runs."""
    row_of = np.zeros(len(scope.trace.nodes), np.int32)
    for row, nodes in enumerate(members.to_list()):
        row_of[nodes] = row
    time_us, stalled_us = call_times(scope)
    calls = scope.calls.select("run").with_columns(
        row=row_of[scope.calls["node"].to_numpy()], us=time_us - stalled_us
    )
    by_run, runs = calls.group_by("row", "run").sum(), run_count(scope)
    squares = np.bincount(by_run["row"], by_run["us"].to_numpy() ** 2, len(members))
    return (squares - runs * mean_us**2) / (runs - 1), runs


def within_noise(pair: Pair, rows: pl.DataFrame) -> pl.Series:
    if min(map(run_count, pair.scopes)) < FEWEST_RUNS:
        return pl.repeat(None, len(rows), dtype=pl.Boolean, eager=True)
    a_us, b_us = rows["a_typical_us"].to_numpy(), rows["b_typical_us"].to_numpy()
    a, b = _variances(pair.a, rows["a_nodes"], a_us), _variances(pair.b, rows["b_nodes"], b_us)
    is_real = statistics.discoveries(statistics.welch_p_values(b_us - a_us, a, b))
    # Two processes differ by more than the runs within one do.
    is_large = np.abs(b_us - a_us) > pair.smallest_change * np.minimum(a_us, b_us)
    is_on_one_side = (a_us > 0) != (b_us > 0)
    return pl.Series(~((is_real & is_large) | is_on_one_side))


def _speedup(a_us: pl.Expr, b_us: pl.Expr) -> pl.Expr:
    return pl.when((a_us > 0) & (b_us > 0)).then(a_us / b_us)


@cached
def changes(pair: Pair, by: str = "node") -> pl.DataFrame:
    """Largest change first. Nodes that cannot be matched at all are compared by op type."""
    rows = _table(GROUPINGS["op" if by == "node" and not pair.matches else by](pair))
    rows = rows.with_columns(
        delta_us=pl.col("b_us") - pl.col("a_us"),
        speedup=_speedup(pl.col("a_us"), pl.col("b_us")),
        typical_delta_us=pl.col("b_typical_us") - pl.col("a_typical_us"),
        typical_speedup=_speedup(pl.col("a_typical_us"), pl.col("b_typical_us")),
        run_delta_us=pl.col("b_run_us") - pl.col("a_run_us"),
        run_speedup=_speedup(pl.col("a_run_us"), pl.col("b_run_us")),
        within_noise=within_noise(pair, rows),
    )
    return rows.sort(pl.col("typical_delta_us").abs(), descending=True, maintain_order=True)


def largest_first(pair: Pair, by: str) -> pl.DataFrame:
    """The order on screen."""
    rows = changes(pair, by)
    return rows.sort(pl.col("run_delta_us").abs(), descending=True, maintain_order=True)


def total_delta_us(pair: Pair) -> float:
    a, b = pair.latencies
    return b.mean_us - a.mean_us


def _node_delta_us(pair: Pair, column: str) -> float:
    a_us, b_us = (float(timed_nodes(scope)[column].sum()) for scope in pair.scopes)
    return b_us - a_us


def run_changes_us(pair: Pair) -> dict[str, float]:
    """The change in the typical run, in parts that add up to it."""
    a_us, b_us = (typical_run(scope).latency_us for scope in pair.scopes)
    a, b = map(breakdown, pair.scopes)
    nodes_us = _node_delta_us(pair, "run_time_us")
    outliers_us = b.get(Part.OUTLIERS, 0) - a.get(Part.OUTLIERS, 0)
    return {
        "nodes": nodes_us,
        Part.OUTLIERS: outliers_us,
        OUTSIDE_NODES: b_us - a_us - nodes_us - outliers_us,
    }


def other_delta_us(pair: Pair) -> float:
    """The change in all that no row has: gaps, and time outside the executor."""
    return total_delta_us(pair) - _node_delta_us(pair, "time_us")


def moves(pair: Pair) -> list[tuple[str, int]]:
    """Each route between providers and the nodes that took it, the most first.

    A row counts once, but a partition counts for each node that it took over.
    """
    counts: Counter[str] = Counter()
    for row in grouping.node_rows(pair):
        route = grouping.route(row.a[0], row.b[0]) if row.is_matched else None
        if route and row.a[0].partition:
            counts[route] += sum(node.provider != row.a[0].provider for node in row.b)
        elif route and row.b[0].partition:
            counts[route] += sum(node.provider != row.b[0].provider for node in row.a)
        elif route:
            counts[route] += 1
    return sorted(counts.items(), key=lambda item: (item[1], item[0]), reverse=True)


def steps(pair: Pair, most: int) -> list[tuple[str, float]]:
    """From A's typical run to B's: the ops that changed most, the other ops, and the rest."""
    rows, parts = largest_first(pair, "op").select("name", "run_delta_us"), run_changes_us(pair)
    listed: list[tuple[str, float]] = rows.head(most).rows()
    if len(rows) > most:
        listed.append((f"{len(rows) - most} more ops", float(rows["run_delta_us"][most:].sum())))
    if round(parts[Part.OUTLIERS]):
        listed.append((Part.OUTLIERS, parts[Part.OUTLIERS]))
    return [*listed, (OUTSIDE_NODES, parts[OUTSIDE_NODES])]
