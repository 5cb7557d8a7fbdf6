"""Tune one model from start to end."""

from dataclasses import replace

from ortview.capture.job import Job
from ortview.core.files import Target
from ortview.core.worker import Progress
from ortview.experiments import planning, saving
from ortview.experiments.attempt import SearchResult
from ortview.experiments.bench import Bench
from ortview.experiments.error_metric import ErrorMetric
from ortview.experiments.models import workload_of
from ortview.experiments.planning import SearchOptions
from ortview.experiments.search import Search
from ortview.ort.settings import provider_chain


def baseline_job(job: Job, threads: int | None) -> Job:
    """On the first provider that was named, with whatever its makers put behind it."""
    settings, first = job.settings, job.settings.first_provider
    if not settings.providers:
        return replace(job, settings=replace(settings, threads=threads, plugins={}))
    chain = provider_chain(first, settings.providers[first])
    chain |= {name: options for name, options in settings.providers.items() if name in chain}
    return replace(job, settings=replace(settings, threads=threads, providers=chain))


def tune_model(
    job: Job,
    options: SearchOptions,
    metric: ErrorMetric,
    timeout_s: float,
    began_s: float,
    target: Target | None,
    progress: Progress,
) -> SearchResult:
    """The budget counts from `began_s`, on the monotonic clock."""
    if options.is_ranking:
        on_cpu = replace(job, settings=replace(job.settings, providers={}))
        baseline = baseline_job(on_cpu, planning.ranked_thread_counts(options)[0])
    else:
        baseline = baseline_job(job, options.threads[0] if options.threads else None)
    progress("running the baseline")
    file_name = target.path.name if target else "model.onnx"
    with Bench(job, workload_of(baseline), metric, timeout_s, file_name) as bench:
        result = Search(bench, options, began_s, progress).run()
        if target is None:
            return result
        progress("saving the model")
        saving.save(bench.build(result.best).path, target)
    return replace(result, saved=target.path)
