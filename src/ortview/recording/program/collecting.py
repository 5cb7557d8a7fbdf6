"""Turn the watchers' logs and ORT's files into an application's folder."""

import hashlib
import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from ortview.core import manifest, processes
from ortview.core.errors import OrtviewError
from ortview.core.manifest import Manifest, StoredSession, Usage
from ortview.core.metadata import Cause, Metadata, Reason
from ortview.core.ort import providers
from ortview.core.ort.settings import SPINNING
from ortview.core.trace import Array, Trace
from ortview.reader.model.genai_config import is_genai_folder
from ortview.reader.model.graph import Graph
from ortview.reader.read import read
from ortview.recording import child
from ortview.recording.child import plain_message, scrubbed
from ortview.recording.machine.availability import Resolved, resolve
from ortview.recording.model import explain, recording
from ortview.recording.model.session_process import Profiled, Workload
from ortview.recording.program import kept_inputs
from ortview.recording.program.recording import ProgramSpan, RecordingOptions
from ortview.recording.program.watch_logs import Described, LoggedRun, LoggedSession, Logs

_LONGEST_NAME = 80
_NATIVE = "It was created in native code, and only Python's onnxruntime module can be tuned"
_RUNS_TO_CALIBRATE_ON = 20
# Converting inputs and outputs takes less than this, and Python's threads switch every 5 ms.
_SHORTEST_WAIT_NS = 500_000
_NOTICEABLE = 0.1
_CLOCK_ERROR_NS, _MOST_OVERLAPPING = 5000, 256


def _names(sessions: list[LoggedSession]) -> list[str]:
    """After their models, fit for a file, and distinct even where case is ignored."""
    names: list[str] = []
    taken = {Path(manifest.FILE_NAME).stem}
    for session in sessions:
        about = session.about
        stem = Path(about.path).stem if about.path else about.graph_name
        if about.path and is_genai_folder(Path(about.path).parent) and stem == "model":
            stem = Path(about.path).parent.name or stem  # genai's models all have one file name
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
    for provider in (name for name in about.requested if name not in about.loaded):
        name = providers.short(provider)
        if provider in about.available:
            errors[provider] = Reason(
                Cause.NOT_LOADED, f"{name} is in this build, and did not load"
            )
        else:
            errors[provider] = Reason(Cause.NOT_IN_BUILD, f"{name} is not in the program's ORT")
    return errors


def _providers_in(trace: Trace) -> list[str]:
    """For a native session, which cannot be asked. The CPU comes last, as in ORT's own list."""
    used = trace.nodes["provider"].unique(maintain_order=True).to_list()
    return sorted(used, key=lambda name: name == providers.CPU)


def _can_ask_why(about: Described) -> bool:
    """After the program has ended, the same ORT can load the model again and log its reasons.

    A provider that compiles could take minutes over that.
    """
    compiles = any(providers.about(name).compiles for name in about.loaded)
    is_repeatable = about.path is not None and about.why_not_tunable is None
    return is_repeatable and not compiles and about.ort_version == child.installed_version()


def _metadata(
    session: LoggedSession, trace: Trace, graph: Graph | None, origin_ns: int
) -> Metadata:
    about = session.about
    raw = Profiled(about.ort_version, about.loaded or _providers_in(trace), Path(), origin_ns)
    resolved = Resolved(list(about.requested), about.settings, _load_errors(session))
    metadata = explain.session_metadata(
        Path(about.path) if about.path else b"", resolved, raw, graph
    )
    errors: Counter[str] = Counter()
    for message, runs in session.errors.items():
        errors[scrubbed(plain_message(message))] += runs
    metadata = replace(
        metadata, in_application=True, run_errors=dict(errors), is_native=bool(about.prefix)
    )
    if about.prefix:  # its options are not known
        is_genai = bool(about.path) and is_genai_folder(Path(about.path or "").parent)
        metadata = replace(metadata, options={}, is_genai=is_genai)
    if about.prefix or not _can_ask_why(about):
        return explain.with_model(metadata, trace, graph)

    def ask_ort() -> explain.Placement:
        workload = Workload(Path(about.path or ""), resolve(about.settings).settings, [{}])
        return recording.ask_ort(recording.without_side_effects(workload))

    return explain.explained(metadata, trace, graph, about.settings, ask_ort)


