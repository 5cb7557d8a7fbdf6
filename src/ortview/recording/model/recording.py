"""Profile a model from start to end."""

import dataclasses
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from ortview.analysis.profile import work
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.files import Target
from ortview.core.metadata import Metadata, Peaks, RunTimes
from ortview.core.ort import providers, session_code
from ortview.core.ort.settings import Settings
from ortview.core.trace import Notice, Trace
from ortview.core.worker import Progress
from ortview.reader.damage import ORT_EVENT_LIMIT
from ortview.reader.layer_fit import with_stored_layers
from ortview.reader.model.graph import Graph
from ortview.reader.read import read
from ortview.recording import child
from ortview.recording.inputs.inputs import explaining_failure
from ortview.recording.machine.availability import resolve
from ortview.recording.machine.peaks import measure_peaks
from ortview.recording.model import explain
from ortview.recording.model.generating import GenerationPlan, generate
from ortview.recording.model.job import Job
from ortview.recording.model.session_process import (
    NO_LIMIT,
    Profiled,
    RunBlock,
    SessionProcess,
    TimeLimit,
    Workload,
)
from ortview.recording.standalone import runner

# Fence events and inlined functions can make this many events of one node.
_MOST_EVENTS_A_NODE = 30
_HEADROOM = 0.95
_PLACEMENT_TIMEOUT_S = 900
_CONTEXT_KEY = "ep.context_enable"
# Windows counts CPU time in steps of 16 ms.
_SHORTEST_CPU_TIMED_RUN_US = 200_000 if sys.platform == "win32" else 0
# It is stored in one event of the profile.
_LARGEST_BYTES = 16 << 20


@dataclass(frozen=True)
class Plan:
    warmup: int = 3
    repeat: int = 20
    event_limit: int = ORT_EVENT_LIMIT
    generation: GenerationPlan | None = None  # in place of the repeats

    def __post_init__(self) -> None:
        if self.repeat < 1 or self.warmup < 0:
            raise OrtviewError("Record at least one run, after zero or more warm-up runs.")


def without_side_effects(workload: Workload) -> Workload:
    """ORT writes a context model with each session, and fails if that file is already there."""
    if _CONTEXT_KEY not in workload.settings.config:
        return workload
    return workload.with_change(Settings(config={_CONTEXT_KEY: "0"}))


def _timed_runs(process: SessionProcess, plan: Plan) -> RunBlock:
    generation = plan.generation
    if generation is None:
        return process.block(discard=plan.warmup, passes=plan.repeat)
    device = session_code.device_of(process.workload.settings)
    if plan.warmup:
        process.run(generate, generation, max(generation.prompts), plan.warmup - 1, device)
    times = []
    for prompt in generation.prompts:
        times += process.run(generate, generation, prompt, generation.steps, device)
    return RunBlock(*np.array(times).T)


def _profile(workload: Workload, plan: Plan, folder: Path) -> tuple[Profiled, RunTimes | None]:
    with SessionProcess(workload, NO_LIMIT, folder) as process:
        process.add_session(workload)
        medians = RunTimes(*(round(float(np.median(us)), 1) for us in _timed_runs(process, plan)))
        is_measurable = medians.wall_us >= _SHORTEST_CPU_TIMED_RUN_US
        return process.end_profiling(), medians if is_measurable else None


def _unprofiled_median_us(workload: Workload, plan: Plan) -> float:
    with SessionProcess(workload, NO_LIMIT) as process:
        process.add_session(workload)
        return round(float(np.median(_timed_runs(process, plan).wall_us)), 1)


