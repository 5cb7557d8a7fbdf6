"""Compare two models, or two ways to run one: check the outputs, profile both, and time them."""

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ortview.analysis.comparison.measured import DEFAULT_MAX_ERROR, Experiment, Metric, OutputCheck
from ortview.analysis.comparison.pair import (
    SIDES,
    SMALLEST_CHANGE,
    Pair,
    blamed_on,
    require_smallest_change,
)
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.errors import OrtviewError, option
from ortview.core.files import StrPath, user_path
from ortview.core.ort import providers
from ortview.core.ort.settings import ProviderChoice
from ortview.core.streams import progress_line
from ortview.core.worker import Progress
from ortview.reader.model.graph import Graph, GraphInput
from ortview.reader.read import read
from ortview.recording.child import as_stored
from ortview.recording.inputs.inputs import explaining_failure
from ortview.recording.machine import availability
from ortview.recording.machine.availability import Resolved
from ortview.recording.model import explain, recording
from ortview.recording.model.job import Job, make_job
from ortview.recording.model.session_process import Feeds, SessionProcess, TimeLimit, Workload
from ortview.tuning.checking import reference as metrics
from ortview.tuning.checking.reference import ErrorMetric, Reference
from ortview.tuning.timing import paired
from ortview.tuning.timing.stopping import StoppingRule

_WARM_UP_RUNS = 3
_FEWEST_PROFILED_RUNS, _MOST_PROFILED_RUNS = 5, 20
_PROFILING_SHARE = 0.05  # of the budget
_KEPT_BACK = 0.12  # for start-up, a round that runs over, and the node table
BUDGET_S = 60.0


def workload_of(job: Job, python: str | None = None) -> Workload:
    """Make a job's workload.

    A missing provider is an error, or the CPU would be timed in its name.
    """
    input_sets = job.inputs.timing_sets
    if python:  # what that environment has shows when it loads
        return Workload(job.model, job.settings, input_sets, python)
    resolved = availability.resolve(job.settings)
    for provider, reason in resolved.missing.items():
        raise OrtviewError(f"{reason.detail}. {providers.install_advice(provider, False)}")
    return recording.without_side_effects(Workload(job.model, resolved.settings, input_sets))


def profiled_scope(
    job: Job, process: SessionProcess, name: str, warmup_runs: int, with_reasons: bool
) -> Scope:
    """End and read a profile.

    `with_reasons` loads the model again, to learn why nodes are on the CPU.
    """
    raw, workload = process.end_profiling(), process.workload
    path = raw.path
    resolved = Resolved(list(workload.settings.providers) or [providers.CPU], workload.settings, {})
    metadata = msgspec.structs.replace(
        explain.session_metadata(job.model, resolved, raw, job.graph),
        inputs=job.inputs.shapes if job.inputs.has_fixed_shapes else {},
        assumed_dims=job.inputs.assumed_dims,
        assumed_values=job.inputs.assumed_values,
        warmup_runs=warmup_runs,
    )
    trace = read([path])
    if with_reasons:
        metadata = explain.explained(
            metadata, trace, job.graph, job.settings, lambda: recording.ask_ort(workload)
        )
    return Scope.of(recording.saved(trace, path, metadata, None, name), None, job.graph)


def _names(jobs: list[Job], workloads: list[Workload], versions: list[str]) -> list[str]:
    """Return each model's name, with whatever else tells the two apart."""
    traits = []
    for job, workload, version in zip(jobs, workloads, versions, strict=True):
        settings = workload.settings
        own = [providers.short(settings.first_provider), f"ORT {version}"]
        if settings.threads:
            own.append(units.count(settings.threads, "thread"))
        options = as_stored(settings.config | settings.providers.get(settings.first_provider, {}))
        own += [f"{key.rpartition('.')[2]}={value}" for key, value in options.items()]
        is_ambiguous = jobs[0].graph.name == jobs[1].graph.name and jobs[0].model != jobs[1].model
        name = str(job.graph.path) if is_ambiguous and job.graph.path else job.graph.name
        traits.append((name, own))
    common = set(traits[0][1]) & set(traits[1][1])
    return [", ".join([name, *(one for one in own if one not in common)]) for name, own in traits]


