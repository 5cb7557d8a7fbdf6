"""Runs by phase and by input shape, and how they were recorded."""

import polars as pl

from ortview.analysis import latency
from ortview.analysis.catalogue import matching
from ortview.analysis.generation import Generation, generation
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.views import palette
from ortview.views.blocks import Block, Chart, Column, Heading, Kind, Table
from ortview.views.header import no_nodes
from ortview.views.recording import recording

_CONTEXT_BANDS = 8
_MEDIAN = Column("median", "median_us", units.duration)


def _decoding(found: Generation, most: int) -> list[Block]:
    blocks: list[Block] = []
    if len(found.prompts):
        shown = [
            Column("prompt", "tokens", lambda tokens: units.count(tokens, "token"), Kind.TEXT),
            Column("prompts", "prompts", units.number),
            Column("first token after", "median_us", units.duration),
            Column("tokens/s", "tokens_per_s", units.number),
        ]
        heading = Heading("Prefill", units.count(len(found.prompts), "prompt"))
        blocks += [heading, Table(shown, found.by_prompt_length()).head(most)]
    if len(found.steps):
        context = Column(
            "context",
            "low",
            lambda low, high: f"{units.span(units.number, low, high)} tokens",
            Kind.TEXT,
            also=("high",),
        )
        steps = units.count(len(found.steps), "step")
        heading = Heading(
            "Decoding", f"{steps}, {units.number(found.steps_per_second)} per second on average"
        )
        blocks += [
            heading,
            Table([context, Column("steps", "steps"), _MEDIAN], found.by_context(most)),
        ]
    return blocks


def shapes(scope: Scope, most: int | None = None) -> list[Block]:
    """Latency by context length for a decoder, and by input shape for any other model."""
    if found := generation(scope):
        return _decoding(found, min(most or _CONTEXT_BANDS, _CONTEXT_BANDS))
    if (
        scope.all_runs["shape_group"].n_unique() < 2
        or len(groups := latency.shape_groups(scope)) < 2
    ):
        return []
    shown = [
        Column("inputs", "inputs", kind=Kind.TEXT),
        Column("runs", "runs", units.number),
        _MEDIAN,
    ]
    shown += [Column("p95", "p95_us", units.duration, rank=1), Column("first run", "run", rank=2)]
    table = Table(shown, groups.rename({"first_run": "run"})).head(most)
    return [Heading("Input shapes", "only the inputs that vary; warm-up runs excluded"), table]


def _matching(scope: Scope, rows: pl.DataFrame, find: str) -> pl.DataFrame:
    """Runs by their number or phase; or else with the time of the nodes that match."""
    words = find.lower().split()
    text = pl.format("run {} {}", "run", "phase")
    named = rows.filter(*(text.str.contains(word, literal=True) for word in words))
    if len(named):
        return named
    calls = scope.trace.calls.select("run", "node", "self_us")
    calls = calls.filter(matching(scope.trace, find).gather(calls["node"]))
    return rows.join(calls.group_by("run").agg(found_us=pl.col("self_us").sum()), on="run").sort(
        "run"
    )


def view(scope: Scope, find: str = "") -> list[Block]:
    runs = scope.all_runs
    if runs.is_empty():
        return [*filter(None, [no_nodes(scope)]), *recording(scope)]
    rows = runs.select(
        *("run", "phase", "dur_us", "calls", "context", "start_us"),
        selected=pl.col("run").is_in(scope.selected),
        colour=pl.col("phase").replace_strict(palette.BY_PHASE),
    )
    shown = [
        Column("run", "run"),
        Column("phase", "phase", kind=Kind.TEXT),
        Column(
            "selected", "selected", lambda is_selected: "yes" if is_selected else "", Kind.TEXT, 1
        ),
        Column("latency", "dur_us", units.duration, Kind.BAR),
        Column("calls", "calls", units.number, rank=2),
        Column("starts at", "start_us", units.duration, rank=3),
    ]
    if generation(scope):
        shown.append(Column("context", "context", units.number, rank=1))
    if find.strip():
        rows = _matching(scope, rows, find)
        if "found_us" in rows.columns:
            shown.insert(4, Column("in matching nodes", "found_us", units.duration, Kind.BAR))
        return [Heading("Runs"), Table(shown, rows)]
    chart: list[Block] = []
    if len(scope.runs) > 2:
        ends = f"run {scope.selected[0]}", f"run {scope.selected[-1]}"
        chart = [
            Chart(
                "Latency of the selected runs",
                scope.runs["dur_us"].to_numpy(),
                units.duration,
                palette.ACCENT,
                ends,
            )
        ]
    return [*recording(scope), *shapes(scope, 200), *chart, Heading("Runs"), Table(shown, rows)]
