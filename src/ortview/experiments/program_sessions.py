"""Tune each of an application's sessions on its kept inputs, and then all of them together."""

import sys
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ortview.applications.application import App, Session, shortest_name
from ortview.candidates import declared
from ortview.capture.child import installed_version
from ortview.capture.feeds.input_files import input_files
from ortview.capture.job import Job, make_job
from ortview.capture.models.timed_process import TimeLimit
from ortview.capture.programs.kept_inputs import DEFAULT_MAX_INPUTS, kept_session
from ortview.capture.workload import Workload
from ortview.core import processes, units
from ortview.core.errors import OrtviewError
from ortview.core.interface import switch
from ortview.core.statistics import Estimate
from ortview.core.worker import Progress
from ortview.experiments import paired, saving
from ortview.experiments.attempt import SMALLEST_GAIN, SearchResult, is_proven_gain
from ortview.experiments.bench import Bench
from ortview.experiments.error_metric import ErrorMetric, MetricFailed
from ortview.experiments.models import workload_of
from ortview.experiments.planning import SearchOptions
from ortview.experiments.search import Search
from ortview.experiments.stopping import StoppingRule
from ortview.ort import providers
from ortview.ort.settings import SPINNING, Settings

# Of the time in all runs. No gain in a smaller session could show in the program's time.
_SMALLEST_SHARE = 0.04
_REPLAYED_US, _MOST_REPLAYED_RUNS = 400_000, 200


@dataclass
class ModelTuning:
    """The sessions that have one model on one provider."""

    name: str
    sessions: list[Session]
    job: Job | None = None
    workload: Workload | None = None  # the best way to run it so far
    result: SearchResult | None = None
    why_not: str | None = None  # it was not searched

    @property
    def total_us(self) -> int:
        return sum(session.total_us for session in self.sessions)


