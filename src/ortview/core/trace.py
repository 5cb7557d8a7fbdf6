"""The tables that a profile is read into. Times are microseconds and sizes are bytes."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ortview.core.cache import HasCache
from ortview.core.facts import Facts

Array = NDArray[Any]
NONE = -1  # in a column of row numbers: no such row


class Notice(NamedTuple):
    """Something the reader of a result must know: damage in a file, or a caveat."""

    id: str
    message: str


@dataclass(frozen=True)
class PoolStates:
    """The distinct snapshots of the pool's workers. Rows are snapshots, columns are workers."""

    tasks: NDArray[np.int32]  # cumulative; -1 beyond the pool's size
    cores: NDArray[np.int16]  # -1 before a worker's first task
    counts_from_zero: bool  # a global pool, or run-level profiling, inherits earlier counts


@dataclass(frozen=True, eq=False)
class Trace(HasCache):
    """One profile. A column named after a table (`node`, `run`, `shape`) is a row number in it.

    calls    by start: call, node, shape, run, thread, depth, parent (a call), start_us, dur_us,
             self_us, device_us; pool_state, pooled, core, distribution_us, own_us, wait_us;
             and, if the file has them, in_use_bytes, held_bytes, grown_bytes, peak_bytes
    nodes    by first call: node, name, op, provider, index, parent (a node), depth
    shapes   inputs and outputs (null if not recorded), input_bytes, parameter_bytes, output_bytes
    runs     by start: run, thread, start_us, dur_us, executor_us, busy_us (the union of its
             calls), self_us (their sum), calls, complete. An incomplete run comes last
    device   by start: name, start_us, dur_us, call, startup
    startup  loading and initialisation: name, start_us, dur_us
    """

    name: str
    paths: tuple[Path, ...]
    calls: pl.DataFrame
    nodes: pl.DataFrame
    shapes: pl.DataFrame
    runs: pl.DataFrame
    device: pl.DataFrame
    startup: pl.DataFrame
    pool: PoolStates
    events: int
    device_shift_us: int  # added to the device's clock where it was not the host's
    warnings: tuple[Notice, ...]
    facts: Facts | None
    modules: dict[str, str]  # by node name: from the facts or the model, where names have no path

    @property
    def has_shapes(self) -> bool:
        return bool(self.shapes["inputs"].is_not_null().any())

    def with_warnings(self, *more: Notice) -> "Trace":
        return replace(self, warnings=(*self.warnings, *more))
