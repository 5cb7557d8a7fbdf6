"""Find the fastest combination of the models' changes that a judge of the whole program accepts."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ortview.core import strings
from ortview.core.errors import OrtviewError, option
from ortview.recording.scratch import Scratch
from ortview.recording.standalone import watcher
from ortview.tuning.attempt import Attempt
from ortview.tuning.checking.reference import ErrorMetric
from ortview.tuning.program.results import Judgement, Results, judge
from ortview.tuning.program.running import Ended, Form, Program, undo

Choice = tuple[Attempt, ...]  # one for each model, which may be its baseline
MOST_TRIALS = 10


class Trial(NamedTuple):
    choice: Choice
    judgement: Judgement


def fastest_accepted(
    baselines: Choice, fallbacks: Sequence[list[Attempt]], judge: Callable[[Choice], Judgement]
) -> tuple[Choice, list[Trial]]:
    """Try the fastest of everything, and otherwise build up from what is known to be safe.

    The models are in order of their time, and each one's `fallbacks` are in order of speed.
    """
    trials: dict[tuple[str, ...], Trial] = {}

    def is_accepted(choice: Choice) -> bool:
        key = tuple(attempt.title for attempt in choice)
        if not any(attempt.changes for attempt in choice):
            return True
        if key not in trials and len(trials) < MOST_TRIALS:
            trials[key] = Trial(choice, judge(choice))
        return key in trials and trials[key].judgement.passed

    ladders = [[*own, baseline] for own, baseline in zip(fallbacks, baselines, strict=True)]
    fastest = tuple(ladder[0] for ladder in ladders)
    lossless = tuple(next(step for step in ladder if not step.is_lossy) for ladder in ladders)
    chosen = next(filter(is_accepted, (fastest, lossless, baselines)))
    for place, ladder in enumerate(ladders):
        faster = ladder[: [step.title for step in ladder].index(chosen[place].title)]
        choices = ((*chosen[:place], step, *chosen[place + 1 :]) for step in faster)
        chosen = next(filter(is_accepted, choices), chosen)
    return chosen, list(trials.values())


class ResultsJudge:
    """Runs a program with changes, and compares its results with those of unchanged runs."""

    def __init__(self, program: Program, limit: float, metric: ErrorMetric) -> None:
        self._program, self._limit, self._metric = program, limit, metric
        self._before: Results | None = None

    def _unchanged(self) -> Results:
        ended = self._program.run(None, notes_results=True)
        if ended.failure:
            raise OrtviewError(f"The program failed without the changes ({ended.failure})")
        return Results(ended)

    def __call__(self, folder: Path, is_lossy: bool) -> Judgement:
        self._before = before = self._before or self._unchanged()
        self._program.files_to_undo, earlier = set(), self._program.files_to_undo
        after = Results(self._program.run(Form(folder), notes_results=True))
        for path, note in after.files.items():
            is_new = note.size is None and path not in before.files
            if is_new or (note.appends and after.written[path] != before.written.get(path)):
                undo(path, note.size)
                earlier.add(path)
        self._program.files_to_undo = earlier
        return judge((before, after, self._unchanged()), self._limit, self._metric, is_lossy)


class CheckJudge:
    """Runs the user's own test with changes applied. Exit status 0 accepts them."""

    def __init__(self, command: Sequence[str], scratch: Scratch) -> None:
        self.program = Program(command, scratch)

    def run_baseline(self, unchanged: Path) -> Judgement:
        """Run the check with `unchanged`, a tuned folder that names the models and
        changes nothing.
        """
        ended, name = self.program.run(Form(unchanged, is_applied=False)), option("--check")
        if ended.failure:
            cause = f"{ended.failure}. It printed: {_last_line(ended)}"
            raise OrtviewError(f"The {name} command fails even without changes ({cause}).")
        if not ended.was_matched:
            raise OrtviewError(
                f"The {name} command never loads a model that is being tuned, so it cannot judge a "
                "change. It must load the same file with Python's onnxruntime module, on the same "
                "provider, and with options that ortview can reproduce."
            )
        self.loaded_models = set((ended.notes / watcher.APPLIED_FILE).read_text("utf-8").split())
        return Judgement(True, _last_line(ended))

    def __call__(self, folder: Path, is_lossy: bool) -> Judgement:
        ended = self.program.run(Form(folder))
        return Judgement(not ended.status, _last_line(ended))


def _last_line(ended: Ended) -> str:
    return strings.head(ended.printed.strip().rpartition("\n")[2] or ended.last_error, 200)
