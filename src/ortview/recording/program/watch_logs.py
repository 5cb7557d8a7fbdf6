"""Read what the watchers in a program's processes wrote. Times here are Unix nanoseconds."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ortview.core.manifest import Place
from ortview.core.ort.settings import OPTIMISATION_LEVELS, Settings
from ortview.recording.child import as_stored

_NATIVE_ERROR = "ONNX Runtime returned an error"
_RUNS_TO_CALIBRATE_ON = 20


class Described(msgspec.Struct):
    """See `standalone/watcher/describing.py`."""

    number: int
    profile: str | None
    is_ours: bool = True
    why_unprofiled: str | None = None
    why_not_sampled: str | None = None
    graph_name: str = ""
    ort_version: str = ""
    available: list[str] = []
    requested: dict[str, dict[str, str | None]] = {}
    why_not_tunable: str | None = None
    loaded: list[str] = []
    threads: int = 0
    optimization: str = "ORT_ENABLE_ALL"
    is_sequential: bool = True
    has_arena: bool = True
    has_memory_pattern: bool = True
    has_memory_reuse: bool = True
    is_deterministic: bool = False
    inter_op_threads: int = 0
    config: dict[str, str | None] = {}
    fixed_dims: dict[str, int] = {}
    custom_ops: list[str] = []
    inputs: dict[str, list[int | str | None]] = {}
    origin_ns: int = 0
    path: str | None = None
    digest: str = ""
    created: tuple[int, int] | None = None
    is_inherited: bool = False  # from the process that forked this one
    inputs_folder: str | None = None
    # Of a session that native code created. ORT names its profile after the prefix.
    prefix: str | None = None
    size: int = 0  # of a model in memory
    tail: str = ""  # its last bytes, in hexadecimal

    @property
    def settings(self) -> Settings:
        """What differs from ORT's defaults."""
        levels = {level: name for name, level in OPTIMISATION_LEVELS.items() if name != "all"}
        return Settings(
            {name: as_stored(self.requested.get(name, {})) for name in self.loaded},
            custom_ops=tuple(self.custom_ops),
            threads=self.threads or None,
            optimization=levels.get(self.optimization),
            is_sequential=None if self.is_sequential else False,
            has_arena=None if self.has_arena else False,
            has_memory_pattern=None if self.has_memory_pattern else False,
            fixed_dims=self.fixed_dims,
            config=as_stored(self.config),
            has_memory_reuse=None if self.has_memory_reuse else False,
            is_deterministic=self.is_deterministic or None,
            inter_op_threads=self.inter_op_threads or None,
        )


class Build(msgspec.Struct, frozen=True):
    """See `standalone/watcher/single_runs.py`."""

    key: str
    packages: str
    is_too_old: bool
    python: str


@dataclass(eq=False)
class LoggedSession:
    about: Described
    process: "ProcessLog"
    created_ns: tuple[int, int] | None
    first_starts_ns: list[int] = field(default_factory=list)  # of its first runs
    run_count: int = 0
    counts: dict[str, int] = field(default_factory=dict)  # see `watcher/usage.py`
    errors: dict[str, int] = field(default_factory=dict)
    converted: dict[str, str] = field(default_factory=dict)
    fetched: list[str] | None = None
    has_reached_limit: bool = False
    was_cut: bool = False  # its profile was ended while runs were in progress

    @property
    def first_ns(self) -> int:
        return self.created_ns[0] if self.created_ns else min(self.first_starts_ns, default=1 << 63)

    def add(self, entry: dict[str, Any]) -> None:
        match entry["kind"]:
            case "moved":
                self.about.profile, self.about.is_ours = entry["profile"], True
            case "usage":
                self.counts, self.errors = entry["counts"], entry["errors"]
                self.converted, self.fetched = entry["converted"], entry["fetched"]
            case "untunable":
                self.about.why_not_tunable = entry["why"]
            case "failed":
                self.errors[_NATIVE_ERROR] = self.errors.get(_NATIVE_ERROR, 0) + 1
            case "limit":
                self.has_reached_limit, self.was_cut = True, entry["is_cut"]


class LoggedRun(NamedTuple):
    session: int  # its position in `Logs.sessions`
    thread: int
    start_ns: int
    end_ns: int
    idle_ns: int  # in which its thread did not run; 0 if no other thread could hold the GIL
    input_size: int
    padding: float
    file_number: int  # see `watcher/log.py`


@dataclass(eq=False)
class ProcessLog:
    """A series of files. Each is deleted once it has been read, and the next one has begun."""

    stem: Path
    part: int = 0
    position: int = 0
    pid: int = 0
    unix_offset_ns: int = 0
    python: str | None = None
    build: Build | None = None
    sessions: dict[int, int] = field(default_factory=dict)  # positions, by the watcher's numbers
    places: list[Place] = field(default_factory=list)

    def _path(self, part: int) -> Path:
        return self.stem.with_name(f"{self.stem.name}.{part}.log")

    def new_entries(self) -> Iterator[dict[str, Any]]:
        while True:
            following = self._path(self.part + 1)
            is_complete = following.exists() and following.stat().st_size > 0
            with self._path(self.part).open("rb") as file:
                file.seek(self.position)
                lines = file.read().rpartition(b"\n")[0]
            self.position += len(lines) + bool(lines)
            for line in lines.splitlines():
                with suppress(msgspec.DecodeError):  # the disk was full within a line
                    yield msgspec.json.decode(line)
            if not is_complete:
                return
            self._path(self.part).unlink()
            self.part, self.position = self.part + 1, 0


