"""What changed between A and B, and whether to believe it."""

import math
from dataclasses import asdict, replace

import polars as pl

from ortview.analysis.comparison.changes import GROUPINGS, Change, changes, moves, run_changes_us
from ortview.analysis.comparison.pair import SIDES, Pair
from ortview.analysis.comparison.verdict import changed_findings, conclusion
from ortview.analysis.findings.finding import Finding
from ortview.analysis.profile import join, threads
from ortview.analysis.profile.budget import timed_on_device
from ortview.analysis.profile.catalogue import catalogue
from ortview.analysis.profile.latency import FEWEST_RUNS_FOR_P99
from ortview.core import statistics, strings, units
from ortview.core.errors import OrtviewError
from ortview.core.ort import providers
from ortview.core.ort.names import display_name
from ortview.core.statistics import Verdict
from ortview.render import palette
from ortview.render.blocks import (
    Bar,
    Block,
    Column,
    Heading,
    Kind,
    Phrase,
    Phrases,
    Span,
    Table,
    Text,
    advice,
    figure,
    muted,
    warning,
)
from ortview.views.comparison import experiment
from ortview.views.filtering import text_passes, wanted_nodes
from ortview.views.profile import header
from ortview.views.profile.providers import op_counts

TOP = 10
_NARROWEST_CHANGE = 32
_NOTICEABLE_DIFFERENCE = 0.04
_ALL_MATCHED = 0.9999
_ABOUT_OUTPUTS = {
    "interface-differs": "The inputs or outputs have changed",
    "outputs-differ": "The outputs differ",
    "outputs-unchecked": "The outputs were not checked",
}
CHANGE_COLOUR = (
    pl.when("within_noise")
    .then(pl.lit(palette.NEUTRAL))
    .when(pl.col("b_us") > pl.col("a_us"))
    .then(pl.lit(palette.SLOWER))
    .otherwise(pl.lit(palette.FASTER))
)
TONES = {"faster": "good", "slower": "warning", "same": "strong", "unclear": "strong"}


def verdict_sentence(verdict: Verdict, ratio: float, smallest_change: float) -> str:
    """`ratio` is B's time over A's."""
    if verdict is Verdict.SAME:
        return f"B is as fast as A, within {smallest_change * 100:g}%"
    change = units.change(ratio)
    if verdict is not Verdict.UNCLEAR:
        return f"B is {change} than A"
    if max(ratio, 1 / ratio) <= 1 + smallest_change:
        return "Unclear: A and B look equally fast, but the times vary too much to be sure"
    return f"Unclear: B looks {change}, but that may be noise"


def sentence(pair: Pair) -> str:
    """Its ratio is that of the two medians, unless they disagree with the verdict."""
    result = conclusion(pair)
    if result.has_failed_runs:
        return "No verdict, because some runs failed"
    by_medians = statistics.judge(result.ratio, (result.ratio,) * 2, pair.smallest_change)
    if result.tail and by_medians is Verdict.SAME:
        change = units.change(result.tail.ratio)
        if result.is_tail_certain:
            return f"B's slowest runs are {change} than A's"
        return f"Unclear: B's slowest runs look {change}, but that may be noise"
    if result.verdict in (Verdict.UNCLEAR, by_medians):
        return verdict_sentence(result.verdict, result.ratio, pair.smallest_change)
    judged = verdict_sentence(result.verdict, result.typical_ratio, pair.smallest_change)
    return f"{result.judged_label.capitalize()}, {judged}"


def _change(label: str, a_us: float, b_us: float) -> Phrase:
    return figure(label, f"{units.duration(a_us)} → {units.duration(b_us)}")


def interval_phrase(ratio: float, interval: tuple[float, float]) -> Phrase:
    """In the direction of the sentence beside it."""
    low, high = interval if ratio > 1 else (1 / interval[1], 1 / interval[0])
    return [Span(f"95% interval {units.times(low)} to {units.times(high)}", "muted")]


