"""What changed between A and B, and whether to believe it."""

import math
from dataclasses import asdict, replace

import polars as pl

from ortview.analysis import model_fit, threads
from ortview.analysis.budget import timed_on_device
from ortview.comparison.changes import (
    GROUPINGS,
    Change,
    changes,
    moves,
    other_delta_us,
    stalled_delta_us,
    total_delta_us,
)
from ortview.comparison.pair import SIDES, Pair
from ortview.comparison.verdict import changed_findings, conclusion
from ortview.core import strings, units
from ortview.core.errors import OrtviewError
from ortview.core.statistics import Verdict
from ortview.findings.finding import Finding
from ortview.ort.labels import display_name
from ortview.views import experiment, header, palette
from ortview.views.blocks import (
    Bar,
    Block,
    Column,
    Heading,
    Kind,
    Phrases,
    Span,
    Table,
    Text,
    advice,
    figure,
    warning,
)

TOP = 10
_NARROWEST_CHANGE = 32
_NOTICEABLE_DIFFERENCE = 0.04
_ABOUT_OUTPUTS = {
    "outputs-differ": "The outputs differ",
    "outputs-unchecked": "The outputs were not checked",
}
TONES = {"faster": "good", "slower": "warning", "same": "strong", "unclear": "strong"}


def verdict_sentence(verdict: Verdict, ratio: float, smallest_change: float) -> str:
    """`ratio` is B's time over A's."""
    if verdict is Verdict.SAME:
        return f"B is as fast as A, within {smallest_change * 100:g}%"
    change = f"{units.times(ratio)} slower" if ratio > 1 else f"{units.times(1 / ratio)} faster"
    if verdict is not Verdict.UNCLEAR:
        return f"B is {change} than A"
    if max(ratio, 1 / ratio) <= 1 + smallest_change:
        return "Unclear: A and B look equally fast, but the times vary too much to be sure"
    return f"Unclear: B looks {change}, but that may be noise"


def sentence(pair: Pair) -> str:
    found = conclusion(pair)
    if found.verdict is Verdict.SAME:
        return f"B is the same as A, within {pair.smallest_change * 100:g}%"
    if found.has_failed_runs:
        return "No verdict: some runs failed"
    if found.verdict is Verdict.UNCLEAR:
        return f"Unclear: B measured {units.times(found.ratio)} the time of A"
    ratio, aside = found.ratio, ""
    if abs(math.log(found.typical_ratio / found.ratio)) > _NOTICEABLE_DIFFERENCE:
        ratio, aside = found.typical_ratio, ", interruptions aside"
    if found.verdict is Verdict.FASTER:
        return f"B is faster: {units.times(1 / ratio)} the speed of A{aside}"
    return f"B is slower: {units.times(ratio)} the time of A{aside}"


def headline(pair: Pair) -> Phrases:
    found = conclusion(pair)
    a_us, b_us = (timing.median_us for timing in pair.latencies)
    if pair.experiment:
        a_us, b_us = pair.experiment.timing.a.wall_us, pair.experiment.timing.b.wall_us
    ratio = figure("B/A", f"{found.ratio:.3g}")
    if found.interval:
        ratio.append(Span(f" (95%: {found.interval[0]:.3g} to {found.interval[1]:.3g})", "muted"))
    medians = figure(
        "a run" if pair.experiment else "median", f"{units.duration(a_us)} → {units.duration(b_us)}"
    )
    for caveat in found.caveats:
        if caveat.id in _ABOUT_OUTPUTS:
            lead = [Span(f"{_ABOUT_OUTPUTS[caveat.id]}. ", "warning"), Span(sentence(pair))]
            return Phrases([lead, medians, ratio])
    return Phrases([[Span(sentence(pair), TONES[found.verdict])], medians, ratio])


def measured(pair: Pair) -> list[Block]:
    return experiment.overview(pair.experiment) if pair.experiment else []


def side_line(pair: Pair, side: int, run: int | None = None) -> Phrases:
    scope = pair.scopes[side]
    name = [Span(f"{SIDES[side]} ", "strong"), Span(strings.tail(pair.names[side], 44), "accent")]
    covered = header.selection(scope)
    items = [name, [Span(f"profiled apart: {covered}" if pair.experiment else covered)]]
    if run is not None and len(scope.selected) > 1:
        items.append([Span(f"showing run {run}", "muted")])
    return Phrases(items)


def bars(pair: Pair) -> list[Bar]:
    """Both budgets, on one scale."""
    found = [
        replace(header.budget_bar(scope), title=side)
        for side, scope in zip(SIDES, pair.scopes, strict=True)
    ]
    extent = max(sum(part.value for part in bar.parts) for bar in found)
    return [replace(bar, extent=extent) for bar in found]


def caveats(pair: Pair) -> list[Block]:
    found = conclusion(pair)
    blocks: list[Block] = [
        warning(f"{side}: {notice.message}")
        for side, scope in zip(SIDES, pair.scopes, strict=True)
        for notice in model_fit.warnings(scope)
    ]
    blocks += [
        warning(caveat.message) for caveat in found.caveats if caveat.id not in _ABOUT_OUTPUTS
    ]
    if found.advice:
        blocks.append(advice(found.advice))
    return blocks


def finding_changes(came: list[Finding], went: list[Finding], find: str = "") -> list[Block]:
    lines: list[Block] = []
    for label, tone, changed in (("Only in B: ", "warning", came), ("Only in A: ", "good", went)):
        for finding in changed:
            title = f"{finding.session}: {finding.title}" if finding.session else finding.title
            spans = [Span(label, tone if finding.severity == "warning" else "muted"), Span(title)]
            if strings.has_words(f"{title} {finding.id}", find):
                lines.append(Text([*spans, Span(f"  [{finding.id}]", "muted")], hang=2))
    return [Heading("Findings", "" if lines else "A and B have the same findings."), *lines]


