"""The change between the typical runs. Any table's delta_us, and `other_delta_us`, add up to it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.comparison import rows as grouping
from ortview.analysis.comparison.pair import (
    FEWEST_RUNS,
    Pair,
    call_times_us,
    run_count,
    timed_nodes,
)
from ortview.analysis.comparison.rows import Row
from ortview.analysis.profile import noise, structure
from ortview.analysis.profile.budget import breakdown, typical_run
from ortview.analysis.profile.catalogue import ancestors, catalogue
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline.tree import Leaves
from ortview.core import statistics
from ortview.core.cache import cached
from ortview.core.ort.names import display_name
from ortview.core.trace import Array, Part

GROUPINGS = {
    "node": grouping.node_rows,
    "op": grouping.op_rows,
    "module": grouping.module_rows,
    "provider": grouping.provider_rows,
}
OUTSIDE_NODES = "outside the nodes"
_TIMES = ("a_us", "b_us", "delta_us", "speedup", "within_noise")
NODE_COLUMNS = ("name", "a", "b", *_TIMES, "matched_by", "change")
GROUP_COLUMNS = ("name", *_TIMES, "change")
_MOST_MODULES, _DEEPEST = 48, 8
# A level of modules says little while one of them has more than this share of the time.
_LARGEST_SHARE = 0.3
_SUMMED = ("a_us", "b_us")


class Change(NamedTuple):
    """A row of `changes`."""

    name: str
    label: str
    a: list[str]
    b: list[str]
    a_nodes: list[int]
    b_nodes: list[int]
    a_us: float
    b_us: float
    delta_us: float
    speedup: float | None
    within_noise: bool | None
    matched_by: str | None
    change: str


def _table(rows: list[Row]) -> pl.DataFrame:
    columns = {
        "name": pl.Series([row.name for row in rows], dtype=pl.String),
        "label": pl.Series([row.label for row in rows], dtype=pl.String),
        "matched_by": pl.Series([row.matched_by for row in rows], dtype=pl.String),
        "change": pl.Series([row.change for row in rows], dtype=pl.String),
    }
    for side, members in (("a", [row.a for row in rows]), ("b", [row.b for row in rows])):
        # polars is slow to build a column from Python's lists, so it cuts them out of flat ones.
        nodes = [node for own in members for node in own]
        row = np.repeat(np.arange(len(rows)), list(map(len, members)))
        flat = {"row": row, "name": [n.name for n in nodes], "node": [n.node for n in nodes]}
        grouped = pl.DataFrame(flat, {"row": pl.Int64, "name": pl.String, "node": pl.Int32})
        lists = pl.DataFrame({"row": np.arange(len(rows))}).join(
            grouped.group_by("row").all(), on="row", how="left", maintain_order="left"
        )
        times_us = np.bincount(row, [node.run_time_us for node in nodes], len(rows))
        columns |= {
            f"{side}_us": pl.Series(times_us, dtype=pl.Float64),
            side: lists["name"].fill_null([]),
            f"{side}_nodes": lists["node"].fill_null([]),
        }
    return pl.DataFrame(columns)


@cached
def _by_node_and_run(scope: Scope) -> Array:
    runs, nodes = len(scope.node_runs), len(scope.trace.nodes)
    run = np.searchsorted(scope.node_runs, scope.calls["run"].to_numpy())
    cell = scope.calls["node"].to_numpy().astype(np.int64) * runs + run
    return np.bincount(cell, call_times_us(scope), nodes * runs).reshape(nodes, runs)


@cached
def _removed_us(scope: Scope) -> Array:
    """Give the time that each node lost to a busy machine, which its other times leave out."""
    nodes = timed_nodes(scope)
    removed_us = np.bincount(nodes["node"], nodes["mean_outliers_us"], len(scope.trace.nodes))
    return removed_us * noise.is_noisy(scope)


def _spread(
    scope: Scope, members: Sequence[Sequence[int] | Array]
) -> tuple[Array, tuple[Array, int]]:
    """Return each row's mean without outliers, its variance between runs, and the runs' count."""
    times_us, runs = _by_node_and_run(scope), run_count(scope)
    nodes = np.concatenate([[], *members]).astype(int)
    before_us = np.vstack([np.zeros(times_us.shape[1]), times_us[nodes].cumsum(axis=0)])
    by_run = np.diff(before_us[np.cumsum([0, *map(len, members)])], axis=0)
    total_us, squares = by_run.sum(axis=1), (by_run**2).sum(axis=1)
    return total_us / runs, (np.maximum(squares - total_us**2 / runs, 0) / (runs - 1), runs)


def within_noise(pair: Pair, *members: Sequence[Sequence[int] | Array]) -> pl.Series:
    """Judge the change in some rows, given the nodes that each has in A and in B."""
    if min(map(run_count, pair.scopes)) < FEWEST_RUNS:
        return pl.repeat(None, len(members[0]), dtype=pl.Boolean, eager=True)
    (a_us, a), (b_us, b) = map(_spread, pair.scopes, members)
    is_real = statistics.discoveries(statistics.welch_p_values(b_us - a_us, a, b))
    # Two processes differ by more than the runs within one do.
    is_real &= np.abs(b_us - a_us) > pair.smallest_change * np.minimum(a_us, b_us)
    # Where a busy machine added much to a row, its change depends on what was removed.
    for removed_us, rows in zip(map(_removed_us, pair.scopes), members, strict=True):
        if removed_us.any():
            is_real &= np.array([removed_us[row].sum() for row in rows]) <= np.abs(b_us - a_us) / 2
    return pl.Series(~(is_real | ((a_us > 0) != (b_us > 0))))


@cached
def changes(pair: Pair, by: str = "node") -> pl.DataFrame:
    """List the largest change first. Nodes that cannot be matched are compared by op type."""
    rows = _table(GROUPINGS["op" if by == "node" and not pair.matches else by](pair))
    a_us, b_us = pl.col("a_us"), pl.col("b_us")
    rows = rows.with_columns(
        delta_us=b_us - a_us,
        speedup=pl.when((a_us > 0) & (b_us > 0)).then(a_us / b_us),
        within_noise=within_noise(pair, rows["a_nodes"].to_list(), rows["b_nodes"].to_list()),
    )
    return rows.sort(pl.col("delta_us").abs(), descending=True, maintain_order=True)


def run_changes_us(pair: Pair) -> dict[str, float]:
    """Return the change in the typical run, in parts that add up to it."""
    a_us, b_us = (typical_run(scope).latency_us for scope in pair.scopes)
    a, b = map(breakdown, pair.scopes)
    a_nodes_us, b_nodes_us = (float(timed_nodes(s)["run_time_us"].sum()) for s in pair.scopes)
    nodes_us = b_nodes_us - a_nodes_us
    outliers_us = b.get(Part.OUTLIERS, 0) - a.get(Part.OUTLIERS, 0)
    return {
        "nodes": nodes_us,
        Part.OUTLIERS: outliers_us,
        OUTSIDE_NODES: b_us - a_us - nodes_us - outliers_us,
    }


def other_delta_us(pair: Pair) -> float:
    """Return the change in all that no row has: outliers, and the time outside the nodes."""
    parts = run_changes_us(pair)
    return parts[Part.OUTLIERS] + parts[OUTSIDE_NODES]


def moves(pair: Pair) -> list[tuple[str, int]]:
    """Return each route between providers and the nodes that took it, the most first.

    A row counts once, but a partition counts for each node that it took over.
    """
    counts: Counter[str] = Counter()
    if pl.concat(scope.trace.nodes["provider"] for scope in pair.scopes).n_unique() < 2:
        return []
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
    """List the steps from A's typical run to B's: the ops that changed most, other ops, and the
    rest.
    """
    rows, parts = changes(pair, "op").select("label", "delta_us"), run_changes_us(pair)
    listed: list[tuple[str, float]] = rows.head(most).rows()
    if len(rows) > most:
        listed.append((f"{len(rows) - most} more ops", float(rows["delta_us"][most:].sum())))
    if round(parts[Part.OUTLIERS]):
        listed.append((Part.OUTLIERS, parts[Part.OUTLIERS]))
    return [*listed, (OUTSIDE_NODES, parts[OUTSIDE_NODES])]


def _module_of_each(pair: Pair, rows: pl.DataFrame) -> list[list[str]]:
    """Return the ancestors of each row's module, in A where it has a node there."""
    a, b = (catalogue(scope.trace)["module"].to_list() for scope in pair.scopes)
    return [
        ancestors(a[a_nodes[0]] if a_nodes else b[b_nodes[0]])
        for a_nodes, b_nodes in rows.select("a_nodes", "b_nodes").iter_rows()
    ]


