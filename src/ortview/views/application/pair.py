"""What changed between two applications."""

from dataclasses import replace

import polars as pl

from ortview.analysis.application import findings
from ortview.analysis.application.changes import (
    AppPair,
    ServiceChange,
    SessionPair,
    function_changes,
    part_changes,
    service_change,
    wall_conclusion,
)
from ortview.analysis.application.wall_time import percentiles_us
from ortview.analysis.comparison.pair import SIDES
from ortview.analysis.comparison.verdict import conclusion, is_beyond_the_machine
from ortview.core import strings, units
from ortview.core.statistics import Verdict, tail_change
from ortview.render import palette
from ortview.render.blocks import (
    Bar,
    Block,
    Column,
    Heading,
    Kind,
    Phrases,
    Span,
    Table,
    Text,
    figure,
    first_of,
    muted,
    warning,
)
from ortview.views.application import overview
from ortview.views.comparison import changes
from ortview.views.filtering import rows_passing

TOP = 8
_OTHER_RATE = 1.25
_MOST_CAUSES, _NOTICEABLE_CAUSE = 3, 0.1
_TIMES = [
    Column("A", "a_us", lambda us: units.duration(us or None)),
    Column("B", "b_us", lambda us: units.duration(us or None)),
    Column("change", "delta_us", units.duration_change, Kind.CHANGE),
]


def headline(pairs: AppPair) -> Phrases:
    concluded = wall_conclusion(pairs)
    if concluded.has_failed:
        return Phrases([[Span("No verdict, because a program failed", "bad")]])
    if pairs.are_services:
        served = service_change(pairs)
        lack = "No verdict, because no session ran in both recordings"
        return _service_headline(pairs, served) if served else Phrases([[Span(lack, "warning")]])
    sentence = changes.verdict_sentence(concluded.verdict, concluded.ratio, pairs.smallest_change)
    times = f"{units.duration(pairs.a.wall_us)} → {units.duration(pairs.b.wall_us)}"
    return Phrases([[Span(sentence, changes.TONES[concluded.verdict])], figure("wall time", times)])


def _with_changes(rows: pl.DataFrame) -> pl.DataFrame:
    delta_us = pl.col("b_us") - pl.col("a_us")
    colour = pl.when(delta_us > 0).then(pl.lit(palette.SLOWER)).otherwise(pl.lit(palette.FASTER))
    return rows.with_columns(
        delta_us=delta_us,
        colour=pl.when("is_clear").then(colour).otherwise(pl.lit(palette.NEUTRAL)),
    )


def causes(pairs: AppPair) -> list[Block]:
    """Name the sessions and functions that changed clearly, and by much."""
    if pairs.are_services:
        return []
    sessions = part_changes(pairs).filter(pl.col("session").is_not_null())
    both = pl.concat(
        [
            sessions.select(
                pl.format("the session {}", "name").alias("name"), "a_us", "b_us", "is_clear"
            ),
            function_changes(pairs).select(
                pl.format("the function {}", "function").alias("name"), "a_us", "b_us", "is_clear"
            ),
        ]
    )
    least_us = _NOTICEABLE_CAUSE * max(abs(pairs.b.wall_us - pairs.a.wall_us), pairs.a.wall_us / 10)
    rows = _with_changes(both).filter("is_clear", pl.col("delta_us").abs() >= least_us)
    rows = rows.sort(pl.col("delta_us").abs(), descending=True).head(_MOST_CAUSES)
    named = [
        f"{name} ({units.duration_change(us)})" for name, us in rows["name", "delta_us"].rows()
    ]
    return [Text([Span(f"The clear changes are in {units.listing(named)}.")])] if named else []


def session_numbers(pairs: AppPair, side: int) -> list[int]:
    """For each session of one side, return the number of its pair. That also decides its colour."""
    numbers = {(paired.a, paired.b)[side]: n for n, paired in enumerate(pairs.sessions)}
    return [numbers[session] for session in pairs.apps[side].sessions]


def bars(pairs: AppPair) -> list[Bar]:
    if pairs.are_services:
        return []
    extent = max(app.wall_us for app in pairs.apps)
    return [
        replace(overview.bar(app, SIDES[side], session_numbers(pairs, side)), extent=extent)
        for side, app in enumerate(pairs.apps)
    ]


def header(pairs: AppPair) -> list[Block]:
    caveats = [warning(caveat.message) for caveat in wall_conclusion(pairs).caveats]
    return [headline(pairs), *bars(pairs), *first_of([*causes(pairs), *caveats])]


def _session_verdict(pairs: AppPair, paired: SessionPair) -> str:
    if not (paired.a and paired.b):
        return "only in A" if paired.a else "only in B"
    if pairs.are_services or paired.pair is None or pairs.is_repeat(paired):
        medians_us = (percentiles_us([one], 50)[0] for one in (paired.a, paired.b))
        return " → ".join(map(units.duration, medians_us))
    concluded = conclusion(paired.pair)
    times = " → ".join(units.duration(timing.median_us) for timing in paired.pair.latencies)
    return f"{'no change' if concluded.verdict is Verdict.SAME else concluded.verdict}: {times}"


def _run_counts(paired: SessionPair) -> str:
    counts = [f"{session.run_count:,}" for session in (paired.a, paired.b) if session]
    return " → ".join(dict.fromkeys(counts))


def time_columns(pairs: AppPair) -> list[Column]:
    if not pairs.are_services:
        return _TIMES
    return [replace(column, title=f"{column.title} p99") for column in _TIMES[:2]] + _TIMES[2:]


