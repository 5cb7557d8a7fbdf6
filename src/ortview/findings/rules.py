"""Every rule, by its id."""

from collections.abc import Callable

from ortview.analysis.scope import Scope
from ortview.core.cache import cached
from ortview.findings import device, fallback, operators, pool, runs, trust
from ortview.findings.finding import Diagnosis, Finding, Outcome

RULES: dict[str, Callable[[Scope], Outcome]] = {
    "failed-runs": trust.failed_runs,
    "provider-not-loaded": fallback.provider_not_loaded,
    "all-cpu": fallback.all_cpu,
    "cpu-fallback": fallback.cpu_fallback,
    "fragmented": fallback.fragmented,
    "launch-time": device.launch_time,
    "outside-nodes": device.outside_nodes,
    "launch-bound": device.launch_bound,
    "warm-up": runs.warm_up,
    "new-shape": runs.new_shape,
    "stalls": trust.stalls,
    "noisy": trust.noisy,
    "profiler-overhead": trust.profiler_overhead,
    "slow-startup": runs.slow_startup,
    "arena-growth": runs.arena_growth,
    "oversubscribed": pool.oversubscribed,
    "serial-nodes": pool.serial_nodes,
    "parallel-mode": pool.parallel_mode,
    "quant-overhead": operators.quant_overhead,
    "fp16-casts": operators.fp16_casts,
    "layout-overhead": operators.layout_overhead,
}


# These explain, or void, everything else, whatever that costs.
_FIRST = ("failed-runs", "provider-not-loaded")


def _rank(item: tuple[str, Diagnosis]) -> tuple[bool, bool, float]:
    rule_id, diagnosis = item
    return rule_id not in _FIRST, diagnosis.severity != "warning", -(diagnosis.cost_us or 0)


@cached
def outcomes(scope: Scope) -> dict[str, Outcome]:
    return {rule_id: rule(scope) for rule_id, rule in RULES.items()}


def diagnoses(scope: Scope) -> dict[str, Diagnosis]:
    """By id: warnings, then notes, each by cost."""
    found = [(key, one) for key, one in outcomes(scope).items() if isinstance(one, Diagnosis)]
    return dict(sorted(found, key=_rank))


def findings(scope: Scope) -> list[Finding]:
    return [diagnosis.finding(rule_id) for rule_id, diagnosis in diagnoses(scope).items()]
