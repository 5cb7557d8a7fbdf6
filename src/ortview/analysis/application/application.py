"""An application as data. Times are microseconds on its own clock, from its start."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from ortview.analysis.profile.phases import Phase
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.cache import HasCache
from ortview.core.errors import OrtviewError
from ortview.core.manifest import Place, Usage
from ortview.core.trace import Array, Notice, Trace

_SHORT_NAME = 14
RUNS = pl.Schema({"start_us": pl.Int64(), "dur_us": pl.Int64(), "thread": pl.Int32()})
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

    @property
    def pool_size(self) -> int:
        """Its threads, including the calling one. It is 1 where that is not known."""
        return int(self.trace.pool.tasks.shape[1]) + 1 if self.trace else 1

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
    was_stopped: bool = False  # after a fixed duration, or by a signal that asks it to end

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
        for session in self.sessions:
            if session.name == name:
                return session
        known = units.listing([session.name for session in self.sessions], 8) or "none"
        raise OrtviewError(f"There is no session called {name!r}. There are: {known}.")


def shortest_name(sessions: list[Session]) -> str:
    """Of the sessions of one model, all but one have a number after their name."""
    return min((session.name for session in sessions), key=len)
