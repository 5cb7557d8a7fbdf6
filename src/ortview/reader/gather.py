"""Join batches into one set of columns, and decide which calls are of the same node."""

from collections.abc import Hashable
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ortview.core.errors import OrtviewError
from ortview.core.trace import NONE, Array
from ortview.reader import schema as limits
from ortview.reader.decode import CALL_SUFFIX, Batch, Columns, Site
from ortview.reader.nest import groups

Key = TypeVar("Key", bound=Hashable)
_FILE_GAP_US = 1_000


def _renumbered(local: dict[Key, int], shared: dict[Key, int]) -> NDArray[np.int32]:
    return np.array([shared.setdefault(key, len(shared)) for key in local], np.int32)


class Gathered:
    def __init__(self) -> None:
        self.all = Batch()
        self._pool_states = 0
        self._shift_us = 0
        self._end_us = 0
        self._earlier_sites = 0
        self._file_sites: set[Site] = set()

    def begin_file(self) -> None:
        """Begin another file.

        Each file's clock starts at zero, so it is moved behind the earlier ones.
        """
        self._shift_us = self._end_us + _FILE_GAP_US if self.all.events else 0
        self._earlier_sites, self._file_sites = len(self.all.sites), set()

    def is_another_model(self) -> bool:
        """Say whether the latest file shares under half of its nodes with the earlier ones."""
        shared = len(self._file_sites) - (len(self.all.sites) - self._earlier_sites)
        return shared < min(len(self._file_sites), self._earlier_sites) / 2

    def add(self, batch: Batch) -> None:
        whole = self.all
        self._file_sites.update(batch.sites)
        for calls in batch.calls:
            calls["site"] = _renumbered(batch.sites, whole.sites)[calls["site"]]
            calls["shape"] = _renumbered(batch.shapes, whole.shapes)[calls["shape"]]
            calls["pool_state"][calls["pool_state"] >= 0] += self._pool_states
        for device in batch.device:
            device["label"] = _renumbered(batch.labels, whole.labels)[device["label"]]
        for columns in (*batch.calls, *batch.spans, *batch.device):
            columns["start_us"] += self._shift_us
            self._end_us = max(self._end_us, int((columns["start_us"] + columns["dur_us"]).max()))
            if "order" in columns:
                columns["order"] += whole.events
        whole.calls += batch.calls
        whole.spans += batch.spans
        whole.device += batch.device
        whole.pool_tasks += batch.pool_tasks
        whole.pool_cores += batch.pool_cores
        whole.startup += [(name, at + self._shift_us, dur) for name, at, dur in batch.startup]
        whole.has_global_pool |= batch.has_global_pool
        whole.session_number = whole.session_number or batch.session_number
        whole.stored_metadata = whole.stored_metadata or batch.stored_metadata
        self._pool_states += sum(map(len, batch.pool_tasks))
        whole.events += batch.events
        if whole.events > limits.EVENTS:
            raise OrtviewError(
                f"There are more than {limits.EVENTS:,} events, which is ortview's limit. "
                "Open fewer runs at a time."
            )


def take_columns(parts: list[Columns], types: dict[str, Any]) -> Columns:
    """Concatenate one column at a time, freeing its pieces, so that memory never doubles."""
    return {
        name: np.concatenate([np.empty(0, dtype), *(part.pop(name) for part in parts)])
        for name, dtype in types.items()
    }


def take_rows(parts: list[NDArray[Any]], dtype: type[np.integer[Any]]) -> NDArray[Any]:
    """Stack tables of different widths, padded with -1."""
    width = max((part.shape[1] for part in parts), default=0)
    end = sum(map(len, parts))
    rows = np.empty((end, width), dtype)
    while parts:
        part = parts.pop()
        rows[end - len(part) : end] = -1
        rows[end - len(part) : end, : part.shape[1]] = part
        end -= len(part)
    return rows


def site_table(sites: dict[Site, int]) -> pl.DataFrame:
    schema = {"name": pl.String, "op": pl.String, "provider": pl.String, "index": pl.Int32}
    table = pl.DataFrame(list(sites), schema, orient="row")
    table = table.with_columns(pl.col("name").str.strip_suffix(CALL_SUFFIX))
    # A pasted event may have lost its op. Exporters usually name a node after it.
    guess = pl.col("name").str.extract(r"([A-Z][A-Za-z]*)[^A-Z/]*$").fill_null("unknown")
    return table.with_columns(op=pl.when(pl.col("op") == "").then(guess).otherwise("op"))


def occurrences(site: Array, parent: Array, run: Array, passes: Array) -> Array:
    """Count, for each call, the calls of the same site that came earlier in its executor pass."""
    keys = pl.DataFrame({"site": site, "parent": parent, "run": run, "pass": passes})
    return keys.select(pl.int_range(pl.len(), dtype=pl.Int32).over(keys.columns))[:, 0].to_numpy()


def find_nodes(
    sites: pl.DataFrame, site: Array, parent: Array, depth: Array, occurrence: Array | None
) -> tuple[Array, pl.DataFrame]:
    """Return each call's node, and the table of nodes in order of first call."""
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
    """Return the keys numbered from 0, and the first row of each."""
    series = pl.Series(keys)
    first = series.arg_unique().to_numpy()
    first = first[np.argsort(keys[first])]
    return np.searchsorted(keys[first], keys).astype(np.int32), first
