"""What changed between A and B, and whether to believe it."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, replace

import polars as pl

from ortview.analysis.comparison.changes import (
    GROUPINGS,
    OUTSIDE_NODES,
    Change,
    changes,
    moves,
    run_changes_us,
)
from ortview.analysis.comparison.pair import SIDES, Pair
from ortview.analysis.comparison.verdict import changed_findings, conclusion
from ortview.analysis.findings.finding import Finding
from ortview.analysis.findings.rules import diagnoses
from ortview.analysis.profile import join, rankings, threads
from ortview.analysis.profile.budget import timed_on_device
from ortview.analysis.profile.latency import FEWEST_RUNS_FOR_P99
from ortview.core import shapes, statistics, strings, units
from ortview.core.errors import OrtviewError
from ortview.core.ort import providers
from ortview.core.ort.names import display_name, shortened
from ortview.core.statistics import Verdict
from ortview.core.trace import Call, Part, typed_row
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
    first_of,
    muted,
    warning,
)
from ortview.views.comparison import experiment
from ortview.views.filtering import text_passes, wanted_nodes
from ortview.views.profile import header
from ortview.views.profile.colouring import ColourBy, shared_colouring
from ortview.views.profile.findings import remedy_blocks

TOP = 10
_NARROWEST_CHANGE = 32
_NOTICEABLE_DIFFERENCE = 0.04
_ALL_MATCHED = 0.9999
_MOST_MEMBERS = 6
_ORTS_TIME = re.compile(r"_\d{4}-\d\d-\d\d_[\d_-]+$")  # that ends the name of its file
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
TONES = {"faster": "good", "slower": "bad", "same": "strong", "unclear": "strong"}


def verdict_sentence(verdict: Verdict, ratio: float, smallest_change: float) -> str:
    """State a verdict. `ratio` is B's time over A's."""
    if verdict is Verdict.SAME:
        return f"B is as fast as A, within {smallest_change * 100:g}%"
    change = units.change(ratio)
    if verdict is not Verdict.UNCLEAR:
        return f"B is {change} than A"
    if max(ratio, 1 / ratio) <= 1 + smallest_change:
        return "Unclear: A and B look equally fast, but the times vary too much to be sure"
    return f"Unclear: B looks {change}, but that may be noise"


def sentence(pair: Pair) -> str:
    """State a pair's verdict, with the ratio of the medians unless they disagree with it."""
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


def from_to(label: str, a_us: float, b_us: float) -> Phrase:
    return figure(label, f"{units.duration(a_us)} → {units.duration(b_us)}")


def interval_phrase(ratio: float, interval: tuple[float, float]) -> Phrase:
    """Write an interval in the direction of the sentence beside it."""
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
            lead = [Span(f"{_ABOUT_OUTPUTS[caveat.id]}. ", "bad"), Span(sentence(pair))]
    items = [lead, from_to("time per run" if pair.experiment else "median", a_us, b_us)]
    if tail := result.tail:
        items.insert(1, from_to(f"p{tail.percentile}", tail.a_us, tail.b_us))
    elif result.interval:
        items.append(interval_phrase(result.ratio, result.interval))
    if abs(math.log(result.typical_ratio / result.ratio)) > _NOTICEABLE_DIFFERENCE:
        items.append(from_to(result.judged_label, *result.judged_us))
    return Phrases(items)


def _unprofiled(pair: Pair) -> list[Block]:
    """Give the times without the profiler, which adds a fixed time to each node and hides gains."""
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


def side_line(pair: Pair, side: int) -> Phrases:
    scope = pair.scopes[side]
    name = [Span(f"{SIDES[side]} ", "strong"), Span(strings.tail(pair.names[side], 44), "accent")]
    items = [name, [Span(header.selection(scope))]]
    if pair.experiment:
        median = units.duration(pair.latencies[side].median_us)
        items.insert(1, [Span(f"{median} per run in a separate profile")])

    return Phrases(items)


