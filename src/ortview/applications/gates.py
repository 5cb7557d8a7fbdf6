"""`check` and `compare` on applications: every session must pass."""

import math

from ortview.applications import findings
from ortview.applications.application import App, Session
from ortview.applications.changes import wall_conclusion
from ortview.applications.pairing import AppPair
from ortview.comparison.gates import comparison_gates
from ortview.core import units
from ortview.core.statistics import Verdict
from ortview.findings import gates
from ortview.findings.gates import Gate, Limits


def _of_session(session: Session, limits: Limits) -> list[Gate]:
    if session.scope is None:
        return [Gate("runs", False, "Not evaluated: it has no profile", was_evaluated=False)]
    return gates.check(session.scope, limits)


def check(app: App, limits: Limits) -> list[Gate]:
    """A session that never ran has nothing to check."""
    fail_on = limits.fail_on
    gates.require_known_findings(fail_on, findings.RULES)
    ran = [session for session in app.sessions if len(session.runs)]
    if not ran:
        return [Gate("runs", False, "No session ran")]
    results = []
    for rule_id in (one for one in dict.fromkeys(fail_on) if one in findings.RULES):
        found = findings.diagnoses(app).get(rule_id)
        results.append(Gate(rule_id, found is None, found.title if found else "Not found"))
    own = [rule_id for rule_id in fail_on if rule_id not in findings.RULES]
    for session in ran:
        results += [
            gate._replace(session=session.name)
            for gate in _of_session(session, limits._replace(fail_on=own))
        ]
    return results


def _wall_time(pairs: AppPair, limits: Limits) -> list[Gate]:
    concluded = wall_conclusion(pairs)
    if limits.fail_above is None and not limits.fail_unclear:
        return []
    if concluded.has_failed:
        return [Gate("fail-above", False, "a program failed, so the gate fails.")]
    if concluded.verdict is Verdict.UNCLEAR:
        outcome = "fails" if limits.fail_unclear else "passes"
        message = f"the change in wall time is unclear, so the gate {outcome}."
        return [Gate("fail-unclear", not limits.fail_unclear, message)]
    limit = math.inf if limits.fail_above is None else limits.fail_above
    if concluded.verdict is Verdict.SLOWER and concluded.ratio > 1 + limit:
        longer = f"B's wall time is {units.share(concluded.ratio - 1)} longer"
        return [
            Gate(
                "fail-above",
                False,
                f"{longer}, which is above {units.share(limit)}, so the gate fails.",
            )
        ]
    return []


def compare(pairs: AppPair, limits: Limits) -> list[Gate]:
    results = _wall_time(pairs, limits)
    for name, _, _, pair in pairs.sessions:
        if pair:
            own = comparison_gates(pair, limits)
            results += [gate._replace(message=f"{name}: {gate.message}") for gate in own]
        elif limits.fail_unclear or limits.fail_above is not None:
            outcome = "fails" if limits.fail_unclear else "passes"
            message = f"{name}: a side has no profile of it, so the gate {outcome}."
            results.append(Gate("fail-unclear", not limits.fail_unclear, message))
    return results
