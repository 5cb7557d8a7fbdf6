"""Tune a whole program: record it, tune its sessions, check its results and prove the gain."""

import shutil
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ortview.analysis.application import findings
from ortview.analysis.application.application import App
from ortview.analysis.application.folder import open_folder
from ortview.analysis.comparison.measured import ROUNDING_ERROR
from ortview.core.errors import OrtviewError
from ortview.core.files import free_name
from ortview.core.statistics import Verdict
from ortview.core.streams import progress_line, write_error
from ortview.recording.model.session_process import TimeLimit
from ortview.recording.program import tuned_folder
from ortview.recording.program.kept_inputs import DEFAULT_MAX_INPUTS
from ortview.recording.program.options import RecordingOptions
from ortview.recording.program.recording import record_program
from ortview.recording.program.tuned_folder import TunedSession
from ortview.recording.scratch import Scratch
from ortview.tuning.attempt import SMALLEST_GAIN, Attempt, is_proven_gain
from ortview.tuning.bench import ModelBench
from ortview.tuning.candidates import declared
from ortview.tuning.checking.reference import ErrorMetric, MetricFailed
from ortview.tuning.comparing import workload_of
from ortview.tuning.planning import SearchOptions
from ortview.tuning.program import sessions
from ortview.tuning.program.choosing import (
    CheckJudge,
    Choice,
    ResultsJudge,
    Trial,
    fastest_accepted,
)
from ortview.tuning.program.results import Judgement
from ortview.tuning.program.running import MOST_RUNS, Form, Program, ProgramTiming, time_program
from ortview.tuning.program.sessions import SharedChange, TunedModel
from ortview.tuning.schedule import run_searches
from ortview.tuning.search import Search

# The largest shares of the budget that are kept for the last steps.
_TOGETHER, _PROOF = 0.12, 0.3
_RUNS_TO_CHECK_AND_PROVE = 15
_MOST_RUNS_OF_A_TRIAL = 10


@dataclass
class ProgramResult:
    app: App
    models: list[TunedModel]
    budget_s: float
    choice: dict[str, Attempt] = field(default_factory=dict)  # by the model's name
    shared: SharedChange = field(default_factory=SharedChange)
    sessions: list[TunedSession] = field(default_factory=list)  # what the tuned folder holds
    baseline_check: Judgement | None = None  # if the user gave a check
    trials: list[Trial] = field(default_factory=list)
    judgement: Judgement | None = None  # of the program's own results, with the chosen changes
    proof: ProgramTiming | None = None
    failure: str | None = None  # of a step after the search
    saved: Path | None = None
    kept_earlier: Path | None = None  # a folder with an earlier result, which was not replaced
    was_interrupted: bool = False

    @property
    def is_harmful(self) -> bool:
        if self.proof is None or self.proof.estimate is None:
            return bool(self.proof and self.proof.is_the_changes_fault)
        return self.proof.estimate.verdict(SMALLEST_GAIN) is Verdict.SLOWER