def _as_session(entry: dict[str, Any]) -> dict[str, Any]:
    """See `native/watcher.c`."""
    if entry["kind"] == "session":
        return entry
    paths = {key: os.fsdecode(bytes.fromhex(entry[key])) or None for key in ("path", "prefix")}
    return entry | paths | {"profile": None, "digest": f"{entry['size']}-{entry['tail']}"}


@dataclass
class Logs:
    """All that the logs have said so far. The collector takes away the three lists of rows."""

    processes: dict[str, ProcessLog] = field(default_factory=dict)
    sessions: list[LoggedSession] = field(default_factory=list)
    runs: list[LoggedRun] = field(default_factory=list)
    samples: list[tuple[int, int, Place, int]] = field(default_factory=list)  # the last is a pid
    memory: list[tuple[int, int, int]] = field(default_factory=list)  # when, pid and bytes
    threads: dict[tuple[int, int], int] = field(default_factory=dict)  # by pid and identifier
    ends_ns: dict[int, int] = field(default_factory=dict)  # by pid
    cpu_ns: dict[Path, int] = field(default_factory=dict)  # by log
    faults: dict[str, None] = field(default_factory=dict)
    native_ort_pids: set[int] = field(default_factory=set)

    @property
    def builds(self) -> list[Build]:
        return list(dict.fromkeys(filter(None, (one.build for one in self.processes.values()))))

    @property
    def has_unseen_sessions(self) -> bool:
        """A process loaded ORT as a native library, and none of its native sessions was seen."""
        seen = {session.process.pid for session in self.sessions if session.about.prefix}
        return bool(self.native_ort_pids - seen)

    def read_on(self, folder: Path) -> None:
        for path in sorted(folder.glob("*.0.log")):
            stem = path.name.partition(".")[0]
            self.processes.setdefault(stem, ProcessLog(folder / stem))
        of_genai: list[LoggedSession] = []
        for stem in sorted(self.processes, key=lambda stem: "native" in stem):
            for entry in self.processes[stem].new_entries():
                of_genai += self._add(self.processes[stem], entry)
        # Both watchers see a genai session, and the native one also has its runs.
        native = {(one.process.pid, one.about.prefix) for one in self.sessions if of_genai}
        self.sessions += [s for s in of_genai if (s.process.pid, s.about.prefix) not in native]

    def _add_runs(self, process: ProcessLog, rows: list[list[Any]]) -> None:
        offset_ns = process.unix_offset_ns
        for number, thread, start_ns, end_ns, *rest in rows:
            if (place := process.sessions.get(number)) is not None:
                thread = self.threads.setdefault((process.pid, thread), len(self.threads))
                run = LoggedRun(place, thread, start_ns + offset_ns, end_ns + offset_ns, *rest)
                self.runs.append(run)
                session = self.sessions[place]
                session.run_count += 1
                if session.run_count <= _RUNS_TO_CALIBRATE_ON:
                    session.first_starts_ns.append(run.start_ns)

    def _add(self, process: ProcessLog, entry: dict[str, Any]) -> list[LoggedSession]:
        """Apply one entry. A session that genai made for Python is returned instead."""
        pid, offset_ns = process.pid, process.unix_offset_ns
        match entry["kind"]:
            case "process":
                process.pid, process.unix_offset_ns = entry["pid"], entry["unix_offset_ns"]
                process.python = entry.get("python")
            case "build":
                process.build = msgspec.convert(entry | {"python": process.python}, Build)
            case "session" | "native-session":
                about, created = msgspec.convert(_as_session(entry), Described), None
                if about.created:
                    created = about.created[0] + offset_ns, about.created[1] + offset_ns
                if about.prefix and process.python:
                    return [LoggedSession(about, process, created)]
                process.sessions[about.number] = len(self.sessions)
                self.sessions.append(LoggedSession(about, process, created))
            case "runs":
                self._add_runs(process, entry["rows"])
            case "place":
                process.places.append(msgspec.convert(entry, Place))
            case "samples":
                self.samples += [
                    (start_ns + offset_ns, end_ns + offset_ns, process.places[place], pid)
                    for start_ns, end_ns, place in entry["rows"]
                    if place < len(process.places)
                ]
            case "resources":
                self.memory.append((entry["at_ns"] + offset_ns, pid, entry["rss_bytes"]))
                if "cpu_ns" in entry:
                    self.cpu_ns[process.stem] = entry["cpu_ns"]
            case "end":
                end_ns = entry["at_ns"] + offset_ns
                self.ends_ns[pid] = min(self.ends_ns.get(pid, end_ns), end_ns)
                if entry.get("has_native_ort"):
                    self.native_ort_pids.add(pid)
            case "fault":
                self.faults[entry["message"]] = None
            case _ if entry.get("number") in process.sessions:
                self.sessions[process.sessions[entry["number"]]].add(entry)
        return []
