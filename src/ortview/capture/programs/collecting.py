"""Turn the watchers' logs and ORT's files into an application's folder."""

import hashlib
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ortview.capture.machine.availability import Resolved
from ortview.capture.models import explain, in_child
from ortview.capture.models.ort_log import scrubbed
from ortview.capture.programs.watch_logs import LoggedSession, Logs
from ortview.core import manifest, processes
from ortview.core.errors import OrtviewError
from ortview.core.facts import Cause, Facts, Reason
from ortview.core.manifest import Manifest, StoredSession
from ortview.core.trace import Trace
from ortview.model.graph import Graph
from ortview.ort import providers
from ortview.ort.settings import OPTIMISATION_LEVELS, SPINNING, Settings
from ortview.reader.read import read

_LONGEST_NAME = 80
_RUNS_TO_CALIBRATE_ON = 20


class ProgramSpan(NamedTuple):
    """Of the program as a whole."""

    program: str
    start_ns: int
    end_ns: int
    exit_status: int | None


class Collected(NamedTuple):
    manifest: Manifest
    models: dict[str, str]  # by session: its model's path, which the folder must not hold
    threads: dict[str, int]  # by session; 0 for ORT's choice


def _names(sessions: list[LoggedSession]) -> list[str]:
    """After their models, fit for a file, and distinct even where case is ignored."""
    names: list[str] = []
    taken = {Path(manifest.FILE_NAME).stem}
    for session in sessions:
        about = session.about
        stem = Path(about.path).stem if about.path else about.graph_name
        stem = re.sub(r"[^\w.+-]+", "_", stem).strip("._-")[:_LONGEST_NAME] or "model"
        name, number = stem, 1
        while name.lower() in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.lower())
        names.append(name)
    return names


def _origin_ns(session: LoggedSession, trace: Trace) -> int:
    """ORT counts from Unix time on Linux and from the machine's start elsewhere."""
    stated_ns = session.about.origin_ns
    earliest_ns, latest_ns = session.created_ns or (0, 0)
    for origin_ns in (stated_ns, stated_ns + session.unix_offset_ns):
        if earliest_ns <= origin_ns <= latest_ns:
            return origin_ns
    # No run began before its call did, and the promptest began within microseconds.
    pairs = zip(sorted(session.runs)[:_RUNS_TO_CALIBRATE_ON], trace.runs["start_us"], strict=False)
    return max((run[0] - start_us * 1000 for run, start_us in pairs), default=earliest_ns)


def _load_errors(session: LoggedSession) -> dict[str, Reason]:
    about, errors = session.about, {}
    for provider in (one for one in about.requested if one not in about.loaded):
        name = providers.short(provider)
        if provider in about.available:
            errors[provider] = Reason(
                Cause.NOT_LOADED, f"{name} is in this build, and did not load"
            )
        else:
            errors[provider] = Reason(Cause.NOT_IN_BUILD, f"{name} is not in the program's ORT")
    return errors


def _facts(session: LoggedSession, trace: Trace, graph: Graph | None, origin_ns: int) -> Facts:
    about = session.about
    levels = {level: name for name, level in OPTIMISATION_LEVELS.items()}
    settings = Settings(
        threads=about.threads, optimization=levels.get(about.optimization), config=about.config
    )
    raw = in_child.Profiled(about.ort_version, about.loaded, Path(), origin_ns, None)
    resolved = Resolved(about.requested, settings, _load_errors(session))
    facts = explain.session_facts(Path(about.path) if about.path else b"", resolved, raw, graph)
    return replace(explain.with_model(facts, trace, graph), in_application=True)


def _only_events_of(pid: int, profile: Path) -> None:
    """A forked child's file begins with its parent's events."""
    own = re.compile(rb'\{"cat" : "\w+","pid" :(%d|-1),' % pid)
    with profile.open("rb") as file:
        events = [line.rstrip().removesuffix(b",") for line in file if own.match(line)]
    profile.write_bytes(b"[\n" + b",\n".join(events) + b"\n]\n" if events else b"")


