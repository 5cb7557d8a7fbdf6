"""`ortview.tune` and its result."""

import os
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import polars as pl

from ortview.api.result import Result
from ortview.core.errors import OrtviewError, option
from ortview.core.files import StrPath, Target, user_path
from ortview.core.ort.settings import ProviderChoice, Settings, provider_table
from ortview.core.streams import progress_line
from ortview.reader.model.genai_config import is_genai_folder
from ortview.recording.inputs.given import GivenInputs
from ortview.recording.inputs.inputs import explaining_failure, make_inputs
from ortview.recording.model.job import Libraries, make_job
from ortview.tuning.bench import GenaiBench
from ortview.tuning.candidates import declared
from ortview.tuning.checking import reference
from ortview.tuning.comparing import workload_of
from ortview.tuning.model import TUNED_MODEL, baseline_job, ranking, search_one, tune_model
from ortview.tuning.planning import SearchOptions
from ortview.tuning.program.whole import tune_program
from ortview.tuning.timing import sweep as sweeping
from ortview.tuning.views.subject import TuningSubject, of_genai, of_program, of_search, of_sweep


class Tuning(Result):
    """What `tune` tried, and the best of it. It prints as a table, and in a notebook as a chart."""

    _subject: TuningSubject

    def __init__(self, subject: TuningSubject) -> None:
        self._subject = subject

    @property
    def code(self) -> str:
        """Python that creates a session with the best setting."""
        return self._subject.code

    def ranking(self) -> pl.DataFrame:
        """Return a row for each setting, change or size. `rank` is null unless `status` is "ok"."""
        contents = self._subject.contents
        if "sessions" in contents:
            rows = [
                {
                    **candidate,
                    "sensitive_nodes": list(candidate["sensitive_nodes"]),
                    "input_ranges": None,
                    "session": session["name"],
                }
                for session in contents["sessions"]
                for candidate in session["candidates"]
            ]
            return pl.DataFrame(rows, infer_schema_length=None)
        return pl.DataFrame(
            contents.get("sweep") or contents["candidates"], infer_schema_length=None
        )


def _one_dimension(sweep: Mapping[str, Sequence[int]]) -> tuple[str, list[int]]:
    if len(sweep) != 1 or min(*sweep.values(), default=0) < 1:
        raise OrtviewError("Sweep one dimension, over sizes of 1 or more, as in batch=1,2,4,8.")
    ((dim, sizes),) = sweep.items()
    return dim, sorted(set(sizes))


def _refuse(why: str, **given: Any) -> None:
    """Raise an error for an option that does not apply, so that it is not ignored."""
    for name, value in given.items():
        if value:
            raise OrtviewError(f"{option('--' + name.replace('_', '-'))} {why}.")


