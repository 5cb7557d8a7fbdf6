"""What one stretch of a file is decoded to."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ortview.reader.repair import Damage

Columns = dict[str, NDArray[Any]]
Site = tuple[str, str, str, int]  # event name, op, provider, index
ShapeKey = tuple[bytes, bytes, int, int, int]  # inputs, outputs, and ORT's three sizes

CALL_TYPES = {
    "order": np.int32,
    "start_us": np.int64,
    "dur_us": np.int64,
    "tid": np.int64,
    "site": np.int32,
    "shape": np.int32,
    "pool_state": np.int32,
    "pooled": np.bool_,
    "core": np.int16,
    "distribution_us": np.int32,
    "own_us": np.int32,
    "wait_us": np.int32,
    "in_use_bytes": np.int64,
    "held_bytes": np.int64,
    "grown_bytes": np.int64,
    "peak_bytes": np.int64,
}
SPAN_TYPES = {"start_us": np.int64, "dur_us": np.int64, "tid": np.int64, "is_run": np.bool_}
DEVICE_TYPES = {
    "order": np.int32,
    "start_us": np.int64,
    "dur_us": np.int64,
    "label": np.int32,
    "correlation": np.int64,
    "value": np.float64,
}


class DeviceLabel(NamedTuple):
    name: str
    parent: str  # the name of the host event that launched it, if given
    op: str
    is_appended: bool  # written at the end of the file, so its position says nothing
    layer_op: str = ""  # only in an event about the inside of a partition, like the next two
    kernel: str = ""
    unit: str = ""


@dataclass
class Batch:
    """The events of one stretch of a file. Row numbers are local to the batch."""

    calls: list[Columns] = field(default_factory=list)
    spans: list[Columns] = field(default_factory=list)  # runs and executor passes
    device: list[Columns] = field(default_factory=list)
    sites: dict[Site, int] = field(default_factory=dict)
    shapes: dict[ShapeKey, int] = field(default_factory=dict)
    labels: dict[DeviceLabel, int] = field(default_factory=dict)
    pool_tasks: list[NDArray[np.int32]] = field(default_factory=list)
    pool_cores: list[NDArray[np.int16]] = field(default_factory=list)
    has_global_pool: bool = False
    session_number: int | None = None  # within its process, from the pool's name
    startup: list[tuple[str, int, int]] = field(default_factory=list)
    events: int = 0
    host_events: int = 0  # those that count towards ORT's limit
    dropped_events: int | None = None
    stored_facts: tuple[bytes, bytes] | None = None  # version and content
    damage: Counter[Damage] = field(default_factory=Counter)
    ending: bytes | None = None  # what follows the file's last event

    def note_pool_name(self, quoted: bytes) -> None:
        self.has_global_pool |= quoted == b'"intra-op"'
        if numbered := re.match(rb'"session-(\d{1,9})-', quoted):
            self.session_number = int(numbered[1])