def _module_names(lines: list[list[str]], times_us: list[float]) -> list[str]:
    """Name each row's module at the first level that divides the run finely enough."""
    chosen = [""] * len(lines)
    for depth in range(1, _DEEPEST):
        names = [line[:depth][-1] if line else "" for line in lines]
        totals: dict[str, float] = defaultdict(float)
        for name, time_us in zip(names, times_us, strict=True):
            totals[name] += time_us
        if len(totals) > _MOST_MODULES:
            break
        chosen = names
        if max(totals.values()) <= _LARGEST_SHARE * sum(times_us):
            break
    return chosen


@cached
def by_module(pair: Pair) -> pl.DataFrame:
    """Return the changes by unfolded module, or no rows if there are too few modules to help."""
    rows = changes(pair, "node")
    if rows.is_empty() or not pair.matches:
        return rows.clear()
    names = _module_names(_module_of_each(pair, rows), rows["a_us"].to_list())
    members = pl.col("a_nodes", "b_nodes").explode().drop_nulls()
    modules = rows.with_columns(name=pl.Series(names)).group_by("name", maintain_order=True)
    summed = modules.agg(members, pl.col(_SUMMED).sum())
    sides = summed["a_nodes"].to_list(), summed["b_nodes"].to_list()
    summed = summed.with_columns(within_noise=within_noise(pair, *sides))
    named = summed.filter(pl.col("name") != "")
    return named if len(named) > 1 else named.clear()