def _only_events_of(pid: int, profile: Path) -> None:
    """A forked child's file begins with its parent's events."""
    own = re.compile(rb'\{"cat" : "\w+","pid" :(%d|-1),' % pid)
    with profile.open("rb") as file:
        events = [line.rstrip().removesuffix(b",") for line in file if own.match(line)]
    profile.write_bytes(b"[\n" + b",\n".join(events) + b"\n]\n" if events else b"")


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
    stored = replace(stored, providers=stored.providers or _providers_in(trace))
    if session.about.prefix and not session.runs:  # nothing timed them but ORT
        offset_us = (origin_ns - start_ns) // 1000
        own = trace.runs.select(pl.col("start_us") + offset_us, "dur_us", "thread").rows()
        explain.copy_with_metadata(
            profile, _metadata(session, trace, graph, origin_ns), folder / file
        )
        return replace(stored, file=file, offset_us=offset_us, runs=own)
    explain.copy_with_metadata(profile, _metadata(session, trace, graph, origin_ns), folder / file)
    waits_us = (gil_waits_ns(sorted(session.runs), trace, origin_ns) // 1000).tolist()
    runs = [
        (start_us, max(length_us - wait_us, 0), thread)
        for (start_us, length_us, thread), wait_us in zip(stored.runs, waits_us, strict=True)
    ]
    offset_us = (origin_ns - start_ns) // 1000
    return replace(stored, file=file, offset_us=offset_us, runs=runs, gil_wait_us=sum(waits_us))


def _usage(session: LoggedSession) -> Usage:
    counts = dict(session.counts)
    between_us = max(counts.pop("cpu_between_runs_ns", 0), 0) // 1000
    firsts = [dims[0] for dims in session.about.inputs.values() if dims]
    batch = next((dim for dim in firsts if isinstance(dim, str)), None)
    masks = [dims for name, dims in session.about.inputs.items() if "mask" in name.lower() and dims]
    is_fixed = any(isinstance(dims[-1], int) for dims in masks)
    return Usage(
        batch_dimension=batch, cpu_between_runs_us=between_us, has_fixed_length=is_fixed, **counts
    )


def _stored(session: LoggedSession, name: str, start_ns: int) -> StoredSession:
    def span(begin_ns: int, end_ns: int) -> tuple[int, int]:
        return (begin_ns - start_ns) // 1000, (end_ns - begin_ns) // 1000

    about, runs = session.about, sorted(session.runs)
    threads = {thread: n for n, thread in enumerate(dict.fromkeys(run.thread for run in runs))}
    return StoredSession(
        name,
        pid=session.pid,
        model_key=hashlib.sha256(ascii(about.path or about.digest).encode()).hexdigest()[:12],
        providers=about.loaded,
        is_spinning=about.config.get(SPINNING) != "0",
        created=span(*session.created_ns) if session.created_ns else None,
        runs=[(*span(run.start_ns, run.end_ns), threads[run.thread]) for run in runs],
        has_reached_event_limit=session.has_reached_limit,
        failed_runs=sum(session.errors.values()),
        usage=_usage(session),
        why_not_tunable=_NATIVE if about.prefix else about.why_not_tunable,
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
    logs: Logs,
    span: ProgramSpan,
    folder: Path,
    options: RecordingOptions,
    progress: Callable[[str], None],
) -> None:
    @cache
    def graph_of(path: str | None) -> Graph | None:
        from ortview.reader.model.load import load_graph

        with suppress(OrtviewError):  # it may be an .ort file, or gone
            return load_graph(path) if path else None
        return None

    sessions = []
    for session, name in zip(logs.sessions, _names(logs.sessions), strict=True):
        progress(f"collecting {name}")
        graph = graph_of(session.about.path)
        sha256 = graph.sha256 if graph else None
        kept = kept_inputs.keep(session, name, sha256, options.max_inputs, folder, options.folder)
        stored = replace(_stored(session, name, span.start_ns), kept=kept)
        sessions.append(_with_profile(stored, session, graph, folder, span.start_ns))
    described = Manifest(
        manifest.VERSION,
        span.program,
        max((span.end_ns - span.start_ns) // 1000, 0),
        span.start_ns,
        span.exit_status,
        processes.usable_cores(),
        sessions,
        faults=list(dict.fromkeys(map(scrubbed, logs.faults))),
        cpu_us=sum(logs.cpu_ns.values()) // 1000 or None,
        was_stopped=span.was_stopped,
        has_unseen_sessions=logs.has_unseen_sessions,
    )
    described = _with_samples(described, logs, span.start_ns)
    (folder / manifest.FILE_NAME).write_bytes(msgspec.json.encode(described))


def _ort_times_ns(runs: list[LoggedRun], trace: Trace, origin_ns: int) -> Array:
    """What ORT itself measured of each run, or NaN. `runs` are in order of their start."""
    starts_ns, times_ns = [run.start_ns for run in runs], np.full(len(runs), np.nan)
    for start_us, length_us in trace.runs.select("start_us", "dur_us").iter_rows():
        start_ns, length_ns = origin_ns + start_us * 1000, length_us * 1000
        # Runs of several threads overlap. ORT's run begins very soon after the program's call.
        latest = bisect(starts_ns, start_ns + _CLOCK_ERROR_NS) - 1
        for number in range(latest, max(latest - _MOST_OVERLAPPING, -1), -1):
            ends_later = runs[number].end_ns + _CLOCK_ERROR_NS >= start_ns + length_ns
            if ends_later and np.isnan(times_ns[number]):
                times_ns[number] = length_ns
                break
    return times_ns


def gil_waits_ns(runs: list[LoggedRun], trace: Trace, origin_ns: int) -> Array:
    """A wait is time outside ORT's own measurement, in which the thread did not run."""
    if not any(run.idle_ns for run in runs):
        return np.zeros(len(runs), np.int64)
    start_ns, end_ns, _, idle_ns = np.array(runs).T
    lengths_ns, ort_ns = end_ns - start_ns, _ort_times_ns(runs, trace, origin_ns)
    is_profiled = ~np.isnan(ort_ns)
    waits_ns = np.where(is_profiled, np.minimum(lengths_ns - ort_ns, idle_ns), 0)
    if waits_ns.sum() > _NOTICEABLE * lengths_ns[is_profiled].sum():
        # Runs after the end of profiling are taken to be as idle inside ORT as the earlier ones.
        idle_in_ort_ns = np.mean((idle_ns - waits_ns)[is_profiled])
        waits_ns = np.where(is_profiled, waits_ns, idle_ns - max(idle_in_ort_ns, 0))
    return np.where(waits_ns >= _SHORTEST_WAIT_NS, waits_ns, 0).astype(np.int64)
