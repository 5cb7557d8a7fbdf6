"""The result of `ortview check`."""

from ortview.analysis import placement
from ortview.analysis.scope import Scope
from ortview.findings.gates import Gate
from ortview.views import columns, header
from ortview.views.blocks import Block, Span, Table, Text, muted

_MOST_NODES = 20


def view(scope: Scope, results: list[Gate]) -> list[Block]:
    blocks: list[Block] = [header.headline(scope)]
    for gate in results:
        mark = Span("pass  ", "good") if gate.passed else Span("FAIL  ", "warning")
        if not gate.was_evaluated:
            mark = Span("????  ", "warning")
        blocks.append(Text([mark, Span(f"{gate.name}: ", "muted"), Span(gate.message)], hang=6))
        if gate.nodes is not None:
            shown = [columns.NODE, columns.OP_FIRST, columns.PROVIDER, *columns.times(scope)]
            blocks.append(Table(shown, gate.nodes).head(_MOST_NODES))
            reasons = [
                placement.cpu_reason(scope, name)
                for name in gate.nodes.filter(placement.ON_CPU)["name"]
            ]
            blocks += [
                muted(f"Why: {why}") for why in dict.fromkeys(r.detail for r in reasons if r)
            ]
    return blocks
