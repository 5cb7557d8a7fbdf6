"""What a recording of a program is asked to do, and what became of the program."""

from pathlib import Path
from typing import NamedTuple

DEFAULT_MAX_BYTES = 500_000_000


class RecordingOptions(NamedTuple):
    folder: Path
    force: bool = False
    max_inputs: int = 0  # to keep of each session
    max_events: int | None = None
    duration_s: float | None = None
    max_bytes: int = DEFAULT_MAX_BYTES  # of the folder, apart from the inputs that are kept
    is_live: bool = False  # the folder is written while the program runs


class ProgramSpan(NamedTuple):
    program: str
    start_ns: int
    end_ns: int
    exit_status: int | None = None
    was_stopped: bool = False
    is_live: bool = False
