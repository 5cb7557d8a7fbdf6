"""Every rule, by its id."""

from collections.abc import Callable

from ortview.analysis.findings import (
    device,
    fallback,
    generating,
    graph,
    next_steps,
    pool,
    precision,
    runs,
    slow_runs,
    trust,
)
from ortview.analysis.findings.finding import Diagnosis, Finding, Outcome
from ortview.analysis.profile.budget import share_of_run
from ortview.analysis.profile.layers import collapse_partitions, expand_partitions
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached

# The only ones that apply to a vendor's file alone.
_OF_LAYERS = {
    "layer-copies": graph.layer_copies,
    "fp32-layers": graph.fp32_layers,
    "reference-kernels": graph.reference_kernels,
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
    "overlapping-runs": slow_runs.overlapping_runs,
    "slow-after-idle": slow_runs.slow_after_idle,
    "stalls": trust.stalls,
    "noisy": trust.noisy,
    "profiler-overhead": trust.profiler_overhead,
    "slow-startup": runs.slow_startup,
    "arena-growth": generating.arena_growth,
    "oversubscribed": pool.oversubscribed,
    "pool-contention": pool.pool_contention,
    "serial-nodes": pool.serial_nodes,
    "parallel-mode": pool.parallel_mode,
    "quant-overhead": precision.quant_overhead,
    "fp16-casts": precision.fp16_casts,
    "layout-overhead": precision.layout_overhead,
    "int4-accuracy-level": precision.int4_accuracy_level,
    "signed-activations": precision.signed_activations,
    "qdq-not-fused": precision.qdq_not_fused,
    "weights-dequantized": precision.weights_dequantized,
    "costly-op": next_steps.costly_op,
    "no-kv-cache": generating.no_kv_cache,
    "cache-round-trip": generating.cache_round_trip,
    "tail-latency": slow_runs.tail_latency,
    "unfused": graph.unfused,
    "denormals": graph.denormals,
    **_OF_LAYERS,
    "opaque-partition": graph.opaque_partition,
    "memory-bound": next_steps.memory_bound,
    "worth-trying": next_steps.worth_trying,
}
NEXT_STEP, WAY_INSIDE = "worth-trying", "opaque-partition"
QUANTISED = ("int4-accuracy-level", "signed-activations", "qdq-not-fused", "weights-dequantized")
# A finding is not shown where one of these accounts for the same microseconds.
_EXPLAINED_BY = {
    "copy-wait": ("cpu-fallback", "fragmented"),
    "outside-nodes": ("slow-after-idle", "cache-round-trip"),
    "stalls": (
        "overlapping-runs",
        "slow-after-idle",
        "pool-contention",
        "oversubscribed",
        "new-shape",
    ),
    "tail-latency": ("overlapping-runs", "slow-after-idle", "pool-contention", "new-shape"),
    "noisy": ("slow-after-idle", "pool-contention"),
    "profiler-overhead": ("parallel-mode", "overlapping-runs", "costly-op"),
    "serial-nodes": ("denormals", "unfused", "costly-op", "no-kv-cache", *QUANTISED),
    "layout-overhead": ("unfused",),
    "quant-overhead": ("qdq-not-fused",),
    "weights-dequantized": ("qdq-not-fused", "cpu-fallback"),
    "memory-bound": ("int4-accuracy-level",),
    "launch-bound": ("costly-op",),
}
# An outlier in one layer hardly shows in its whole partition.
_SEE_INSIDE = ("stalls", "noisy")
# These explain everything else, or make it meaningless, whatever it costs.
FIRST = ("failed-runs", "provider-not-loaded")
# These describe the measurement, or the threads, and not a cause in the model or the session.
_ABOUT_MEASURING = ("stalls", "noisy", "profiler-overhead", "tail-latency", "serial-nodes")
_LARGE_SHARE, _SMALL_SHARE = 0.5, 0.1


def is_main_cause(scope: Scope, rule_id: str, diagnosis: Diagnosis) -> bool:
    """Whether it accounts for most of every run. Then even a note comes before small warnings."""
    if rule_id in _ABOUT_MEASURING or diagnosis.once_us:
        return False
    return share_of_run(scope, diagnosis.cost_us or 0) >= _LARGE_SHARE


def _rank(scope: Scope, rule_id: str, diagnosis: Diagnosis) -> tuple[int, float]:
    cost_us, is_warning = diagnosis.cost_us or 0, diagnosis.severity == "warning"
    is_small = diagnosis.cost_us is not None and share_of_run(scope, cost_us) < _SMALL_SHARE
    tiers = (
        rule_id in FIRST,
        is_warning and not is_small and rule_id != "noisy",
        is_main_cause(scope, rule_id, diagnosis),
        is_warning and rule_id != "noisy",
        is_warning,
        not diagnosis.once_us,
        True,
    )
    return tiers.index(True), -cost_us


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
    """By id, the most important first."""
    stated = {key: value for key, value in outcomes(scope).items() if isinstance(value, Diagnosis)}
    explained = {key for key, causes in _EXPLAINED_BY.items() if stated.keys() & causes}
    stated = {key: value for key, value in stated.items() if key not in explained}
    # Generic advice is only for when no specific cause is known.
    if any(value.severity == "warning" or key in QUANTISED for key, value in stated.items()):
        stated.pop(NEXT_STEP, None)
    return dict(sorted(stated.items(), key=lambda item: _rank(scope, *item)))


def findings(scope: Scope) -> list[Finding]:
    return [diagnosis.finding(rule_id) for rule_id, diagnosis in diagnoses(scope).items()]
