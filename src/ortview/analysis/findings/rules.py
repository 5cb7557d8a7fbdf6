"""Every rule about a profile, and the order in which their findings are shown."""

from dataclasses import replace
from enum import IntEnum, auto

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
from ortview.analysis.findings.finding import (
    Diagnosis,
    Finding,
    Outcome,
    Rule,
    RuleKind,
    evaluate,
    unexplained,
)
from ortview.analysis.profile.budget import share_of_run
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached

_LARGE_SHARE, _SMALL_SHARE = 0.5, 0.1
_QUANTISED = ("int4-accuracy-level", "signed-activations", "qdq-not-fused", "weights-dequantized")
_SLOW_RUNS = ("slow-after-idle", "pool-contention", "new-shape")

RULES = [
    Rule("failed-runs", trust.failed_runs, RuleKind.FAILURE),
    Rule("provider-not-loaded", fallback.provider_not_loaded, RuleKind.FAILURE, needs_nodes=False),
    Rule(
        "all-cpu", fallback.all_cpu, worse_forms=("provider-not-loaded",), answers_a_question=True
    ),
    Rule(
        "cpu-fallback",
        fallback.cpu_fallback,
        worse_forms=("provider-not-loaded", "all-cpu", "fragmented"),
    ),
    Rule("fragmented", fallback.fragmented),
    Rule("launch-time", device.launch_time),
    Rule("copy-wait", device.copy_wait, explained_by=("cpu-fallback", "fragmented")),
    Rule(
        "outside-nodes", device.outside_nodes, explained_by=("slow-after-idle", "cache-round-trip")
    ),
    Rule("long-gaps", device.long_gaps),
    Rule("launch-bound", device.launch_bound, explained_by=("costly-op",)),
    Rule("warm-up", runs.warm_up, needs_nodes=False, depends_on_the_moment=True),
    Rule("new-shape", runs.new_shape, needs_every_run=True),
    Rule("overlapping-runs", slow_runs.overlapping_runs, needs_every_run=True),
    Rule(
        "slow-after-idle",
        slow_runs.slow_after_idle,
        needs_every_run=True,
        depends_on_the_moment=True,
    ),
    Rule(
        "stalls",
        trust.outliers,
        RuleKind.DISTURBANCE,
        (*_SLOW_RUNS, "overlapping-runs", "oversubscribed", "idle-spinning"),
    ),
    Rule(
        "noisy",
        trust.noisy,
        RuleKind.DISTURBANCE,
        ("slow-after-idle", "pool-contention", "idle-spinning"),
    ),
    Rule(
        "profiler-overhead",
        trust.profiler_overhead,
        RuleKind.SYMPTOM,
        ("parallel-mode", "overlapping-runs", "costly-op"),
    ),
    Rule("slow-startup", runs.slow_startup, needs_nodes=False),
    Rule("arena-growth", generating.arena_growth, RuleKind.SYMPTOM, is_notable=True),
    Rule("oversubscribed", pool.oversubscribed),
    Rule("pool-contention", pool.pool_contention),
    Rule(
        "serial-nodes",
        pool.serial_nodes,
        RuleKind.SYMPTOM,
        ("denormals", "unfused", "costly-op", "no-kv-cache", *_QUANTISED),
    ),
    Rule("parallel-mode", pool.parallel_mode),
    Rule("quant-overhead", precision.quant_overhead, explained_by=("qdq-not-fused",)),
    Rule("fp16-casts", precision.fp16_casts),
    Rule("layout-overhead", precision.layout_overhead, explained_by=("unfused",)),
    Rule("int4-accuracy-level", precision.int4_accuracy_level, is_notable=True),
    Rule("signed-activations", precision.signed_activations, is_notable=True),
    Rule("qdq-not-fused", precision.qdq_not_fused, is_notable=True),
    Rule(
        "weights-dequantized",
        precision.weights_dequantized,
        explained_by=("qdq-not-fused", "cpu-fallback"),
        is_notable=True,
    ),
    Rule("costly-op", next_steps.costly_op),
    Rule("no-kv-cache", generating.no_kv_cache),
    Rule("cache-round-trip", generating.cache_round_trip),
    Rule(
        "tail-latency",
        slow_runs.tail_latency,
        RuleKind.SYMPTOM,
        _SLOW_RUNS,
        is_notable=True,
        needs_every_run=True,
        depends_on_the_moment=True,
    ),
    Rule("unfused", graph.unfused),
    Rule("denormals", graph.denormals),
    Rule("layer-copies", graph.layer_copies, is_about_layers=True),
    Rule("fp32-layers", graph.fp32_layers, is_about_layers=True),
    Rule("reference-kernels", graph.reference_kernels, is_about_layers=True),
    Rule("opaque-partition", graph.opaque_partition, answers_a_question=True),
    Rule("memory-bound", next_steps.memory_bound, explained_by=("int4-accuracy-level",)),
    Rule(
        "worth-trying",
        next_steps.worth_trying,
        RuleKind.NEXT_STEP,
        (*_QUANTISED, "pool-contention", "padding", "small-batches"),
    ),
]


class Priority(IntEnum):
    FAILURE = auto()
    LARGE_WARNING = auto()
    MAIN_CAUSE = auto()
    SMALL_WARNING = auto()
    DISTURBANCE = auto()
    NOTE = auto()
    ONCE_PER_SESSION = auto()


def priority(scope: Scope, diagnosis: Diagnosis) -> Priority:
    kind, share = diagnosis.rule.kind, share_of_run(scope, diagnosis.cost_us or 0)
    if kind is RuleKind.FAILURE:
        return Priority.FAILURE
    if diagnosis.is_warning and kind is RuleKind.DISTURBANCE:
        return Priority.DISTURBANCE
    if diagnosis.is_warning:
        is_small = diagnosis.cost_us is not None and share < _SMALL_SHARE
        return Priority.SMALL_WARNING if is_small else Priority.LARGE_WARNING
    if diagnosis.once_us:
        return Priority.ONCE_PER_SESSION
    return (
        Priority.MAIN_CAUSE if kind is RuleKind.CAUSE and share >= _LARGE_SHARE else Priority.NOTE
    )


@cached
def outcomes(scope: Scope) -> dict[str, Outcome]:
    applying = [rule for rule in RULES if rule.is_about_layers or not scope.trace.is_layer_file]
    first = scope.selected[scope.selected < (scope.trace.consecutive_runs or 1 << 62)]
    unsampled = replace(scope, selected=first) if 0 < len(first) < len(scope.selected) else scope
    found: dict[str, Outcome] = dict.fromkeys(rule.id for rule in RULES)
    for rule in applying:
        found |= evaluate([rule], unsampled if rule.needs_every_run else scope)
    return found


@cached
def diagnoses(scope: Scope) -> dict[str, Diagnosis]:
    """Give the findings by their ids, with the most important first."""
    stated = unexplained(outcomes(scope))
    if any(diagnosis.is_warning for diagnosis in stated):
        stated = [
            diagnosis for diagnosis in stated if diagnosis.rule.kind is not RuleKind.NEXT_STEP
        ]
    stated.sort(key=lambda diagnosis: (priority(scope, diagnosis), -(diagnosis.cost_us or 0)))
    return {diagnosis.rule.id: diagnosis for diagnosis in stated}


def findings(scope: Scope) -> list[Finding]:
    return [diagnosis.finding() for diagnosis in diagnoses(scope).values()]
