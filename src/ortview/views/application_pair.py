"""What changed between two applications."""

from dataclasses import replace

import polars as pl

from ortview.applications.application import App
from ortview.applications.pairing import AppPair, SessionPair
from ortview.applications.wall_time import wall_time
from ortview.comparison.verdict import conclusion
from ortview.core import units
from ortview.views import application, palette
from ortview.views.blocks import Block, Column, Heading, Kind, Phrases, Table, figure, muted

_COLUMNS = pl.Schema(
    {"name": pl.String(), "a_us": pl.Int64(), "b_us": pl.Int64(), "verdict": pl.String()}
)


def _verdict(paired: SessionPair) -> str:
    if paired.pair:
        found = conclusion(paired.pair)
        return f"{found.verdict}: {units.times(found.ratio)} the median run"
    if paired.a and paired.b:
        return "a side has no profile with runs"
    return "only in A" if paired.a else "only in B"


def _table(pairs: AppPair) -> Table:
    a, b = wall_time(pairs.a), wall_time(pairs.b)
    rows = [
        (one.name, one.a and one.a.total_us, one.b and one.b.total_us, _verdict(one))
        for one in pairs.sessions
    ]
    rows += [
        ("start-up", a.startup_us, b.startup_us, ""),
        ("outside ORT", a.outside_us, b.outside_us, ""),
    ]
    delta_us = pl.col("b_us").fill_null(0) - pl.col("a_us").fill_null(0)
    colour = pl.when(delta_us > 0).then(pl.lit(palette.SLOWER)).otherwise(pl.lit(palette.FASTER))
    shown = [
        Column("part", "name", kind=Kind.NAME),
        Column("A", "a_us", units.duration),
        Column("B", "b_us", units.duration),
        Column("change", "delta_us", units.duration_change, Kind.CHANGE),
        Column("verdict", "verdict", kind=Kind.TEXT, narrowest=30),
    ]
    table = pl.DataFrame(rows, _COLUMNS, orient="row")
    return Table(shown, table.with_columns(delta_us=delta_us, colour=colour))


def _title(app: App) -> str:
    """Two recordings of one program differ only in their folders."""
    return f"{app.paths[0].absolute().parent.name} ({app.name})"


def view(pairs: AppPair) -> list[Block]:
    a, b = pairs.a, pairs.b
    times = f"{units.duration(a.wall_us)} → {units.duration(b.wall_us)}"
    extent = max(a.wall_us, b.wall_us)
    return [
        Phrases([figure("wall time", times), *map(figure, "AB", map(_title, (a, b)))]),
        replace(application.bar(a, "A"), extent=extent),
        replace(application.bar(b, "B"), extent=extent),
        *application.notices(a),
        *application.notices(b),
        Heading("Changes", "totals over every run"),
        _table(pairs),
        muted("Each program ran once, so its wall time has no interval."),
    ]