def headline(pair: Pair) -> Phrases:
    result = conclusion(pair)
    a_us, b_us = (timing.median_us for timing in pair.latencies)
    if pair.experiment:
        a_us, b_us = pair.experiment.timing.a.wall_us, pair.experiment.timing.b.wall_us
    lead = [Span(sentence(pair), TONES[result.verdict])]
    for caveat in result.caveats:
        if caveat.id in _ABOUT_OUTPUTS:
            lead = [Span(f"{_ABOUT_OUTPUTS[caveat.id]}. ", "warning"), Span(sentence(pair))]
    items = [lead, _change("time per run" if pair.experiment else "median", a_us, b_us)]
    if tail := result.tail:
        items.insert(1, _change(f"p{tail.percentile}", tail.a_us, tail.b_us))
    elif result.interval:
        items.append(interval_phrase(result.ratio, result.interval))
    if abs(math.log(result.typical_ratio / result.ratio)) > _NOTICEABLE_DIFFERENCE:
        items.append(_change(result.judged_label, *result.judged_us))
    return Phrases(items)


def _unprofiled(pair: Pair) -> list[Block]:
    """The profiler adds a fixed time to each node, so it hides part of a gain."""
    a_us, b_us = (
        scope.trace.metadata.unprofiled_median_us if scope.trace.metadata else None
        for scope in pair.scopes
    )
    if pair.experiment or not a_us or not b_us:
        return []
    change = f"{units.duration(a_us)} → {units.duration(b_us)}"
    ratio = units.times(max(a_us / b_us, b_us / a_us))
    return [muted(f"Without the profiler, the medians were {change} ({ratio}, measured once).")]


def measured(pair: Pair) -> list[Block]:
    return experiment.overview(pair.experiment) if pair.experiment else _unprofiled(pair)


def side_line(pair: Pair, side: int, run: int | None = None) -> Phrases:
    scope = pair.scopes[side]
    name = [Span(f"{SIDES[side]} ", "strong"), Span(strings.tail(pair.names[side], 44), "accent")]
    items = [name, [Span(header.selection(scope))]]
    if pair.experiment:
        median = units.duration(pair.latencies[side].median_us)
        items.insert(1, [Span(f"{median} per run in a separate profile")])
    if run is not None and len(scope.selected) > 1:
        items.append([Span(f"showing run {run}", "muted")])
    return Phrases(items)


def bars(pair: Pair) -> list[Bar]:
    """The typical run of each side, on one scale."""
    found = [
        replace(header.breakdown_bar(scope), title=side)
        for side, scope in zip(SIDES, pair.scopes, strict=True)
    ]
    extent = max(sum(part.value for part in bar.parts) for bar in found)
    return [replace(bar, extent=extent) for bar in found]