def row_of_each_node(rows: pl.DataFrame, side: int, nodes: int) -> Array:
    """-1 for a node in no row."""
    members = rows.select(node="b_nodes" if side else "a_nodes").with_row_index()
    members = members.explode("node").drop_nulls()
    row = np.full(nodes, -1, np.int32)
    row[members["node"].to_numpy()] = members["index"].to_numpy()
    return row


@cached
def in_order(pair: Pair) -> pl.DataFrame:
    """Give the changes by node, in the order in which they ran."""
    places = [
        pl.col(members).list.min() / len(scope.trace.nodes)
        for members, scope in zip(("a_nodes", "b_nodes"), pair.scopes, strict=True)
    ]
    return changes(pair, "node").sort(pl.coalesce(places))


@cached
def leaves(pair: Pair) -> Leaves:
    """Make a leaf of each row of `in_order`. It lies where the side with more structure has it."""
    rows, ops, paths = in_order(pair), [], []
    sides = [(structure.paths(scope), scope.trace.nodes["op"].to_list()) for scope in pair.scopes]
    for members in zip(rows["a_nodes"].to_list(), rows["b_nodes"].to_list(), strict=True):
        mains = [
            (own[0][nodes[0]], own[1][nodes[0]])
            for own, nodes in zip(sides, members, strict=True)
            if nodes
        ]
        paths.append(max((path for path, _ in mains), key=len) if pair.matches else ())
        ops.append(display_name(mains[0][1]))
    of_node = [
        row_of_each_node(rows, side, len(scope.trace.nodes))
        for side, scope in enumerate(pair.scopes)
    ]
    times_us = rows.select("a_us", "b_us").to_numpy()
    return Leaves(pair.scopes, rows["label"].to_list(), ops, paths, times_us, of_node)
