"""Every rule, by its id."""

from collections.abc import Callable

from ortview.analysis.scope import Scope
from ortview.core.cache import cached
from ortview.findings import device, fallback, operators, pool, runs
from ortview.findings.finding import Diagnosis, Finding

RULES: dict[str, Callable[[Scope], Diagnosis | None]] = {
    "provider-not-loaded": fallback.provider_not_loaded,
    "all-cpu": fallback.all_cpu,
    "cpu-fallback": fallback.cpu_fallback,
    "fragmented": fallback.fragmented,
    "launch-time": device.launch_time,
    "outside-nodes": device.outside_nodes,
    "launch-bound": device.launch_bound,
    "warm-up": runs.warm_up,
    "new-shape": runs.new_shape,
    "noisy": runs.noisy,
    "profiler-overhead": runs.profiler_overhead,
    "slow-startup": runs.slow_startup,
    "arena-growth": runs.arena_growth,
    "oversubscribed": pool.oversubscribed,
    "serial-nodes": pool.serial_nodes,
    "parallel-mode": pool.parallel_mode,
    "quant-overhead": operators.quant_overhead,
    "fp16-casts": operators.fp16_casts,
    "layout-overhead": operators.layout_overhead,
}


def _rank(item: tuple[str, Diagnosis]) -> tuple[bool, bool, float]:
    rule_id, said = item
    # A provider that never loaded explains everything else, whatever that costs.
    return rule_id != "provider-not-loaded", said.severity != "warning", -(said.cost_us or 0)


@cached
def diagnoses(scope: Scope) -> dict[str, Diagnosis]:
    """By id: warnings, then notes, each by cost."""
    found = [(rule_id, said) for rule_id, rule in RULES.items() if (said := rule(scope))]
    return dict(sorted(found, key=_rank))


def findings(scope: Scope) -> list[Finding]:
    return [said.finding(rule_id) for rule_id, said in diagnoses(scope).items()]
