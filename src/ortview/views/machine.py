"""What `doctor` and `tune` found out about this machine."""

import polars as pl

from ortview.capture.doctor import Health
from ortview.core import units
from ortview.experiments.tuning import Candidate
from ortview.ort import providers
from ortview.views import palette
from ortview.views.blocks import (
    Block,
    Code,
    Column,
    Heading,
    Phrases,
    Span,
    Table,
    Text,
    figure,
    muted,
    prose,
    warning,
)


def health(found: Health) -> list[Block]:
    packages = ", ".join(f"{name} {version}" for name, version in found.packages.items())
    blocks: list[Block] = [
        Phrases(
            [
                figure("ONNX Runtime", found.ort_version or "does not import"),
                figure("from", packages or "no package that pip knows"),
            ]
        ),
        *map(warning, found.problems),
    ]
    if found.providers:
        blocks.append(Heading("Providers", "each tried on a tiny model, in its own process"))
    width = max((len(providers.short(one.provider)) for one in found.providers), default=0) + 2
    for one in found.providers:
        state = Span(
            "is a plugin, loads and runs" if one.plugin else "is listed, loads and runs", "good"
        )
        if not one.runs:
            said = (
                "is listed and loads, but runs no node"
                if one.loads
                else "is listed but does not load"
            )
            state = Span(
                said if one.listed else "is not listed", "warning" if one.advice else "muted"
            )
        blocks.append(Text([Span(providers.short(one.provider).ljust(width), "strong"), state]))
        blocks += [muted(one.problem, width)] if one.problem else []
        blocks += [Text([Span("→ ", "good"), *prose(one.advice)], width, 2)] if one.advice else []
    return blocks


def ranking(candidates: list[Candidate], code: str, assumed_dims: dict[str, int]) -> list[Block]:
    timed = [one for one in candidates if one.rank]
    best, ties = timed[0], [one.title for one in timed[1:] if one.rank == timed[0].rank]
    items = [
        [Span("Fastest: ", "muted"), Span(best.title, "good")],
        figure("median", units.duration(best.median_us)),
    ]
    items += [[Span(f"tied with {units.listing(ties)}")]] * bool(ties)
    ranks = [one.rank for one in timed]
    rows = pl.DataFrame(
        {
            "rank": [f"{'=' * (ranks.count(one.rank) > 1)}{one.rank}" for one in timed],
            "title": [one.title for one in timed],
            "median_us": [one.median_us for one in timed],
            "spread": [
                f"{units.duration(min(one.rounds_us))} to {units.duration(max(one.rounds_us))}"
                for one in timed
            ],
            "colour": [palette.colour(one.provider) for one in timed],
        }
    )
    shown = [Column("rank", "rank"), Column("setting", "title", kind="text")]
    shown += [
        Column("median", "median_us", units.duration, "bar"),
        Column("range of rounds", "spread"),
    ]
    blocks: list[Block] = [
        Phrases(items),
        Heading("Ranking", "unprofiled; = marks a tie"),
        Table(shown, rows),
    ]
    for one in (one for one in candidates if one.detail):
        said = f"{one.title}{'' if one.rank else ' is not ranked'}: {one.detail}."
        blocks.append(muted(said) if one.rank else warning(said))
    if assumed_dims:
        sizes = ", ".join(f"{dim}={size}" for dim, size in assumed_dims.items())
        blocks.append(muted(f"Assumed {sizes}; set them with `--dim`."))
    return [*blocks, Heading("Session code"), Code(code.split("\n"))]