def _why_no_profile(session: LoggedSession) -> str | None:
    profile = session.about.profile
    if profile is None:
        return "It was made before the watching began"
    if not Path(profile).is_file() or not Path(profile).stat().st_size:
        if not session.about.is_ours:
            return "The program profiles it itself, and had not ended that"
        return "Its process ended before ONNX Runtime could write its events"
    return None


def _kept_files(session: LoggedSession, name: str, folder: Path) -> list[str]:
    kept = []
    for suffix in (".npz", ".onnx"):
        if session.inputs_stem and Path(session.inputs_stem + suffix).exists():
            shutil.move(session.inputs_stem + suffix, folder / f"{name}{suffix}")
            kept.append(f"{name}{suffix}")
    return kept


def _with_profile(
    stored: StoredSession, session: LoggedSession, graph: Graph | None, folder: Path, start_ns: int
) -> StoredSession:
    if why := _why_no_profile(session):
        return replace(stored, why_no_file=why)
    profile = Path(session.about.profile or "")
    if session.about.is_inherited:
        _only_events_of(session.pid, profile)
    try:
        trace = read([profile])
    except OrtviewError:
        return replace(stored, why_no_file="Its profile has no whole event")
    origin_ns, file = _origin_ns(session, trace), f"{stored.name}.json"
    explain.copy_with_facts(profile, _facts(session, trace, graph, origin_ns), folder / file)
    return replace(stored, file=file, offset_us=(origin_ns - start_ns) // 1000)


def _stored(session: LoggedSession, name: str, start_ns: int) -> StoredSession:
    def span(begin_ns: int, end_ns: int) -> tuple[int, int]:
        return (begin_ns - start_ns) // 1000, (end_ns - begin_ns) // 1000

    about, runs = session.about, sorted(session.runs)
    threads = {thread: n for n, thread in enumerate(dict.fromkeys(run[2] for run in runs))}
    return StoredSession(
        name,
        pid=session.pid,
        model_key=hashlib.sha256(ascii(about.path or about.digest).encode()).hexdigest()[:12],
        providers=about.loaded,
        is_spinning=about.config.get(SPINNING) != "0",
        created=span(*session.created_ns) if session.created_ns else None,
        runs=[(*span(begin_ns, end_ns), threads[thread]) for begin_ns, end_ns, thread in runs],
    )


def _with_samples(found: Manifest, logs: Logs, start_ns: int) -> Manifest:
    places = {place: n for n, place in enumerate(dict.fromkeys(row[2] for row in logs.samples))}
    pids = {pid: n for n, pid in enumerate(dict.fromkeys(row[3] for row in logs.samples))}
    samples = [
        ((begin_ns - start_ns) // 1000, (end_ns - begin_ns) // 1000, places[place], pids[pid])
        for begin_ns, end_ns, place, pid in logs.samples
    ]
    return replace(found, places=list(places), samples=sorted(samples))


def collect(
    logs: Logs, ending: ProgramSpan, folder: Path, progress: Callable[[str], None]
) -> Collected:
    @cache
    def graph_of(path: str | None) -> Graph | None:
        from ortview.model.load import load_graph

        with suppress(OrtviewError):  # it may be an .ort file, or gone
            return load_graph(path) if path else None
        return None

    sessions, models = [], {}
    for session, name in zip(logs.sessions, _names(logs.sessions), strict=True):
        progress(f"collecting {name}")
        stored = _stored(session, name, ending.start_ns)
        stored = replace(stored, kept=_kept_files(session, name, folder))
        graph = graph_of(session.about.path)
        sessions.append(_with_profile(stored, session, graph, folder, ending.start_ns))
        if session.about.path:
            models[name] = session.about.path
    found = Manifest(
        manifest.VERSION,
        ending.program,
        max((ending.end_ns - ending.start_ns) // 1000, 0),
        ending.start_ns,
        ending.exit_status,
        processes.usable_cores(),
        sessions,
        faults=list(dict.fromkeys(map(scrubbed, logs.faults))),
    )
    found = _with_samples(found, logs, ending.start_ns)
    (folder / manifest.FILE_NAME).write_bytes(msgspec.json.encode(found))
    threads = {
        one.name: own.about.threads for one, own in zip(sessions, logs.sessions, strict=True)
    }
    return Collected(found, models, threads)
