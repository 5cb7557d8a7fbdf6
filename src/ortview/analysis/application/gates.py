"""`check` and `compare` on applications: every session must pass."""

import numpy as np

from ortview.analysis.application import findings
from ortview.analysis.application.application import App, Session
from ortview.analysis.application.changes import AppPair, SessionPair, wall_conclusion
from ortview.analysis.comparison.caveats import MACHINE_LIMIT
from ortview.analysis.comparison.gates import (
    clarity_gate,
    comparison_gates,
    speed_gate,
    tail_gates,
    undecided,
)
from ortview.analysis.comparison.pair import FEWEST_RUNS
from ortview.analysis.comparison.verdict import conclusion, is_beyond_the_machine, own_tail_change
from ortview.analysis.findings import gates
from ortview.analysis.findings.gates import Gate, Limits
from ortview.analysis.findings.rules import RULES
from ortview.core import statistics, units
from ortview.core.statistics import Verdict


def _of_session(session: Session, limits: Limits) -> list[Gate]:
    results = gates.latency_gates(session.steady_us, limits)
    if session.scope and len(session.scope.selected):
        results += gates.node_gates(session.scope, limits)
    elif limits.providers or limits.fail_on:
        results.append(undecided("runs", "Not evaluated: it has no profile"))
    if session.failed_runs and all(gate.name != "failed-runs" for gate in results):
        failed = units.count(session.failed_runs, "run")
        results.append(Gate("failed-runs", False, f"{failed} raised an error"))
    return results or [gates.no_limit(session.run_count)]


def check(app: App, limits: Limits) -> list[Gate]:
    """Apply the limits to every session that ran."""
    fail_on, own_ids = limits.fail_on, {rule.id for rule in findings.RULES}
    gates.require_known_findings(fail_on, [*RULES, *findings.RULES])
    ran = [session for session in app.sessions if len(session.runs)]
    results = [] if ran else [Gate("runs", False, "No session ran")]
    if app.has_crashed:
        results.append(
            Gate("exit-status", False, f"The program ended with status {app.exit_status}")
        )
    for notice in app.warnings:
        if notice.id in ("no-manifest", "unfinished", "lost-runs"):
            results.append(undecided("exit-status", f"Not evaluated: {notice.message}"))
    for rule_id in (one for one in dict.fromkeys(fail_on) if one in own_ids):
        found = findings.diagnoses(app).get(rule_id)
        results.append(Gate(rule_id, found is None, found.title if found else "Not found"))
    own = limits._replace(fail_on=[one for one in fail_on if one not in own_ids])
    for session in ran:
        results += [gate._replace(session=session.name) for gate in _of_session(session, own)]
    return results


def _wall_time(pairs: AppPair, limits: Limits) -> list[Gate]:
    concluded = wall_conclusion(pairs)
    if concluded.has_failed:
        return [Gate("fail-above", False, concluded.caveats[0].message.rstrip("."))]
    if pairs.are_services:  # then its wall time was not its own doing
        return []
    results = [clarity_gate(concluded.verdict)] if limits.fail_unclear else []
    if limits.fail_above is not None:
        doubt = None if concluded.verdict is Verdict.SLOWER else "each program ran only once"
        results.append(speed_gate(concluded.ratio, limits.fail_above, doubt, "B's wall time"))
    return results


def _by_timed_runs(a: Session, b: Session, limit: float) -> list[Gate]:
    """Judge a session by all of its runs, where its profile has only some of them or none."""
    a_us, b_us = a.steady_us, b.steady_us
    ratio = max(float(np.median(b_us)), 1) / max(float(np.median(a_us)), 1)
    is_certain = ratio > MACHINE_LIMIT and min(len(a_us), len(b_us)) >= FEWEST_RUNS
    tail = own_tail_change(statistics.tail_change(a_us, b_us), ratio)
    return [
        speed_gate(ratio, limit, None if is_certain else "the machine could have caused that"),
        *tail_gates(tail, limit, bool(tail and is_beyond_the_machine(tail))),
    ]


def _of_pair(paired: SessionPair, limits: Limits) -> list[Gate]:
    _, a, b, pair = paired
    if a is None or b is None or not len(a.runs) or not len(b.runs):
        return []  # the wall time accounts for it
    has_every_run = all(one.trace and len(one.trace.runs) >= one.run_count for one in (a, b))
    if pair and has_every_run:
        return comparison_gates(pair, limits)
    results = [] if limits.fail_above is None else _by_timed_runs(a, b, limits.fail_above)
    if limits.fail_unclear:
        results.append(clarity_gate(conclusion(pair).verdict if pair else Verdict.UNCLEAR))
    return results


def compare(pairs: AppPair, limits: Limits) -> list[Gate]:
    if limits.fail_above is None and not limits.fail_unclear:
        return []
    results = _wall_time(pairs, limits)
    for paired in pairs.sessions:
        results += [gate._replace(session=paired.name) for gate in _of_pair(paired, limits)]
    return results or [undecided("fail-above", "No session ran in both recordings")]