def _pooled_inputs(folders: list[Path]) -> list[Path]:
    """Each session of a model has a sample of its own, which may hold a single input set."""
    samples = [input_files(folder) for folder in folders]
    most = max(DEFAULT_MAX_INPUTS, *map(len, samples))
    files = [path for sample in samples for path in sample]
    if len(files) <= most:
        return files
    return [files[number * len(files) // most] for number in range(most)]


def _prepare(tuning: ModelTuning) -> None:
    folders = [session.inputs_folder for session in tuning.sessions if session.inputs_folder]
    if not folders:
        raise OrtviewError("Its inputs were not kept")
    kept = kept_session(folders[0])
    job = make_job(folders[0].parent / kept.model, _pooled_inputs(folders))
    if kept.model_sha256 not in (None, job.graph.sha256):
        raise OrtviewError("Its model has changed since the recording")
    # The program's own ONNX Runtime is what must get faster.
    is_other = kept.python not in (None, sys.executable) and kept.ort_version != installed_version()
    python = kept.python if is_other and Path(kept.python or "").exists() else None
    tuning.job = replace(job, settings=kept.settings)
    tuning.workload = workload_of(tuning.job, python)


def models_of(app: App) -> list[ModelTuning]:
    """The one with the most time first."""
    if not any(session.inputs_folder for session in app.sessions):
        raise OrtviewError(
            f"{app.name} was recorded without its inputs. Record it with "
            f"{switch('--keep-inputs')}, or give the program's command instead. Only sessions of "
            "Python's onnxruntime module can be tuned this way."
        )
    groups: dict[tuple[str, ...], list[Session]] = defaultdict(list)
    for session in (session for session in app.sessions if len(session.runs)):
        groups[session.model_key, *session.providers[:1]].append(session)
    tunings = [ModelTuning(shortest_name(sessions), sessions) for sessions in groups.values()]
    for tuning in tunings:
        try:
            _prepare(tuning)
        except OrtviewError as error:
            tuning.why_not = str(error).rstrip(".")
    return sorted(tunings, key=lambda tuning: -tuning.total_us)


def _search(
    tuning: ModelTuning,
    options: SearchOptions,
    metric: ErrorMetric,
    timeout_s: float,
    folder: Path,
    progress: Progress,
) -> None:
    assert tuning.job and tuning.workload
    began_s, path = time.monotonic(), folder / f"{tuning.name}.onnx"
    with Bench(tuning.job, tuning.workload, metric, timeout_s, path.name) as bench:
        result = Search(bench, options, began_s, lambda s: progress(f"{tuning.name}: {s}")).run()
        tuning.workload = replace(tuning.workload, settings=result.best.settings)
        if result.best.changes_model:
            saving.copy_into(bench.build(result.best).path, folder)
            tuning.workload = replace(tuning.workload, model=path)
        tuning.result = result


def tune_each(
    tunings: list[ModelTuning],
    options: SearchOptions,
    metric: ErrorMetric,
    timeout_s: float,
    folder: Path,
    progress: Progress,
) -> None:
    """Each gets a part of the budget by its time. Changed models are written into `folder`."""
    end_s, all_us = time.monotonic() + options.budget_s, sum(t.total_us for t in tunings)
    for tuning in tunings:
        if not tuning.why_not and tuning.total_us < _SMALLEST_SHARE * all_us:
            tuning.why_not = (
                f"It was not tuned, because it has only {units.share(tuning.total_us / all_us)} "
                "of the runs' time"
            )
    # The smallest go first, so that what they do not need is left for the largest.
    waiting = [tuning for tuning in reversed(tunings) if not tuning.why_not]
    while waiting:
        share = waiting[0].total_us / sum(tuning.total_us for tuning in waiting)
        tuning, budget_s = waiting.pop(0), max(end_s - time.monotonic(), 1) * share
        progress(f"{tuning.name}: running the baseline")
        try:
            _search(
                tuning, replace(options, budget_s=budget_s), metric, timeout_s, folder, progress
            )
        except MetricFailed:
            raise
        except OrtviewError as error:
            tuning.why_not = str(error).rstrip(".")
        if tuning.result and tuning.result.was_interrupted:
            raise KeyboardInterrupt


def _order_of_runs(tunings: list[ModelTuning]) -> tuple[int, ...]:
    """A stretch from the middle of the recording in which every model runs, by their positions."""
    runs = sorted(
        (start_us, dur_us, position)
        for position, tuning in enumerate(tunings)
        for session in tuning.sessions
        for start_us, dur_us in session.runs.select("start_us", "dur_us").iter_rows()
    )
    later = runs[len(runs) // 2 :][:_MOST_REPLAYED_RUNS]
    count = int(np.searchsorted(np.cumsum([run[1] for run in later]), _REPLAYED_US)) + 1
    order = [position for _, _, position in later[:count]]
    return (*order, *(position for position in range(len(tunings)) if position not in order))


def _shared_changes(options: SearchOptions) -> dict[str, Settings]:
    half = max(processes.usable_cores() // 2, 1)
    changes = {}
    if {"all", "settings", "spinning"} & set(options.names):
        changes["thread spinning off"] = Settings(config={SPINNING: "0"})
    if {"all", "settings", declared.THREADS} & set(options.names):
        changes[units.count(half, "thread")] = Settings(threads=half)
    return changes


def tune_together(
    tunings: list[ModelTuning], options: SearchOptions, limit: TimeLimit, progress: Progress
) -> dict[str, Estimate]:
    """Try settings for all the sessions at once, on their runs in the program's own order.

    Returns the changes that were kept. A session alone cannot show that its idle threads slow
    another one down.
    """
    pooled = [
        (tuning, tuning.workload)
        for tuning in tunings
        if tuning.workload and tuning.workload.settings.first_provider == providers.CPU
    ]
    if sum(workload.settings.threads != 1 for _, workload in pooled) < 2:
        return {}
    order, changes = _order_of_runs([tuning for tuning, _ in pooled]), _shared_changes(options)

    def in_one_process(change: Settings) -> Workload:
        first, *others = (workload.with_change(change) for _, workload in pooled)
        return replace(first, others=tuple(others), order=order)

    for title, change in changes.items():
        progress(f"all sessions: trying {title}")
        rule = StoppingRule(options.budget_s / len(changes), SMALLEST_GAIN, limit=-SMALLEST_GAIN)
        sides = in_one_process(Settings()), in_one_process(change)
        estimate = paired.time_interleaved(*sides, rule, limit, progress).estimate
        if is_proven_gain(estimate):
            for tuning, workload in pooled:
                tuning.workload = workload.with_change(change)
            return {title: estimate}
    return {}
