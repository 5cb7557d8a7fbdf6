"""Tune one model from start to end, and save it."""

import mmap
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from ortview.core import processes
from ortview.core.files import FileKind, Target
from ortview.core.ort.settings import Settings, provider_chain
from ortview.core.worker import Progress
from ortview.recording.model.job import Job
from ortview.recording.model.session_process import LoadFailed, RunFailed
from ortview.tuning.attempt import SMALLEST_GAIN, Attempt, SearchResult, is_proven_gain
from ortview.tuning.bench import Bench, ModelBench
from ortview.tuning.candidates import declared
from ortview.tuning.candidates.editing import MARK
from ortview.tuning.checking.reference import ErrorMetric
from ortview.tuning.comparing import workload_of
from ortview.tuning.planning import SearchOptions, thread_counts
from ortview.tuning.program.choosing import CheckJudge, Choice, Trial, fastest_accepted
from ortview.tuning.program.results import Judgement
from ortview.tuning.program.sessions import TunedModel, write_folder, write_unchanged
from ortview.tuning.schedule import run_searches
from ortview.tuning.search import Search
from ortview.tuning.timing import paired
from ortview.tuning.timing.stopping import FEWEST_ROUNDS, StoppingRule


@dataclass
class ModelResult:
    search: SearchResult
    budget_s: float
    baseline_check: Judgement | None = None  # if the user gave a check
    trials: list[Trial] = field(default_factory=list)
    saved: Path | None = None
    kept_earlier: Path | None = None  # an earlier result, which was not replaced


def baseline_job(job: Job, threads: int | None) -> Job:
    """Make the job on the first provider that was named, with whatever its makers put behind it."""
    settings, first = job.settings, job.settings.first_provider
    if not settings.providers:
        return replace(job, settings=replace(settings, threads=threads, plugins={}))
    chain = provider_chain(first, settings.providers[first])
    chain |= {name: options for name, options in settings.providers.items() if name in chain}
    return replace(job, settings=replace(settings, threads=threads, providers=chain))


def ranking(options: SearchOptions, job: Job) -> tuple[SearchOptions, Job]:
    """Set up a search of the providers and thread counts, from the CPU with the fewest threads."""
    counts = sorted(set(options.threads or thread_counts(processes.usable_cores())))
    names = [declared.PROVIDERS, *([declared.THREADS] if len(counts) > 1 else [])]
    options = replace(options, names=names, threads=counts, rounds=options.rounds or FEWEST_ROUNDS)
    return options, replace(job, settings=replace(job.settings, providers={}))


_UNRELATED_ERROR = 0.5  # beyond this, an earlier result must be that of another model
_ROUNDS_AGAINST_EARLIER = 8


def _was_tuned(path: Path) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(MARK.encode()) >= 0


# Any other model may be someone's only copy.
TUNED_MODEL = FileKind(
    "a model that ortview saved", (".onnx",), is_text=False, may_replace=_was_tuned
)
_WEIGHTS = FileKind("a model's weights", (".data",), is_text=False, may_replace=lambda _: False)


def save(built: Path, target: Target) -> None:
    from ortview.reader.model.load import data_file

    if data_file(built).exists():
        may_replace = target.force or target.path.exists()
        weights = Target.checked(data_file(target.path), _WEIGHTS, target.inputs, may_replace)
        with weights.writing() as scratch:
            shutil.copyfile(data_file(built), scratch)
    with target.writing() as scratch:
        shutil.copyfile(built, scratch)


def search_one(
    bench: Bench, options: SearchOptions, end_s: float, progress: Progress
) -> tuple[Search, ModelResult]:
    """Search for one model. After Ctrl-C, the result has what was proven until then."""
    search, was_interrupted = Search(bench, options, progress), False
    try:
        run_searches([search], end_s)
    except KeyboardInterrupt:
        was_interrupted = True
    bench.set_deadline()
    return search, ModelResult(search.result(was_interrupted), options.budget_s)


def _beats(bench: Bench, best: Attempt, earlier: Path, progress: Progress) -> bool:
    """Say whether the new model is proven faster than an earlier one, or that one no
    longer fits.
    """
    new = bench.workload(best)
    old = replace(new, model=earlier)
    try:
        with bench.reference.loaded(old, bench.limit) as process:
            if bench.reference.check(process, skips_other_sizes=True).exceeds(_UNRELATED_ERROR):
                return True
    except (LoadFailed, RunFailed):
        return True
    rule = StoppingRule(_ROUNDS_AGAINST_EARLIER * bench.round_s, SMALLEST_GAIN, -SMALLEST_GAIN)
    return is_proven_gain(paired.time_interleaved(old, new, rule, bench.limit, progress).estimate)


def _keep(bench: Bench, result: ModelResult, target: Target, progress: Progress) -> None:
    """Save the best model. An earlier result is replaced only by a better one."""
    best, has_earlier = result.search.best, target.path.exists() and target.path.stat().st_size
    if has_earlier and not target.force:
        is_candidate = best.changes_model and not result.search.was_interrupted
        if not is_candidate or not _beats(bench, best, target.path, progress):
            result.kept_earlier = target.path
            return
    progress("saving the model")
    save(bench.build(best).path, target)
    result.saved = target.path


def tune_model(
    job: Job,
    options: SearchOptions,
    metric: ErrorMetric,
    timeout_s: float,
    end_s: float,
    target: Target | None,
    progress: Progress,
) -> ModelResult:
    """Tune one model. The budget ends at `end_s`, on the monotonic clock."""
    job = baseline_job(job, options.threads[0] if options.threads else None)
    progress("running the baseline")
    file_name = target.path.name if target else "model.onnx"
    with ModelBench(job, workload_of(job), metric, timeout_s, file_name) as bench:
        model, check, baseline_check = TunedModel("model", [], job), None, None
        if options.check:
            check = CheckJudge(options.check, bench.scratch)
            baseline_check = check.run_baseline(
                write_unchanged(bench.scratch.new_folder(), [model])
            )
        model.search, result = search_one(bench, options, end_s, progress)

        def judge(choice: Choice) -> Judgement:
            assert check
            progress(f"running the check with {choice[0].title}")
            write_folder(
                folder := bench.scratch.new_folder(), [model], {"model": choice[0]}, Settings()
            )
            return check(folder, choice[0].is_lossy)

        if check:
            baselines, fallbacks = (result.search.baseline,), [model.search.fallbacks()]
            (best,), result.trials = fastest_accepted(baselines, fallbacks, judge)
            result.search, result.baseline_check = model.search.settled_on(best), baseline_check
            check.program.restore_files()
        if target:
            _keep(bench, result, target, progress)
    return result
