"""Findings, each with its evidence and its remedy."""

from dataclasses import replace

from ortview.analysis.findings.finding import Diagnosis, Finding, Remedy, RuleKind, sentences
from ortview.analysis.findings.hotspot import hot_spot, second_spot
from ortview.analysis.findings.rules import diagnoses
from ortview.analysis.profile.budget import share_of_run
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.ort.names import display_name
from ortview.render.blocks import (
    WARNING_MARK,
    Block,
    Code,
    Column,
    Destination,
    Heading,
    Kind,
    Span,
    Table,
    Text,
    advice,
    muted,
)
from ortview.views.filtering import of_wanted_nodes, tag, text_passes
from ortview.views.profile import columns

_EVIDENCE_NODES, _MOST_TABLE_ROWS = 4, 8
_LARGE_SHARE, _NOTICEABLE_SHARE, _LONG_WAIT_US = 0.1, 0.02, 5e5


def title(finding: Finding, target: Destination | None = None, spaced: bool = False) -> Text:
    spans = [Span("· ", "muted"), Span(finding.title)]
    if finding.severity == "warning":
        spans = [Span(WARNING_MARK, "warning"), Span(finding.title, "warning")]
    spans.append(Span(f"  [{finding.id}]", "muted"))
    return Text(spans, hang=2, target=target, remedy=finding.remedy, spaced=spaced)


def _detail(diagnosis: Diagnosis) -> list[Block]:
    return [muted(diagnosis.detail, indent=2)] if diagnosis.detail else []


def remedy_blocks(remedy: Remedy, indent: int = 2) -> list[Block]:
    code = [*remedy.code, *filter(None, [remedy.command])]
    return [advice(remedy.advice, indent), *([Code(code, indent + 2)] if code else [])]


def in_brief(diagnosis: Diagnosis) -> list[Block]:
    blocks: list[Block] = [title(diagnosis.finding())]
    return blocks + remedy_blocks(diagnosis.remedy) if diagnosis.needs_action else blocks


def _first_run_table(diagnosis: Diagnosis) -> list[Block]:
    if diagnosis.nodes is None or "extra_us" not in diagnosis.nodes.columns:
        return []
    extra = Column("extra time in the slow runs", "extra_us", units.duration, Kind.BAR)
    return [Table([columns.NODE, columns.OP_FIRST, extra], diagnosis.nodes).head(_MOST_TABLE_ROWS)]


def explained(
    diagnosis: Diagnosis, spaced: bool = False, target: Destination | None = None
) -> list[Block]:
    heading = title(diagnosis.finding(), target, spaced)
    return [heading, *_detail(diagnosis), *remedy_blocks(diagnosis.remedy)]


def _in_full(scope: Scope, rule_id: str, diagnosis: Diagnosis, find: str) -> list[Block]:
    finding, nodes = diagnosis.finding(), []
    if diagnosis.nodes is not None:
        nodes = of_wanted_nodes(scope, diagnosis.nodes, find).select("node", "name").rows()
    if find and not nodes and not text_passes(f"{finding.id} {finding.title}", find):
        return []
    first = Destination(nodes[0][0] if nodes else None, diagnosis.run)
    blocks: list[Block] = [title(finding, first, spaced=True), *_detail(diagnosis)]
    if not find and (table := _first_run_table(diagnosis)):
        return blocks + table + remedy_blocks(diagnosis.remedy)
    for node, name in nodes[:_EVIDENCE_NODES]:
        label = Span(display_name(name) or f"node {node}")
        blocks.append(
            Text([label], indent=4, target=Destination(node, diagnosis.run), remedy=finding.remedy)
        )
    if len(nodes) > _EVIDENCE_NODES:
        more = Span(f"and {units.count(len(nodes) - _EVIDENCE_NODES, 'more node')}", "muted")
        blocks.append(Text([more], indent=4, target=Destination(find=tag("finding", rule_id))))
    return blocks + remedy_blocks(diagnosis.remedy)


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
    if diagnosis.needs_action:
        return True
    if diagnosis.once_us:
        return diagnosis.once_us >= _LONG_WAIT_US
    is_large = share_of_run(scope, diagnosis.cost_us or 0) >= _LARGE_SHARE
    return is_large and diagnosis.rule.kind is RuleKind.CAUSE


def note_on(warnings: int, blocks: list[Block]) -> str:
    """Write the note for the heading of some findings."""
    if warnings:
        return ""
    return "no warnings, only notes" if blocks else "no warnings"


def leading(scope: Scope) -> Diagnosis | None:
    """Choose the finding that a summary explains in full."""
    return next((one for one in diagnoses(scope).values() if _matters(scope, one)), None)


def _is_slight(scope: Scope, diagnosis: Diagnosis) -> bool:
    is_small = share_of_run(scope, diagnosis.cost_us or 0) < _NOTICEABLE_SHARE
    return is_small and diagnosis.rule.kind is RuleKind.DISTURBANCE and not diagnosis.is_warning


def brief(scope: Scope) -> list[Block]:
    blocks: list[Block] = []
    for diagnosis in diagnoses(scope).values():
        if diagnosis is leading(scope):  # its command comes under "Next"
            spots = filter(None, (hot_spot(scope), second_spot(scope)))
            is_told = any(diagnosis.detail in spot.explanation.sentences for spot in spots)
            remedy = replace(diagnosis.remedy, command="")
            blocks += explained(
                replace(diagnosis, remedy=remedy, detail="" if is_told else diagnosis.detail)
            )
        elif diagnosis.rule.answers_a_question and not warning_count(scope):
            blocks += [title(diagnosis.finding()), *remedy_blocks(diagnosis.remedy)]
        elif diagnosis.rule.kind is not RuleKind.NEXT_STEP and not _is_slight(scope, diagnosis):
            blocks += in_brief(diagnosis)
    return [Heading("Findings", note_on(warning_count(scope), blocks)), *blocks]


def with_title(diagnosis: Diagnosis) -> Remedy:
    """Give a remedy that can be understood without its finding."""
    advice_text = sentences(f"{diagnosis.title}.", diagnosis.remedy.advice)
    return replace(diagnosis.remedy, advice=advice_text)


def fault_of_the_recording(scope: Scope) -> Diagnosis | None:
    """Find a fault that another recording may not have, such as having only a first run."""
    return next((one for one in diagnoses(scope).values() if one.rule.depends_on_the_moment), None)


def next_step(scope: Scope) -> list[Block]:
    if (first := leading(scope)) and first.remedy.command:
        is_trial = first.remedy.command.startswith("ortview tune")
        text = "This command measures whether that change helps:"
        heading = Heading("Next", text if is_trial else "Run this command:")
        return [heading, Code([first.remedy.command], indent=2)]
    for diagnosis in diagnoses(scope).values():
        if diagnosis.rule.kind is RuleKind.NEXT_STEP:
            text = sentences(f"{diagnosis.title}.", diagnosis.remedy.advice)
            command = Code([diagnosis.remedy.command], indent=2)
            return [Heading("Next", text), command, *_detail(diagnosis)]
    if leading(scope) is None and (fault := fault_of_the_recording(scope)):
        return [Heading("Next"), *remedy_blocks(fault.remedy)]
    return []
