"""Findings, each with its evidence and its remedy."""

from ortview.analysis import hotspots
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.findings.finding import Diagnosis, Finding
from ortview.findings.rules import diagnoses
from ortview.ort.labels import display_name
from ortview.views.blocks import Block, Code, Heading, Span, Target, Text, muted, prose

_EVIDENCE_NODES = 4


def title(finding: Finding, target: Target | None = None, spaced: bool = False) -> Text:
    mark = Span("! ", "warning") if finding.severity == "warning" else Span("· ", "muted")
    words = Span(finding.title, "warning" if finding.severity == "warning" else "")
    spans = [mark, words, Span(f"  [{finding.id}]", "muted")]
    return Text(spans, hang=2, target=target, remedy=finding.remedy, spaced=spaced)


def _remedy(said: Diagnosis) -> list[Block]:
    advice = Text([Span("→ ", "good"), *prose(said.remedy.advice)], indent=2, hang=2)
    return [advice, Code(said.remedy.code, indent=4)] if said.remedy.code else [advice]


def _in_full(scope: Scope, finding: Finding, said: Diagnosis, find: str) -> list[Block]:
    nodes = (
        []
        if said.nodes is None
        else hotspots.keep_matching(scope, said.nodes, find).select("node", "name").rows()
    )
    if find and not nodes and find.lower() not in f"{finding.id} {finding.title}".lower():
        return []
    blocks: list[Block] = [
        title(finding, Target(nodes[0][0] if nodes else None, said.run), spaced=True)
    ]
    blocks += [muted(said.detail, indent=2)] if said.detail else []
    for node, name in nodes[:_EVIDENCE_NODES]:
        label = Span(display_name(name) or f"node {node}")
        blocks.append(Text([label], indent=4, target=Target(node, said.run), remedy=finding.remedy))
    if len(nodes) > _EVIDENCE_NODES:
        blocks.append(
            muted(f"and {units.count(len(nodes) - _EVIDENCE_NODES, 'more node')}", indent=4)
        )
    return blocks + _remedy(said)


def view(scope: Scope, find: str = "") -> list[Block]:
    found = diagnoses(scope)
    warnings = sum(said.severity == "warning" for said in found.values())
    note = f"{units.count(warnings, 'warning')}, {units.count(len(found) - warnings, 'note')}"
    blocks = [
        block
        for key, said in found.items()
        for block in _in_full(scope, said.finding(key), said, find)
    ]
    empty = "Nothing matches the filter." if found else "No rule found anything wrong."
    return [Heading("Findings", note), *(blocks or [muted(empty)])]


def brief(scope: Scope) -> list[Block]:
    """A line for each, and the evidence and remedy of each warning."""
    blocks: list[Block] = []
    for key, said in diagnoses(scope).items():
        blocks.append(title(said.finding(key)))
        if said.severity == "warning":
            blocks += [muted(said.detail, indent=2)] * bool(said.detail) + _remedy(said)
    return [Heading("Findings", "" if blocks else "none"), *blocks]
