"""The stored format of an application's folder. Times are microseconds from the program's start.

`application.json` is replaced whole. Beside it are a profile for each session, and three files of
fixed-size records that grow at their ends, so that the folder can be read at any moment.
"""

from enum import IntEnum
from typing import Annotated, NamedTuple

import msgspec

FILE_NAME = "application.json"
VERSION = 2
_LONGEST_SILENCE_US = 30_000_000

Time = Annotated[int, msgspec.Meta(ge=-(1 << 53), le=1 << 53)]
Length = Annotated[int, msgspec.Meta(ge=0, le=1 << 53)]
Number = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]


class Profiling(IntEnum):
    """How a run was profiled."""

    NONE = 0
    WITH_THE_SESSION = 1
    ALONE = 2  # its time includes the writing of its file


class RecordFile(NamedTuple):
    name: str
    fields: list[tuple[str, str]]  # as numpy describes them


RUNS = RecordFile(
    "runs.bin",
    [
        ("session", "<i4"),  # its position in the manifest
        ("start_us", "<i8"),  # around the program's call
        ("dur_us", "<i8"),
        ("thread", "<i4"),  # numbered across the whole program
        ("idle_us", "<f4"),  # in which its thread did not run
        ("input_size", "<f4"),  # the number of values in its inputs, or 0 if that is unknown
        ("padding", "<f4"),  # the share of zeros in its attention mask
        ("profiling", "u1"),
        ("weight", "<i8"),  # how many runs it stands for
        ("wall_us", "<f4"),  # after thinning: their part of the wall time; NaN before
    ],
)
# Each says where a process was at its end.
SAMPLES = RecordFile(
    "samples.bin", [("start_us", "<i8"), ("dur_us", "<i8"), ("place", "<i4"), ("process", "<i4")]
)
MEMORY = RecordFile("memory.bin", [("at_us", "<i8"), ("rss_bytes", "<i8")])  # of all processes
RECORD_FILES = (RUNS, SAMPLES, MEMORY)


class Usage(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the program called a session, added up over its runs."""

    mask_values: Length = 0  # in its attention mask
    mask_zeros: Length = 0
    mask_beyond_longest: Length = 0  # zeros after the longest item of their batch
    batches_of_one: Length = 0  # runs, if the model accepts any batch size
    batch_dimension: str | None = None
    cpu_between_runs_us: Length = 0  # of the process's other threads, from each run to the next
    has_fixed_length: bool = False  # the model fixes the length of its attention mask
    inspected_calls: Length = 0  # the next two are totals over these
    calls_on_event_loop: Length = 0
    fed_back_bytes: Length = 0  # of inputs that were outputs of the call before
    converted_inputs: dict[str, str] = {}  # by name: "strided" or "list"
    unused_outputs: list[str] = []  # that the program never asked for
    used_outputs: list[str] = []  # only where there are unused ones
    unused_nodes: list[str] = []  # the profile's nodes that only those need
    is_forked: bool = False  # it has a thread pool, and was created before its process forked


class StoredSession(msgspec.Struct, frozen=True):
    name: str
    file: str | None = None  # its profile, beside this file; None if it has no nodes
    why_no_file: str | None = None
    pid: int | None = None
    model_key: str = ""  # equal for sessions of one model
    providers: list[str] = []  # that loaded
    is_spinning: bool = True
    created: tuple[Time, Length] | None = None
    offset_us: Time = 0  # the instant from which its profile's times count
    runs: list[tuple[Time, Length, Number]] = []  # in version 1: start, length and thread
    kept: list[str] = []  # files beside this one: its inputs, and its model if that had no file
    has_reached_event_limit: bool = False  # its later runs have no nodes
    failed_runs: Length = 0
    gil_wait_us: Length = 0  # in version 1, where it is not part of the runs' lengths
    usage: Usage = Usage()
    why_not_tunable: str | None = None
    run_count: Length = 0
    why_not_sampled: str | None = None


class Place(msgspec.Struct, frozen=True):
    function: str
    file: str
    line: int
    is_waiting: bool = False  # for a thread, a process or a socket


class Manifest(msgspec.Struct, frozen=True):
    version: int
    program: str
    wall_us: Length
    started_unix_ns: int = 0
    exit_status: int | None = None
    cores: int | None = None
    sessions: list[StoredSession] = []
    places: list[Place] = []
    samples: list[tuple[Time, Length, Number, Number]] = []  # in version 1
    faults: list[str] = []  # of the watcher's own
    cpu_us: Length | None = None  # of all threads of all watched processes
    has_unseen_sessions: bool = False  # ORT was loaded in native code that could not be watched
    was_stopped: bool = False  # after a fixed duration, or by a signal to ortview
    is_live: bool = False  # then `wall_us` says when it was last written

    def is_being_written(self, now_unix_ns: int) -> bool:
        """Say whether the recording goes on.

        One whose recorder was killed still says that it is live.
        """
        silence_us = (now_unix_ns - self.started_unix_ns) // 1000 - self.wall_us
        return self.is_live and silence_us < _LONGEST_SILENCE_US
