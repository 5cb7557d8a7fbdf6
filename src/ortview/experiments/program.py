"""Tune a whole program: record it, tune its sessions, and prove the gain end to end."""

import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from ortview.applications import findings
from ortview.applications.application import App
from ortview.applications.loading import open_folder
from ortview.capture.models.timed_process import TimeLimit
from ortview.capture.programs import tuned_folder
from ortview.capture.programs.kept_inputs import DEFAULT_MAX_INPUTS
from ortview.capture.programs.recording import RecordingOptions, record_program
from ortview.capture.programs.tuned_folder import Options, TunedSession
from ortview.core.errors import OrtviewError
from ortview.core.progress import progress_line
from ortview.core.statistics import Estimate, Verdict
from ortview.core.streams import write_error
from ortview.core.worker import Progress
from ortview.experiments import program_sessions
from ortview.experiments.attempt import SMALLEST_GAIN, is_proven_gain
from ortview.experiments.error_metric import ErrorMetric
from ortview.experiments.planning import SearchOptions
from ortview.experiments.program_sessions import ModelTuning
from ortview.experiments.program_timing import ProgramTiming, time_program
from ortview.experiments.stopping import StoppingRule
from ortview.ort.settings import OPTIMISATION_LEVELS, Settings

# Shares of the budget.
_TOGETHER, _PROOF = 0.15, 0.25
_REPEATS = (
    "ortview: the program will now be run several times: once to record it, and at least six times "
    "more to prove a gain. Its side effects will be repeated.\n"
)


@dataclass
class ProgramResult:
    app: App
    models: list[ModelTuning]
    together: dict[str, Estimate] = field(default_factory=dict)  # changes to all sessions
    proof: ProgramTiming | None = None
    saved: Path | None = None
    was_interrupted: bool = False

    @property
    def changed(self) -> list[ModelTuning]:
        return [model for model in self.models if _is_changed(model)]

    @property
    def is_harmful(self) -> bool:
        if self.proof is None:
            return False
        estimate = self.proof.estimate
        return estimate is None or estimate.verdict(SMALLEST_GAIN) is Verdict.SLOWER


def change_of(model: ModelTuning) -> Settings:
    """How its best settings differ from the program's own."""
    assert model.job and model.workload
    return model.workload.settings.beyond(model.job.settings)


def has_new_model(model: ModelTuning) -> bool:
    return bool(model.job and model.workload and model.workload.model != model.job.model)


def _is_changed(model: ModelTuning) -> bool:
    return bool(model.workload) and (has_new_model(model) or change_of(model) != Settings())


def _stored(model: ModelTuning) -> TunedSession:
    assert model.job and model.job.graph.path
    graph, change, provider = model.job.graph, change_of(model), model.job.settings.first_provider
    level = OPTIMISATION_LEVELS[change.optimization] if change.optimization else None
    weights = zip(graph.weight_files, graph.files[1:], strict=True)
    return TunedSession(
        model.name,
        model.job.graph.path.name,
        graph.sha256,
        {name: tuned_folder.file_digest(path) for name, path in weights},
        provider,
        model.result.best.names if model.result else [],
        f"{model.name}.onnx" if has_new_model(model) else None,
        Options(change.threads, level, change.has_arena, change.has_memory_pattern),
        change.config,
        change.providers.get(provider, {}),
    )


def _write(result: ProgramResult, folder: Path) -> None:
    tuned_folder.write_manifest(folder, list(map(_stored, result.changed)))


def _record(command: Sequence[str], folder: Path) -> App:
    write_error(_REPEATS)
    options = RecordingOptions(folder, max_inputs=DEFAULT_MAX_INPUTS)
    recorded = record_program(command, options, {}, stdout=sys.__stderr__)
    if recorded.status:
        raise OrtviewError(f"The program ended with exit status {recorded.status}. Fix that first.")
    if recorded.folder is None:
        raise OrtviewError("The program created no ONNX Runtime session, so nothing can be tuned.")
    return open_folder(recorded.folder)


