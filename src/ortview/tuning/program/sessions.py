"""The models of a program: their searches, their tuned folder, and changes to all at once."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ortview.analysis.application.application import App, Session, shortest_name
from ortview.core import processes, units
from ortview.core.errors import OrtviewError, switch
from ortview.core.ort import providers
from ortview.core.ort.settings import OPTIMISATION_LEVELS, SPINNING, Settings
from ortview.core.statistics import Estimate
from ortview.core.worker import Progress
from ortview.recording.child import installed_version
from ortview.recording.inputs.given import input_files
from ortview.recording.model.job import Job, make_job
from ortview.recording.model.session_process import SessionProcess, TimeLimit, Workload
from ortview.recording.program import tuned_folder
from ortview.recording.program.kept_inputs import DEFAULT_MAX_INPUTS, kept_session
from ortview.recording.program.tuned_folder import Options, TunedSession
from ortview.tuning.attempt import SMALLEST_GAIN, Attempt, SearchResult
from ortview.tuning.candidates import declared
from ortview.tuning.comparing import workload_of
from ortview.tuning.planning import SearchOptions
from ortview.tuning.search import Search
from ortview.tuning.timing import paired
from ortview.tuning.timing.stopping import StoppingRule

# Of the time in all runs. No gain in a smaller session could show in the program's time.
_SMALLEST_SHARE = 0.04
_REPLAYED_US, _MOST_REPLAYED_RUNS = 400_000, 200


@dataclass
class TunedModel:
    """The sessions that have one model on one provider."""

    name: str
    sessions: list[Session]
    job: Job | None = None
    python: str | None = None  # the program's own, if its ONNX Runtime differs from ours
    is_private: bool = False  # the program held the model only in memory
    search: Search | None = None
    result: SearchResult | None = None
    why_not: str | None = None  # it was not searched

    @property
    def total_us(self) -> int:
        return sum(session.total_us for session in self.sessions)


class SharedChange(NamedTuple):
    """A setting for every session on the CPU."""

    title: str = ""
    settings: Settings = Settings()
    estimate: Estimate | None = None


def _pooled_inputs(folders: list[Path]) -> list[Path]:
    """Pool the input samples of a model's sessions, each of which may hold a single input set."""
    samples = [input_files(folder) for folder in folders]
    most = max(DEFAULT_MAX_INPUTS, *map(len, samples))
    files = [path for sample in samples for path in sample]
    if len(files) <= most:
        return files
    return [files[number * len(files) // most] for number in range(most)]


def _prepare(model: TunedModel) -> None:
    for session in model.sessions:
        if session.why_not_tunable:
            raise OrtviewError(session.why_not_tunable)
    folders = [session.inputs_folder for session in model.sessions if session.inputs_folder]
    if not folders:
        raise OrtviewError("Its inputs are not plain tensors, so they could not be kept")
    kept = kept_session(folders[0])
    if any(kept_session(folder).settings != kept.settings for folder in folders[1:]):
        raise OrtviewError("The program loads it several times, with different settings")
    job = make_job(folders[0].parent / kept.model, _pooled_inputs(folders))
    if kept.model_sha256 not in (None, job.graph.sha256):
        raise OrtviewError("Its model has changed since the recording")
    # The program's own ONNX Runtime is what must get faster.
    is_other = kept.python not in (None, sys.executable) and kept.ort_version != installed_version()
    model.python = kept.python if is_other and Path(kept.python or "").exists() else None
    model.job, model.is_private = replace(job, settings=kept.settings), kept.is_model_private


def models_of(app: App) -> list[TunedModel]:
    """List a program's models, with the one that takes the most time first."""
    if not any(session.inputs_folder or session.why_not_tunable for session in app.sessions):
        raise OrtviewError(
            f"{app.name} has no inputs to tune with. They must be tensors, and a recording must "
            f"be made with {switch('--keep-inputs')}."
        )
    groups: dict[tuple[str, ...], list[Session]] = defaultdict(list)
    for session in (session for session in app.sessions if len(session.runs)):
        groups[session.model_key, *session.providers[:1]].append(session)
    models = [TunedModel(shortest_name(sessions), sessions) for sessions in groups.values()]
    all_us = max(sum(model.total_us for model in models), 1)
    for model in models:
        try:
            _prepare(model)
        except OrtviewError as error:
            model.why_not = str(error).rstrip(".")
        if not model.why_not and model.total_us < _SMALLEST_SHARE * all_us:
            model.why_not = f"It has only {units.share(model.total_us / all_us)} of the runs' time"
    return sorted(models, key=lambda model: -model.total_us)


def change_of(job: Job, attempt: Attempt | None, shared: Settings) -> Settings:
    """Say how a session's tuned settings differ from its own."""
    settings = attempt.settings if attempt else job.settings
    if job.settings.first_provider == providers.CPU and settings.threads != 1:
        settings = settings.changed_by(shared)
    return settings.beyond(job.settings)


def _stored(model: TunedModel, attempt: Attempt | None, change: Settings) -> TunedSession:
    assert model.job
    graph, own = model.job.graph, model.job.settings
    level = OPTIMISATION_LEVELS[change.optimization] if change.optimization else None
    weights = zip(graph.weight_files, graph.files[1:], strict=True)
    return TunedSession(
        model.name,
        graph.name,
        graph.sha256,
        {name: tuned_folder.file_digest(path) for name, path in weights},
        own.first_provider,
        attempt.names if attempt else [],
        f"{model.name}.onnx" if attempt and attempt.changes_model else None,
        Options(change.threads, level, change.has_arena, change.has_memory_pattern),
        change.config,
        change.providers.get(own.first_provider, {}),
        own.threads if change.threads else None,
        attempt.input_ranges if attempt else {},
    )


def write_folder(
    folder: Path, models: list[TunedModel], choice: Mapping[str, Attempt], shared: Settings
) -> list[TunedSession]:
    """Fill an empty folder for `run --apply`. `choice` has an attempt by each model's name."""
    sessions = []
    for model in models:
        attempt = choice.get(model.name)
        if model.job is None:
            continue
        if attempt and attempt.changes_model and model.search:
            for path in model.search.bench.build(attempt).path.parent.iterdir():
                copy = folder / (f"{model.name}.onnx" if path.suffix == ".onnx" else path.name)
                copy.touch(0o600 if model.is_private else 0o666)
                shutil.copyfile(path, copy)
        change = change_of(model.job, attempt, shared)
        if change != Settings() or (attempt and attempt.changes_model):
            sessions.append(_stored(model, attempt, change))
    tuned_folder.write_manifest(folder, sessions)
    return sessions


def write_unchanged(folder: Path, models: list[TunedModel]) -> Path:
    """Fill an empty folder that only names the models, to see which of them a command loads."""
    tuned_folder.write_manifest(folder, [_stored(m, None, Settings()) for m in models if m.job])
    return folder


@dataclass(frozen=True)
class SharedWorkload(Workload):
    """Several sessions in one process, whose runs follow one another as in their program."""

    others: tuple[Workload, ...] = ()
    order: tuple[int, ...] = ()  # whose run comes next; 0 is this one

    def load_into(self, process: SessionProcess) -> None:
        for workload in (self, *self.others):
            process.add_session(workload)

    def runs_of_a_pass(self) -> list[tuple[int, int]]:
        sets = [cycle(range(len(workload.input_sets))) for workload in (self, *self.others)]
        return [(number, next(sets[number])) for number in self.order]


def _order_of_runs(models: list[TunedModel]) -> tuple[int, ...]:
    """Take a stretch from the middle of the recording, in which every model runs."""
    runs = sorted(
        (start_us, dur_us, position)
        for position, model in enumerate(models)
        for session in model.sessions
        for start_us, dur_us in session.runs.select("start_us", "dur_us").iter_rows()
    )
    later = runs[len(runs) // 2 :][:_MOST_REPLAYED_RUNS]
    count = int(np.searchsorted(np.cumsum([run[1] for run in later]), _REPLAYED_US)) + 1
    order = [position for _, _, position in later[:count]]
    return (*order, *(position for position in range(len(models)) if position not in order))


def shared_changes(models: list[TunedModel], options: SearchOptions) -> list[SharedChange]:
    """List the settings worth trying for all sessions, without those that the program chose."""
    own = [model.job.settings for model in models if model.job]
    half, changes = max(processes.usable_cores() // 2, 1), []
    (spinning,) = (one for one in declared.CANDIDATES if one.name == "spinning")
    if declared.is_chosen(spinning, options.names) and all(SPINNING not in s.config for s in own):
        changes.append(SharedChange(spinning.title, Settings(config={SPINNING: "0"})))
    threads = declared.thread_count(half)
    if declared.is_chosen(threads, options.names) and all(map(options.may_set_threads, own)):
        changes.append(SharedChange(threads.title, Settings(threads=half)))
    return changes


def pooled_workloads(
    models: list[TunedModel], choice: Mapping[str, Attempt]
) -> list[tuple[TunedModel, Workload]]:
    """List the sessions that have a pool of threads on the CPU, as they are tuned so far."""
    pooled = []
    for model in models:
        if model.search and model.name in choice:
            pooled.append((model, model.search.bench.workload(choice[model.name])))
        elif model.job:
            pooled.append((model, workload_of(model.job, model.python)))
    return [
        (model, workload)
        for model, workload in pooled
        if workload.settings.first_provider == providers.CPU and workload.settings.threads != 1
    ]


def time_together(
    pooled: list[tuple[TunedModel, Workload]],
    change: SharedChange,
    budget_s: float,
    limit: TimeLimit,
    progress: Progress,
) -> Estimate:
    """Time a shared change on the sessions' runs, in the program's own order.

    A session alone cannot show that its idle threads slow another one down.
    """

    def in_one_process(settings: Settings) -> Workload:
        first, *others = (workload.with_change(settings) for _, workload in pooled)
        order = _order_of_runs([model for model, _ in pooled])
        return SharedWorkload(
            first.model, first.settings, first.input_sets, first.python, tuple(others), order
        )

    progress(f"all sessions: trying {change.title}")
    rule = StoppingRule(budget_s, SMALLEST_GAIN, limit=-SMALLEST_GAIN)
    sides = in_one_process(Settings()), in_one_process(change.settings)
    return paired.time_interleaved(*sides, rule, limit, progress).estimate
