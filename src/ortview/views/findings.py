"""Findings, each with its evidence and its remedy."""

from ortview.analysis import hotspots
from ortview.analysis.inside import expand_partitions
from ortview.analysis.latency import latency
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.findings.finding import Diagnosis, Finding, sentences
from ortview.findings.remedy import Remedy
from ortview.findings.rules import NEXT_STEP, WAY_INSIDE, diagnoses
from ortview.ort.labels import display_name
from ortview.views.blocks import Block, Code, Destination, Heading, Span, Text, advice, muted

_EVIDENCE_NODES = 4
_LARGE_SHARE, _LONG_WAIT_US = 0.1, 2e6


def title(finding: Finding, target: Destination | None = None, spaced: bool = False) -> Text:
    spans = [Span("· ", "muted"), Span(finding.title)]
    if finding.severity == "warning":
        spans = [Span("! ", "warning"), Span(finding.title, "warning")]
    spans.append(Span(f"  [{finding.id}]", "muted"))
    return Text(spans, hang=2, target=target, remedy=finding.remedy, spaced=spaced)


def _detail(diagnosis: Diagnosis) -> list[Block]:
    return [muted(diagnosis.detail, indent=2)] if diagnosis.detail else []


def _remedy(remedy: Remedy) -> list[Block]:
    blocks: list[Block] = [advice(remedy.advice, indent=2)]
    if remedy.code:
        blocks.append(Code(remedy.code, indent=4))
    if remedy.command:
        blocks.append(Code([remedy.command], indent=4))
    return blocks


def explained(rule_id: str, diagnosis: Diagnosis, spaced: bool = False) -> list[Block]:
    heading = title(diagnosis.finding(rule_id), spaced=spaced)
    return [heading, *_detail(diagnosis), *_remedy(diagnosis.remedy)]


def _in_full(scope: Scope, rule_id: str, diagnosis: Diagnosis, find: str) -> list[Block]:
    finding, nodes = diagnosis.finding(rule_id), []
    if diagnosis.nodes is not None:
        nodes = (
            hotspots.keep_matching(expand_partitions(scope), diagnosis.nodes, find)
            .select("node", "name")
            .rows()
        )
    if find and not nodes and find.lower() not in f"{finding.id} {finding.title}".lower():
        return []
    first = Destination(nodes[0][0] if nodes else None, diagnosis.run)
    blocks: list[Block] = [title(finding, first, spaced=True), *_detail(diagnosis)]
    for node, name in nodes[:_EVIDENCE_NODES]:
        label = Span(display_name(name) or f"node {node}")
        blocks.append(
            Text([label], indent=4, target=Destination(node, diagnosis.run), remedy=finding.remedy)
        )
    if len(nodes) > _EVIDENCE_NODES:
        blocks.append(
            muted(f"and {units.count(len(nodes) - _EVIDENCE_NODES, 'more node')}", indent=4)
        )
    return blocks + _remedy(diagnosis.remedy)


def warning_count(scope: Scope) -> int:
    return sum(diagnosis.severity == "warning" for diagnosis in diagnoses(scope).values())


def view(scope: Scope, find: str = "") -> list[Block]:
    found, warnings = diagnoses(scope), warning_count(scope)
    note = f"{units.count(warnings, 'warning')}, {units.count(len(found) - warnings, 'note')}"
    blocks: list[Block] = []
    for rule_id, diagnosis in found.items():
        blocks += _in_full(scope, rule_id, diagnosis, find)
    empty = "Nothing matches the filter." if found else "No rule found anything wrong."
    return [Heading("Findings", note), *(blocks or [muted(empty)])]


def _matters(scope: Scope, diagnosis: Diagnosis) -> bool:
    timing = latency(scope)
    if diagnosis.severity == "warning" or diagnosis.once_us >= _LONG_WAIT_US:
        return True
    is_paid_in_each_run = timing is not None and not diagnosis.once_us
    run_us = timing.median_us if timing else 0
    return is_paid_in_each_run and (diagnosis.cost_us or 0) >= _LARGE_SHARE * run_us


def brief(scope: Scope) -> list[Block]:
    """A line for each, and the evidence and remedy of those that matter."""
    blocks: list[Block] = []
    for rule_id, diagnosis in diagnoses(scope).items():
        if rule_id != NEXT_STEP:
            blocks.append(title(diagnosis.finding(rule_id)))
            if rule_id == WAY_INSIDE or _matters(scope, diagnosis):
                blocks += _detail(diagnosis) + _remedy(diagnosis.remedy)
    return [Heading("Findings", "" if blocks else "none"), *blocks]


def next_step(scope: Scope) -> list[Block]:
    diagnosis = diagnoses(scope).get(NEXT_STEP)
    if diagnosis is None:
        return []
    return [
        Heading("Next"),
        Text([Span(sentences(diagnosis.detail, f"{diagnosis.title}."))]),
        Code([diagnosis.remedy.command], indent=2),
    ]


def top_in_full(scope: Scope) -> list[Block]:
    """A line for each, and the cause and the remedy of the first."""
    blocks: list[Block] = []
    for rule_id, diagnosis in diagnoses(scope).items():
        is_first = not blocks
        blocks.append(title(diagnosis.finding(rule_id)))
        if is_first:
            blocks += _detail(diagnosis) + _remedy(diagnosis.remedy)
    return blocks
