"""One session's profile in an application's folder: its first runs, and then each single run."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ortview.core.files import replacing
from ortview.core.metadata import Metadata, as_event
from ortview.recording.model.explain import copy_with_metadata

_LEAD = rb'^\{"cat" : "(\w+)","pid" :(-?\d+),"tid" :(-?\d+),"dur" :-?\d+,"ts" :'
_START = re.compile(_LEAD + rb"(-?\d+)", re.MULTILINE)
_POOL_STATISTICS = re.compile(rb'("thread_scheduling_stats" : )\{"main_thread".*?\}\}\}')
_RUN_END = b'"name" :"model_run"'
_ENDING = b"\n]\n"
_FEWEST_TO_THIN = 8


def is_whole(profile: Path) -> bool:
    """Say whether ORT has finished writing a profile."""
    with profile.open("rb") as file:
        file.seek(max(profile.stat().st_size - 8, 0))
        return file.read().replace(b"\r", b"").endswith(_ENDING)


def _events(profile: Path) -> list[bytes]:
    with profile.open("rb") as file:
        return [line.rstrip().removesuffix(b",") for line in file if _START.match(line)]


def as_profile(events: bytes) -> bytes:
    return b"[\n" + events + _ENDING if events else b""


def _field(event: bytes, number: int) -> bytes:
    lead = _START.match(event)
    assert lead is not None
    return lead[number]


def keep_events_of(pid: int, profile: Path) -> None:
    """Remove the events of its parent from a forked child's profile."""
    own = [event for event in _events(profile) if int(_field(event, 2)) in (pid, -1)]
    profile.write_bytes(as_profile(b",\n".join(own)))


def drop_unfinished_runs(profile: Path, is_sequential: bool) -> None:
    """Remove the nodes of the runs that were in progress when ortview ended the profile."""
    events = _events(profile)
    last_end = {_field(one, 3): at for at, one in enumerate(events) if _RUN_END in one}
    otherwise = -1 if is_sequential else max(last_end.values(), default=-1)
    kept = [
        event
        for at, event in enumerate(events)
        if at <= last_end.get(_field(event, 3), otherwise)
        or not (_field(event, 1) == b"Node" or b"SequentialExecutor::Execute" in event)
    ]
    profile.write_bytes(as_profile(b",\n".join(kept)))


def single_run(profile: Path, start_us: int, follows_a_gap: bool) -> bytes:
    """Give the events of one run's own file, moved to where the run began."""

    def moved(lead: re.Match[bytes]) -> bytes:
        return b"%s%d" % (lead[0].removesuffix(lead[4]), int(lead[4]) + start_us)

    events = _START.sub(moved, b",\n".join(_events(profile)))
    # The thread pool reports all that it did since the last profiled node to the first one.
    return _POOL_STATISTICS.sub(rb'\1""', events, count=1) if follows_a_gap else events


class _Added(NamedTuple):
    size_bytes: int
    dur_us: int


class SessionFile:
    def __init__(self, path: Path, first_runs: Path, run_count: int, metadata: Metadata) -> None:
        self.path, self.metadata = path, metadata
        self._first_runs = run_count
        self._added: list[_Added] = []
        with replacing(path) as copy:
            copy_with_metadata(first_runs, metadata, copy)
        self.size_bytes = path.stat().st_size
        with path.open("rb") as file:
            file.seek(max(self.size_bytes - 8, 0))
            tail = file.read()
        self._ending_bytes = len(tail) - len(tail.rstrip().removesuffix(b"]").rstrip())

    def add(self, events: bytes, dur_us: int, follows_a_gap: bool) -> None:
        if follows_a_gap and self.metadata.consecutive_runs is None:
            runs = self._first_runs + len(self._added)
            self.rewrite(replace(self.metadata, consecutive_runs=runs))
        with self.path.open("r+b") as file:
            file.seek(-self._ending_bytes, os.SEEK_END)
            file.write(b",\n" + events + _ENDING)
            self.size_bytes, self._ending_bytes = file.tell(), len(_ENDING)
        self._added.append(_Added(len(events) + 2, dur_us))

    def rewrite(self, metadata: Metadata, kept: set[int] | None = None) -> None:
        """Replace the metadata, and keep only some of the single runs."""
        added_bytes = sum(one.size_bytes for one in self._added) + self._ending_bytes
        with replacing(self.path) as copy, self.path.open("rb") as old, copy.open("wb") as new:
            opening = old.readline()
            old.seek(len(as_event(self.metadata)), os.SEEK_CUR)
            new.write(opening + as_event(metadata))
            if kept is not None:
                new.write(old.read(self.size_bytes - added_bytes - old.tell()))
                for number, one in enumerate(self._added):
                    events = old.read(one.size_bytes)
                    new.write(events if number in kept else b"")
                self._added = [one for number, one in enumerate(self._added) if number in kept]
            shutil.copyfileobj(old, new)
            self.size_bytes = new.tell()
        self.metadata = metadata

    @property
    def thinnable_bytes(self) -> int:
        is_enough = len(self._added) >= _FEWEST_TO_THIN
        return sum(one.size_bytes for one in self._added) if is_enough else 0

    def thin(self) -> None:
        """Keep the slowest tenth of the single runs, the newest quarter, and some of the others."""
        count = len(self._added)
        slowest = sorted(range(count), key=lambda number: -self._added[number].dur_us)
        kept = {*slowest[: count // 10 + 1], *range(count * 3 // 4, count), *range(0, count, 5)}
        self.rewrite(replace(self.metadata, consecutive_runs=self._first_runs), kept)
