"""The tables that a profile is read into, and their rows as named tuples."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ortview.core import schemas
from ortview.core.cache import HasCache
from ortview.core.metadata import Metadata, Peaks

Array = NDArray[Any]
NONE = -1  # in a column of row numbers: no such row
RowType = TypeVar("RowType", bound=tuple[Any, ...])


class Basis(StrEnum):
    """Where a layer's time comes from."""

    MEASURED = "measured"  # in these runs
    ESTIMATED = "estimated"
    OTHER_RUN = "other-run"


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
    session_number: int | None = None  # ORT counts a process's sessions from 1


@dataclass(frozen=True, eq=False)
class Trace(HasCache):
    """One profile. `schemas` has the columns of its tables."""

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
    metadata: Metadata | None
    modules: dict[
        str, str
    ]  # by node name: from the metadata or the model, where names have no path
    peaks: Peaks | None = None  # from the metadata, or from the user
    origin_unix_ns: int | None = None  # when start_us was 0, if that is known
    layers: pl.DataFrame = field(default_factory=schemas.LAYERS.to_frame)
    thread_ids: tuple[int, ...] = (0,)  # the operating system's, in the order of their numbers
    is_layer_file: bool = False  # a vendor's file that was opened alone

    @property
    def has_shapes(self) -> bool:
        return bool(self.shapes["inputs"].is_not_null().any())

    @property
    def consecutive_runs(self) -> int | None:
        """How many runs follow each other, if the later ones are only a sample of the program's."""
        return self.metadata.consecutive_runs if self.metadata else None

    def with_warnings(self, *more: Notice) -> "Trace":
        return replace(self, warnings=(*self.warnings, *more))

    @property
    def ort_nodes(self) -> pl.DataFrame:
        """The nodes that ORT itself called, without the layers inside partitions."""
        return self.nodes.head(len(self.nodes) - len(self.layers))


def empty_trace(name: str) -> Trace:
    no_pool = PoolStates(np.empty((0, 0), np.int32), np.empty((0, 0), np.int16), False)
    return Trace(
        name=name,
        paths=(),
        calls=schemas.CALLS.to_frame(),
        nodes=schemas.NODES.to_frame(),
        shapes=schemas.SHAPES.to_frame(),
        runs=schemas.RUNS.to_frame(),
        device=schemas.DEVICE.to_frame(),
        startup=schemas.STARTUP.to_frame(),
        pool=no_pool,
        events=0,
        device_shift_us=0,
        warnings=(),
        metadata=None,
        modules={},
    )


class Call(NamedTuple):
    """A row of `Trace.calls`."""

    call: int
    node: int
    shape: int
    run: int
    start_us: int
    dur_us: int
    self_us: int
    device_us: int
    pool_state: int = NONE
    pooled: bool = False
    wait_us: int = 0
    in_use_bytes: int = NONE


class Shape(NamedTuple):
    """A row of `Trace.shapes`."""

    inputs: str | None
    outputs: str | None
    parameter_bytes: int | None
    output_bytes: int | None


def typed_rows(table: pl.DataFrame, row_type: type[RowType]) -> list[RowType]:
    """Turn a table's rows into named tuples. A field that the table lacks keeps its default."""
    named: Any = row_type
    present = [name for name in named._fields if name in table.columns]
    return [named(**row) for row in table.select(present).iter_rows(named=True)]


def typed_row(table: pl.DataFrame, number: int, row_type: type[RowType]) -> RowType:
    named: Any = row_type
    values = table.row(number, named=True)
    row: RowType = named(**{name: values[name] for name in named._fields if name in values})
    return row


class Part(StrEnum):
    COPIES = "copies"
    CONTROL_FLOW = "control flow"
    OUTLIERS = "outliers"
    BETWEEN_NODES = "between nodes"
    INPUT_OUTPUT = "input/output handling"