def _profile_both(jobs: list[Job], workloads: list[Workload], most_s: float) -> list[Scope]:
    with tempfile.TemporaryDirectory(prefix="ortview-") as root:
        folders = [Path(tempfile.mkdtemp(dir=root)) for _ in SIDES]
        with paired.loaded(workloads, TimeLimit(), folders) as processes:
            warm = paired.in_random_order(processes, 0, _WARM_UP_RUNS - 1)
            fitting = most_s * 1e6 / sum(block.wall_us[0] for block in warm)
            for _ in range(int(np.clip(fitting, _FEWEST_PROFILED_RUNS, _MOST_PROFILED_RUNS))):
                paired.in_random_order(processes, 0)
            names = _names(jobs, workloads, [process.ort_version for process in processes])
            warmup_runs = _WARM_UP_RUNS * len(workloads[0].input_sets)
            return [
                profiled_scope(job, process, name, warmup_runs, not process.workload.python)
                for job, process, name in zip(jobs, processes, names, strict=True)
            ]


def as_inputs_of(graph: Graph, source: Graph, feeds: Feeds) -> Feeds:
    """Give one model's inputs to another, by name, or in order if the names differ."""
    names = [value.name for value in graph.inputs]
    if unknown := [name for name in names if name not in feeds]:
        if len(names) != len(source.inputs):
            raise OrtviewError(f"It takes the input {units.listing(unknown)}, which A does not.")
        feeds = {name: feeds[value.name] for name, value in zip(names, source.inputs, strict=True)}
    # A model that was converted to fp16 may have had its inputs converted too.
    dtypes = {value.name: value.dtype for value in graph.inputs if not value.is_sequence}
    return {
        name: array.astype(dtypes[name], copy=False) if dtypes.get(name) else array
        for name, array in feeds.items()
    }


class ComparisonOptions(NamedTuple):
    rule: StoppingRule
    metric: ErrorMetric
    max_error: float
    b_python: str | None


def _described(value: GraphInput) -> str:
    return f"{value.dtype}{list(value.dims) if value.dims is not None else ''}".replace("'", "")


def _accepts_less(a: GraphInput, b: GraphInput) -> bool:
    if a.dims is None or b.dims is None:
        return a.dims is None and b.dims is not None
    pairs = zip(a.dims, b.dims, strict=False)
    return len(a.dims) != len(b.dims) or any(isinstance(n, int) and n != dim for dim, n in pairs)


def interface_changes(a: Graph, b: Graph) -> list[str]:
    """List the ways in which a call that works with A would go wrong with B."""
    changes = []
    for kind, in_a, in_b in (("input", a.inputs, b.inputs), ("output", a.outputs, b.outputs)):
        a_names, b_names = (", ".join(value.name for value in side) for side in (in_a, in_b))
        if a_names != b_names:
            changes.append(f"its {kind}s are ({b_names}), and A's are ({a_names})")
            continue
        for was, now in zip(in_a, in_b, strict=True):
            is_retyped = was.dtype and now.dtype and was.dtype != now.dtype
            if is_retyped or (kind == "input" and _accepts_less(was, now)):
                changes.append(f"its {kind} {was.name} is {_described(now)}, not {_described(was)}")
    if lost := [name for name in a.optional_inputs if name not in b.optional_inputs]:
        changes.append(f"it no longer accepts the optional input {units.listing(lost)}")
    return changes


def _unchanged_outputs(a: Workload, b: Workload) -> list[str]:
    """Name the outputs that both sides compute with the same nodes, weights and arithmetic."""
    from ortview.reader.model.load import output_fingerprints

    if replace(a.settings, threads=None) != replace(b.settings, threads=None) or b.python:
        return []
    in_a, in_b = output_fingerprints(a.model), output_fingerprints(b.model)
    return [name for name, fingerprint in in_a.items() if in_b.get(name) == fingerprint]


