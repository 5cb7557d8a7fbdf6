"""An application's files of records as tables, and the thinning that keeps them small."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from ortview.core import manifest
from ortview.core.manifest import Profiling, RecordFile
from ortview.core.trace import Array

# Runs are merged only if their lengths differ by at most this share.
_PRECISION = 0.01
_SLOWEST_KEPT, _PROFILED_KEPT = 0.02, 0.2  # as shares of the rows
_LONGEST_US = 1 << 53


def from_bytes(kind: RecordFile, content: bytes) -> pl.DataFrame:
    """Read the whole records. A file that is being written may end within one."""
    layout = np.dtype(kind.fields)
    rows = np.frombuffer(content, layout, len(content) // layout.itemsize)
    return pl.DataFrame({name: rows[name].copy() for name, _ in kind.fields})


def to_bytes(kind: RecordFile, table: pl.DataFrame) -> bytes:
    rows = np.empty(len(table), np.dtype(kind.fields))
    for name, _ in kind.fields:
        rows[name] = table[name].to_numpy()
    return rows.tobytes()


def empty(kind: RecordFile) -> pl.DataFrame:
    return from_bytes(kind, b"")


def plain_runs(runs: pl.DataFrame, session: int = 0, padding: float = 0) -> pl.DataFrame:
    """Complete a table that has only each run's start, length and thread."""
    defaults = {"session": session, "idle_us": 0, "input_size": 0, "padding": padding, "weight": 1}
    defaults |= {"profiling": Profiling.WITH_THE_SESSION.value, "wall_us": np.nan}
    whole = runs.with_columns(**{name: pl.lit(value) for name, value in defaults.items()})
    schema = empty(manifest.RUNS).schema
    return whole.select(schema.names()).cast(schema)


class Tail:
    """A file of records that grows, or is replaced by a thinner one, while it is read."""

    def __init__(self, folder: Path, kind: RecordFile) -> None:
        self.rows, self._kind, self._path = empty(kind), kind, folder / kind.name
        self._last_record, self._position = b"", 0

    def read_on(self) -> pl.DataFrame:
        size = np.dtype(self._kind.fields).itemsize
        with self._path.open("rb") as file:
            file.seek(self._position - len(self._last_record), os.SEEK_SET)
            if file.read(len(self._last_record)) != self._last_record:
                self.rows, self._last_record, self._position = empty(self._kind), b"", file.seek(0)
            content = file.read()
        added = from_bytes(self._kind, content)
        if len(added):
            self._position += len(added) * size
            self._last_record = content[(len(added) - 1) * size : len(added) * size]
            is_sane = pl.all_horizontal(pl.col(pl.Int64).is_between(-_LONGEST_US, _LONGEST_US))
            self.rows = pl.concat([self.rows, added.filter(is_sane)], rechunk=True)
        return self.rows


def in_progress(edges_us: Array, starts_us: Array, ends_us: Array) -> Array:
    """Count the spans that are in progress between each two edges."""
    begun, ended = (
        np.searchsorted(np.sort(at), edges_us[:-1], "right") for at in (starts_us, ends_us)
    )
    count: Array = begun - ended
    return count


def wall_parts_us(runs: pl.DataFrame) -> Array:
    """Give each row its part of the wall time. Runs that overlap share their time equally."""
    parts_us: Array = runs["wall_us"].to_numpy().astype(float)
    is_whole = np.isnan(parts_us)
    starts_us = runs["start_us"].to_numpy()[is_whole]
    ends_us = starts_us + runs["dur_us"].to_numpy()[is_whole]
    edges_us = np.sort(np.concatenate([starts_us, ends_us]))
    shared_us = np.diff(edges_us) / np.maximum(in_progress(edges_us, starts_us, ends_us), 1)
    before_us = np.append(0, np.cumsum(shared_us))
    first, last = (np.searchsorted(edges_us, at) for at in (starts_us, ends_us))
    parts_us[is_whole] = before_us[last] - before_us[first]
    return parts_us


def size_class(input_size: pl.Expr) -> pl.Expr:
    """Group sizes by their power of two, as the watcher does when it samples."""
    return (input_size + 0.5).log(2).floor().cast(pl.Int32, strict=False).alias("size_class")


def thinned_runs(runs: pl.DataFrame, most: int) -> pl.DataFrame:
    """Reduce runs to well under `most` rows, with the same counts and percentiles.

    The newest, the slowest and the profiled runs stay. Among the others, one run stands for all
    those of its session that were about as long, with inputs as large, at about that time.
    """
    runs = runs.with_columns(part_us=wall_parts_us(runs)).sort("start_us")
    old, new = runs.head(-max(most // 4, 1)), runs.tail(max(most // 4, 1))
    is_slow = pl.col("dur_us").rank("ordinal", descending=True) <= most * _SLOWEST_KEPT
    is_profiled = pl.col("profiling") != Profiling.NONE
    is_kept = is_slow | is_profiled & (is_profiled.cum_sum(reverse=True) <= most * _PROFILED_KEPT)
    old = old.with_columns(
        size_class(pl.col("input_size")),
        length=(pl.col("dur_us").log1p() / _PRECISION).cast(pl.Int32, strict=False),
        own=pl.when(is_kept).then(pl.int_range(pl.len())),
        wall_us=pl.col("part_us"),
    )
    keys = "session", "size_class", "length", "profiling"
    periods = max(most // 4 // max(old.n_unique(keys), 1), 1)
    age = pl.col("start_us") - pl.col("start_us").min()
    weight = pl.col("weight")
    merged = old.group_by(*keys, "own", period=age * periods // (age.max() + 1)).agg(
        pl.col("start_us", "dur_us", "thread", "idle_us", "input_size").first(),
        pl.col("weight", "wall_us").sum(),
        padding=(pl.col("padding") * weight).sum() / weight.sum(),
    )
    schema = empty(manifest.RUNS).schema
    parts = [part.select(schema.names()).cast(schema) for part in (merged, new)]
    return pl.concat(parts).sort("start_us")


def thinned_samples(samples: pl.DataFrame, most: int) -> pl.DataFrame:
    """Keep the first samples, which show the start-up, and the newest."""
    return pl.concat([samples.head(most // 8), samples.tail(most // 2)])


def thinned_memory(memory: pl.DataFrame, most: int) -> pl.DataFrame:
    """Keep the newest readings, and the highest of each period before them."""
    old, age = memory.head(-max(most // 4, 1)), pl.col("at_us") - pl.col("at_us").min()
    periods = old.group_by(period=age * (most // 4) // (age.max() + 1), maintain_order=True)
    highest = periods.agg(pl.col("at_us").first(), pl.col("rss_bytes").max()).drop("period")
    return pl.concat([highest, memory.tail(max(most // 4, 1))])


THINNING = {
    manifest.RUNS.name: thinned_runs,
    manifest.SAMPLES.name: thinned_samples,
    manifest.MEMORY.name: thinned_memory,
}
