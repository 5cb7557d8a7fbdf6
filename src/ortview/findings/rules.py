"""Every rule, by its id."""

from collections.abc import Callable

from ortview.analysis.inside import collapse_partitions, expand_partitions
from ortview.analysis.scope import Scope
from ortview.core.cache import cached
from ortview.findings import (
    device,
    fallback,
    graph,
    layers,
    next_steps,
    operators,
    pool,
    runs,
    spacing,
    trust,
)
from ortview.findings.finding import Diagnosis, Finding, Outcome

# The only ones that apply to a vendor's file alone.
_OF_LAYERS = {
    "layer-copies": layers.layer_copies,
    "fp32-layers": layers.fp32_layers,
    "reference-kernels": layers.reference_kernels,
}
RULES: dict[str, Callable[[Scope], Outcome]] = {
    "failed-runs": trust.failed_runs,
    "provider-not-loaded": fallback.provider_not_loaded,
    "all-cpu": fallback.all_cpu,
    "cpu-fallback": fallback.cpu_fallback,
    "fragmented": fallback.fragmented,
    "launch-time": device.launch_time,
    "copy-wait": device.copy_wait,
    "outside-nodes": device.outside_nodes,
    "launch-bound": device.launch_bound,
    "warm-up": runs.warm_up,
    "new-shape": runs.new_shape,
    "overlapping-runs": spacing.overlapping_runs,
    "slow-after-idle": spacing.slow_after_idle,
    "stalls": trust.stalls,
    "noisy": trust.noisy,
    "profiler-overhead": trust.profiler_overhead,
    "slow-startup": runs.slow_startup,
    "arena-growth": runs.arena_growth,
    "oversubscribed": pool.oversubscribed,
    "pool-contention": pool.pool_contention,
    "serial-nodes": pool.serial_nodes,
    "parallel-mode": pool.parallel_mode,
    "quant-overhead": operators.quant_overhead,
    "fp16-casts": operators.fp16_casts,
    "layout-overhead": operators.layout_overhead,
    "unfused": graph.unfused,
    "denormals": graph.denormals,
    **_OF_LAYERS,
    "opaque-partition": layers.opaque_partition,
    "memory-bound": next_steps.memory_bound,
    "worth-trying": next_steps.worth_trying,
}
NEXT_STEP, WAY_INSIDE = "worth-trying", "opaque-partition"
# A finding goes unsaid where one of these accounts for the same microseconds.
_EXPLAINED_BY = {
    "copy-wait": ("cpu-fallback", "fragmented"),
    "outside-nodes": ("slow-after-idle",),
    "stalls": ("overlapping-runs", "slow-after-idle", "pool-contention", "oversubscribed"),
    "noisy": ("slow-after-idle", "pool-contention"),
    "profiler-overhead": ("parallel-mode", "overlapping-runs"),
    "serial-nodes": ("denormals", "unfused"),
    "layout-overhead": ("unfused",),
}


# A stall in one layer hardly shows in its whole partition.
_SEE_INSIDE = ("stalls", "noisy")
# These explain, or void, everything else, whatever that costs.
_FIRST = ("failed-runs", "provider-not-loaded")


def _rank(item: tuple[str, Diagnosis]) -> tuple[bool, bool, float]:
    rule_id, diagnosis = item
    return rule_id not in _FIRST, diagnosis.severity != "warning", -(diagnosis.cost_us or 0)


@cached
def outcomes(scope: Scope) -> dict[str, Outcome]:
    if scope.trace.is_layer_file:
        return dict.fromkeys(RULES) | {
            key: rule(collapse_partitions(scope)) for key, rule in _OF_LAYERS.items()
        }
    return {
        rule_id: rule(
            expand_partitions(scope) if rule_id in _SEE_INSIDE else collapse_partitions(scope)
        )
        for rule_id, rule in RULES.items()
    }


@cached
def diagnoses(scope: Scope) -> dict[str, Diagnosis]:
    """By id: warnings, then notes, each by cost."""
    found = {key: one for key, one in outcomes(scope).items() if isinstance(one, Diagnosis)}
    unsaid = {key for key, causes in _EXPLAINED_BY.items() if found.keys() & causes}
    if any(one.severity == "warning" for key, one in found.items() if key not in unsaid):
        unsaid.add(NEXT_STEP)  # the warning's remedy is that
    return dict(sorted((item for item in found.items() if item[0] not in unsaid), key=_rank))


def findings(scope: Scope) -> list[Finding]:
    return [diagnosis.finding(rule_id) for rule_id, diagnosis in diagnoses(scope).items()]
