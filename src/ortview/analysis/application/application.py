"""An application as data. Times are microseconds on its own clock, from its start."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from operator import attrgetter
from pathlib import Path

import polars as pl

from ortview.analysis.application import calls, records
from ortview.analysis.profile.phases import Phase
from ortview.analysis.profile.scope import Scope
from ortview.core import manifest, units
from ortview.core.cache import HasCache, cached
from ortview.core.errors import OrtviewError
from ortview.core.manifest import Place, Usage
from ortview.core.trace import NONE, Array, Notice, Trace

_SHORT_NAME, _MOST_OF_A_MODEL = 14, 8
RECENT_US = 60_000_000


@cached
def _default_scope(trace: Trace, threads: tuple[int, ...]) -> Scope:
    """Select a profile's usual runs. `threads` has a new number for each of its threads."""
    if threads != tuple(range(len(threads))):
        thread = pl.lit(pl.Series(threads, dtype=pl.Int32)).gather(pl.col("thread"))
        calls, runs = (rows.with_columns(thread=thread) for rows in (trace.calls, trace.runs))
        trace = replace(trace, calls=calls, runs=runs)
    return Scope.of(trace)


@dataclass(frozen=True, eq=False)
class Session:
    name: str
    file: str | None
    trace: Trace | None  # None if only its runs were timed
    offset_us: int  # add this to its profile's times
    calls: pl.DataFrame  # as `manifest.RUNS` describes them, in order of start
    created: tuple[int, int] | None  # start and length
    model_key: str
    pid: int | None = None
    providers: list[str] = field(default_factory=list)
    is_spinning: bool = True
    failed_runs: int = 0
    stored_gil_wait_us: int = 0  # that is already not part of its calls
    usage: Usage = field(default_factory=Usage)
    inputs_folder: Path | None = None  # if its inputs were kept
    why_not_tunable: str | None = None

    @cached_property
    def scope(self) -> Scope | None:
        return _default_scope(self.trace, self._thread_numbers(self.trace)) if self.trace else None

    def _thread_numbers(self, trace: Trace) -> tuple[int, ...]:
        """Give the program's number for each of several threads. ORT's workers come last."""
        if len(trace.thread_ids) < 2:
            return ()
        runs = self.runs.filter(pl.col("run") != NONE)
        known = dict(zip(trace.runs["thread"].gather(runs["run"]), runs["thread"], strict=True))
        unused = count(max(known.values(), default=-1) + 1)
        return tuple(known[n] if n in known else next(unused) for n in range(len(trace.thread_ids)))

    @cached_property
    def runs(self) -> pl.DataFrame:
        """The session's calls, without waits for the GIL. A row stands for `weight` runs."""
        return calls.with_profile(self.calls, self.trace, self.offset_us)

    @property
    def pool_size(self) -> int:
        """The number of the session's threads, including the caller; 1 if that is not known."""
        return int(self.trace.pool.tasks.shape[1]) + 1 if self.trace else 1

    @cached_property
    def run_count(self) -> int:
        return int(self.calls["weight"].sum())

    @cached_property
    def total_us(self) -> int:
        return int((self.runs["dur_us"] * self.runs["weight"]).sum())

    @property
    def gil_wait_us(self) -> int:
        return self.stored_gil_wait_us + int((self.runs["gil_us"] * self.runs["weight"]).sum())

    @cached_property
    def call_overhead_us(self) -> float | None:
        return calls.overhead_us(self.runs)

    @cached_property
    def latency_runs(self) -> pl.DataFrame:
        """The runs from which the session's latency is taken, including warm-up."""
        return calls.for_latency(self.runs, self.call_overhead_us or 0)

    @cached_property
    def steady_runs(self) -> pl.DataFrame:
        warm_up = int((self.scope.all_runs["phase"] == Phase.WARM_UP).sum()) if self.scope else 0
        later = self.latency_runs.filter(~pl.col("run").is_between(0, warm_up - 1))
        return later if len(later) else self.latency_runs.tail(1)

    @property
    def steady_us(self) -> Array:
        """The lengths of the runs after warm-up, including the runs that have no nodes."""
        return calls.as_sample(self.steady_runs)

    @property
    def every_run(self) -> Scope | None:
        """The session's profile with all runs selected, if it has any."""
        return self.scope.select("all") if self.scope and len(self.scope.trace.runs) else None

    @property
    def content_key(self) -> str:
        """What sessions of the same model share, even where that has been moved."""
        metadata = self.trace.metadata if self.trace else None
        return (metadata and metadata.model_sha256) or self.model_key


