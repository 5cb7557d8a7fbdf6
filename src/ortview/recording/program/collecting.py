"""Turn the watchers' logs and ORT's files into an application's folder, a step at a time."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from ortview.analysis.application import records
from ortview.core import manifest, processes
from ortview.core.errors import OrtviewError
from ortview.core.files import replacing
from ortview.core.manifest import Manifest, Place, Profiling, RecordFile, StoredSession
from ortview.core.ort.settings import SPINNING
from ortview.reader.model.graph import Graph
from ortview.reader.read import read
from ortview.recording.child import scrubbed
from ortview.recording.program import describing, kept_inputs, native_files, output_folder
from ortview.recording.program import session_file as profiles
from ortview.recording.program.options import ProgramSpan, RecordingOptions
from ortview.recording.program.session_file import SessionFile
from ortview.recording.program.watch_logs import LoggedRun, LoggedSession, Logs
from ortview.recording.standalone.watcher.log import IN_SESSION_PROFILE, ONLY_TIMED

_NATIVE = "It was created in native code, and only Python's onnxruntime module can be tuned"
_NO_ROOM = "The folder had reached its size limit"
# The shares of the size limit. The rest is room for the copy that thinning makes.
_PROFILES_SHARE = 0.55
_SHARES = {manifest.RUNS.name: 0.1, manifest.SAMPLES.name: 0.05, manifest.MEMORY.name: 0.01}
_LONGEST_SILENCE_NS = 3_000_000_000  # of a process whose memory still counts
_SUFFIXES = (".json", ".npz", ".onnx", kept_inputs.SUFFIX)


@dataclass(eq=False)
class _Collected:
    logged: LoggedSession
    name: str = ""
    stem: str = ""  # of its files, which keep their names if the session's changes
    file: SessionFile | None = None
    why_no_file: str | None = None
    has_first_runs: bool = False  # ORT's profile of the whole session has been dealt with
    origin_ns: int = 0
    has_gap: bool = False  # some run so far was only timed
    outputs_by_node: dict[str, set[str]] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)


def _why_no_profile(session: LoggedSession) -> str | None:
    profile = session.about.profile
    if profile is None:
        return session.about.why_unprofiled or "ONNX Runtime did not create its profile"
    if not Path(profile).is_file() or not Path(profile).stat().st_size:
        if not session.about.is_ours:
            return "The program turned profiling on itself, and did not end it"
        return (
            "Its process was killed, or left without releasing it or running its exit handlers, "
            "so ONNX Runtime never wrote its events"
        )
    return None


class Collector:
    def __init__(
        self, logs: Logs, scratch: Path, options: RecordingOptions, command: Sequence[str]
    ) -> None:
        self.folder: Path | None = None
        self._logs, self._scratch, self._options, self._command = logs, scratch, options, command
        self._sessions: list[_Collected] = []
        self._places: dict[Place, int] = {}
        self._processes: dict[int, int] = {}
        self._resident: dict[int, tuple[int, int]] = {}  # by pid: when it was read, and its bytes
        self._native_profiles: set[str] = set()
        self._graphs: dict[str | None, Graph | None] = {}
        self._start_ns, self._is_service = 0, False

    def _graph(self, session: _Collected) -> Graph | None:
        from ortview.reader.model.load import load_graph

        if (path := session.logged.about.path) not in self._graphs:
            self._graphs[path] = None
            with suppress(OrtviewError):  # it may be an .ort file, or gone
                self._graphs[path] = load_graph(path) if path else None
        return self._graphs[path]

    def _add_new_sessions(self) -> Path:
        """Name the sessions that the logs have gained. The first ones claim the folder."""
        new = self._logs.sessions[len(self._sessions) :]
        native_files.complete(new, self._command, self._native_profiles)
        self._sessions += map(_Collected, new)
        if self.folder and not new:
            return self.folder
        names = describing.names(self._logs.sessions)
        if self.folder is None:
            files = [manifest.FILE_NAME, *_SHARES, *(f"{name}.json" for name in names)]
            self.folder = output_folder.claim(self._options.folder, files, self._options.force)
        taken = {session.stem.lower() for session in self._sessions}
        for session, name in zip(self._sessions, names, strict=True):
            session.name = name
            while not session.stem:
                is_there = any((self.folder / f"{name}{end}").exists() for end in _SUFFIXES)
                session.stem = "" if is_there or name.lower() in taken else name
                name += "_"
            taken.add(session.stem.lower())
        return self.folder

    def _has_room(self, size_bytes: int) -> bool:
        """Thin the largest profiles until so many more bytes fit, if that is possible."""
        files = [session.file for session in self._sessions if session.file]
        limit_bytes = _PROFILES_SHARE * self._options.max_bytes - size_bytes
        while sum(file.size_bytes for file in files) > limit_bytes:
            largest = max(files, key=lambda file: file.thinnable_bytes, default=None)
            if largest is None or not largest.thinnable_bytes:
                return False
            largest.thin()
        return True

    def _begin_file(self, session: _Collected, profile: Path, origin_ns: int | None) -> None:
        logged = session.logged
        if not self._options.max_events and not self._has_room(profile.stat().st_size):
            session.why_no_file = _NO_ROOM
            return
        try:
            trace = read([profile], worker_count=0 if self._options.is_live else None)
        except OrtviewError:
            session.why_no_file = "Its profile has no whole event"
            return
        graph = self._graph(session)
        session.origin_ns = origin_ns or describing.origin_ns(logged, trace)
        metadata = describing.metadata(logged, trace, graph, session.origin_ns)
        metadata = replace(metadata, is_service=self._is_service)
        if logged.fetched or not logged.counts:
            session.outputs_by_node = describing.outputs_by_node(trace, graph)
        assert self.folder is not None
        path = self.folder / f"{session.stem}.json"
        session.file = SessionFile(path, profile, len(trace.runs), metadata)
        if logged.about.prefix and logged.process.python:  # nothing timed its runs but ORT
            place = self._sessions.index(session)
            for start_us, dur_us in trace.runs.select("start_us", "dur_us").iter_rows():
                start_ns, logged.run_count = session.origin_ns + start_us * 1000, len(trace.runs)
                times = start_ns, start_ns + dur_us * 1000, 0
                self._logs.runs.append(LoggedRun(place, 0, *times, 0, 0, IN_SESSION_PROFILE))

    def _take_first_runs(self, session: _Collected, is_last: bool) -> None:
        logged, about = session.logged, session.logged.about
        if not is_last and not about.is_ours:  # the program may yet move its own file
            return
        if why := _why_no_profile(logged):
            is_certain = is_last or about.profile is None
            session.why_no_file = why if is_certain else "Its first runs are still being recorded"
            return
        profile = Path(about.profile or "")
        if not is_last and not profiles.is_whole(profile):
            return
        session.has_first_runs = True
        if about.is_inherited:
            profiles.keep_events_of(logged.process.pid, profile)
        if logged.was_cut:
            profiles.drop_unfinished_runs(profile, about.is_sequential and not about.prefix)
        self._begin_file(session, profile, None)
        if profile.parent == self._scratch and not is_last:
            profile.unlink()

    def _take_single_run(self, session: _Collected, run: LoggedRun, profile: Path) -> None:
        if session.file is None:
            self._begin_file(session, profile, run.start_ns)
        elif self._has_room(profile.stat().st_size):
            start_us = (run.start_ns - session.origin_ns) // 1000
            events = profiles.single_run(profile, start_us, session.has_gap)
            session.file.add(events, (run.end_ns - run.start_ns) // 1000, session.has_gap)
        else:
            session.has_gap = True

    def _take_single_runs(self, runs: list[LoggedRun]) -> None:
        files = {path.name.partition("_")[0]: path for path in self._scratch.glob("*-run*.json")}
        for run in runs:
            session = self._sessions[run.session]
            session.has_gap |= run.file_number == ONLY_TIMED
            if run.file_number > 0:
                profile = files.get(f"{session.logged.process.stem.name}-run{run.file_number}")
                if profile and profiles.is_whole(profile) and profile.stat().st_size > 8:
                    self._take_single_run(session, run, profile)
                if profile:
                    profile.unlink()

    def _append(self, kind: RecordFile, rows: pl.DataFrame) -> None:
        assert self.folder is not None
        path = self.folder / kind.name
        with path.open("ab") as file:
            file.write(records.to_bytes(kind, rows))
        most = int(_SHARES[kind.name] * self._options.max_bytes) // np.dtype(kind.fields).itemsize
        if path.stat().st_size > _SHARES[kind.name] * self._options.max_bytes:
            thinner = records.THINNING[kind.name](records.from_bytes(kind, path.read_bytes()), most)
            with replacing(path) as copy:
                copy.write_bytes(records.to_bytes(kind, thinner))

    def _run_rows(self, runs: list[LoggedRun]) -> pl.DataFrame:
        schema = dict.fromkeys(LoggedRun._fields, pl.Int64()) | {"padding": pl.Float64()}
        alone = pl.when(pl.col("file_number") > 0).then(Profiling.ALONE.value)
        return pl.DataFrame(runs, schema, orient="row").with_columns(
            start_us=(pl.col("start_ns") - self._start_ns) // 1000,
            dur_us=(pl.col("end_ns") - pl.col("start_ns")) // 1000,
            idle_us=pl.col("idle_ns") / 1000,
            profiling=alone.otherwise(pl.col("file_number") == IN_SESSION_PROFILE),
            weight=1,
            wall_us=np.nan,
        )

    def _sample_rows(self) -> pl.DataFrame:
        rows = [
            (
                (begin_ns - self._start_ns) // 1000,
                (end_ns - begin_ns) // 1000,
                self._places.setdefault(place, len(self._places)),
                self._processes.setdefault(pid, len(self._processes)),
            )
            for begin_ns, end_ns, place, pid in self._logs.samples
        ]
        return pl.DataFrame(sorted(rows), records.empty(manifest.SAMPLES).schema, orient="row")

    def _memory_rows(self) -> pl.DataFrame:
        rows = []
        for at_ns, pid, size_bytes in sorted(self._logs.memory):
            self._resident[pid] = at_ns, size_bytes
            self._resident = {
                other: last
                for other, last in self._resident.items()
                if at_ns <= self._logs.ends_ns.get(other, last[0] + _LONGEST_SILENCE_NS)
            }
            if total_bytes := sum(size for _, size in self._resident.values()):
                rows.append(((at_ns - self._start_ns) // 1000, total_bytes))
        return pl.DataFrame(rows, records.empty(manifest.MEMORY).schema, orient="row")

    def _complete(self, session: _Collected) -> None:
        """Add what can be known, or safely found out, only after the program has ended."""
        logged, graph, options = session.logged, self._graph(session), self._options
        assert self.folder is not None
        sha256 = graph.sha256 if graph else None
        session.kept = kept_inputs.keep(
            logged, session.stem, sha256, options.max_inputs, self.folder
        )
        if session.file:
            errors = describing.run_errors(logged)
            metadata = replace(
                session.file.metadata, run_errors=errors, is_service=self._is_service
            )
            if describing.can_ask_why(logged.about):
                trace = read([session.file.path])
                metadata = describing.with_reasons(metadata, logged.about, trace, graph)
            if metadata != session.file.metadata:
                session.file.rewrite(metadata)

    def _stored(self, session: _Collected, why_not_sampled: dict[str, str | None]) -> StoredSession:
        logged, about, file = session.logged, session.logged.about, session.file
        created = None
        if logged.created_ns:
            begin_ns, end_ns = logged.created_ns
            created = (begin_ns - self._start_ns) // 1000, (end_ns - begin_ns) // 1000
        build = logged.process.build
        return StoredSession(
            session.name,
            file.path.name if file else None,
            None if file else session.why_no_file,
            logged.process.pid,
            hashlib.sha256(ascii(about.path or about.digest).encode()).hexdigest()[:12],
            file.metadata.loaded_providers if file else about.loaded,
            is_spinning=about.config.get(SPINNING) != "0",
            created=created,
            offset_us=(session.origin_ns - self._start_ns) // 1000 if file else 0,
            kept=session.kept,
            has_reached_event_limit=logged.has_reached_limit,
            failed_runs=sum(logged.errors.values()),
            usage=describing.usage(logged, session.outputs_by_node),
            why_not_tunable=_NATIVE if about.prefix else about.why_not_tunable,
            run_count=logged.run_count,
            why_not_sampled=why_not_sampled.get(build.key) if build else about.why_not_sampled,
        )

    def step(
        self,
        span: ProgramSpan,
        why_not_sampled: dict[str, str | None],
        progress: Callable[[str], None],
    ) -> None:
        """Store what the logs have gained. The manifest goes last, since it names the rest."""
        logs, self._start_ns = self._logs, span.start_ns
        folder, self._is_service = self._add_new_sessions(), span.is_live or span.was_stopped
        if span.is_live and not (folder / manifest.FILE_NAME).exists():  # a reader may come early
            for kind in manifest.RECORD_FILES:
                (folder / kind.name).touch()
            self._write_manifest(span, [])
        for session in (one for one in self._sessions if not one.has_first_runs):
            progress(f"collecting {session.name}")
            self._take_first_runs(session, is_last=not span.is_live)
        self._take_single_runs(logs.runs)
        self._append(manifest.RUNS, self._run_rows(logs.runs))
        self._append(manifest.SAMPLES, self._sample_rows())
        self._append(manifest.MEMORY, self._memory_rows())
        logs.runs, logs.samples, logs.memory = [], [], []
        for session in () if span.is_live else self._sessions:
            self._complete(session)
        self._write_manifest(span, [self._stored(one, why_not_sampled) for one in self._sessions])

    def _write_manifest(self, span: ProgramSpan, sessions: list[StoredSession]) -> None:
        logs = self._logs
        assert self.folder is not None
        described = Manifest(
            manifest.VERSION,
            span.program,
            max((span.end_ns - span.start_ns) // 1000, 0),
            span.start_ns,
            span.exit_status,
            processes.usable_cores(),
            sessions,
            list(self._places),
            faults=list(dict.fromkeys(map(scrubbed, logs.faults))),
            cpu_us=sum(logs.cpu_ns.values()) // 1000 or None,
            has_unseen_sessions=logs.has_unseen_sessions,
            was_stopped=span.was_stopped,
            is_live=span.is_live,
        )
        with replacing(self.folder / manifest.FILE_NAME) as copy:
            copy.write_bytes(msgspec.json.encode(described))
