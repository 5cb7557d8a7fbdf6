"""The providers and thread counts that `tune` ranked."""

import polars as pl

from ortview.core import units
from ortview.experiments.ranking import Setting
from ortview.views import palette
from ortview.views.blocks import (
    Block,
    Column,
    Heading,
    Kind,
    Phrases,
    Span,
    Table,
    figure,
    muted,
    warning,
)


def ranking(
    candidates: list[Setting],
) -> list[Block]:
    timed = [one for one in candidates if one.rank]
    best, ties = timed[0], [one.title for one in timed[1:] if one.rank == timed[0].rank]
    items = [
        [Span("Fastest: ", "muted"), Span(best.title, "good")],
        figure("median", units.duration(best.median_us)),
    ]
    if ties:
        items.append([Span(f"tied with {units.listing(ties)}")])
    ranks = [one.rank for one in timed]
    rows = pl.DataFrame(
        {
            "rank": [
                f"={one.rank}" if ranks.count(one.rank) > 1 else str(one.rank) for one in timed
            ],
            "title": [one.title for one in timed],
            "median_us": [one.median_us for one in timed],
            "spread": [
                f"{units.duration(min(one.rounds_us))} to {units.duration(max(one.rounds_us))}"
                for one in timed
            ],
            "colour": [palette.colour(one.provider) for one in timed],
        }
    )
    shown = [Column("rank", "rank"), Column("setting", "title", kind=Kind.TEXT)]
    shown += [
        Column("median", "median_us", units.duration, Kind.BAR),
        Column("range of rounds", "spread"),
    ]
    blocks: list[Block] = [
        Phrases(items),
        Heading("Ranking", "unprofiled; = marks a tie"),
        Table(shown, rows),
    ]
    for one in (one for one in candidates if one.detail):
        sentence = f"{one.title}{'' if one.rank else ' is not ranked'}: {one.detail}."
        blocks.append(muted(sentence) if one.rank else warning(sentence))
    return blocks
