"""The change between the mean runs. Any table's delta_us, and `other_delta_us`, add up to it."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from ortview.analysis.budget import fitted_self_us
from ortview.analysis.modules import NO_MODULE
from ortview.analysis.parts import GAPS, OUTSIDE
from ortview.analysis.scope import Scope
from ortview.comparison.nodes import Node
from ortview.comparison.pair import FEWEST_RUNS, SIDES, Pair, run_count, timed_nodes
from ortview.core import shapes, statistics
from ortview.core.cache import cached
from ortview.core.trace import Array
from ortview.ort import names, providers

GROUPINGS = ("node", "op", "module", "provider")
BY_OP_TYPE = "op type"

_Row = dict[str, Any]
_SCHEMA: dict[str, Any] = {
    "name": pl.String,
    "a": pl.List(pl.String),
    "b": pl.List(pl.String),
    "a_nodes": pl.List(pl.Int32),
    "b_nodes": pl.List(pl.Int32),
    "a_us": pl.Float64,
    "b_us": pl.Float64,
    "matched_by": pl.String,
    "change": pl.String,
    "moved_nodes": pl.Int64,
}


@cached
def _described(scope: Scope) -> list[_Row]:
    columns = ("node", "name", "op", "provider", "part", "partition", "module", "inputs", "outputs")
    return timed_nodes(scope).select(*columns, "time_us").to_dicts()


def _callouts(a: _Row, b: _Row) -> list[str]:
    """How the main node of a row changed."""
    found = []
    if a["provider"] != b["provider"]:
        found.append(f"{providers.short(a['provider'])} → {providers.short(b['provider'])}")
    if a["partition"] != b["partition"]:
        return found  # no one node's op or shape compares with a partition's
    if names.label(a["op"]) != names.label(b["op"]) and not re.search(r"\d{10}", a["op"] + b["op"]):
        found.append(f"{names.label(a['op'])} → {names.label(b['op'])}")
    was, now = shapes.parse(a["inputs"]), shapes.parse(b["inputs"])
    if was and now and was[0].dtype != now[0].dtype:
        found.append(f"{was[0].dtype} → {now[0].dtype}")
    was, now = shapes.parse(a["outputs"]), shapes.parse(b["outputs"])
    if was and now and was[0].dims != now[0].dims:
        found.append(f"{list(was[0].dims)} → {list(now[0].dims)}".replace(", ", ","))
    return found


def _moved_nodes(a: list[_Row], b: list[_Row]) -> int:
    """A row counts once, but a partition counts for each node that it took over."""
    if a[0]["provider"] == b[0]["provider"]:
        return 0
    for fused, replaced in ((a[0], b), (b[0], a)):
        if fused["partition"]:
            return sum(node["provider"] != fused["provider"] for node in replaced)
    return 1


def _row(name: str, a: list[_Row], b: list[_Row], matched_by: str | None = None) -> _Row:
    is_pair = matched_by not in (None, BY_OP_TYPE) and bool(a and b)
    callouts = _callouts(a[0], b[0]) if is_pair else []
    if is_pair and len(a) != len(b):
        callouts.append(f"{len(a)} → {len(b)} nodes")
    if not (a and b):
        callouts = [f"only in {SIDES[bool(b)]}"]
    row: _Row = {"name": name, "matched_by": matched_by, "change": ", ".join(callouts)}
    for side, nodes in (("a", a), ("b", b)):
        row[side] = [node["name"] for node in nodes]
        row[f"{side}_nodes"] = [node["node"] for node in nodes]
        row[f"{side}_us"] = sum(node["time_us"] for node in nodes)
    return row | {"moved_nodes": _moved_nodes(a, b) if is_pair else 0}


def _main_first(nodes: list[Node], others: list[Node]) -> list[Node]:
    families = {other.family for other in others}
    # Stable, and the nodes that made the match come before those that it absorbed.
    return sorted(nodes, key=lambda node: not node.contents and node.family not in families)


def _node_rows(pair: Pair) -> list[_Row]:
    a, b = _described(pair.a), _described(pair.b)
    rows = []
    for found in pair.matches:
        first = [a[node.position] for node in _main_first(*found.sides)]
        second = [b[node.position] for node in _main_first(*found.sides[::-1])]
        # One node of a partition, or a node named after a tensor, says less than its match.
        is_obscure = not first[0]["partition"] and (
            second[0]["partition"] or first[0]["name"].endswith("_nchwc")
        )
        named = second[0] if is_obscure else first[0]
        name = named["name"] or named["op"]
        rows.append(_row(name, first, second, found.how + " + neighbours" * found.has_absorbed))
    for side, described in enumerate((a, b)):
        taken = {node.position for found in pair.matches for node in found.sides[side]}
        for position, node in enumerate(described):
            if position not in taken:
                sides: list[list[_Row]] = [[], [node]] if side else [[node], []]
                rows.append(_row(node["name"] or node["op"], sides[0], sides[1]))
    return rows


def _group_name(node: _Row, by: str) -> str:
    if by == "module":
        return re.sub(r"(?<=[./_])\d+(?=/|$)", "*", node["module"]) or NO_MODULE
    if by == "provider":
        return providers.short(node["part"])
    return re.sub(r"\d{10,}", "(hash)", node["op"])


def _grouped_rows(pair: Pair, by: str, matched_by: str | None = None) -> list[_Row]:
    groups: dict[str, tuple[list[_Row], list[_Row]]] = defaultdict(lambda: ([], []))
    # Matched nodes count in one module, even where fusion or another export moved one of them.
    module_of = {
        (side, node.number): max(
            (own[0].module for own in found.sides), key=lambda m: (m.count("/"), m)
        )
        for found in (pair.matches if by == "module" else ())
        for side in (0, 1)
        for node in found.sides[side]
        if not any(own[0].contents for own in found.sides)
    }
    for side, scope in enumerate(pair.scopes):
        for node in sorted(_described(scope), key=lambda node: -node["time_us"]):
            placed = node | {"module": module_of.get((side, node["node"]), node["module"])}
            groups[_group_name(placed, by)][side].append(node)
    return [_row(name, a, b, matched_by) for name, (a, b) in groups.items()]


def _variances(scope: Scope, members: pl.Series, mean_us: Array) -> tuple[Array, int]:
    """Each row's variance between runs, and the number of runs."""
    row_of = np.zeros(len(scope.trace.nodes), np.int32)
    for row, nodes in enumerate(members.to_list()):
        row_of[nodes] = row
    calls = scope.calls.select("run").with_columns(
        row=pl.Series(row_of[scope.calls["node"].to_numpy()]), us=pl.Series(fitted_self_us(scope))
    )
    by_run, runs = calls.group_by("row", "run").sum(), run_count(scope)
    squares = np.bincount(by_run["row"], by_run["us"].to_numpy() ** 2, len(members))
    return (squares - runs * mean_us**2) / (runs - 1), runs


