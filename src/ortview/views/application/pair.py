"""What changed between two applications."""

from dataclasses import replace

import polars as pl

from ortview.analysis.application import findings
from ortview.analysis.application.changes import (
    AppPair,
    SessionPair,
    function_changes,
    part_changes,
    wall_conclusion,
)
from ortview.analysis.comparison.pair import SIDES
from ortview.analysis.comparison.verdict import conclusion
from ortview.core import strings, units
from ortview.core.statistics import Verdict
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
_MOST_CAUSES, _NOTICEABLE_CAUSE = 3, 0.1
_TIMES = [
    Column("A", "a_us", lambda us: units.duration(us or None)),
    Column("B", "b_us", lambda us: units.duration(us or None)),
    Column("change", "delta_us", units.duration_change, Kind.CHANGE),
]


def headline(pairs: AppPair) -> Phrases:
    concluded = wall_conclusion(pairs)
    sentence = changes.verdict_sentence(concluded.verdict, concluded.ratio, pairs.smallest_change)
    if concluded.has_failed:
        sentence = "No verdict, because a program failed"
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
    """The sessions and functions that changed clearly, and by much."""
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
    """For each session of one side, the number of its pair. That also decides its colour."""
    numbers = {(paired.a, paired.b)[side]: n for n, paired in enumerate(pairs.sessions)}
    return [numbers[session] for session in pairs.apps[side].sessions]


def bars(pairs: AppPair) -> list[Bar]:
    extent = max(app.wall_us for app in pairs.apps)
    return [
        replace(overview.bar(app, SIDES[side], session_numbers(pairs, side)), extent=extent)
        for side, app in enumerate(pairs.apps)
    ]


def header(pairs: AppPair) -> list[Block]:
    caveats = [warning(caveat.message) for caveat in wall_conclusion(pairs).caveats]
    return [headline(pairs), *bars(pairs), *first_of([*causes(pairs), *caveats])]


def _session_verdict(paired: SessionPair) -> str:
    if paired.pair is None:
        if paired.a and paired.b:
            return "no nodes to compare"
        return "only in A" if paired.a else "only in B"
    concluded = conclusion(paired.pair)
    times = " → ".join(units.duration(timing.median_us) for timing in paired.pair.latencies)
    return f"{'no change' if concluded.verdict is Verdict.SAME else concluded.verdict}: {times}"


def _run_counts(paired: SessionPair) -> str:
    counts = [f"{len(session.runs):,}" for session in (paired.a, paired.b) if session]
    return " → ".join(dict.fromkeys(counts))


def time_columns(pairs: AppPair) -> list[Column]:
    return _TIMES


def part_rows(pairs: AppPair) -> pl.DataFrame:
    rows = _with_changes(part_changes(pairs))
    paired = [None if number is None else pairs.sessions[number] for number in rows["session"]]
    return rows.with_columns(
        runs=pl.Series([_run_counts(one) if one else "" for one in paired]),
        verdict=pl.Series([_session_verdict(one) if one else "" for one in paired]),
    )


def parts(pairs: AppPair, find: str = "", most: int | None = None) -> list[Block]:
    rows = part_rows(pairs)
    shown = [
        Column("part", "name", kind=Kind.NAME),
        *_TIMES,
        Column("runs", "runs", rank=2),
        Column("median warm run", "verdict", kind=Kind.TEXT, rank=1, narrowest=30),
    ]
    heading = Heading("Wall time by part", "overlapping runs count once; grey may be noise")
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
    a, b = (
        {(one.session, one.id): one for one in findings.all_findings(app)} for app in pairs.apps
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
        *functions(pairs, most=min(top, overview.TOP_FUNCTIONS)),
        *changed_findings(pairs, with_caveats=False),
    ]
