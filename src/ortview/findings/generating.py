"""Rules about how a program generates text."""

from itertools import pairwise

import numpy as np
import polars as pl

from ortview.analysis import budget, hotspots, placement
from ortview.analysis.generation import generation
from ortview.analysis.parts import Part
from ortview.analysis.phases import Phase, in_phase
from ortview.analysis.run_inputs import varying_input
from ortview.analysis.scope import Scope
from ortview.analysis.typical_run import breakdown, share_of_run
from ortview.core import shapes
from ortview.core.shapes import Tensor
from ortview.core.trace import Array
from ortview.findings.finding import NO_SHAPES, Diagnosis, Outcome, per_run, severity_of
from ortview.findings.remedy import Remedy
from ortview.ort import providers

_FEWEST_STEPS = 8
_MOST = 0.8
_STRONG_CORRELATION = 0.8


def _grown_length(before: Tensor | None, after: Tensor | None) -> int | None:
    """The new size, if the only change is that one dimension grew by one."""
    if before is None or after is None or len(before.dims) != len(after.dims):
        return None
    changed = [(old, new) for old, new in zip(before.dims, after.dims, strict=True) if old != new]
    is_one_longer = len(changed) == 1 and changed[0][1] == changed[0][0] + 1
    # A batch that grows is no sequence.
    return changed[0][1] if is_one_longer and before.dims[0] == after.dims[0] else None


def _multiplies_every_token(scope: Scope, length: int) -> bool:
    """With a cache, a matrix product has one row however long the sequence is."""
    products = hotspots.by_node(scope).filter(pl.col("op").str.contains("MatMul|Gemm|Attention"))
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