def _check_outputs(
    a: Job, b: Job, reference: Reference, workloads: tuple[Workload, Workload]
) -> OutputCheck:
    changes = interface_changes(a.graph, b.graph)
    input_sets = [as_inputs_of(b.graph, a.graph, feeds) for feeds in reference.input_sets]
    with reference.loaded(workloads[1], TimeLimit()) as process:
        check = reference.check(process, input_sets, skips_other_sizes=bool(changes))
        if check.unchecked and (unchanged := _unchanged_outputs(*workloads)):
            check = reference.check(process, input_sets, unchanged=unchanged)
    return replace(check, interface_changes=[*changes, *check.interface_changes])


def compare_models(a: Job, b: Job, options: ComparisonOptions, progress: Progress) -> Pair:
    """Both jobs have A's inputs."""
    began_s, limit, rule = time.monotonic(), TimeLimit(), options.rule
    progress("comparing the outputs")
    with blamed_on("A"):
        a_workload = workload_of(a)
        is_random = a.graph.is_random or b.graph.is_random
        reference = Reference(a_workload, options.metric, limit, a, is_random)
    with blamed_on("B"):
        b_sets = [as_inputs_of(b.graph, a.graph, feeds) for feeds in a_workload.input_sets]
        b_workload = replace(workload_of(b, options.b_python), input_sets=b_sets)
        outputs = _check_outputs(a, b, reference, (a_workload, b_workload))
    progress("profiling both models")
    scopes = _profile_both([a, b], [a_workload, b_workload], rule.budget_s * _PROFILING_SHARE)
    rule = replace(rule, budget_s=rule.budget_s * (1 - _KEPT_BACK) - (time.monotonic() - began_s))
    timing = paired.time_interleaved(a_workload, b_workload, rule, limit, progress)
    synthetic_inputs, sizes = list(a.inputs.assumed_values), (a.model_bytes, b.model_bytes)
    experiment = Experiment(timing, outputs, synthetic_inputs, options.max_error, sizes)
    return Pair(scopes[0], scopes[1], rule.smallest_change, experiment)


def measured_pair(
    a: Any,
    b: Any = None,
    *,
    min_change: float = SMALLEST_CHANGE,
    limit: float | None = None,
    budget_s: float = BUDGET_S,
    max_error: float | None = None,
    error_metric: str | metrics.MetricFunction = Metric.MAX,
    b_providers: Sequence[ProviderChoice] | None = None,
    b_threads: int | None = None,
    b_config: Mapping[str, str] | None = None,
    b_python: StrPath | None = None,
    **shared: Any,
) -> Pair:
    """Time, check and profile two models. `shared` are arguments of `make_job`."""
    require_smallest_change(min_change)
    if b is None and not (b_providers or b_config or b_python) and b_threads is None:
        ways = ", ".join(map(option, ("--b-provider", "--b-threads", "--b-config", "--b-python")))
        raise OrtviewError(f"Name a second model, or say how B differs with one of {ways}.")
    with blamed_on("A"):
        a_job = make_job(a, **shared)
    for_b: dict[str, Any] = dict(
        shared, config={**(shared.get("config") or {}), **(b_config or {})}
    )
    if b_providers:
        for_b["providers"] = b_providers
    if b_threads is not None:
        for_b["threads"] = b_threads
    with blamed_on("B"):
        b_job = make_job(a if b is None else b, made=a_job.inputs, **for_b)
    options = ComparisonOptions(
        StoppingRule(budget_s, min_change, limit),
        metrics.error_metric(error_metric),
        DEFAULT_MAX_ERROR if max_error is None else max_error,
        os.fspath(user_path(b_python)) if b_python else None,
    )
    with progress_line() as line, explaining_failure(a_job.inputs):
        return compare_models(a_job, b_job, options, line.say)
