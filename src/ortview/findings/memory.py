"""The rule about memory that an arena does not give back."""

import numpy as np
import polars as pl

from ortview.analysis import memory
from ortview.analysis.phases import has_concurrent_runs
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.core.facts import Facts
from ortview.findings.finding import Diagnosis, NotEvaluated, Outcome
from ortview.findings.remedy import Remedy
from ortview.ort import providers

_FEWEST_GROWING_RUNS = 3
_FEWEST_LATER_RUNS = 3
_MUCH_MORE, _LEAST_IDLE_BYTES = 4, 50e6
_SHRINKAGE_KEY = "memory.enable_memory_arena_shrinkage"


def _shrinking(scope: Scope, advice: str, provider: str) -> Remedy:
    facts = scope.trace.facts or Facts()
    number = facts.provider_options.get(provider, {}).get("device_id", "0")
    arena = "cpu:0" if provider == providers.CPU else f"gpu:{number if number.isdigit() else 0}"
    if arena != "cpu:0" and provider not in facts.loaded_providers:
        advice = f"{advice.removesuffix(':')} (the number after gpu: must be your device_id):"
    return Remedy(
        advice,
        statements=(
            "run_options = onnxruntime.RunOptions()",
            f'run_options.add_run_config_entry("{_SHRINKAGE_KEY}", "{arena}")',
            "outputs = session.run(None, feeds, run_options)",
        ),
    )


def _keeps_growing(scope: Scope) -> Diagnosis | None:
    if memory.most_growths(scope.trace) < _FEWEST_GROWING_RUNS:
        return None
    growing = memory.late_growth(scope.trace)
    if growing["run"].n_unique() < _FEWEST_GROWING_RUNS:
        return None
    calls = memory.arena_growth(scope.trace).filter(pl.col("run").is_in(growing["run"].implode()))
    risen_bytes = int(growing["risen_bytes"].sum())
    return Diagnosis(
        "warning",
        f"The memory arena grew by {units.size(risen_bytes)} over {growing['run'].n_unique()} "
        "runs, although their input shapes were not new",
        _shrinking(
            scope,
            "Check whether the program keeps earlier outputs. To release unused memory after a "
            "run:",
            growing["provider"][0],
        ),
        detail=f"It reached {units.size(growing['held_bytes'].to_numpy().max())}.",
        nodes=calls.unique("node", keep="first", maintain_order=True),
        run=int(calls["run"][0] if len(calls) else growing["run"][-1]),
    )


def _high_water(scope: Scope) -> Diagnosis | None:
    for (provider,), runs in memory.by_run(scope.trace).group_by("provider", maintain_order=True):
        largest = int(runs["in_use_bytes"].to_numpy().argmax())
        later, held_bytes = runs.slice(largest + 1), runs["held_bytes"][-1]
        if len(later) < _FEWEST_LATER_RUNS:
            continue
        used_bytes = float(np.median(later["in_use_bytes"]))
        is_cause = runs["in_use_bytes"][largest] > _MUCH_MORE * used_bytes
        if is_cause and held_bytes > max(_MUCH_MORE * used_bytes, used_bytes + _LEAST_IDLE_BYTES):
            run = runs["run"][largest]
            return Diagnosis(
                "note",
                f"The memory arena still holds {units.size(held_bytes)} after one large run, "
                f"although later runs use only {units.size(used_bytes)}",
                _shrinking(
                    scope, "To release the memory, give the large runs these options:", provider
                ),
                f"Run {run} used {units.size(runs['in_use_bytes'][largest])}. An arena keeps its "
                "memory until it is told to release it.",
                run=run,
            )
    return None


def arena_growth(scope: Scope) -> Outcome:
    if not memory.has_memory(scope.trace):
        return NotEvaluated("the file has no memory statistics, which need ONNX Runtime 1.28")
    if has_concurrent_runs(scope.trace):
        return NotEvaluated("the runs overlap, and each needs its own memory")
    if not memory.most_growths(scope.trace):
        return None
    return _keeps_growing(scope) or _high_water(scope)