def _within_event_limit(plan: Plan, workload: Workload, graph: Graph, folder: Path) -> Plan:
    """Plan runs that fit ORT's limit on events.

    Where in doubt, profile one and count its events.
    """
    wanted = plan.warmup + plan.repeat
    most_events = (len(graph.nodes) + 1) * _MOST_EVENTS_A_NODE * wanted
    if most_events < plan.event_limit and not graph.has_subgraphs:
        return plan
    trial = read([_profile(workload, Plan(0, 1), folder)[0].path])
    events = max(trial.events - len(trial.startup) - len(trial.device), 1)
    runs = max(int(plan.event_limit * _HEADROOM) // events, 1)
    if runs >= wanted:
        return plan
    warmup = min(plan.warmup, runs // 2)
    return dataclasses.replace(plan, warmup=warmup, repeat=runs - warmup)


def ask_ort(workload: Workload) -> explain.Placement:
    """Create a session only to make ORT log where it puts each node, and why."""
    with SessionProcess(workload, TimeLimit(_PLACEMENT_TIMEOUT_S)) as process:
        process.add_session(workload, logs_placement=True)
        partitions = process.run(runner.partitions)
        return explain.Placement(process.loaded, partitions, child.log_of(process.worker))


def _peaks_text(trace: Trace, workload: Workload, progress: Progress) -> Peaks | None:
    """Measure peak compute and bandwidth, unless no node has a real time."""
    scope = Scope.of(trace)
    timed = work.by_node(scope).filter(work.is_timed(scope), ~pl.col("partition"))
    if workload.settings.first_provider not in timed["provider"]:
        return None
    progress("measuring the machine's peak compute and bandwidth")
    return measure_peaks(workload.settings)


def record(
    job: Job,
    plan: Plan,
    target: Target | None = None,
    progress: Progress = lambda _: None,
) -> Trace:
    model, graph, inputs = job.model, job.graph, job.inputs
    resolved = resolve(job.settings)
    resolved = resolved._replace(requested=resolved.requested or [providers.CPU])
    workload = Workload(model, resolved.settings, [inputs.feeds])
    aside = without_side_effects(workload)
    with tempfile.TemporaryDirectory(prefix="ortview-") as name, explaining_failure(inputs):
        folder = Path(name)
        fitted = plan if plan.generation else _within_event_limit(plan, aside, graph, folder)
        progress("timing the model without the profiler")
        unprofiled_us = _unprofiled_median_us(aside, fitted)
        progress("profiling the model")
        with_layers, layer_files = switched_on(workload, folder)
        raw, run_times = _profile(with_layers, fitted, folder)
        trace = read([raw.path])
        progress("finding out why nodes ran where they did")
        metadata = replace(
            explain.session_metadata(model, resolved, raw, graph),
            inputs={} if plan.generation else inputs.shapes,
            assumed_dims=inputs.assumed_dims,
            assumed_values=inputs.assumed_values,
            dims={} if plan.generation else job.dims,
            peaks=_peaks_text(trace, workload, progress),
            warmup_runs=fitted.warmup,
            layer_files=collected(layer_files),
            unprofiled_median_us=unprofiled_us,
            run_times=run_times,
        )
        metadata = explain.explained(metadata, trace, graph, job.settings, lambda: ask_ort(aside))
        trace = saved(trace, raw.path, metadata, target, graph.name)
    if fitted == plan:
        return trace
    message = (
        f"Recorded {units.count(fitted.repeat, 'run')}, not {plan.repeat:,}, to stay under "
        "ONNX Runtime's event limit."
    )
    return trace.with_warnings(Notice("fewer-runs", message))


def saved(trace: Trace, raw: Path, metadata: Metadata, target: Target | None, name: str) -> Trace:
    """Write the profile with its metadata, if there is a target, and return its trace."""
    paths: tuple[Path, ...] = ()
    if target:
        with target.writing() as scratch:
            explain.copy_with_metadata(raw, metadata, scratch)
        if not target.is_stdout:
            name, paths = target.path.name, (target.path,)
    events = trace.events + 1
    trace = dataclasses.replace(
        trace,
        name=name,
        paths=paths,
        events=events,
        metadata=metadata,
        modules=metadata.modules,
        peaks=metadata.peaks,
        origin_unix_ns=metadata.origin_unix_ns,
    )
    return with_stored_layers(trace)


def switched_on(workload: Workload, folder: Path) -> tuple[Workload, list[Path]]:
    """Turn on providers' own profiling, unless the user has, and return the files to expect."""
    table, files = dict(workload.settings.providers), []
    for provider, options in table.items():
        switch = providers.about(provider).layer_switch
        if switch and not switch.keys() & options.keys():
            path_key, name = list(switch.items())[-1]
            files.append(folder / name)
            table[provider] = {**options, **switch, path_key: str(files[-1])}
    return workload.with_change(Settings(table)) if files else workload, files


def collected(files: list[Path]) -> dict[str, str]:
    written = [path for path in files if path.is_file()]
    return {
        path.name: path.read_text("utf-8", "replace")
        for path in written
        if path.stat().st_size <= _LARGEST_BYTES
    }