class ProgramTuner(ExitStack):
    def __init__(
        self, options: SearchOptions, metric: ErrorMetric, timeout_s: float, save: Path | None
    ) -> None:
        super().__init__()
        if save:
            tuned_folder.require_replaceable(save)
        self._options, self._metric, self._timeout_s, self._save = options, metric, timeout_s, save
        self._end_s = time.monotonic() + options.budget_s
        self._scratch = self.enter_context(Scratch(save))
        self._progress = self.enter_context(progress_line()).say
        self._program: Program | None = None
        self._check = CheckJudge(options.check, self._scratch) if options.check else None

    def _left_s(self) -> float:
        return self._end_s - time.monotonic()

    def record(self, command: Sequence[str]) -> App:
        write_error(
            f"ortview: the program will now run several times, and at most {MOST_RUNS}. Its side "
            "effects will be repeated.\n"
        )
        self._program = Program(command, self._scratch)
        options = RecordingOptions(self._scratch.path / "recording", max_inputs=DEFAULT_MAX_INPUTS)
        with self._program.input.first() as stdin:
            recorded = record_program(command, options, {}, stdin=stdin, stdout=sys.__stderr__)
        if recorded.status:
            raise OrtviewError(
                f"The program ended with exit status {recorded.status}. Fix that first."
            )
        if recorded.folder is None:
            raise OrtviewError(
                "The program created no ONNX Runtime session, so nothing can be tuned."
            )
        return open_folder(recorded.folder)

    def tune(self, app: App) -> ProgramResult:
        self._end_s = max(self._end_s, time.monotonic() + self._options.budget_s / 2)
        self._result = result = ProgramResult(app, sessions.models_of(app), self._options.budget_s)
        if self._check and any(model.job for model in result.models):
            self._progress("running the check on the baseline")
            unchanged = sessions.write_unchanged(self._scratch.new_folder(), result.models)
            result.baseline_check = self._check.run_baseline(unchanged)
        try:
            try:
                self._search()
                self._finish()
            except KeyboardInterrupt:
                result.was_interrupted = True
            made = self._folder(result.choice, result.shared)
            if self._save and not result.is_harmful:
                self._publish(made, self._save)
        finally:
            for program in (self._program, self._check and self._check.program):
                if program:
                    program.restore_files()
        return result

    def _start_search(self, model: TunedModel, weight: float) -> None:
        assert model.job
        options = self._options
        if self._check and model.name not in self._check.loaded_models:
            # The check cannot vouch for a model that it never loads.
            options = replace(options, names=[declared.LOSSLESS], check=(), max_error=None)
        self._progress(f"{model.name}: running the baseline")
        try:
            workload, file = workload_of(model.job, model.python), f"{model.name}.onnx"
            bench = ModelBench(model.job, workload, self._metric, self._timeout_s, file)
        except OrtviewError as error:
            model.why_not = str(error).rstrip(".")
            return
        self.enter_context(bench)
        model.search = Search(
            bench, options, lambda s: self._progress(f"{model.name}: {s}"), weight
        )

    def _search(self) -> None:
        models, budget_s = self._result.models, self._options.budget_s
        all_us, was_interrupted = max(sum(model.total_us for model in models), 1), True
        try:
            for model in (model for model in models if not model.why_not):
                self._start_search(model, model.total_us / all_us)
            together_s = budget_s * _TOGETHER if self._shared_changes() else 0
            proof_s = self._result.app.wall_us / 1e6 * _RUNS_TO_CHECK_AND_PROVE
            proof_s = min(proof_s, budget_s * _PROOF) if self._program else 0
            searches = [model.search for model in models if model.search]
            run_searches(searches, self._end_s - together_s, proof_s)
            was_interrupted = False
        finally:
            for model in models:
                if model.search:
                    model.search.bench.set_deadline()
                    model.search.bench.close_warm_process()
                    model.result = model.search.result(was_interrupted)
                    # Until the whole program has been checked, only what keeps the results counts.
                    safe = [step for step in model.search.fallbacks() if not step.is_lossy]
                    self._result.choice[model.name] = (*safe, model.result.baseline)[0]

    def _finish(self) -> None:
        """If one of these steps fails, the result still has what the searches found."""
        try:
            self._choose()
            self._try_shared_changes()
            self._prove()
        except MetricFailed:
            raise
        except OrtviewError as error:
            self._result.failure = str(error).rstrip(".")

    def _folder(self, choice: Mapping[str, Attempt], shared: SharedChange) -> Path:
        folder = self._scratch.new_folder() / "tuned"
        folder.mkdir()
        written = sessions.write_folder(folder, self._result.models, choice, shared.settings)
        if choice is self._result.choice and shared is self._result.shared:
            self._result.sessions = written
        return folder

    def _choose(self) -> None:
        result, limit = self._result, self._options.error_limit
        by_results = ResultsJudge(self._program, limit, self._metric) if self._program else None
        chosen_judge = self._check or by_results
        searched = {m.name: (m.search, m.result) for m in result.models if m.search and m.result}
        if chosen_judge is None:
            return

        def judge_with(judge: Callable[[Path, bool], Judgement], choice: Choice) -> Judgement:
            self._progress(f"checking the results with {' and '.join(a.title for a in choice)}")
            folder = self._folder(dict(zip(searched, choice, strict=True)), SharedChange())
            judgement = judge(folder, any(attempt.is_lossy for attempt in choice))
            shutil.rmtree(folder)
            return judgement

        choice, result.trials = fastest_accepted(
            tuple(found.baseline for _, found in searched.values()),
            [search.fallbacks() for search, _ in searched.values()],
            partial(judge_with, chosen_judge),
        )
        result.choice = dict(zip(searched, choice, strict=True))
        if not self._check:
            own = (trial.judgement for trial in result.trials if trial.choice == choice)
            result.judgement = next(own, None)
        elif self._program and any(attempt.changes for attempt in choice):  # to show what changed
            by_results = ResultsJudge(self._program, ROUNDING_ERROR, ErrorMetric())
            result.judgement = judge_with(by_results, choice)

    def _shared_changes(self) -> list[SharedChange]:
        """List the shared changes that could help, because the sessions' threads compete."""
        result = self._result
        changes = sessions.shared_changes(result.models, self._options)
        pools = [m for m in result.models if m.job and m.job.settings.threads != 1]
        found = findings.diagnoses(result.app).keys() & {"pool-contention", "idle-spinning"}
        return changes if len(pools) > 1 or (pools and found and self._program) else []

    def _try_shared_changes(self) -> None:
        result, changes = self._result, self._shared_changes()
        pooled = sessions.pooled_workloads(result.models, result.choice) if changes else []
        budget_s = self._options.budget_s * _TOGETHER / max(len(changes), 1)
        for change in changes if pooled else ():
            estimate = None
            if len(pooled) > 1:
                limit = TimeLimit(self._timeout_s)
                estimate = sessions.time_together(pooled, change, budget_s, limit, self._progress)
            elif self._program:  # its threads compete with other processes, or with numpy
                a, b = (Form(self._folder(result.choice, one)) for one in (SharedChange(), change))
                runs = min(_MOST_RUNS_OF_A_TRIAL, self._program.runs_left - _MOST_RUNS_OF_A_TRIAL)
                estimate = time_program(
                    self._program, (a, b), budget_s, runs, self._progress
                ).estimate
            if estimate and is_proven_gain(estimate):
                result.shared = change._replace(estimate=estimate)
                return

    def _prove(self) -> None:
        result = self._result
        folder = self._folder(result.choice, result.shared)
        if self._program and result.sessions:
            budget_s = max(self._left_s(), self._options.budget_s * _PROOF)
            has_earlier = self._save and tuned_folder.holds_changes(self._save)
            runs = self._program.runs_left - (_MOST_RUNS_OF_A_TRIAL if has_earlier else 0)
            forms = Form(folder, is_applied=False), Form(folder)
            result.proof = time_program(self._program, forms, budget_s, runs, self._progress)
            result.failure = result.proof.failure

    def _beats(self, made: Path, earlier: Path) -> bool:
        """Say whether the program is proven faster with the new folder than with an earlier one."""
        result, program = self._result, self._program
        paths = [path.resolve() for m in result.models if m.job for path in m.job.graph.files]
        is_in_use = any(path.is_relative_to(earlier.resolve()) for path in paths)
        if is_in_use or result.was_interrupted or self._options.force:
            return not is_in_use and not result.was_interrupted
        if not (program and result.proof and result.proof.estimate):
            return False
        budget_s, forms = self._options.budget_s * _TOGETHER, (Form(earlier), Form(made))
        estimate = time_program(program, forms, budget_s, MOST_RUNS, self._progress).estimate
        return bool(estimate and is_proven_gain(estimate))

    def _publish(self, made: Path, folder: Path) -> None:
        result = self._result
        is_taken = tuned_folder.holds_changes(folder)
        if is_taken and not (result.sessions and self._beats(made, folder)):
            result.kept_earlier, folder = folder, free_name(folder)
            if not result.sessions:
                return
        tuned_folder.publish(made, folder)
        result.saved = folder


def tune_program(
    source: Path | Sequence[str],
    options: SearchOptions,
    metric: ErrorMetric,
    timeout_s: float,
    save: Path | None,
) -> ProgramResult:
    """Tune a recording with kept inputs, or a command. Only a command is ever run."""
    with ProgramTuner(replace(options, is_for_a_program=True), metric, timeout_s, save) as tuner:
        return tuner.tune(open_folder(source) if isinstance(source, Path) else tuner.record(source))
