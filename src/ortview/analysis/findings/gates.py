"""The conditions of `ortview check`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.findings.finding import (
    NO_NODES,
    Diagnosis,
    NotEvaluated,
    Rule,
    RuleKind,
    op_names,
)
from ortview.analysis.findings.rules import RULES, diagnoses, outcomes
from ortview.analysis.profile import placement
from ortview.analysis.profile.budget import providers_seen
from ortview.analysis.profile.failures import has_failures
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.ort import providers
from ortview.core.trace import Array


class Limits(NamedTuple):
    """What `check` and `compare` were asked to enforce."""

    providers: Sequence[str] = ()
    max_latency_us: float | None = None
    fail_on: Sequence[str] = ()
    fail_above: float | None = None
    fail_unclear: bool = False
    max_error: float | None = None
    max_p95_us: float | None = None
    max_p99_us: float | None = None


class Gate(NamedTuple):
    name: str
    passed: bool
    message: str
    nodes: pl.DataFrame | None = None
    was_evaluated: bool = True  # a gate that was not does not pass
    session: str | None = None  # in an application
    scope: Scope | None = None  # that `nodes` are from


def require_known_findings(ids: Sequence[str], rules: Sequence[Rule] = RULES) -> None:
    known = dict.fromkeys(rule.id for rule in rules)
    if unknown := [name for name in ids if name not in known]:
        raise OrtviewError(f"{unknown[0]!r} is not a finding. Use one of: {', '.join(known)}.")


def _provider_gate(scope: Scope, allowed: list[str]) -> Gate:
    seen = providers_seen(scope)
    for name in allowed:
        if not providers.could_be_one(name) and providers.key(name) not in map(providers.key, seen):
            has = units.listing([providers.short(other) for other in seen], 9) or "none"
            raise OrtviewError(f"{name!r} is not a provider. This profile has {has}.")
    used = [name for name in seen if providers.key(name) in map(providers.key, allowed)]
    wanted = " or ".join(dict.fromkeys(providers.short(providers.full(name)) for name in allowed))
    nodes = placement.work_elsewhere(scope, allowed)
    if len(nodes):
        where = units.listing([providers.short(name) for name in nodes["provider"].unique().sort()])
        message = (
            f"{units.count(len(nodes), 'node')} ({op_names(nodes)}) ran on {where}, not {wanted}"
        )
        return Gate("provider", False, message, nodes, scope=scope)
    if not used:
        return Gate("provider", False, f"No node ran on {wanted}")
    return Gate("provider", True, f"All real work ran on {wanted}")


def _finding_gate(scope: Scope, finding_id: str) -> Gate:
    """Fail on a finding, even where another one explains it or has taken its place."""
    rule = next(rule for rule in RULES if rule.id == finding_id)
    for key, found in diagnoses(scope).items():
        if key == rule.id or (found.is_warning and key in rule.worse_forms):
            return Gate(rule.id, False, found.title)
    outcome = outcomes(scope)[rule.id]
    if isinstance(outcome, Diagnosis) and rule.kind is not RuleKind.NEXT_STEP:
        return Gate(rule.id, False, outcome.title)
    if outcome is None and not len(scope.calls) and rule.needs_nodes:
        outcome = NO_NODES
    if isinstance(outcome, NotEvaluated):
        return Gate(rule.id, False, f"Not evaluated: {outcome.reason}", was_evaluated=False)
    return Gate(rule.id, True, "Not found")


def _time_gate(name: str, measure: str, time_us: float, limit_us: float) -> Gate:
    passed = time_us <= limit_us
    relation = "within" if passed else "over"
    message = f"{measure}, {units.duration(time_us)}, is {relation} {units.duration(limit_us)}"
    return Gate(name, passed, message)


def _tail_gate(percentile: int, time_us: float, runs: int, limit_us: float) -> Gate:
    """Check a percentile, if there are enough runs for one to be expected beyond it."""
    name, fewest = f"max-p{percentile}", 100 // (100 - percentile)
    if runs < fewest:
        message = f"Not evaluated: p{percentile} needs at least {fewest} runs, and there are {runs}"
        return Gate(name, False, message, was_evaluated=False)
    return _time_gate(name, f"The p{percentile} of {runs:,} runs", time_us, limit_us)


def latency_gates(dur_us: Array, limits: Limits, unprofiled_us: float | None = None) -> list[Gate]:
    """Check the median and the tail of these run times."""
    gates = []
    if limits.max_latency_us is not None:
        measure = "The median without the profiler" if unprofiled_us else "The median"
        median_us = unprofiled_us or float(np.median(dur_us))
        gates.append(_time_gate("max-latency", measure, median_us, limits.max_latency_us))
    for percentile, limit_us in ((95, limits.max_p95_us), (99, limits.max_p99_us)):
        if limit_us is not None:
            time_us = float(np.percentile(dur_us, percentile))
            gates.append(_tail_gate(percentile, time_us, len(dur_us), limit_us))
    return gates


def node_gates(scope: Scope, limits: Limits) -> list[Gate]:
    """Check the providers and the findings. Failed runs always count."""
    gates = [_provider_gate(scope, list(limits.providers))] if limits.providers else []
    fail_on = ["failed-runs", *limits.fail_on] if has_failures(scope) else limits.fail_on
    return gates + [_finding_gate(scope, rule_id) for rule_id in dict.fromkeys(fail_on)]


def no_limit(runs: int) -> Gate:
    return Gate("runs", True, f"The profile has {units.count(runs, 'run')}. No limit was given")


def check(scope: Scope, limits: Limits) -> list[Gate]:
    require_known_findings(limits.fail_on)
    if not scope.runs["complete"].any():
        return [Gate("runs", False, "The profile has no complete run to check")]
    # The unprofiled runs stand for the usual selection, and not for another.
    metadata, is_usual = (
        scope.trace.metadata,
        np.array_equal(scope.selected, scope.select(None).selected),
    )
    unprofiled_us = metadata.unprofiled_median_us if metadata and is_usual else None
    gates = latency_gates(scope.runs["dur_us"].to_numpy(), limits, unprofiled_us)
    return node_gates(scope, limits) + gates or [no_limit(len(scope.runs))]