def caveats(pair: Pair) -> list[Block]:
    found = conclusion(pair)
    blocks: list[Block] = [
        warning(f"{side}: {notice.message}")
        for side, scope in zip(SIDES, pair.scopes, strict=True)
        for notice in join.warnings(scope)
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
            if text_passes(f"{title} {finding.id}", find):
                lines.append(Text([*spans, Span(f"  [{finding.id}]", "muted")], hang=2))
    return [Heading("Findings", "" if lines else "None is new in B, and none has gone."), *lines]


def findings(pair: Pair, find: str = "") -> list[Block]:
    return finding_changes(*changed_findings(pair), find)


def _delta(delta_us: float, is_within_noise: bool | None) -> str:
    change = units.duration_change(delta_us)
    return f"~ {change}" if is_within_noise else change


def _time(time_us: float) -> str:
    return units.duration(time_us or None)


def _has_wanted_node(pair: Pair, side: int, find: str) -> pl.Expr:
    wanted = pl.Series(wanted_nodes(pair.scopes[side], find)).arg_true().cast(pl.Int32)
    members = pl.col("b_nodes" if side else "a_nodes")
    return members.list.eval(pl.element().is_in(wanted.implode())).list.any()


def table(pair: Pair, by: str = "node", find: str = "") -> Table:
    if by not in GROUPINGS:
        raise OrtviewError(f"by={by!r} is not known. Use {', '.join(GROUPINGS)}.")
    rows = changes(pair, by)
    if find.strip():
        rows = rows.filter(_has_wanted_node(pair, 0, find) | _has_wanted_node(pair, 1, find))
    rows = rows.with_columns(colour=CHANGE_COLOUR)
    is_by_node = by == "node" and bool(pair.matches)
    pools_differ = len({threads.pool_size(scope) for scope in pair.scopes}) > 1
    shown = [
        Column(by if by != "node" or is_by_node else "op", "name", display_name, Kind.NAME),
        Column("A", "a_us", _time),
        Column("B", "b_us", _time),
        Column(
            "change (~ is noise)" if rows["within_noise"].any() else "change",
            "delta_us",
            _delta,
            Kind.CHANGE,
            also=("within_noise",),
        ),
        Column("speed-up", "speedup", units.times, rank=1 if pools_differ else 3),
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


def accounting(pair: Pair) -> Text:
    parts = run_changes_us(pair)
    total_us, nodes_us = sum(parts.values()), parts["nodes"]
    subject = "In the profiles, B" if pair.experiment else "B"
    verb = "saves" if total_us < 0 else "adds"
    text = f"{subject} {verb} {units.duration(abs(total_us))} per run"
    if 0 <= nodes_us / (total_us or 1) <= 1:
        text += f", {units.duration(abs(nodes_us))} of it in nodes."
    else:
        in_nodes, elsewhere = (
            f"{'saves' if us < 0 else 'adds'} {units.duration(abs(us))}"
            for us in (nodes_us, total_us - nodes_us)
        )
        text += f": it {in_nodes} in nodes, and {elsewhere} outside them."
    a, b = map(units.share, pair.matched_share)
    if min(pair.matched_share) > _ALL_MATCHED:
        text += " All nodes were matched."
    else:
        text += f" Matched nodes account for {a} of A's node time and {b} of B's."
    if any(map(timed_on_device, pair.scopes)):
        text += " Nodes on a device count with their device time."
    return muted(text)


def _side_of_row(pair: Pair, side: int, nodes: list[int], time_us: float) -> Phrase:
    label = Span(f"{SIDES[side]} ", "accent")
    if not nodes:
        return [label, Span("has no such node", "muted")]
    members = catalogue(pair.scopes[side].trace)[nodes]
    where = units.listing([providers.short(name) for name in members["provider"].unique().sort()])
    ops = strings.head(op_counts(members["op"].to_list()), 40)
    return [label, Span(units.duration(time_us), "strong"), Span(f" {ops} on {where}")]


def row_detail(pair: Pair, row: Change) -> list[Block]:
    """A and B side by side, and what a narrow table has no room for."""
    sides = [
        _side_of_row(pair, 0, row.a_nodes, row.a_us),
        _side_of_row(pair, 1, row.b_nodes, row.b_us),
    ]
    metadata = [Span(row.change, "strong")]
    if row.speedup:
        metadata.append(Span(f"speed-up {units.times(row.speedup)}"))
    if row.within_noise:
        metadata.append(Span("within the noise"))
    if row.matched_by:
        metadata.append(Span(f"matched by {row.matched_by}", "muted"))
    names = [
        figure(f"in {side}:", units.listing([display_name(name) for name in members], 2))
        for side, members in zip(SIDES, (row.a, row.b), strict=True)
        if members
    ]
    return [Phrases(sides), Phrases([[span] for span in metadata if span.text]), Phrases(names)]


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
    if min(timing.runs for timing in pair.latencies) >= FEWEST_RUNS_FOR_P99:
        shown.insert(-1, Column("p99", "p99_us", units.duration))
    return [Heading("Profiled runs"), Table(shown, rows)]


def view(pair: Pair, top: int | None = TOP, groupings: tuple[str, ...] = ("node",)) -> list[Block]:
    blocks = overview(pair)
    for by in groupings:
        title = f"Changes by {by if by != 'node' or pair.matches else 'op'}"
        note = "a row includes the nodes that were fused into it" if by == "node" else ""
        blocks += [Heading(title, note), table(pair, by).head(top)]
    blocks.append(accounting(pair))
    if pair.experiment:
        blocks += experiment.outputs_table(pair.experiment.outputs, top)
    return [*blocks, *findings(pair)]