@dataclass(frozen=True, eq=False)
class App(HasCache):
    name: str
    wall_us: int
    sessions: list[Session]  # the one with the most time first
    warnings: list[Notice]
    paths: list[Path]  # what it was read from
    places: list[Place] = field(default_factory=list)
    samples: pl.DataFrame = field(default_factory=partial(records.empty, manifest.SAMPLES))
    cores: int | None = None
    exit_status: int | None = None
    clock_note: str | None = None  # how exactly the sessions lie on the clock, where not exactly
    cpu_us: int | None = None
    has_unseen_sessions: bool = False
    memory: pl.DataFrame = field(default_factory=partial(records.empty, manifest.MEMORY))
    was_stopped: bool = False  # after a fixed duration, or by a signal that asks it to end
    is_live: bool = False
    from_us: int = 0  # where its runs begin to count, in a view of only the recent ones

    @property
    def is_service(self) -> bool:
        """Whether it had no end of its own, so that its wall time says nothing."""
        return self.was_stopped or self.is_live

    @property
    def has_crashed(self) -> bool:
        return bool(self.exit_status) and not self.was_stopped

    @cached_property
    def serving_us(self) -> int:
        """The time from the first run to the last, or until now if it is live."""
        ran = [session.calls for session in self.sessions if len(session.calls)]
        start_us = self.from_us or min((own["start_us"][0] for own in ran), default=0)
        ends_us = [own["start_us"][-1] + own["dur_us"][-1] for own in ran]
        return int(max((self.wall_us if self.is_live else max(ends_us, default=0)) - start_us, 1))

    @cached_property
    def recent(self) -> "App":
        """The last minute of a live application, and otherwise all of it."""
        if not self.is_live or self.serving_us <= RECENT_US:
            return self
        is_recent = pl.col("start_us") >= self.wall_us - RECENT_US
        sessions = [replace(one, calls=one.calls.filter(is_recent)) for one in self.sessions]
        return replace(self, sessions=sessions, from_us=self.wall_us - RECENT_US)

    @cached_property
    def repeats(self) -> set[Session]:
        """The sessions of each model, beyond the few that take the most time."""
        by_model: dict[str, list[Session]] = defaultdict(list)
        for session in self.sessions:
            by_model[session.model_key].append(session)
        return {session for own in by_model.values() for session in own[_MOST_OF_A_MODEL:]}

    def short_name(self, session: Session) -> str:
        """Shorten a long name by the words that all sessions share: `v4_rec` for
        `ch_v4_rec_infer`.
        """
        if len(session.name) <= _SHORT_NAME:
            return session.name
        words = (word for word in session.name.split("_") if word not in self._shared_words)
        return "_".join(words) or session.name

    @cached_property
    def _shared_words(self) -> set[str]:
        return set.intersection(*(set(session.name.split("_")) for session in self.sessions))

    def session(self, name: str) -> Session:
        """Find a session by its name, or by the short name that the screens show."""
        for naming in (attrgetter("name"), self.short_name):
            for session in self.sessions:
                if naming(session) == name:
                    return session
        known = units.listing([session.name for session in self.sessions], 8) or "none"
        raise OrtviewError(f"There is no session called {name!r}. There are: {known}.")


def shortest_name(sessions: list[Session]) -> str:
    """Name a model by the shortest of its sessions' names, since the others end in a number."""
    return min((session.name for session in sessions), key=len)
