"""Read what the watchers in a program's processes wrote. Times here are Unix nanoseconds."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ortview.core.manifest import Place


class Described(msgspec.Struct):
    """See `standalone/watcher/describing.py`."""

    number: int
    profile: str | None
    is_ours: bool
    graph_name: str
    ort_version: str
    available: list[str]
    requested: list[str]
    loaded: list[str]
    threads: int
    optimization: str
    config: dict[str, str]
    origin_ns: int
    path: str | None = None
    digest: str = ""
    created: tuple[int, int] | None = None
    is_inherited: bool = False  # from the process that forked this one


@dataclass
class LoggedSession:
    about: Described
    pid: int
    unix_offset_ns: int
    created_ns: tuple[int, int] | None
    runs: list[tuple[int, int, int]] = field(default_factory=list)  # start, end and thread
    inputs_stem: str | None = None

    @property
    def first_ns(self) -> int:
        return self.created_ns[0] if self.created_ns else min(self.runs, default=(0,))[0]


@dataclass
class Logs:
    sessions: list[LoggedSession] = field(default_factory=list)
    samples: list[tuple[int, int, Place, int]] = field(default_factory=list)  # the last is a pid
    ends_ns: dict[int, int] = field(default_factory=dict)  # by pid
    faults: list[str] = field(default_factory=list)


def _entries(path: Path) -> list[dict[str, Any]]:
    entries = []
    for line in path.read_bytes().splitlines():
        with suppress(msgspec.DecodeError):  # the process was killed in the middle of its last line
            entries.append(msgspec.json.decode(line))
    return entries


def _add_process(logs: Logs, entries: list[dict[str, Any]]) -> None:
    pid, offset_ns = entries[0]["pid"], entries[0]["unix_offset_ns"]
    sessions: dict[int, LoggedSession] = {}
    places: list[Place] = []
    for entry in entries[1:]:
        match entry["kind"]:
            case "session":
                about = msgspec.convert(entry, Described)
                created = about.created and (
                    about.created[0] + offset_ns,
                    about.created[1] + offset_ns,
                )
                sessions[about.number] = LoggedSession(about, pid, offset_ns, created)
            case "moved":
                sessions[entry["number"]].about.profile = entry["profile"]
            case "inputs":
                sessions[entry["number"]].inputs_stem = entry["stem"]
            case "runs":
                for number, thread, start_ns, end_ns in entry["rows"]:
                    if number in sessions:
                        run = start_ns + offset_ns, end_ns + offset_ns, thread
                        sessions[number].runs.append(run)
            case "place":
                places.append(msgspec.convert(entry, Place))
            case "samples":
                logs.samples += [
                    (start_ns + offset_ns, end_ns + offset_ns, places[place], pid)
                    for start_ns, end_ns, place in entry["rows"]
                    if place < len(places)
                ]
            case "end":
                logs.ends_ns[pid] = entry["at_ns"] + offset_ns
            case "fault":
                logs.faults.append(entry["message"])
    logs.sessions += sessions.values()


def read_logs(folder: Path) -> Logs:
    logs = Logs()
    for path in sorted(folder.glob("*.log")):
        entries = _entries(path)
        if entries and entries[0]["kind"] == "process":
            _add_process(logs, entries)
    logs.sessions.sort(key=lambda session: session.first_ns)
    return logs


def watched_pids(folder: Path) -> list[int]:
    return [int(path.name.partition("-")[0]) for path in folder.glob("*.log")]
