"""An application as data. Times are microseconds on its own clock, from its start."""

from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path

import numpy as np
import polars as pl

from ortview.analysis.profile.phases import Phase
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.cache import HasCache
from ortview.core.errors import OrtviewError
from ortview.core.manifest import Place, Usage
from ortview.core.trace import NONE, Array, Notice, Trace

_SHORT_NAME = 14
_NEIGHBOURS = 16
RUNS = pl.Schema({"start_us": pl.Int64(), "dur_us": pl.Int64(), "thread": pl.Int32()})
MEMORY = pl.Schema({"at_us": pl.Int64(), "rss_bytes": pl.Int64()})
# Each says where a process was at its end.
SAMPLES = pl.Schema(
    {"start_us": pl.Int64(), "dur_us": pl.Int64(), "place": pl.Int32(), "process": pl.Int32()}
)


@dataclass(frozen=True, eq=False)
class Session:
    name: str
    file: str | None
    trace: Trace | None  # None if only its runs were timed
    offset_us: int  # add this to its profile's times
    runs: pl.DataFrame  # every one, in order of start
    created: tuple[int, int] | None  # start and length
    model_key: str
    pid: int | None = None
    providers: list[str] = field(default_factory=list)
    is_spinning: bool = True
    failed_runs: int = 0
    gil_wait_us: int = 0
    usage: Usage = field(default_factory=Usage)
    inputs_folder: Path | None = None  # if its inputs were kept
    why_not_tunable: str | None = None

    @cached_property
    def scope(self) -> Scope | None:
        return Scope.of(self.trace) if self.trace else None

    @cached_property
    def profile_runs(self) -> Array:
        """For each of its runs, the number that the run has in the profile, or NONE.

        Each profiled run goes to the timed run around it whose two ends are nearest.
        """
        numbers = np.full(len(self.runs), NONE)
        if self.trace is None or self.runs.is_empty():
            return numbers
        starts_us = self.runs["start_us"].to_numpy() - self.offset_us
        ends_us = starts_us + self.runs["dur_us"].to_numpy()
        own_starts_us = self.trace.runs["start_us"].to_numpy()[:, None]
        own_ends_us = own_starts_us + self.trace.runs["dur_us"].to_numpy()[:, None]
        near = np.searchsorted(starts_us, own_starts_us) + np.arange(-_NEIGHBOURS, _NEIGHBOURS)
        near = near.clip(0, len(numbers) - 1)
        distance_us = np.abs(starts_us[near] - own_starts_us) + np.abs(ends_us[near] - own_ends_us)
        overlaps = (starts_us[near] <= own_ends_us) & (ends_us[near] >= own_starts_us)
        taken: set[int] = set()
        for run in np.argsort(distance_us.min(axis=1)).tolist():
            choices = near[run][np.argsort(distance_us[run])][np.sort(overlaps[run])[::-1]]
            if (
                timed := next((one for one in choices.tolist() if one not in taken), None)
            ) is not None:
                numbers[timed] = run
                taken.add(timed)
        return numbers

    @property
    def pool_size(self) -> int:
        """Its threads, including the calling one. It is 1 where that is not known."""
        return int(self.trace.pool.tasks.shape[1]) + 1 if self.trace else 1

    @property
    def run_count(self) -> int:
        return len(self.runs)

    @property
    def total_us(self) -> int:
        return int(self.runs["dur_us"].sum())

    @property
    def steady_us(self) -> Array:
        """The length of every run after warm-up, including the runs that have no nodes."""
        warm_up = int((self.scope.all_runs["phase"] == Phase.WARM_UP).sum()) if self.scope else 0
        return self.runs["dur_us"].to_numpy()[min(warm_up, len(self.runs) - 1) :]

    @property
    def every_run(self) -> Scope | None:
        """Its profile with all runs selected, if that has any."""
        return self.scope.select("all") if self.scope and len(self.scope.trace.runs) else None


@dataclass(frozen=True, eq=False)
class App(HasCache):
    name: str
    wall_us: int
    sessions: list[Session]  # the one with the most time first
    warnings: list[Notice]
    paths: list[Path]  # what it was read from
    places: list[Place] = field(default_factory=list)
    samples: pl.DataFrame = field(default_factory=SAMPLES.to_frame)
    cores: int | None = None
    exit_status: int | None = None
    clock_note: str | None = None  # how exactly the sessions lie on the clock, where not exactly
    cpu_us: int | None = None
    has_unseen_sessions: bool = False
    memory: pl.DataFrame = field(default_factory=MEMORY.to_frame)
    was_stopped: bool = False  # after a fixed duration, or by a signal that asks it to end

    @property
    def is_service(self) -> bool:
        """Whether it had no end of its own, so that its wall time says nothing."""
        return self.was_stopped

    @property
    def has_crashed(self) -> bool:
        return bool(self.exit_status) and not self.was_stopped

    def short_name(self, session: Session) -> str:
        """A long one loses the words that all sessions share: `v4_rec` for `ch_v4_rec_infer`."""
        if len(session.name) <= _SHORT_NAME:
            return session.name
        shared = set.intersection(*(set(other.name.split("_")) for other in self.sessions))
        return "_".join(w for w in session.name.split("_") if w not in shared) or session.name

    def session(self, name: str) -> Session:
        """Find a session by its name, or by the short name that the screens show."""
        for naming in (attrgetter("name"), self.short_name):
            for session in self.sessions:
                if naming(session) == name:
                    return session
        known = units.listing([session.name for session in self.sessions], 8) or "none"
        raise OrtviewError(f"There is no session called {name!r}. There are: {known}.")


def shortest_name(sessions: list[Session]) -> str:
    """Of the sessions of one model, all but one have a number after their name."""
    return min((session.name for session in sessions), key=len)
