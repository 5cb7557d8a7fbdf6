"""The result of `ortview check`."""

from ortview.analysis import placement
from ortview.analysis.scope import Scope
from ortview.applications.application import App
from ortview.findings.gates import Gate
from ortview.views import application, columns, header
from ortview.views.blocks import Block, Span, Table, Text, muted

_MOST_NODES = 20


def _line(gate: Gate) -> Text:
    mark = Span("pass  ", "good") if gate.passed else Span("FAIL  ", "warning")
    if not gate.was_evaluated:
        mark = Span("????  ", "warning")
    subject = f"{gate.session}, {gate.name}" if gate.session else gate.name
    return Text([mark, Span(f"{subject}: ", "muted"), Span(gate.message)], hang=6)


def _evidence(scope: Scope, gate: Gate) -> list[Block]:
    if gate.nodes is None:
        return []
    shown = [columns.NODE, columns.OP_FIRST, columns.PROVIDER, *columns.times(scope)]
    on_cpu = gate.nodes.filter(placement.ON_CPU)["name"]
    reasons = filter(None, (placement.cpu_reason(scope, name) for name in on_cpu))
    whys = dict.fromkeys(reason.detail for reason in reasons)
    return [Table(shown, gate.nodes).head(_MOST_NODES), *(muted(f"Why: {why}") for why in whys)]


def view(scope: Scope, results: list[Gate]) -> list[Block]:
    blocks: list[Block] = [header.headline(scope)]
    for gate in results:
        blocks += [_line(gate), *_evidence(scope, gate)]
    return blocks


def of_application(app: App, results: list[Gate]) -> list[Block]:
    blocks: list[Block] = [application.headline(app)]
    for gate in results:
        blocks.append(_line(gate))
        if gate.session and (scope := app.session(gate.session).scope):
            blocks += _evidence(scope, gate)
    return blocks