def _try_on_the_program(
    result: ProgramResult, command: Sequence[str], made: Path, budget_s: float, progress: Progress
) -> None:
    """Threads that compete with other processes, or with numpy, show only in the program itself."""
    diagnoses = findings.diagnoses(result.app)
    diagnosis = diagnoses.get("pool-contention") or diagnoses.get("idle-spinning")
    change = diagnosis.remedy.change if diagnosis else None
    if change is None or result.together:
        return
    trial = replace(result, models=[replace(model) for model in result.models])
    for model in trial.models:
        model.workload = model.workload and model.workload.with_change(change)
    if list(map(_stored, trial.changed)) == list(map(_stored, result.changed)):
        return
    with tempfile.TemporaryDirectory(dir=made.parent) as name:
        for path in made.glob("*.onnx*"):
            Path(name, path.name).hardlink_to(path)
        _write(trial, Path(name))
        forms = [tuned_folder.applying_variables(folder) for folder in (made, Path(name))]
        rule = StoppingRule(budget_s, SMALLEST_GAIN, limit=-SMALLEST_GAIN)
        estimate = time_program(command, forms, rule, progress).estimate
    if estimate and is_proven_gain(estimate):
        title = (
            f"intra_op_num_threads={change.threads}" if change.threads else "thread spinning off"
        )
        result.models, result.together = trial.models, {title: estimate}
        _write(result, made)


def _improve(
    result: ProgramResult,
    command: Sequence[str],
    options: SearchOptions,
    metric: ErrorMetric,
    timeout_s: float,
    made: Path,
) -> None:
    budget_s, models = options.budget_s, result.models
    end_s = time.monotonic() + budget_s
    reserved_share = 0.0
    if len(models) > 1:
        reserved_share += _TOGETHER
    if command:
        reserved_share += _PROOF
    with progress_line() as line:
        each = replace(options, budget_s=budget_s * (1 - reserved_share))
        program_sessions.tune_each(models, each, metric, timeout_s, made, line.say)
        together = replace(options, budget_s=budget_s * _TOGETHER)
        result.together = program_sessions.tune_together(
            models, together, TimeLimit(timeout_s), line.say
        )
        _write(result, made)
        if not command:
            return
        _try_on_the_program(result, command, made, together.budget_s, line.say)
        if result.changed:
            forms = [tuned_folder.applying_variables(made, baseline) for baseline in (True, False)]
            proof_s = max(end_s - time.monotonic(), budget_s * _PROOF)
            rule = StoppingRule(proof_s, SMALLEST_GAIN, limit=-SMALLEST_GAIN)
            result.proof = time_program(command, forms, rule, line.say)


def tune_program(
    source: Path | Sequence[str],
    options: SearchOptions,
    metric: ErrorMetric,
    timeout_s: float,
    save: Path | None,
) -> ProgramResult:
    """`source` is a recording with kept inputs, or a command. Only a command is ever run."""
    began_s, command = time.monotonic(), () if isinstance(source, Path) else source
    with ExitStack() as stack:
        made = stack.enter_context(tuned_folder.scratch_for(save))
        if isinstance(source, Path):
            app = open_folder(source)
        else:  # its inputs may be private, so they are deleted with this folder
            private = stack.enter_context(tempfile.TemporaryDirectory(prefix="ortview-"))
            app = _record(command, Path(private, "recording"))
        result = ProgramResult(app, program_sessions.models_of(app))
        left_s = max(options.budget_s - (time.monotonic() - began_s), options.budget_s / 2)
        options = replace(options, budget_s=left_s, is_for_a_program=True)
        try:
            _improve(result, command, options, metric, timeout_s, made)
        except KeyboardInterrupt:
            result.was_interrupted = True
            _write(result, made)
        if save and not result.is_harmful:
            tuned_folder.publish(made, save)
            result.saved = save
    return result
