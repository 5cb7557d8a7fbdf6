"""`check` and `compare` on applications: every session must pass."""

from ortview.applications import findings
from ortview.applications.application import App, Session
from ortview.applications.pairing import AppPair
from ortview.comparison.gates import GateResult, gate_results
from ortview.findings import gates
from ortview.findings.gates import Gate


def _of_session(
    session: Session, allowed: list[str], max_latency_us: float | None, fail_on: list[str]
) -> list[Gate]:
    if session.scope is None:
        return [Gate("runs", False, "Not evaluated: it has no profile", was_evaluated=False)]
    return gates.check(session.scope, allowed, max_latency_us, fail_on)


def check(
    app: App, allowed: list[str], max_latency_us: float | None, fail_on: list[str]
) -> list[Gate]:
    """A session that never ran has nothing to check."""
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
            for gate in _of_session(session, allowed, max_latency_us, own)
        ]
    return results


def compare(pairs: AppPair, fail_above: float | None, fail_unclear: bool) -> list[GateResult]:
    results = []
    for name, _, _, pair in pairs.sessions:
        if pair:
            own = gate_results(pair, fail_above, fail_unclear, None)
            results += [GateResult(one.has_failed, f"{name}: {one.message}") for one in own]
        elif fail_unclear or fail_above is not None:
            outcome = "fails" if fail_unclear else "passes"
            message = f"{name}: a side has no profile of it, so the gate {outcome}."
            results.append(GateResult(fail_unclear, message))
    return results
