"""Where in a run B gains or loses: stretches of each side's timeline, with the change in each."""

from collections import defaultdict

import numpy as np
import polars as pl

from ortview.analysis.catalogue import ancestors, catalogue
from ortview.comparison.changes import changes, within_noise
from ortview.comparison.pair import Pair
from ortview.core.cache import cached
from ortview.core.trace import Array

_MOST_MODULES, _DEEPEST = 48, 8
# A level of modules says little while one of them has more than this share of the time.
_LARGEST_SHARE = 0.3
_SUMMED = ("a_us", "b_us")


def _module_of_each(pair: Pair, rows: pl.DataFrame) -> list[list[str]]:
    """The ancestors of each row's module, in A where it has a node there."""
    a, b = (catalogue(scope.trace)["module"].to_list() for scope in pair.scopes)
    return [
        ancestors(a[a_nodes[0]] if a_nodes else b[b_nodes[0]])
        for a_nodes, b_nodes in rows.select("a_nodes", "b_nodes").iter_rows()
    ]


def _module_names(lines: list[list[str]], times_us: list[float]) -> list[str]:
    """At the first level that divides the run finely enough."""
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
    """Like `changes`, for modules that are not folded. Empty if there are too few to help."""
    rows = changes(pair, "node")
    if rows.is_empty() or not pair.matches:
        return rows.clear()
    names = _module_names(_module_of_each(pair, rows), rows["a_us"].to_list())
    members = pl.col("a_nodes", "b_nodes").explode().drop_nulls()
    modules = rows.with_columns(name=pl.Series(names)).group_by("name", maintain_order=True)
    summed = modules.agg(members, pl.col(_SUMMED).sum())
    summed = summed.with_columns(within_noise=within_noise(pair, summed))
    named = summed.filter(pl.col("name") != "")
    return named if len(named) > 1 else named.clear()


def row_of_each_node(rows: pl.DataFrame, side: int, nodes: int) -> Array:
    """-1 for a node in no row."""
    members = rows.select(node="b_nodes" if side else "a_nodes").with_row_index()
    members = members.explode("node").drop_nulls()
    row = np.full(nodes, -1, np.int32)
    row[members["node"].to_numpy()] = members["index"].to_numpy()
    return row
