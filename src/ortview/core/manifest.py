"""`application.json`, which makes a folder of profiles an application. This is a stored format:
only add fields. Times are microseconds from the program's start."""

from typing import Annotated

import msgspec

FILE_NAME = "application.json"
VERSION = 1

Time = Annotated[int, msgspec.Meta(ge=-(1 << 53), le=1 << 53)]
Length = Annotated[int, msgspec.Meta(ge=0, le=1 << 53)]
Number = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]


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
