"""Rules about memory: a decoder's cache, and an arena that does not give memory back."""

from itertools import pairwise

import numpy as np
import polars as pl

from ortview.analysis.findings.finding import (
    NO_SHAPES,
    Diagnosis,
    NotEvaluated,
    Outcome,
    Remedy,
    per_run,
    severity_of,
)
from ortview.analysis.profile import budget, memory, placement, rankings
from ortview.analysis.profile.budget import breakdown, share_of_run
from ortview.analysis.profile.latency import generation
from ortview.analysis.profile.phases import Phase, has_concurrent_runs, in_phase
from ortview.analysis.profile.run_inputs import varying_input
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes, units
from ortview.core.metadata import Metadata
from ortview.core.ort import providers
from ortview.core.shapes import Tensor
from ortview.core.trace import Array, Part

_FEWEST_STEPS = 8
_MOST = 0.8
_STRONG_CORRELATION = 0.8
_FEWEST_GROWING_RUNS = 3
_FEWEST_LATER_RUNS = 3
_MUCH_MORE, _LEAST_IDLE_BYTES = 4, 50e6
_SHRINKAGE_KEY = "memory.enable_memory_arena_shrinkage"


def _grown_length(before: Tensor | None, after: Tensor | None) -> int | None:
    """Return the new size, if the only change is that one dimension grew by one."""
    if before is None or after is None or len(before.dims) != len(after.dims):
        return None
    changed = [(old, new) for old, new in zip(before.dims, after.dims, strict=True) if old != new]
    is_one_longer = len(changed) == 1 and changed[0][1] == changed[0][0] + 1
    # A batch that grows is no sequence.
    return changed[0][1] if is_one_longer and before.dims[0] == after.dims[0] else None


def _multiplies_every_token(scope: Scope, length: int) -> bool:
    """Say whether the matrix products have a row for every token. With a cache, they have one."""
    products = rankings.by_node(scope).filter(pl.col("op").str.contains("MatMul|Gemm|Attention"))
    firsts = [tensors[0] for tensors in map(shapes.parse, products["inputs"]) if tensors]
    return any(len(tensor.dims) > 1 and tensor.dims[-2] == length for tensor in firsts)


def no_kv_cache(scope: Scope) -> Outcome:
    if not scope.trace.has_shapes:
        return NO_SHAPES
    if scope.runs["shape_group"].n_unique() < _FEWEST_STEPS or generation(scope):
        return None
    inputs, dur_us = varying_input(scope.trace), scope.trace.runs["dur_us"].to_numpy()
    grown = {
        run: _grown_length(inputs[last], inputs[run]) for last, run in pairwise(scope.selected)
    }
    lengths = {run: length for run, length in grown.items() if length}
    if len(lengths) < max(_FEWEST_STEPS, _MOST * len(grown)):
        return None
    if not _multiplies_every_token(scope, lengths[max(lengths)]):
        return None
    tokens, times_us = np.array(list(lengths.values())), dur_us[list(lengths)]
    us_per_token = max(np.polyfit(tokens, times_us, 1)[0], 0)
    cost_us = float(min(us_per_token * (np.median(tokens) - 1), np.median(times_us)))
    return Diagnosis(
        severity_of(cost_us),
        f"Each run processes all earlier tokens again, which costs about {per_run(cost_us)}",
        Remedy(
            "Export the model with a key-value cache (past and present tensors), and feed only "
            "the new token. In Optimum, use --task text-generation-with-past."
        ),
        f"The input grows by one token per run, from {tokens.min():,} to {tokens.max():,}, and "
        "the model has no cache input. The cost is estimated from how the latency grows.",
        cost_us,
    )


def _grows_with(context: Array, times_us: Array) -> bool:
    if not np.ptp(context) or not np.ptp(times_us):
        return False
    return bool(np.corrcoef(context, times_us)[0, 1] >= _STRONG_CORRELATION)


def cache_round_trip(scope: Scope) -> Outcome:
    on_device = [name for name in placement.accelerators(scope) if _device(name) != "cpu"]
    steps = scope.runs.filter(in_phase(Phase.DECODE), pl.col("calls") > 0)
    if not on_device or len(steps) < _FEWEST_STEPS:
        return None
    cost_us = breakdown(scope).get(Part.INPUT_OUTPUT, 0)
    if share_of_run(scope, cost_us) < budget.MOSTLY_OUTSIDE:
        return None
    # After the nodes the host also waits for attention, which grows too. Before them it cannot.
    if not _grows_with(steps["context"].to_numpy(), budget.before_nodes_us(scope, steps)):
        return None
    provider = on_device[0]
    return Diagnosis(
        "warning",
        f"The key-value cache is copied to {providers.short(provider)} and back at every step, "
        f"which costs up to {per_run(cost_us)}",
        Remedy(
            "Keep the cache on the device. Bind each `present` output as the next `past` input:",
            statements=(
                "binding = session.io_binding()",
                "for name, value in feeds.items():  # the token, the mask and the positions",
                "    binding.bind_cpu_input(name, value)",
                "for name, value in cache.items():",
                "    binding.bind_ortvalue_input(name, value)",
                "for output in session.get_outputs():",
                f'    binding.bind_output(output.name, "{_device(provider)}")',
                "session.run_with_iobinding(binding)",
                "logits, *present = binding.get_outputs()",
                "cache = dict(zip(cache, present))",
            ),
        ),
        "The time before the first node grows with the length of the context.",
        cost_us,
    )


def _device(provider: str) -> str:
    return providers.about(provider).device


def _shrinking(scope: Scope, advice: str, provider: str) -> Remedy:
    metadata = scope.trace.metadata or Metadata()
    number = metadata.provider_options.get(provider, {}).get("device_id", "0")
    arena = "cpu:0" if provider == providers.CPU else f"gpu:{number if number.isdigit() else 0}"
    if arena != "cpu:0" and provider not in metadata.loaded_providers:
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