def _service_rows(pairs: AppPair) -> pl.DataFrame:
    """Give each session's p99, since the wall time of a service means nothing."""
    rows = []
    for number, (name, a, b, _) in enumerate(pairs.sessions):
        a_us, b_us = (percentiles_us([one], 99)[0] or 0.0 if one else 0.0 for one in (a, b))
        tail = a and b and a_us and b_us and tail_change(a.steady_us, b.steady_us)
        rows.append((name, number, a_us, b_us, bool(tail and is_beyond_the_machine(tail))))
    return pl.DataFrame(rows, part_changes(pairs).schema, orient="row")


def part_rows(pairs: AppPair) -> pl.DataFrame:
    rows = _with_changes(_service_rows(pairs) if pairs.are_services else part_changes(pairs))
    paired = [None if number is None else pairs.sessions[number] for number in rows["session"]]
    return rows.with_columns(
        runs=pl.Series([_run_counts(one) if one else "" for one in paired]),
        verdict=pl.Series([_session_verdict(pairs, one) if one else "" for one in paired]),
    )


def parts(pairs: AppPair, find: str = "", most: int | None = None) -> list[Block]:
    rows = part_rows(pairs)
    shown = [
        Column("session" if pairs.are_services else "part", "name", kind=Kind.NAME),
        *time_columns(pairs),
        Column("runs", "runs", rank=2),
        Column("median warm run", "verdict", kind=Kind.TEXT, rank=1, narrowest=30),
    ]
    heading = Heading("Wall time by part", "overlapping runs count once; grey may be noise")
    heading = Heading("Sessions", "grey may be noise") if pairs.are_services else heading
    return [heading, Table(shown, rows_passing(rows, find, "name")).head(most)]


def functions(pairs: AppPair, find: str = "", most: int | None = None) -> list[Block]:
    rows = rows_passing(_with_changes(function_changes(pairs)), find, "function", "file")
    shown = [
        Column("function", "function", kind=Kind.NAME),
        *_TIMES,
        Column("where", "file", overview.source_line, Kind.TEXT, 1, ("line",)),
    ]
    if not any(app.places for app in pairs.apps):
        return [] if most is not None else [muted("Neither recording has samples of Python.")]
    heading = Heading("Python functions", "outside the runs, estimated by sampling every 10 ms")
    return [heading, Table(shown, rows).head(most)]


def changed_findings(pairs: AppPair, find: str = "", with_caveats: bool = True) -> list[Block]:
    # A finding belongs to a model, whichever of its sessions has it.
    model_of = {
        (session.model_key, side): paired.name
        for paired in sorted(pairs.sessions, key=lambda one: one.name, reverse=True)
        for side, session in enumerate((paired.a, paired.b))
        if session
    }
    a, b = (
        {
            (one.session and model_of[app.session(one.session).model_key, side], one.id): one
            for one in findings.all_findings(app, with_repeats=False)
        }
        for side, app in enumerate(pairs.apps)
    )
    came, went = ([own[key] for key in own if key not in other] for own, other in ((b, a), (a, b)))
    notices = [
        warning(f"{side}: {notice.message}")
        for side, app in zip(SIDES, pairs.apps, strict=True)
        for notice in app.warnings
    ]
    caveats = [warning(caveat.message) for caveat in wall_conclusion(pairs).caveats]
    return [
        *changes.finding_changes(came, went, find),
        *notices,
        *(caveats if with_caveats else []),
    ]


def side_names(pairs: AppPair) -> list[str]:
    return [
        f"{side}  {strings.tail(name, 60)}" for side, name in zip(SIDES, pairs.names, strict=True)
    ]


def view(pairs: AppPair, top: int = TOP) -> list[Block]:
    return [
        headline(pairs),
        Phrases([figure(side, name) for side, name in zip(SIDES, pairs.names, strict=True)]),
        *causes(pairs),
        *bars(pairs),
        *(warning(caveat.message) for caveat in wall_conclusion(pairs).caveats),
        *parts(pairs, most=top),
        *([] if pairs.are_services else functions(pairs, most=min(top, overview.TOP_FUNCTIONS))),
        *changed_findings(pairs, with_caveats=False),
    ]


def _service_headline(pairs: AppPair, served: ServiceChange) -> Phrases:
    """Lead with what changed most clearly: the tail, the median or the throughput."""
    (a_us, b_us), (a_rate, b_rate), tail = served.medians_us, served.runs_per_s, served.tail
    sentence = changes.verdict_sentence(served.verdict, b_us / a_us, pairs.smallest_change)
    is_unclear = served.verdict is Verdict.UNCLEAR
    if tail and (is_unclear or (tail.ratio > 1) == (served.verdict is Verdict.SLOWER)):
        sentence = f"B's p{tail.percentile} is {units.change(tail.ratio)} than A's"
        sentence = f"Unclear: {sentence}, but that may be noise" if is_unclear else sentence
    elif is_unclear and max(a_rate, b_rate) > _OTHER_RATE * min(a_rate, b_rate):
        sentence = f"B completed {units.times(b_rate / a_rate)} as many runs per second as A"
    items = [[Span(sentence, changes.TONES[served.verdict])]]
    if tail and tail.percentile == 95:
        items.append(figure("p95", f"{units.duration(tail.a_us)} → {units.duration(tail.b_us)}"))
    return Phrases(
        [
            *items,
            figure("p99", " → ".join(map(units.duration, served.p99s_us))),
            figure("p50", " → ".join(map(units.duration, served.medians_us))),
            figure("runs/s", " → ".join(map(units.number, served.runs_per_s))),
            *([figure("of", served.name)] if len(pairs.sessions) > 1 else []),
        ]
    )
