"""The result of `ortview check`, and of a comparison's checks."""

from ortview.analysis.comparison.gates import exit_status
from ortview.analysis.findings.gates import Gate
from ortview.analysis.profile import placement
from ortview.render.blocks import Block, Span, Table, Text, muted
from ortview.views.profile import columns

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


def outcome(results: list[Gate]) -> list[Block]:
    """Say whether B passed the gates of a comparison, and then why not."""
    if not results:
        return []
    lead = {
        0: Span("B passed the checks", "good"),
        1: Span("B failed the checks", "warning"),
        3: Span("The checks could not be decided", "warning"),
    }[exit_status(results)]
    unpassed = [gate for gate in results if not gate.passed]
    return [Text([lead]), *map(_line, unpassed or results)]


def view(headline: Block, results: list[Gate]) -> list[Block]:
    blocks = [headline]
    for gate in results:
        blocks += [_line(gate), *_evidence(gate)]
    return blocks