def findings(pair: Pair, find: str = "") -> list[Block]:
    return finding_changes(*changed_findings(pair), find)


def _delta(delta_us: float, is_within_noise: bool | None) -> str:
    change = units.duration_change(delta_us)
    return f"~ {change}" if is_within_noise else change


def _time(time_us: float) -> str:
    return units.duration(time_us or None)


def table(pair: Pair, by: str = "node", find: str = "") -> Table:
    if by not in GROUPINGS:
        raise OrtviewError(f"by={by!r} is not known. Use {', '.join(GROUPINGS)}.")
    rows = changes(pair, by)
    text = pl.concat_str(
        "name", "change", pl.col("a").list.join(" "), pl.col("b").list.join(" "), separator=" "
    )
    for word in find.lower().split():
        rows = rows.filter(text.str.to_lowercase().str.contains(word, literal=True))
    colour = (
        pl.when(pl.col("typical_delta_us") > 0)
        .then(pl.lit(palette.SLOWER))
        .otherwise(pl.lit(palette.FASTER))
    )
    rows = rows.with_columns(
        colour=pl.when("within_noise").then(pl.lit(palette.NEUTRAL)).otherwise(colour)
    )
    is_by_node = by == "node" and bool(pair.matches)
    pools_differ = len({threads.pool_size(scope) for scope in pair.scopes}) > 1
    shown = [
        Column(by if by != "node" or is_by_node else "op", "name", display_name, Kind.NAME),
        Column("A", "a_typical_us", _time),
        Column("B", "b_typical_us", _time),
        Column(
            "change (~ noise)" if rows["within_noise"].any() else "change",
            "typical_delta_us",
            _delta,
            Kind.CHANGE,
            also=("within_noise",),
        ),
        Column("speed-up", "typical_speedup", units.times, rank=1 if pools_differ else 3),
    ]
    if (rows["change"] != "").any():
        shown.append(
            Column("what changed", "change", kind=Kind.TEXT, rank=2, narrowest=_NARROWEST_CHANGE)
        )
    if is_by_node:
        shown.append(Column("matched by", "matched_by", lambda how: how or "", Kind.TEXT, rank=4))
    return Table(
        shown, rows, "Nothing matches the filter." if find else "Neither side has node events."
    )


def accounting(pair: Pair) -> Phrases:
    other_us, total_us, stalls_us = (
        other_delta_us(pair),
        total_delta_us(pair),
        stalled_delta_us(pair),
    )
    parts = {"nodes": total_us - other_us - stalls_us, "stalls": stalls_us, "other": other_us}
    if not round(stalls_us):
        del parts["stalls"]
    listed = ", ".join(f"{part} {units.duration_change(us)}" for part, us in parts.items())
    a, b = map(units.share, pair.matched_share)
    texts = [f"mean {units.duration_change(total_us)}: {listed}", f"matched A {a}, B {b}"]
    if any(map(timed_on_device, pair.scopes)):
        texts.append("by device time where known")
    return Phrases([[Span(text, "muted")] for text in texts])


def row_detail(row: Change) -> list[Block]:
    """What a narrow table has no room for."""
    facts = [Span(row.change, "strong")]
    if row.typical_speedup:
        facts.append(Span(f"speed-up {units.times(row.typical_speedup)}"))
    if row.within_noise:
        facts.append(Span("within the noise"))
    if row.matched_by:
        facts.append(Span(f"matched by {row.matched_by}", "muted"))
    blocks: list[Block] = [Phrases([[span] for span in facts if span.text])]
    for side, members in zip(SIDES, (row.a, row.b), strict=True):
        listed = units.listing([display_name(name) for name in members]) or "nothing"
        blocks.append(Text([Span(f"{side} ", "strong"), Span(listed)]))
    return blocks


def moved(pair: Pair) -> list[Block]:
    routes = [f"{units.count(count, 'node')} {route}" for route, count in moves(pair)]
    if not routes:
        return []
    return [Text([Span("Moved to another provider: ", "muted"), Span(units.listing(routes))])]


def overview(pair: Pair) -> list[Block]:
    return [
        headline(pair),
        *measured(pair),
        side_line(pair, 0),
        side_line(pair, 1),
        *bars(pair),
        *caveats(pair),
        *moved(pair),
    ]


def header_blocks(pair: Pair) -> list[Block]:
    """Above timelines, which name the sides."""
    return [headline(pair), *measured(pair), *bars(pair), *caveats(pair), *moved(pair)]


def latencies(pair: Pair) -> list[Block]:
    rows = pl.DataFrame(map(asdict, pair.latencies)).with_columns(side=pl.Series(SIDES))
    shown = [Column("side", "side", kind=Kind.TEXT), Column("runs", "runs", units.number)]
    shown += [Column(name, f"{name}_us", units.duration) for name in ("median", "p95", "mean")]
    return [Heading("Profiled runs"), Table(shown, rows)]


def view(pair: Pair, top: int | None = TOP, groupings: tuple[str, ...] = ("node",)) -> list[Block]:
    blocks = overview(pair)
    for by in groupings:
        title = f"Changes by {by if by != 'node' or pair.matches else 'op'}"
        blocks += [Heading(title), table(pair, by).head(top)]
    blocks.append(accounting(pair))
    if pair.experiment:
        blocks += experiment.outputs_table(pair.experiment.outputs, top)
    return [*blocks, *findings(pair)]