def tune(
    model: StrPath | bytes | Sequence[str],
    inputs: GivenInputs = None,
    providers: Sequence[ProviderChoice] | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    threads: int | Sequence[int] | None = None,
    rounds: int | None = None,
    timeout_s: float = 300,
    values: Mapping[str, Any] | None = None,
    config: Mapping[str, str] | None = None,
    plugins: Libraries = None,
    custom_ops: Libraries = None,
    try_: str | Sequence[str] | None = None,
    max_error: float | None = None,
    budget_s: float = 300,
    save: StrPath | None = None,
    sweep: Mapping[str, Sequence[int]] | None = None,
    max_latency_us: float | None = None,
    force: bool = False,
    error_metric: str | reference.MetricFunction = "max",
    prompt_text: str | None = None,
    check: str | Sequence[str] | None = None,
) -> Tuning:
    """Find a faster way to run a model or a program on this machine, and prove it.

    By default it tries only changes that keep the results. Given nothing but a model, it ranks
    the providers and thread counts.

    model           a model; a folder that was recorded with `keep_inputs`; or a program's
                    command as a list of words, which is then run several times; or the folder
                    of an onnxruntime-genai model, which then continues `prompt_text`
    inputs, dims    as in `record`, like values, config, plugins and custom_ops
    providers       those to try beside the CPU; all that are here if None
    threads         CPU thread counts to try; powers of two up to the cores if None
    rounds          how often each candidate is first timed, each time in a new process
    timeout_s       the limit for loading or running the model once
    try_            "all", or names of changes. They are timed against the baseline, on
                    the first of `providers`, with the first of `threads`
    max_error       allow lossy changes, up to this error in an output: 0.01 is 1%
    check           allow lossy changes, if this command then exits with status 0
    budget_s        about how long a search or a sweep may take
    error_metric    "max", "cosine", "top1", or a function(baseline, candidate, inputs)
    save            where to write the best model, or the folder for `ortview run --apply`
    sweep           one dimension's sizes, such as {"batch": [1, 2, 4, 8]}
    max_latency_us  the limit on the p95 of a sweep's best size

    >>> print(ortview.tune("model.onnx", save="fast.onnx"))
    >>> print(ortview.tune(["python", "app.py"], save="tuned"))
    """
    end_s = time.monotonic() + budget_s
    names = [try_] if isinstance(try_, str) else list(try_ or ())
    declared.require_known(names)
    counts = [threads] if isinstance(threads, int) else list(threads or ())
    if (rounds or 2) < 2 or timeout_s <= 0 or min(counts, default=1) < 1:
        raise OrtviewError("Use at least 2 rounds, a positive time limit and at least 1 thread.")
    command = shlex.split(check, posix=os.name == "posix") if isinstance(check, str) else check
    default = declared.LOSSLESS if max_error is None and not check else "all"
    options = SearchOptions(
        names or [default], budget_s, max_error, Settings(), counts, rounds, command or (), force
    )
    metric = reference.error_metric(error_metric)
    folder = user_path(model) if isinstance(model, str | os.PathLike) else None
    if folder and is_genai_folder(folder):
        _refuse("is not for a genai model", save=save, sweep=sweep, inputs=inputs, check=check)
        options = replace(options, providers=Settings(provider_table(providers)))
        with (
            progress_line() as line,
            GenaiBench(folder, prompt_text, timeout_s) as bench,
        ):
            return Tuning(of_genai(search_one(bench, options, end_s, line.say)[1], folder.name))
    _refuse("is for the folder of a genai model", prompt_text=prompt_text)
    if not isinstance(model, str | bytes | os.PathLike) or (folder and folder.is_dir()):
        _refuse(
            "is for a model. A program has its own settings",
            **{"inputs": inputs, "provider": providers, "dim": dims, "sweep": sweep},
            **{"value": values, "config": config, "threads": threads},
            **{"plugin": plugins, "custom_ops": custom_ops},
        )
        words = [] if folder else list(map(str, cast(Sequence[str], model)))
        if not folder and not words:
            raise OrtviewError("The command is empty.")
        kept = None if save is None else user_path(save)
        result = tune_program(folder or words, options, metric, timeout_s, kept)
        return Tuning(of_program(result, words))
    if sweep:
        _refuse(
            "cannot be used in a sweep", **{"try": names}, save=save, inputs=inputs, check=check
        )
        dim, sizes = _one_dimension(sweep)
        dims = {**(dims or {}), dim: sizes[0]}
    else:
        _refuse(f"needs {option('--sweep')}", max_latency=max_latency_us)
    libraries: dict[str, Any] = {"plugins": plugins, "custom_ops": custom_ops}
    job = make_job(model, inputs, providers, dims=dims, values=values, config=config, **libraries)
    with progress_line() as line, explaining_failure(job.inputs):
        if sweep:
            feeds = [make_inputs(job.graph, None, {**(dims or {}), dim: n}, values) for n in sizes]
            swept = [sweeping.Size(dim, n, one.feeds) for n, one in zip(sizes, feeds, strict=True)]
            workload = workload_of(baseline_job(job, counts[0] if counts else None))
            sweeping.sweep(workload, swept, budget_s, timeout_s, line.say)
            return Tuning(of_sweep(swept, max_latency_us, job, workload.settings))
        options = replace(options, providers=job.settings)
        if not names and save is None and default == declared.LOSSLESS:
            options, job = ranking(options, job)
        target = None if save is None else Target.checked(save, TUNED_MODEL, job.files, force)
        found = tune_model(job, options, metric, timeout_s, end_s, target, line.say)
        return Tuning(of_search(found, job))
