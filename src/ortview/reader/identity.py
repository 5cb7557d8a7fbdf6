"""Decide which calls are the same node."""

import numpy as np
import polars as pl

from ortview.core.trace import NONE, Array
from ortview.reader.batch import Site
from ortview.reader.decode import CALL_SUFFIX
from ortview.reader.nest import groups


def site_table(sites: dict[Site, int]) -> pl.DataFrame:
    schema = {"name": pl.String, "op": pl.String, "provider": pl.String, "index": pl.Int32}
    table = pl.DataFrame(list(sites), schema, orient="row")
    return table.with_columns(pl.col("name").str.strip_suffix(CALL_SUFFIX))


def occurrences(site: Array, parent: Array, run: Array, passes: Array) -> Array:
    """How many calls of the same site came earlier in the same executor pass."""
    keys = pl.DataFrame({"site": site, "parent": parent, "run": run, "pass": passes})
    return keys.select(pl.int_range(pl.len(), dtype=pl.Int32).over(keys.columns))[:, 0].to_numpy()


def find_nodes(
    sites: pl.DataFrame, site: Array, parent: Array, depth: Array, occurrence: Array | None
) -> tuple[Array, pl.DataFrame]:
    """Each call's node, and the table of nodes in order of first call."""
    node = np.zeros(len(site), np.int32)
    firsts = [np.empty(0, np.int32)]
    for level, rows in groups(depth).items():
        key = site[rows].astype(np.int64)
        if occurrence is not None:
            key = _dense(key << 32 | occurrence[rows])[0].astype(np.int64)
        if level:
            key = key << 32 | node[parent[rows]]
        numbers, first = _dense(key)
        node[rows] = numbers + sum(map(len, firsts))
        firsts.append(rows[first])
    first_call = np.concatenate(firsts)
    node = np.argsort(np.argsort(first_call)).astype(np.int32)[node]
    first_call.sort()
    enclosing = parent[first_call]
    nodes = sites[site[first_call]].with_columns(
        parent=pl.Series(np.where(enclosing == NONE, NONE, node[enclosing]), dtype=pl.Int32),
        depth=pl.Series(depth[first_call]),
    )
    return node, nodes.insert_column(0, pl.Series("node", np.arange(len(nodes), dtype=np.int32)))


def _dense(keys: Array) -> tuple[Array, Array]:
    """The keys numbered from 0, and the first row of each."""
    series = pl.Series(keys)
    first = series.arg_unique().to_numpy()
    first = first[np.argsort(keys[first])]
    return np.searchsorted(keys[first], keys).astype(np.int32), first
