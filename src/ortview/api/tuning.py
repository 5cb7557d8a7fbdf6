"""`ortview.tune`."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ortview.api.tuning_result import Tuning
from ortview.candidates import declared
from ortview.capture.feeds.input_files import GivenInputs
from ortview.capture.feeds.inputs import explaining_failure, make_inputs
from ortview.capture.job import Libraries, make_job
from ortview.capture.models import genai
from ortview.capture.workload import Workload
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, Target, user_path
from ortview.core.interface import option
from ortview.core.progress import progress_line
from ortview.experiments import error_metric as metrics
from ortview.experiments import saving
from ortview.experiments import sweep as sweeping
from ortview.experiments.genai_tuning import tune_genai
from ortview.experiments.models import workload_of
from ortview.experiments.planning import SearchOptions
from ortview.experiments.program import tune_program
from ortview.experiments.tuning import baseline_job, tune_model
from ortview.model.genai_config import is_genai_folder
from ortview.ort.settings import ProviderChoice, Settings, provider_table
from ortview.subjects.tuning import of_genai, of_program, of_search, of_sweep


def _one_dimension(sweep: Mapping[str, Sequence[int]]) -> tuple[str, list[int]]:
    if len(sweep) != 1 or min(*sweep.values(), default=0) < 1:
        raise OrtviewError("Sweep one dimension, over sizes of 1 or more, as in batch=1,2,4,8.")
    ((dim, sizes),) = sweep.items()
    return dim, sorted(set(sizes))


def _is_recording(model: StrPath | bytes) -> bool:
    return not isinstance(model, bytes) and user_path(model).is_dir()


def _tune_genai(
    folder: Path, prompt: str | None, options: SearchOptions, timeout_s: float
) -> Tuning:
    def workload_for(model: Path, settings: Settings) -> Workload:
        return Workload(
            model, settings, genai=genai.generating(model, prompt, genai.TOKENS, settings)
        )

    with progress_line() as line:
        result = tune_genai(folder, workload_for, options, timeout_s, line.say)
    return Tuning(of_genai(result, folder.name, genai.TOKENS))


def _tune_program(
    source: Any,
    options: SearchOptions,
    metric: metrics.ErrorMetric,
    timeout_s: float,
    save: StrPath | None,
) -> Tuning:
    is_folder = isinstance(source, str | os.PathLike)
    command = [] if is_folder else list(map(str, source))
    if not is_folder and not command:
        raise OrtviewError("The command is empty.")
    target = None if save is None else user_path(save)
    result = tune_program(command or user_path(source), options, metric, timeout_s, target)
    return Tuning(of_program(result, command))


def tune(
    model: StrPath | bytes | Sequence[str],
    inputs: GivenInputs = None,
    providers: Sequence[ProviderChoice] | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    threads: int | Sequence[int] | None = None,
    rounds: int = 3,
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
    error_metric: str | metrics.MetricFunction = "max",
    prompt_text: str | None = None,
) -> Tuning:
    """Find a faster way to run a model or a program on this machine, and prove it.

    Given a model, with neither `try_` nor `sweep`, it ranks the providers and thread counts.

    model           a model; a folder that was recorded with `keep_inputs`; or a program's
                    command as a list of words, which is then run several times; or the folder
                    of an onnxruntime-genai model, which then continues `prompt_text`
    inputs, dims    as in `record`, like values, config, plugins and custom_ops
    providers       those to try beside the CPU; all that are here if None
    threads         CPU thread counts to try; powers of two up to the cores if None
    rounds          how often a ranking times each setting, each time in a new process
    timeout_s       the limit for loading or running the model once
    try_            "all", or names of changes. They are timed against the baseline, on
                    the first of `providers`, with the first of `threads`
    max_error       the most by which the best may change an output: 0.01 is 1%
    budget_s        about how long a search or a sweep may take
    error_metric    "max", "cosine", "top1", or a function(baseline, candidate, inputs)
    save            where to write the best model, or the folder for `ortview run --apply`
    sweep           one dimension's sizes, such as {"batch": [1, 2, 4, 8]}
    max_latency_us  the limit on the p95 of a sweep's best size

    >>> print(ortview.tune("model.onnx", try_="all", save="fast.onnx"))
    >>> print(ortview.tune(["python", "app.py"], save="tuned"))
    """
    began_s = time.monotonic()
    names = [try_] if isinstance(try_, str) else list(try_ or ())
    declared.require_known(names)
    counts = [threads] if isinstance(threads, int) else list(threads or ())
    if isinstance(model, str | os.PathLike) and is_genai_folder(user_path(model)):
        if save is not None or sweep or inputs is not None:
            unused = ", ".join(map(option, ("--save", "--sweep", "--inputs")))
            raise OrtviewError(f"A genai model takes none of {unused}.")
        options = SearchOptions(
            names, budget_s, max_error, Settings(provider_table(providers)), counts
        )
        return _tune_genai(user_path(model), prompt_text, options, timeout_s)
    if prompt_text is not None:
        raise OrtviewError(f"{option('--prompt-text')} is for the folder of a genai model.")
    if not isinstance(model, str | bytes | os.PathLike) or _is_recording(model):
        for_models: dict[str, Any] = {
            "--inputs": inputs,
            "--provider": providers,
            "--dim": dims,
            "--sweep": sweep,
        }
        for_models |= {"--value": values, "--config": config, "--threads": threads}
        for_models |= {"--plugin": plugins, "--custom-ops": custom_ops}
        if flag := next((flag for flag, given in for_models.items() if given), None):
            raise OrtviewError(f"{option(flag)} is for a model. A program has its own settings.")
        options = SearchOptions(names or ["all"], budget_s, max_error)
        return _tune_program(model, options, metrics.error_metric(error_metric), timeout_s, save)
    if names and sweep:
        raise OrtviewError(
            f"{option('--try')} and {option('--sweep')} cannot be used together. Save the tuned "
            "model first, and then sweep that."
        )
    if save is not None and not names:
        raise OrtviewError(
            f"{option('--save')} needs {option('--try')}, because nothing else changes the model."
        )
    if max_latency_us is not None and not sweep:
        raise OrtviewError(f"{option('--max-latency')} needs {option('--sweep')}.")
    if rounds < 2 or timeout_s <= 0 or min(counts, default=1) < 1:
        raise OrtviewError("Use at least 2 rounds, a positive time limit and at least 1 thread.")
    metric = metrics.error_metric(error_metric)
    dim, sizes = _one_dimension(sweep) if sweep else ("", [])
    if sweep:
        dims = {**(dims or {}), dim: sizes[0]}
    libraries: dict[str, Any] = {"plugins": plugins, "custom_ops": custom_ops}
    job = make_job(model, inputs, providers, dims=dims, values=values, config=config, **libraries)
    target = None if save is None else Target.checked(save, saving.TUNED_MODEL, job.files, force)
    with progress_line() as line, explaining_failure(job.inputs):
        if not sweep:
            options = SearchOptions(names, budget_s, max_error, job.settings, counts, rounds)
            result = tune_model(job, options, metric, timeout_s, began_s, target, line.say)
            return Tuning(of_search(result, job))
        if inputs is not None:
            raise OrtviewError(
                f"A sweep makes its own inputs for each {dim}. Leave out {option('--inputs')}."
            )
        swept = [
            sweeping.Size(
                dim, n, make_inputs(job.graph, None, {**(dims or {}), dim: n}, values).feeds
            )
            for n in sizes
        ]
        workload = workload_of(baseline_job(job, counts[0] if counts else None))
        sweeping.sweep(workload, swept, budget_s, timeout_s, line.say)
        return Tuning(of_sweep(swept, max_latency_us, job, workload.settings))