def _within_noise(pair: Pair, rows: pl.DataFrame) -> pl.Series:
    if min(map(run_count, pair.scopes)) < FEWEST_RUNS:
        return pl.Series([None] * len(rows), dtype=pl.Boolean)
    a_us, b_us = rows["a_us"].to_numpy(), rows["b_us"].to_numpy()
    a, b = _variances(pair.a, rows["a_nodes"], a_us), _variances(pair.b, rows["b_nodes"], b_us)
    is_real = statistics.discoveries(statistics.welch_p_values(b_us - a_us, a, b))
    # Two processes differ by more than the runs within one do.
    is_large = np.abs(b_us - a_us) > pair.smallest_change * np.minimum(a_us, b_us)
    is_on_one_side = (a_us > 0) != (b_us > 0)
    return pl.Series(~((is_real & is_large) | is_on_one_side))


@cached
def changes(pair: Pair, by: str = "node") -> pl.DataFrame:
    """Largest change first. Nodes that cannot be matched at all are compared by op type."""
    if by != "node":
        found = _grouped_rows(pair, by)
    else:
        found = _node_rows(pair) if pair.matches else _grouped_rows(pair, "op", BY_OP_TYPE)
    rows = pl.DataFrame({key: [row[key] for row in found] for key in _SCHEMA}, _SCHEMA)
    a_us, b_us = pl.col("a_us"), pl.col("b_us")
    rows = rows.with_columns(
        delta_us=b_us - a_us,
        speedup=pl.when((a_us > 0) & (b_us > 0)).then(a_us / b_us),
        within_noise=_within_noise(pair, rows),
    )
    return rows.sort(pl.col("delta_us").abs(), descending=True, maintain_order=True)


def total_delta_us(pair: Pair) -> float:
    a, b = pair.latencies
    return b.mean_us - a.mean_us


def other_delta_us(pair: Pair) -> float:
    """The change in gaps and in the time outside the executor."""
    a_us, b_us = (float(timed_nodes(scope)["time_us"].sum()) for scope in pair.scopes)
    return total_delta_us(pair) - (b_us - a_us)


def moves(pair: Pair) -> list[tuple[str, int]]:
    """Each route between providers and the nodes that took it, the most first."""
    rows = changes(pair).filter(pl.col("moved_nodes") > 0)
    route = pl.col("change").str.split(", ").list.first()
    totals = rows.group_by(route).agg(pl.col("moved_nodes").sum())
    return totals.sort("moved_nodes", "change", descending=True).rows()


def steps(pair: Pair, most: int) -> list[tuple[str, float]]:
    """From A's mean run to B's: the ops that changed most, the other ops, and the rest."""
    rows = changes(pair, "op").select("name", "delta_us")
    found: list[tuple[str, float]] = rows.head(most).rows()
    if len(rows) > most:
        found.append((f"{len(rows) - most} more ops", float(rows["delta_us"][most:].sum())))
    return [*found, (f"{GAPS}, {OUTSIDE}", other_delta_us(pair))]