def bars(pair: Pair, by: ColourBy = ColourBy.PROVIDER) -> list[Bar]:
    """Return the typical run of each side, on one scale."""
    found = [
        replace(header.coloured_bar(scope, by), title=side)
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


TIMES = [Column("A", "a_us", _time), Column("B", "b_us", _time)]
CHANGE = Column(
    "change (~ is noise)",
    "delta_us",
    _delta,
    Kind.CHANGE,
    also=("within_noise",),
    meaning="The change in a typical run. A change with ~ is within the noise",
)


def ratio_text(a_us: float, b_us: float, is_within_noise: bool | None = None) -> str:
    if not a_us or not b_us:
        return ""
    return "within the noise" if is_within_noise else units.change(b_us / a_us)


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
        Column(by if by != "node" or is_by_node else "op", "label", kind=Kind.NAME),
        *TIMES,
        CHANGE if rows["within_noise"].any() else replace(CHANGE, title="change"),
        Column(
            "B is",
            "speedup",
            lambda speedup: units.change(1 / speedup) if speedup else "",
            rank=1 if pools_differ else 3,
        ),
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
    """Say how much of the change is in the nodes, and how well they were matched."""
    parts = run_changes_us(pair)
    total_us, subject = sum(parts.values()), "In the profiles, B" if pair.experiment else "B"
    places = {"nodes": "in nodes", Part.OUTLIERS: "in outliers", OUTSIDE_NODES: OUTSIDE_NODES}
    shares = [
        f"{units.duration_change(us)} {places[part]}" for part, us in parts.items() if round(us)
    ]
    text = (
        f"{subject} {'saves' if total_us < 0 else 'adds'} {units.duration(abs(total_us))} per run"
    )
    text += f": {units.listing(shares)}." if shares else "."
    a, b = map(units.share, pair.matched_share)
    if min(pair.matched_share) > _ALL_MATCHED:
        text += " All nodes were matched."
    else:
        text += f" Matched nodes account for {a} of A's node time and {b} of B's."
    if any(map(timed_on_device, pair.scopes)):
        text += " Nodes on a device count with their device time."
    if changes(pair, "node")["within_noise"].any():
        text += " A change with ~ is within the noise."
    return muted(text)


def _side_of_row(pair: Pair, side: int, nodes: list[int], call: int | None) -> Phrases:
    """List each of a side's nodes with its own time, the costliest first."""
    label, scope = Span(f"{SIDES[side]} ", "accent"), pair.scopes[side]
    if not nodes:
        return Phrases([[label, Span("has no such node", "muted")]])
    members = rankings.by_node(scope).filter(pl.col("node").is_in(nodes))
    where = units.listing([providers.short(name) for name in members["provider"].unique().sort()])
    time = units.duration(float(members["run_time_us"].sum()))
    items = [[label, Span(time, "strong"), Span(f" in a typical run, on {where}", "muted")]]
    by_op = members.group_by("op", maintain_order=True).agg(
        pl.len(), pl.col("run_time_us").sum(), pl.col("inputs").first()
    )
    for op, count, time_us, inputs in by_op.head(_MOST_MEMBERS).iter_rows():
        text = (
            f"{display_name(op)} ×{count:,}"
            if count > 1
            else f"{display_name(op)} {shapes.brief(inputs)}"
        )
        items.append(figure(text.strip(), units.duration(time_us) if len(by_op) > 1 else ""))
    if call is not None:
        own = typed_row(scope.trace.calls, call, Call)
        items.append(
            figure(f"this call, in run {own.run}", units.duration(own.device_us or own.dur_us))
        )
    return Phrases(items)


def row_detail(pair: Pair, row: Change, calls: Mapping[int, int] = {}) -> list[Block]:
    """Describe A's and B's part of a row. `calls` has the selected call of each side."""
    stated = [
        Span(shortened(row.label, 50), "strong"),
        Span(ratio_text(row.a_us, row.b_us, row.within_noise)),
        Span(row.change),
        Span(f"matched by {row.matched_by}" if row.matched_by else "", "muted"),
    ]
    return [
        Phrases([[span] for span in stated if span.text]),
        _side_of_row(pair, 0, row.a_nodes, calls.get(0)),
        _side_of_row(pair, 1, row.b_nodes, calls.get(1)),
    ]


def main_changes(pair: Pair) -> list[Block]:
    """Name the ops that changed most, beyond the noise."""
    rows = changes(pair, "op").filter(~pl.col("within_noise").fill_null(False)).head(3)
    items = [
        figure(label, units.duration_change(us)) for label, us in rows["label", "delta_us"].rows()
    ]
    return [Phrases([[Span("Largest changes by op:")], *items])] if items else []


def next_step(pair: Pair, names_the_finding: bool = True) -> list[Block]:
    """Say what to do: settle an unclear verdict, cure what is new in B, or check B's outputs."""
    if doubt := conclusion(pair).advice:
        return [advice(doubt)]
    for finding in changed_findings(pair)[0]:
        if finding.severity == "warning":
            title = [Text([Span("Only in B: ", "warning"), Span(finding.title)], hang=2)]
            remedy = remedy_blocks(diagnoses(pair.b)[finding.id].remedy, 0)
            return [*title, *remedy] if names_the_finding else remedy
    a_ops, b_ops = (set(scope.trace.nodes["op"]) for scope in pair.scopes)
    is_another_graph = bool(a_ops and b_ops) and a_ops != b_ops
    if is_another_graph and conclusion(pair).verdict is Verdict.FASTER and not pair.experiment:
        return [advice("Check that the outputs agree: `ortview compare A.onnx B.onnx`")]
    return []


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


def header_blocks(pair: Pair, by: ColourBy | None = None) -> list[Block]:
    """Give the verdict, each side's run, and the most important of what else there is to know."""
    lead = headline(pair)
    doubts = [block for block in caveats(pair) if isinstance(block, Text)]
    others = [*doubts, *moved(pair), *(measured(pair) if pair.experiment else [])]
    names = [name.partition(".json")[0] for name in pair.names]
    prefixes = [_ORTS_TIME.sub("", name) for name in names]
    sides = [
        replace(bar, title=f"{side} {strings.tail(name, 20)}")
        for side, name, bar in zip(
            SIDES,
            prefixes if len(set(prefixes)) > 1 else names,
            bars(pair, by or shared_colouring(pair.scopes)),
            strict=True,
        )
    ]
    return [replace(lead, optional=len(lead.items) - 2), *sides, *first_of(others)]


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
