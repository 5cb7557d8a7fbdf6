"""The result of `ortview check`, and of a comparison's checks."""

from dataclasses import replace

from ortview.analysis.comparison.gates import exit_status
from ortview.analysis.findings.gates import Gate
from ortview.analysis.profile import placement
from ortview.render.blocks import Block, Heading, Phrases, Span, Table, Text, muted
from ortview.views.profile import columns

_MOST_NODES = 20


def _line(gate: Gate) -> Text:
    mark = Span("pass  ", "good") if gate.passed else Span("FAIL  ", "bad")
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


def with_outcome(header: list[Block], results: list[Gate]) -> list[Block]:
    """Put the outcome of a comparison's checks, and its first reason, at the start of a header."""
    if not results or not isinstance(header[0], Phrases):
        return header
    lead = {
        0: Span("Passed the checks.", "good"),
        1: Span("Failed the checks.", "bad"),
        3: Span("The checks could not be decided.", "warning"),
    }[exit_status(results)]
    reasons = [_line(gate) for gate in results if not gate.passed]
    verdict = replace(header[0], items=[[lead], *header[0].items])
    return [verdict, *header[1:3], *(reasons[:1] or header[3:])]


def outcome(results: list[Gate]) -> list[Block]:
    return [Heading("Checks"), *map(_line, results)] if results else []


def view(headline: Block, results: list[Gate]) -> list[Block]:
    blocks = [headline]
    for gate in results:
        blocks += [_line(gate), *_evidence(gate)]
    return blocks
