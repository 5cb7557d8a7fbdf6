"""`application.json`, which makes a folder of profiles an application. This is a stored format:
only add fields. Times are microseconds from the program's start."""

from typing import Annotated

import msgspec

FILE_NAME = "application.json"
VERSION = 1

Time = Annotated[int, msgspec.Meta(ge=-(1 << 53), le=1 << 53)]
Length = Annotated[int, msgspec.Meta(ge=0, le=1 << 53)]
Number = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]


class Usage(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the program called a session, added up over its runs."""

    mask_values: Length = 0  # in its attention mask
    mask_zeros: Length = 0
    mask_beyond_longest: Length = 0  # zeros after the longest item of their batch
    batches_of_one: Length = 0  # runs, if the model accepts any batch size
    batch_dimension: str | None = None
    cpu_between_runs_us: Length = 0  # of the process's other threads, from each run to the next
    has_fixed_length: bool = False  # the model fixes the length of its attention mask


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
    runs: list[tuple[Time, Length, Number]] = []  # start, length and thread, around each call
    kept: list[str] = []  # files beside this one: its inputs, and its model if that had no file
    has_reached_event_limit: bool = False  # its later runs have no nodes
    failed_runs: Length = 0
    gil_wait_us: Length = 0  # after its runs; it is not part of their lengths
    usage: Usage = Usage()
    why_not_tunable: str | None = None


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
    samples: list[tuple[Time, Length, Number, Number]] = []  # start, length, place and process
    faults: list[str] = []  # of the watcher's own
    cpu_us: Length | None = None  # of all threads of all watched processes
    has_unseen_sessions: bool = False  # ORT was loaded in native code that could not be watched
    was_stopped: bool = False  # after a fixed duration
