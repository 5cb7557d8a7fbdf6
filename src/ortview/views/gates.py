"""The result of `ortview check`, and of a comparison's checks."""

from ortview.analysis import placement
from ortview.core import units
from ortview.findings.gates import Gate, Limits
from ortview.views import columns
from ortview.views.blocks import Block, Span, Table, Text, muted

_MOST_NODES = 20


def _line(gate: Gate) -> Text:
    mark = Span("pass  ", "good") if gate.passed else Span("FAIL  ", "warning")
    if not gate.was_evaluated:
        mark = Span("????  ", "warning")
    subject = f"{gate.session}, {gate.name}" if gate.session else gate.name
    return Text([mark, Span(f"{subject}: ", "muted"), Span(gate.message)], hang=6)


def _evidence(gate: Gate) -> list[Block]:
    scope = gate.scope
    if gate.nodes is None or scope is None:
        return []
    shown = [columns.NODE, columns.OP_FIRST, columns.PROVIDER, *columns.times(scope)]
    on_cpu = gate.nodes.filter(placement.ON_CPU)["name"]
    reasons = filter(None, (placement.cpu_reason(scope, name) for name in on_cpu))
    whys = dict.fromkeys(reason.detail for reason in reasons)
    return [Table(shown, gate.nodes).head(_MOST_NODES), *(muted(f"Why: {why}") for why in whys)]


def outcome(limits: Limits, results: list[Gate]) -> list[Block]:
    """Of a comparison, whose gates speak only if they have something to say."""
    asked = []
    if limits.fail_above is not None:
        asked.append(f"at most {limits.fail_above * 100:g}% slower")
    if limits.max_error is not None:
        asked.append(f"an output error of at most {limits.max_error * 100:g}%")
    if limits.fail_unclear:
        asked.append("a clear verdict")
    if not asked:
        return []
    lead = Span("B passed the checks", "good")
    if not all(gate.passed for gate in results):
        lead = Span("B failed the checks", "warning")
    return [Text([lead, Span(f". Required: {units.listing(asked)}.")]), *map(_line, results)]


def view(headline: Block, results: list[Gate]) -> list[Block]:
    blocks = [headline]
    for gate in results:
        blocks += [_line(gate), *_evidence(gate)]
    return blocks
