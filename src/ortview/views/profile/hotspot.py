"""The hot spot in words: where most of the time goes, why, and what to do next."""

from dataclasses import replace

from ortview.analysis.findings.finding import Remedy, RuleKind
from ortview.analysis.findings.hotspot import HotSpot, hot_spot, second_spot
from ortview.analysis.findings.rules import diagnoses
from ortview.analysis.profile import budget
from ortview.analysis.profile.join import join
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes, strings, units
from ortview.core.ort import providers
from ortview.core.ort.names import display_name, shortened, without_optimiser_marks
from ortview.render.blocks import Block, Destination, Heading, Span, Text, muted, warning
from ortview.views.filtering import HOT_SPOT, tag
from ortview.views.profile import detail, findings

_LONGEST_SHAPES = 120
_LEAST_SHARE = 0.03


def _shown_spot(scope: Scope) -> HotSpot | None:
    """Return the hot spot, unless it has too little of the run to explain anything."""
    spot = hot_spot(scope)
    return spot if spot and spot.share >= _LEAST_SHARE else None


def _claim(scope: Scope, spot: HotSpot) -> Text:
    share, main = units.share(spot.share), spot.main

    spans = [
        Span(spot.subject, "strong"),
        Span(" takes "),
        Span(share, "strong"),
    ]
    where = f" on {providers.short(main.provider)}" if len(budget.providers_seen(scope)) > 1 else ""
    launch = ", counting only launch time" if main.provider in budget.untimed(scope) else ""
    spans.append(Span(f" of the run{where}{launch}."))
    if len(spot.nodes) == 1:
        return Text(spans, hang=2, target=Destination(node=main.node))
    return Text(spans, hang=2, target=Destination(find=tag("is", HOT_SPOT)))


def _reason(spot: HotSpot) -> str:
    """Choose the one sentence that says most about a hot spot."""
    found = spot.explanation
    return found.verdict or next(iter(found.sentences[-1:] if found.cure else found.sentences), "")


def line(scope: Scope, is_warning: bool = False) -> list[Block]:
    """State the hot spot for a header."""
    spot = _shown_spot(scope)
    if spot is None:
        return []
    claim = _claim(scope, spot)
    spans = claim.spans
    if is_warning:
        spans = warning("".join(span.text for span in spans)).spans
    return [replace(claim, spans=[*spans, Span(f" {_reason(spot)}")])]


def is_the_only_warning(scope: Scope) -> bool:
    """Say whether the one finding that warns says no more than the hot spot does."""
    spot = _shown_spot(scope)
    remedies = [one.remedy for one in diagnoses(scope).values() if one.is_warning]
    return spot is not None and remedies == [spot.explanation.cure]


def _slowest_node(scope: Scope, spot: HotSpot) -> list[Block]:
    """Describe the hot spot's slowest node by its tensors, its attributes and its source line."""
    main, items = spot.main, []
    if main.inputs is not None:
        lead = display_name(main.op)
        if len(spot.nodes) > 1:
            name = shortened(display_name(without_optimiser_marks(main.name)) or lead, 44)
            lead = f"The hot spot's slowest node is {name}:"
        tensors = f"{shapes.compact(main.inputs)} → {shapes.compact(main.outputs)}"
        items.append([Span(f"{lead} ", "muted"), Span(strings.head(tensors, _LONGEST_SHAPES))])
    if (joined := join(scope)) and (origin := joined.main_node(main.node)) and origin.attributes:
        attributes = "  ".join(f"{key}={value}" for key, value in origin.attributes.items())
        items.append([Span(strings.head(attributes, _LONGEST_SHAPES), "muted")])
    items += detail.source_line(scope, main.node)
    return [Text(item, indent=2, hang=2) for item in items]


def _evidence(scope: Scope, spot: HotSpot, is_stated: bool = False) -> list[Block]:
    """Explain a hot spot. `is_stated` leaves out the sentence that a header has."""
    said = _reason(spot) if is_stated else ""
    text = " ".join(sentence for sentence in spot.explanation.sentences if sentence != said)
    return [*([Text([Span(text)], indent=2)] if text else []), *_slowest_node(scope, spot)]


def _untold_cure(scope: Scope, spot: HotSpot) -> Remedy | None:
    """Give the hot spot's cure, unless a warning about the same nodes has its own."""
    warned = [
        one.nodes["node"]
        for one in diagnoses(scope).values()
        if one.is_warning and one.nodes is not None
    ]
    return None if any(spot.main.node in nodes for nodes in warned) else spot.explanation.cure


def view(scope: Scope, is_stated: bool = False) -> list[Block]:
    """Explain the hot spot, and perhaps a second. `is_stated` if a header has given its share."""
    blocks: list[Block] = []
    first = _shown_spot(scope)
    for spot in filter(None, (first, second_spot(scope))):
        blocks += [] if is_stated and spot is first else [_claim(scope, spot)]
        blocks += _evidence(scope, spot, is_stated and spot is first)
        if cure := _untold_cure(scope, spot):
            blocks += findings.remedy_blocks(cure)
    note = first.subject if first and is_stated else ""
    return [Heading("Hot spot", note), *blocks] if blocks else []


def next_step(scope: Scope) -> list[Block]:
    """Say what to do first: cure the leading finding or the hot spot, or try an experiment."""
    spot, leading = _shown_spot(scope), findings.leading(scope)
    remedy, doubts = spot.explanation.cure if spot else None, []
    if leading and spot and leading.rule.kind is RuleKind.DISTURBANCE:  # the header has said it
        doubts, leading = findings.remedy_blocks(leading.remedy, 0), None
    has_experiment = any(one.rule.kind is RuleKind.NEXT_STEP for one in diagnoses(scope).values())
    # What a session pays once comes after what every run pays.
    if leading and (leading.is_warning or not (remedy or (leading.once_us and has_experiment))):
        remedy = leading.remedy
        if spot and not leading.is_warning and findings.warning_count(scope):
            remedy = findings.with_title(leading)  # the header has a warning in its place
        return [*findings.remedy_blocks(remedy, 0), muted(leading.detail)]
    for diagnosis in diagnoses(scope).values():
        if remedy is None and diagnosis.rule.kind is RuleKind.NEXT_STEP:
            remedy = replace(diagnosis.remedy, advice=f"{diagnosis.title}:")
    if remedy is None and (fault := findings.fault_of_the_recording(scope)):
        remedy = findings.with_title(fault)
    blocks = findings.remedy_blocks(remedy, 0) if remedy else []
    evidence = _evidence(scope, spot, is_stated=True) if spot else []
    return [*blocks, *evidence, *doubts] if blocks else [*doubts, *evidence]
