"""`ortview.tune`."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ortview.api.job import Libraries, make_job
from ortview.api.tuning_result import Tuning, of_ranking, of_search, of_sweep
from ortview.candidates import declared
from ortview.capture.inputs import Given, explaining_failure, make_inputs
from ortview.capture.job import Job
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, Target
from ortview.core.progress import progress_line
from ortview.experiments import ranking, saving
from ortview.experiments import sweep as sweeping
from ortview.experiments.bench import Bench
from ortview.experiments.models import workload_of
from ortview.experiments.paired import Progress
from ortview.experiments.search import Brief, Search
from ortview.ort.settings import ProviderChoice, provider_chain


def _as_given(job: Job, threads: list[int]) -> Job:
    """On the first provider and with the first thread count that were named."""
    first = job.settings.first_provider
    settings = replace(job.settings, threads=next(iter(threads), None), providers={}, plugins={})
    if job.settings.providers:
        chain = provider_chain(first, job.settings.providers[first])
        settings = replace(settings, providers=chain, plugins=job.settings.plugins)
    return replace(job, settings=settings)


def _search(
    job: Job, brief: Brief, max_error: float, target: Target | None, progress: Progress
) -> Tuning:
    given = workload_of(_as_given(job, list(brief.threads)))
    with tempfile.TemporaryDirectory(prefix="ortview-") as folder:
        progress("running the model as given")
        bench = Bench(job, given, Path(folder), max_error, brief.timeout_s)
        found = Search(job, given, bench, brief, progress).run()
        if target:
            progress("saving the model")
            saving.save(bench, found.best, target)
    return of_search(found, job, max_error, target.path if target else None)


def _one_dimension(sweep: Mapping[str, Sequence[int]]) -> tuple[str, list[int]]:
    if len(sweep) != 1 or min(*sweep.values(), default=0) < 1:
        raise OrtviewError("Sweep one dimension, over sizes of 1 or more, as in batch=1,2,4,8.")
    ((dim, sizes),) = sweep.items()
    return dim, sorted(set(sizes))


def tune(
    model: StrPath | bytes,
    inputs: Given = None,
    providers: Sequence[ProviderChoice] | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    threads: int | Sequence[int] | None = None,
    rounds: int = ranking.ROUNDS,
    timeout_s: float = 300,
    values: Mapping[str, Any] | None = None,
    config: Mapping[str, str] | None = None,
    plugins: Libraries = None,
    custom_ops: Libraries = None,
    try_: str | Sequence[str] | None = None,
    max_error: float = 0.01,
    budget_s: float = 300,
    save: StrPath | None = None,
    sweep: Mapping[str, Sequence[int]] | None = None,
    max_latency_us: float | None = None,
    force: bool = False,
) -> Tuning:
    """Find a faster way to run a model on this machine, and prove it.

    With neither `try_` nor `sweep`, it ranks the providers and thread counts.

    inputs, dims    as in `record`, like values, config, plugins and custom_ops
    providers       those to try beside the CPU; all that are here if None
    threads         CPU thread counts to try; powers of two up to the cores if None
    rounds          how often a ranking times each setting, each time in a new process
    timeout_s       the limit for loading or running the model once
    try_            "all", or names of changes. They are timed against the model as given: on
                    the first of `providers`, with the first of `threads`
    max_error       the most by which the best may change an output: 0.01 is 1%
    budget_s        about how long a search or a sweep may take
    save            where to write the best model
    sweep           one dimension's sizes, such as {"batch": [1, 2, 4, 8]}
    max_latency_us  the limit on the p95 of a sweep's best size

    >>> print(ortview.tune("model.onnx", try_="all", save="fast.onnx"))
    """
    names = [try_] if isinstance(try_, str) else list(try_ or ())
    declared.require_known(names)
    if names and sweep:
        raise OrtviewError("Use --try and --sweep one after the other: sweep the saved model.")
    if save is not None and not names:
        raise OrtviewError("--save needs --try, since nothing else changes the model.")
    if max_latency_us is not None and not sweep:
        raise OrtviewError("--max-latency needs --sweep.")

    dim, sizes = _one_dimension(sweep) if sweep else ("", [])
    if sweep:
        dims = {**(dims or {}), dim: sizes[0]}
    libraries: dict[str, Any] = {"plugins": plugins, "custom_ops": custom_ops}
    job = make_job(model, inputs, providers, dims=dims, values=values, config=config, **libraries)
    counts = [threads] if isinstance(threads, int) else list(threads or ())
    target = None if save is None else Target.checked(save, saving.TUNED_MODEL, job.files, force)
    with progress_line() as line, explaining_failure(job.inputs):
        if names:
            brief = Brief(names, job.settings, counts, budget_s, timeout_s)
            return _search(job, brief, max_error, target, line.say)
        if not sweep:
            return of_ranking(ranking.rank(job, counts, rounds, timeout_s, line.say), job)
        if inputs is not None:
            raise OrtviewError(f"A sweep makes its own inputs for each {dim}: leave out --inputs.")
        swept = [
            sweeping.Size(
                dim, n, make_inputs(job.graph, None, {**(dims or {}), dim: n}, values).feeds
            )
            for n in sizes
        ]
        workload = workload_of(_as_given(job, counts))
        sweeping.sweep(workload, swept, budget_s, timeout_s, line.say)
        return of_sweep(swept, max_latency_us, job, workload.settings)
