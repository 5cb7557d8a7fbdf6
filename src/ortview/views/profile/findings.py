"""Findings, each with its evidence and its remedy."""

from dataclasses import replace

from ortview.analysis.findings.finding import Diagnosis, Finding, Remedy, sentences
from ortview.analysis.findings.rules import NEXT_STEP, WAY_INSIDE, diagnoses
from ortview.analysis.profile import hotspots
from ortview.analysis.profile.budget import share_of_run
from ortview.analysis.profile.layers import expand_partitions
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.ort.names import display_name
from ortview.render.blocks import (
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
from ortview.views.profile import columns

_EVIDENCE_NODES, _MOST_TABLE_ROWS = 4, 8
# The reader of these notes has a question that only the advice answers.
_ADVISED_NOTES = ("all-cpu", WAY_INSIDE)
_LARGE_SHARE, _NOTICEABLE_SHARE, _LONG_WAIT_US = 0.1, 0.02, 5e5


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


def needs_action(rule_id: str, diagnosis: Diagnosis) -> bool:
    """Loading a model again and again is always a mistake, even where it costs little."""
    return diagnosis.severity == "warning" or rule_id == "session-churn"


def in_brief(rule_id: str, diagnosis: Diagnosis) -> list[Block]:
    blocks: list[Block] = [title(diagnosis.finding(rule_id))]
    if needs_action(rule_id, diagnosis):
        blocks += _remedy(diagnosis.remedy)
    return blocks


def _first_run_table(diagnosis: Diagnosis) -> list[Block]:
    if diagnosis.nodes is None or "extra_us" not in diagnosis.nodes.columns:
        return []
    extra = Column("extra time in the slow runs", "extra_us", units.duration, Kind.BAR)
    return [Table([columns.NODE, columns.OP_FIRST, extra], diagnosis.nodes).head(_MOST_TABLE_ROWS)]


def explained(
    rule_id: str, diagnosis: Diagnosis, spaced: bool = False, target: Destination | None = None
) -> list[Block]:
    heading = title(diagnosis.finding(rule_id), target, spaced)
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
    if not find and (table := _first_run_table(diagnosis)):
        return blocks + table + _remedy(diagnosis.remedy)
    for node, name in nodes[:_EVIDENCE_NODES]:
        label = Span(display_name(name) or f"node {node}")
        blocks.append(
            Text([label], indent=4, target=Destination(node, diagnosis.run), remedy=finding.remedy)
        )
    if len(nodes) > _EVIDENCE_NODES:
        more = Span(f"and {units.count(len(nodes) - _EVIDENCE_NODES, 'more node')}", "muted")
        blocks.append(Text([more], indent=4, target=Destination(find=f"finding:{rule_id}")))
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


def _matters(scope: Scope, rule_id: str, diagnosis: Diagnosis) -> bool:
    if diagnosis.severity == "warning" or rule_id in ("tail-latency", "arena-growth"):
        return True
    if diagnosis.once_us:
        return diagnosis.once_us >= _LONG_WAIT_US
    if rule_id in ("stalls", "profiler-overhead") or (
        rule_id == "serial-nodes" and diagnosis.remedy.command
    ):
        return False
    return share_of_run(scope, diagnosis.cost_us or 0) >= _LARGE_SHARE


def _leading(scope: Scope) -> str | None:
    """The finding that a summary explains in full."""
    return next(
        (key for key, value in diagnoses(scope).items() if _matters(scope, key, value)), None
    )


def _for_next_step(scope: Scope) -> str | None:
    leading = _leading(scope)
    if leading and diagnoses(scope)[leading].remedy.command and leading != "memory-bound":
        return leading
    return NEXT_STEP if NEXT_STEP in diagnoses(scope) else None


def note_on(warnings: int, blocks: list[Block]) -> str:
    """For the heading of some findings."""
    if warnings:
        return ""
    return "no warnings, only notes" if blocks else "no warnings"


def brief(scope: Scope) -> list[Block]:
    blocks: list[Block] = []
    for rule_id, diagnosis in diagnoses(scope).items():
        is_slight = share_of_run(scope, diagnosis.cost_us or 0) < _NOTICEABLE_SHARE
        if rule_id == NEXT_STEP or (rule_id == "stalls" and is_slight):
            continue
        if rule_id == _leading(scope):  # its command comes under "Next"
            blocks += explained(
                rule_id, replace(diagnosis, remedy=replace(diagnosis.remedy, command=""))
            )
        elif rule_id in _ADVISED_NOTES and not warning_count(scope):
            blocks += [title(diagnosis.finding(rule_id)), *_remedy(diagnosis.remedy)]
        else:
            blocks += in_brief(rule_id, diagnosis)
    return [Heading("Findings", note_on(warning_count(scope), blocks)), *blocks]


def next_step(scope: Scope) -> list[Block]:
    rule_id = _for_next_step(scope)
    if rule_id is None:
        return []
    diagnosis = diagnoses(scope)[rule_id]
    text = "This command measures whether that change helps:"
    if rule_id == NEXT_STEP:
        text = sentences(diagnosis.detail, f"{diagnosis.title}.", diagnosis.remedy.advice)
    elif not diagnosis.remedy.command.startswith("ortview tune"):
        text = "Run this command:"
    return [Heading("Next", text), Code([diagnosis.remedy.command], indent=2)]


def titles(scope: Scope, most: int) -> list[Block]:
    """For a picture, which has little room for text. The first warning has its advice."""
    chosen = [item for item in diagnoses(scope).items() if _matters(scope, *item)][:most]
    blocks: list[Block] = [title(diagnosis.finding(rule_id)) for rule_id, diagnosis in chosen]
    if chosen and not chosen[0][1].remedy.code:
        blocks.insert(1, advice(chosen[0][1].remedy.advice, indent=2))
    return [Heading("Findings"), *blocks] if blocks else []
