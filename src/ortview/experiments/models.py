"""Compare two models, or two ways to run one: check the outputs, profile both, time them."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from ortview.analysis.scope import Scope
from ortview.capture.job import Job
from ortview.capture.machine import availability
from ortview.capture.machine.availability import Resolved
from ortview.capture.models import explain, in_child, recording
from ortview.capture.models.ort_log import as_stored
from ortview.capture.models.timed_process import TimedProcess, TimeLimit
from ortview.capture.workload import Feeds, Workload
from ortview.comparison.measured import Experiment
from ortview.comparison.pair import SIDES, Pair
from ortview.comparison.sides import blamed_on
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.worker import Progress
from ortview.experiments import paired
from ortview.experiments.error_metric import ErrorMetric
from ortview.experiments.outputs import Reference
from ortview.experiments.stopping import StoppingRule
from ortview.model.graph import Graph
from ortview.ort import providers
from ortview.reader.read import read

_WARM_UP_RUNS = 3
_FEWEST_PROFILED_RUNS, _MOST_PROFILED_RUNS = 5, 20
_PROFILING_SHARE = 0.05  # of the budget
_KEPT_BACK = 0.12  # for start-up, a round that runs over, and the node table


def workload_of(job: Job, python: str | None = None) -> Workload:
    """A provider that cannot be had is an error: the CPU would be timed in its name."""
    input_sets = job.inputs.timing_sets
    if python:  # what that environment has shows when it loads
        return Workload(job.model, job.settings, input_sets, python)
    resolved = availability.resolve(job.settings)
    for provider, reason in resolved.missing.items():
        raise OrtviewError(f"{reason.detail}. {providers.install_advice(provider, False)}")
    return recording.without_side_effects(Workload(job.model, resolved.settings, input_sets))


def profiled_scope(
    job: Job, process: TimedProcess, name: str, warmup_runs: int, with_reasons: bool
) -> Scope:
    """`with_reasons` loads the model once more, to learn why nodes are on the CPU."""
    path, workload = process.end_profiling(), process.workload
    in_child.require_whole(path)
    raw = in_child.Profiled(process.ort_version, process.loaded, path, None, None)
    resolved = Resolved(list(workload.settings.providers) or [providers.CPU], workload.settings, {})
    facts = msgspec.structs.replace(
        explain.session_facts(job.model, resolved, raw, job.graph),
        inputs=job.inputs.shapes if job.inputs.has_fixed_shapes else {},
        assumed_dims=job.inputs.assumed_dims,
        assumed_values=job.inputs.assumed_values,
        warmup_runs=warmup_runs,
    )
    trace = read([path])
    if with_reasons:
        facts = explain.explained(
            facts, trace, job.graph, job.settings, lambda: recording.ask_ort(workload)
        )
    return Scope.of(recording.saved(trace, path, facts, None, name), None, job.graph)


def _names(jobs: list[Job], workloads: list[Workload], versions: list[str]) -> list[str]:
    """Each model's name, with whatever else tells the two apart."""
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
    """One model's inputs for another: by name, or in order if the names differ."""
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


def compare_models(a: Job, b: Job, options: ComparisonOptions, progress: Progress) -> Pair:
    """Both jobs have A's inputs."""
    began_s, limit, rule = time.monotonic(), TimeLimit(), options.rule

    def for_b(input_sets: list[Feeds]) -> list[Feeds]:
        return [as_inputs_of(b.graph, a.graph, feeds) for feeds in input_sets]

    progress("comparing the outputs")
    with blamed_on("A"):
        a_workload = workload_of(a)
        is_random = a.graph.is_random or b.graph.is_random
        reference = Reference(a, a_workload, options.metric, limit, is_random)
    with blamed_on("B"):
        b_workload = workload_of(b, options.b_python)
        b_workload = replace(b_workload, input_sets=for_b(a_workload.input_sets))
        with reference.loaded(b_workload, limit) as process:
            outputs = reference.check(process, for_b(reference.input_sets))
    progress("profiling both models")
    scopes = _profile_both([a, b], [a_workload, b_workload], rule.budget_s * _PROFILING_SHARE)
    rule = replace(rule, budget_s=rule.budget_s * (1 - _KEPT_BACK) - (time.monotonic() - began_s))
    timing = paired.time_interleaved(a_workload, b_workload, rule, limit, progress)
    synthetic_inputs, sizes = list(a.inputs.assumed_values), (a.model_bytes, b.model_bytes)
    experiment = Experiment(timing, outputs, synthetic_inputs, options.max_error, sizes)
    return Pair(scopes[0], scopes[1], rule.smallest_change, experiment)
