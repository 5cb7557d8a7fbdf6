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


class Described(msgspec.Struct):
    """See `standalone/watcher/describing.py`."""

    number: int
    profile: str | None
    is_ours: bool = True
    why_unprofiled: str | None = None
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


class LoggedRun(NamedTuple):
    start_ns: int
    end_ns: int
    thread: int
    idle_ns: int  # in which its thread did not run; 0 if no other thread could hold the GIL


@dataclass
class LoggedSession:
    about: Described
    pid: int
    python: str | None
    unix_offset_ns: int
    created_ns: tuple[int, int] | None
    runs: list[LoggedRun] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # see `watcher/usage.py`
    errors: dict[str, int] = field(default_factory=dict)
    has_reached_limit: bool = False

    @property
    def first_ns(self) -> int:
        return self.created_ns[0] if self.created_ns else min(self.runs, default=(0,))[0]


@dataclass
class Logs:
    sessions: list[LoggedSession] = field(default_factory=list)
    samples: list[tuple[int, int, Place, int]] = field(default_factory=list)  # the last is a pid
    ends_ns: dict[int, int] = field(default_factory=dict)  # by pid
    cpu_ns: dict[str, int] = field(default_factory=dict)  # by log
    faults: list[str] = field(default_factory=list)
    native_ort_pids: set[int] = field(default_factory=set)
    has_python_ort: bool = False

    @property
    def has_unseen_sessions(self) -> bool:
        """A process loaded ORT as a native library, and none of its native sessions was seen."""
        seen = {session.pid for session in self.sessions if session.about.prefix}
        return bool(self.native_ort_pids - seen)


def _entries(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        for line in file:
            with suppress(msgspec.DecodeError):  # the process was killed within its last line
                yield msgspec.json.decode(line)


def _add_to_session(session: LoggedSession, entry: dict[str, Any]) -> None:
    match entry["kind"]:
        case "moved":
            session.about.profile = entry["profile"]
        case "usage":
            session.counts, session.errors = entry["counts"], entry["errors"]
        case "untunable":
            session.about.why_not_tunable = entry["why"]
        case "failed":
            session.errors[_NATIVE_ERROR] = session.errors.get(_NATIVE_ERROR, 0) + 1
        case "limit":
            session.has_reached_limit = True


def _as_session(entry: dict[str, Any]) -> dict[str, Any]:
    """See `native/watcher.c`."""
    if entry["kind"] == "session":
        return entry
    paths = {key: os.fsdecode(bytes.fromhex(entry[key])) or None for key in ("path", "prefix")}
    return entry | paths | {"profile": None, "digest": f"{entry['size']}-{entry['tail']}"}


def _without_doubles(sessions: list[LoggedSession]) -> list[LoggedSession]:
    """Both watchers see a genai session, and the native one also has its runs."""
    native = {(s.pid, s.about.prefix) for s in sessions if s.python is None}
    return [s for s in sessions if s.python is None or (s.pid, s.about.prefix) not in native]


def _add_process(logs: Logs, path: Path) -> None:
    entries = _entries(path)
    process = next(entries, {})
    if process.get("kind") != "process":
        return
    pid, offset_ns = process["pid"], process["unix_offset_ns"]
    sessions: dict[int, LoggedSession] = {}
    places: list[Place] = []
    for entry in entries:
        match entry["kind"]:
            case "session" | "native-session":
                about, created = msgspec.convert(_as_session(entry), Described), None
                if about.created:
                    created = about.created[0] + offset_ns, about.created[1] + offset_ns
                python = process.get("python")
                sessions[about.number] = LoggedSession(about, pid, python, offset_ns, created)
            case "runs":
                for number, thread, start_ns, end_ns, idle_ns in entry["rows"]:
                    if number in sessions:
                        run = LoggedRun(start_ns + offset_ns, end_ns + offset_ns, thread, idle_ns)
                        sessions[number].runs.append(run)
            case "place":
                places.append(msgspec.convert(entry, Place))
            case "samples":
                logs.samples += [
                    (start_ns + offset_ns, end_ns + offset_ns, places[place], pid)
                    for start_ns, end_ns, place in entry["rows"]
                    if place < len(places)
                ]
            case "cpu":
                logs.cpu_ns[path.name] = entry["ns"]
            case "end":
                end_ns = entry["at_ns"] + offset_ns
                logs.ends_ns[pid] = min(logs.ends_ns.get(pid, end_ns), end_ns)
                logs.has_python_ort |= entry.get("has_python_ort", False)
                if entry.get("has_native_ort"):
                    logs.native_ort_pids.add(pid)
            case "fault":
                logs.faults.append(entry["message"])
            case _ if entry.get("number") in sessions:
                _add_to_session(sessions[entry["number"]], entry)
    logs.sessions += sessions.values()


def read_logs(folder: Path) -> Logs:
    logs = Logs()
    for path in sorted(folder.glob("*.log")):
        _add_process(logs, path)
    logs.sessions = sorted(_without_doubles(logs.sessions), key=lambda session: session.first_ns)
    return logs
