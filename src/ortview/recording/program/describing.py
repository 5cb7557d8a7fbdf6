"""What is stored about a watched session: its name, its usage, and its profile's metadata."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from msgspec.structs import replace

from ortview.analysis.profile.join import join
from ortview.analysis.profile.scope import Scope
from ortview.core import manifest, processes
from ortview.core.manifest import Usage
from ortview.core.metadata import Cause, Metadata, Reason
from ortview.core.ort import providers
from ortview.core.trace import Trace
from ortview.reader.model.genai_config import is_genai_folder
from ortview.reader.model.graph import Graph
from ortview.recording import child
from ortview.recording.child import plain_message, scrubbed
from ortview.recording.machine.availability import Resolved, resolve
from ortview.recording.model import explain, recording
from ortview.recording.model.session_process import Profiled, Workload
from ortview.recording.program.watch_logs import Described, LoggedSession

_LONGEST_NAME = 80


def _stems(sessions: list[LoggedSession]) -> list[str]:
    """Name models by their files. Where those have one name, use the folders that differ."""
    paths = [Path(one.about.path) if one.about.path else None for one in sessions]
    namesakes: dict[str, set[Path]] = defaultdict(set)
    for path in filter(None, paths):
        namesakes[path.stem].add(path)

    def stem(path: Path) -> str:
        if len(others := namesakes[path.stem]) > 1:
            shared = set.intersection(*(set(other.parent.parts) for other in others))
            own = (part for part in reversed(path.parent.parts) if part not in shared)
            return next(own, path.stem)
        is_genais = path.stem == "model" and is_genai_folder(path.parent)
        return path.parent.name if is_genais else path.stem

    stems = {path: stem(path) for path in set(filter(None, paths))}
    return [
        stems[path] if path else session.about.graph_name
        for session, path in zip(sessions, paths, strict=True)
    ]


def names(sessions: list[LoggedSession]) -> list[str]:
    """Give names that are fit for files, and distinct even where case is ignored."""
    found, stems = [""] * len(sessions), _stems(sessions)
    taken, numbers = {Path(manifest.FILE_NAME).stem}, Counter[str]()
    for place in sorted(range(len(sessions)), key=lambda place: sessions[place].first_ns):
        stem = re.sub(r"[^\w.+-]+", "_", stems[place]).strip("._-")[:_LONGEST_NAME] or "model"
        name = stem
        while name.lower() in taken:
            numbers[stem] += 1
            name = f"{stem}-{numbers[stem] + 1}"
        taken.add(name.lower())
        found[place] = name
    return found


def origin_ns(session: LoggedSession, trace: Trace) -> int:
    """Find when its profile's clock began. ORT states Unix time on Linux, and uptime elsewhere."""
    stated_ns = session.about.origin_ns
    earliest_ns, latest_ns = session.created_ns or (0, 0)
    for found_ns in (stated_ns, stated_ns + session.process.unix_offset_ns):
        if earliest_ns <= found_ns <= latest_ns:
            return found_ns
    # No run began before its call did, and the promptest began within microseconds.
    pairs = zip(sorted(session.first_starts_ns), trace.runs["start_us"], strict=False)
    return max((call_ns - start_us * 1000 for call_ns, start_us in pairs), default=earliest_ns)


def _load_errors(about: Described) -> dict[str, Reason]:
    errors = {}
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
    """List the providers of a native session, which cannot be asked. The CPU comes last."""
    used = trace.nodes["provider"].unique(maintain_order=True).to_list()
    return sorted(used, key=lambda name: name == providers.CPU)


def metadata(session: LoggedSession, trace: Trace, graph: Graph | None, origin: int) -> Metadata:
    about = session.about
    raw = Profiled(about.ort_version, about.loaded or _providers_in(trace), Path(), origin)
    resolved = Resolved(list(about.requested), about.settings, _load_errors(about))
    found = explain.session_metadata(Path(about.path) if about.path else b"", resolved, raw, graph)
    found = replace(found, in_application=True, is_native=bool(about.prefix))
    if about.prefix:  # its options are not known
        is_genai = bool(about.path) and is_genai_folder(Path(about.path or "").parent)
        found = replace(found, options={}, is_genai=is_genai)
    return explain.with_model(found, trace, graph)


def run_errors(session: LoggedSession) -> dict[str, int]:
    errors: Counter[str] = Counter()
    for message, runs in session.errors.items():
        errors[scrubbed(plain_message(message))] += runs
    return dict(errors)


def can_ask_why(about: Described) -> bool:
    """Say whether the same ORT can load the model again, and log why nodes are on the CPU.

    A provider that compiles could take minutes over that.
    """
    compiles = any(providers.about(name).compiles for name in about.loaded)
    has_choice = any(name != providers.CPU for name in (*about.requested, *about.loaded))
    is_repeatable = about.path is not None and about.why_not_tunable is None and not about.prefix
    is_same_ort = about.ort_version == child.installed_version()
    return has_choice and is_repeatable and not compiles and is_same_ort


def with_reasons(found: Metadata, about: Described, trace: Trace, graph: Graph | None) -> Metadata:
    """Load the model a second time. That waits until the program no longer needs the device."""

    def ask_ort() -> explain.Placement:
        workload = Workload(Path(about.path or ""), resolve(about.settings).settings, [{}])
        return recording.ask_ort(recording.without_side_effects(workload))

    return explain.explained(found, trace, graph, about.settings, ask_ort)


def outputs_by_node(trace: Trace, graph: Graph | None) -> dict[str, set[str]]:
    """For each of the profile's nodes, find the outputs of the model that depend on it."""
    if graph is None or len(graph.outputs) < 2 or graph.has_subgraphs:
        return {}
    reached: dict[int, set[str]] = defaultdict(set)
    for output in graph.outputs:
        waiting = [graph.producer[output.name]] if output.name in graph.producer else []
        while waiting:
            if output.name not in reached[number := waiting.pop()]:
                reached[number].add(output.name)
                waiting += graph.adjacent(number, upstream=True)
    joined = join(Scope.of(trace, None, graph))
    return {
        trace.nodes["name"][node]: set().union(*(reached[number] for number in members))
        for node, members in (joined.members.items() if joined else ())
    }


def usage(session: LoggedSession, outputs_of: dict[str, set[str]]) -> Usage:
    about, counts, fetched = session.about, dict(session.counts), session.fetched
    between_us = max(counts.pop("cpu_between_runs_ns", 0), 0) // 1000
    firsts = [dims[0] for dims in about.inputs.values() if dims]
    masks = [dims for name, dims in about.inputs.items() if "mask" in name.lower() and dims]
    unused = {
        n: own for n, own in outputs_of.items() if fetched and own and own.isdisjoint(fetched)
    }
    return Usage(
        batch_dimension=next((dim for dim in firsts if isinstance(dim, str)), None),
        cpu_between_runs_us=between_us,
        has_fixed_length=any(isinstance(dims[-1], int) for dims in masks),
        converted_inputs=session.converted,
        unused_outputs=sorted(set[str]().union(*unused.values())),
        used_outputs=sorted(fetched) if fetched and unused else [],
        unused_nodes=list(unused),
        is_forked=about.is_inherited and (about.threads or processes.usable_cores()) > 1,
        **counts,
    )
