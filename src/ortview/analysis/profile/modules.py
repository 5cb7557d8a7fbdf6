"""The module tree, with repeated layers folded into one."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.profile import rankings
from ortview.analysis.profile.catalogue import ancestors, catalogue
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.trace import Trace

NO_MODULE = "(no module)"
_NUMBERED = re.compile(r"(?<=[._])\d+$|^\d+$")
_DEEPEST = 12


@cached
def _lineage(trace: Trace, fold: bool) -> pl.DataFrame:
    """Return a row for each module and each of its ancestors: leaf, original, module, parent,
    depth.
    """
    leaves: list[str] = catalogue(trace)["module"].unique().to_list()
    lines = {leaf: ancestors(leaf)[:_DEEPEST] or [NO_MODULE] for leaf in leaves}
    siblings: dict[tuple[str, str], set[str]] = defaultdict(set)
    for path in {path for line in lines.values() for path in line}:
        parent, _, last = path.rpartition("/")
        siblings[parent, _NUMBERED.sub("*", last)].add(last)
    rows = []
    for leaf, line in lines.items():
        shown = ""
        for depth, path in enumerate(line):
            parent, slash, last = path.rpartition("/")
            starred = _NUMBERED.sub("*", last)
            title = starred if fold and len(siblings[parent, starred]) > 1 else last
            rows.append((leaf, path, shown + slash + title, shown, title, depth))
            shown += slash + title
    names = ("leaf", "original", "module", "parent", "title")
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String) | {"depth": pl.Int64}, orient="row")


def folded(module: str) -> str:
    """`/layer.*/mlp` for `/layer.3/mlp`."""
    return re.sub(r"(?<=[./_])\d+(?=/|$)", "*", module)


def has_modules(scope: Scope) -> bool:
    return bool((rankings.by_node(scope)["module"] != "").any())


class Module(NamedTuple):
    """A row of `by_module`."""

    node: int  # the costliest
    run_time_us: float
    run_share: float
    nodes: int
    module: str
    parent: str  # empty at the top level
    title: str
    depth: int
    repeats: int


@cached
def by_module(scope: Scope, fold: bool = True) -> pl.DataFrame:
    """Give each module with all that is inside it, as a tree with the costliest sibling first.

    `repeats` counts the folded layers. The median and p95 are of its self time in one run.
    """
    nodes = rankings.by_node(scope).drop("parent", "depth").rename({"module": "leaf"})
    members = nodes.join(_lineage(scope.trace, fold), on="leaf", maintain_order="left")
    totals = rankings.summed(scope, members, "module", "parent", "title", "depth")
    extras = members.group_by("module").agg(
        repeats=pl.col("original").n_unique().cast(pl.Int64),
        inferred=pl.col("module_inferred").sum().cast(pl.Int64),
    )
    rows = totals.join(extras, on="module", maintain_order="left")
    rows = rows.join(_spread(scope, members), on="module", how="left", maintain_order="left")
    return _in_tree_order(rows)


def _spread(scope: Scope, members: pl.DataFrame) -> pl.DataFrame:
    """Nodes that lie in the same modules are added up per run first, which leaves few rows."""
    paths = members.group_by("node").agg(pl.col("module"), leaf=pl.col("module").max())
    leaves = paths.group_by("leaf").agg("node", pl.col("module").first()).with_row_index("number")
    number = np.full(len(scope.trace.nodes), -1, np.int32)
    owners = leaves.select("number", "node").explode("node")
    number[owners["node"].to_numpy()] = owners["number"].to_numpy()
    calls = scope.calls.select("run", "self_us").with_columns(
        number=pl.Series(number[scope.calls["node"].to_numpy()])
    )
    by_leaf = calls.filter(pl.col("number") >= 0).group_by("number", "run").sum()
    lines = leaves.select(pl.col("number").cast(pl.Int32), "module").explode("module")
    lines = lines.with_columns(key=pl.col("module").rank("dense"))
    time = pl.col("self_us")
    by_run = by_leaf.join(lines.drop("module"), on="number").group_by("key", "run").agg(time.sum())
    spread = by_run.group_by("key").agg(
        median_us=time.median(), p95_us=time.quantile(0.95, "linear")
    )
    return spread.join(lines.select("key", "module").unique(), on="key").drop("key")


def _in_tree_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Put each module before its children. Siblings keep their order."""
    children: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for row, (module, parent) in enumerate(rows.select("module", "parent").iter_rows()):
        children[parent].append((row, module))
    order: list[int] = []
    waiting = children[""][::-1]
    while waiting:
        row, module = waiting.pop()
        order.append(row)
        waiting += children[module][::-1]
    return rows[np.array(order, np.int64)]
