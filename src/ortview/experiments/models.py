"""Compare two models, or two ways to run one: check the outputs, profile both, time them."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from ortview.analysis.scope import Scope
from ortview.capture import availability, explain, in_child, recording
from ortview.capture.availability import Resolved
from ortview.capture.job import Job
from ortview.capture.timed_process import TimedProcess
from ortview.capture.workload import Workload
from ortview.comparison.measured import Experiment
from ortview.comparison.pair import SIDES, Pair
from ortview.comparison.sides import blamed_on
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.experiments import paired
from ortview.experiments.outputs import Reference
from ortview.experiments.paired import TIMEOUT_S, Progress
from ortview.experiments.stopping import StoppingRule
from ortview.ort import providers
from ortview.reader.read import read

_WARM_UP_RUNS = 3
_FEWEST_PROFILED_RUNS, _MOST_PROFILED_RUNS = 5, 20
_PROFILING_SHARE = 0.05  # of the budget
_KEPT_BACK = 0.12  # for start-up, a round that runs over, and the node table


def workload_of(job: Job, python: str | None = None) -> Workload:
    """A provider that cannot be had is an error: the CPU would be timed in its name."""
    if python:  # what that environment has shows when it loads
        return Workload(job.model, job.settings, job.inputs.feeds, python)
    resolved = availability.resolve(job.settings)
    for provider, reason in resolved.missing.items():
        raise OrtviewError(f"{reason.detail}. {providers.install_advice(provider, False)}")
    return recording.without_side_effects(Workload(job.model, resolved.settings, job.inputs.feeds))


def profiled_scope(
    job: Job, workload: Workload, process: TimedProcess, name: str, warmup_runs: int
) -> Scope:
    path = process.end_profiling()
    in_child.require_whole(path)
    raw = in_child.Profiled(process.ort_version, process.loaded, path, None, None)
    resolved = Resolved(list(workload.settings.providers) or [providers.CPU], workload.settings, {})
    facts = msgspec.structs.replace(
        explain.session_facts(job.model, resolved, raw, job.graph),
        inputs=job.inputs.shapes,
        assumed_dims=job.inputs.assumed_dims,
        assumed_values=job.inputs.assumed_values,
        warmup_runs=warmup_runs,
    )
    trace = read([path])
    if not workload.python:
        facts = explain.explained(facts, trace, job.graph, lambda: recording.ask_ort(workload))
    return Scope.of(recording.saved(trace, path, facts, None, name), None, job.graph)


def _names(jobs: list[Job], workloads: list[Workload], versions: list[str]) -> list[str]:
    """Each model's name, with whatever else tells the two apart."""
    traits = []
    for job, workload, version in zip(jobs, workloads, versions, strict=True):
        settings = workload.settings
        own = [providers.short(settings.first_provider), f"ORT {version}"]
        if settings.threads:
            own.append(units.count(settings.threads, "thread"))
        options = settings.config | settings.providers.get(settings.first_provider, {})
        own += [f"{key.rpartition('.')[2]}={value}" for key, value in options.items()]
        is_ambiguous = jobs[0].graph.name == jobs[1].graph.name and jobs[0].model != jobs[1].model
        name = str(job.graph.path) if is_ambiguous and job.graph.path else job.graph.name
        traits.append((name, own))
    common = set(traits[0][1]) & set(traits[1][1])
    return [", ".join([name, *(one for one in own if one not in common)]) for name, own in traits]


def _profile_both(jobs: list[Job], workloads: list[Workload], most_s: float) -> list[Scope]:
    with tempfile.TemporaryDirectory(prefix="ortview-") as root:
        folders = [Path(tempfile.mkdtemp(dir=root)) for _ in SIDES]
        with paired.loaded(workloads, TIMEOUT_S, folders) as processes:
            warm = paired.in_random_order(processes, 0, _WARM_UP_RUNS - 1)
            fitting = most_s * 1e6 / sum(block.wall_us[0] for block in warm)
            for _ in range(int(np.clip(fitting, _FEWEST_PROFILED_RUNS, _MOST_PROFILED_RUNS))):
                paired.in_random_order(processes, 0)
            names = _names(jobs, workloads, [process.ort_version for process in processes])
            sides = zip(jobs, workloads, processes, names, strict=True)
            return [profiled_scope(*side, _WARM_UP_RUNS) for side in sides]


def compare_models(
    a: Job, b: Job, b_python: str | None, rule: StoppingRule, progress: Progress
) -> Pair:
    began_s = time.monotonic()
    progress("comparing the outputs")
    with blamed_on("A"):
        a_workload = workload_of(a)
        reference = Reference(a_workload, a.graph.is_random or b.graph.is_random, TIMEOUT_S)
    with blamed_on("B"):
        b_workload = workload_of(b, b_python)
        outputs = reference.check(b_workload)
    progress("profiling both")
    scopes = _profile_both([a, b], [a_workload, b_workload], rule.budget_s * _PROFILING_SHARE)
    left_s = rule.budget_s * (1 - _KEPT_BACK) - (time.monotonic() - began_s)
    timing = paired.time_in_turn(a_workload, b_workload, replace(rule, budget_s=left_s), progress)
    experiment = Experiment(timing, outputs, list(a.inputs.assumed_values))
    return Pair(scopes[0], scopes[1], rule.smallest_change, experiment)
