"""The Runs tab: each run's latency, by its phase and by its input shapes."""

import numpy as np
import polars as pl

from ortview.analysis.profile import latency
from ortview.analysis.profile.latency import Generation, generation
from ortview.analysis.profile.phases import Phase
from ortview.analysis.profile.run_inputs import described_inputs, input_elements
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.statistics import peak_rows
from ortview.render import figures, palette
from ortview.render.blocks import Block, Chart, Column, Figure, FigureLink, Heading, Kind, Table
from ortview.render.figures import Spec, hover
from ortview.views.filtering import of_wanted_nodes, passes
from ortview.views.profile.header import no_nodes, other_times
from ortview.views.profile.recording import recording

_CONTEXT_BANDS = 8
_MEDIAN = Column("median", "median_us", units.duration)
_TITLE = "Latency by run"
_FEW_RUNS, _MANY_RUNS = 12, 200
# A cold run can take a thousand times as long as the rest.
_LOG_SCALE_ABOVE = 20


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
    slowest_first = groups.sort("median_us", descending=True, maintain_order=True)
    table = Table(shown, slowest_first.rename({"first_run": "run"})).head(most)
    return [Heading("Input shapes", "the slowest first; only the inputs that vary"), table]


def _matching(scope: Scope, rows: pl.DataFrame, find: str) -> pl.DataFrame:
    """Runs by their number or phase; or else with the time of the nodes that match."""
    named = rows.filter(passes("run " + rows["run"].cast(pl.String) + " " + rows["phase"], find))
    if len(named):
        return named
    calls = of_wanted_nodes(scope, scope.trace.calls.select("run", "node", "self_us"), find)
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
    times = [phrases] if (phrases := other_times(scope)).items else []
    return [
        *times,
        *recording(scope),
        *shapes(scope, 200),
        *chart,
        Heading("Runs"),
        Table(shown, rows),
    ]


def _markers(phase: str, runs: pl.DataFrame, scale_us: float, size_px: int) -> Spec:
    is_usual = phase in (Phase.STEADY, Phase.DECODE)
    return {
        "type": "scatter",
        "mode": "markers",
        "name": phase,
        "x": runs["run"].to_list(),
        "customdata": runs["run"].to_list(),
        "y": (runs["dur_us"] / scale_us).to_list(),
        "marker": {
            "color": palette.BY_PHASE[phase],
            "size": size_px,
            "symbol": "circle" if is_usual else "diamond",
        },
        "hovertext": [
            hover(f"run {run}", f"{phase}, {units.duration(time_us)}")
            for run, time_us in runs.select("run", "dur_us").iter_rows()
        ],
        "hovertemplate": figures.HOVER,
    }


def by_run(scope: Scope) -> Spec:
    every = scope.all_runs
    if every.is_empty():
        return figures.message("The file has no runs.", _TITLE)
    dur_us = every["dur_us"].to_numpy()
    shown = every[peak_rows(dur_us, figures.MOST_POINTS)]
    unit, scale_us = units.time_unit(float(np.median(dur_us)))
    size_px = 8 if len(shown) < _MANY_RUNS else 4
    by_phase = shown.group_by("phase", maintain_order=True)
    data = [_markers(phase, runs, scale_us, size_px) for (phase,), runs in by_phase]

    y_axis = figures.axis(f"latency ({unit})", rangemode="tozero")
    if dur_us.max() > _LOG_SCALE_ABOVE * max(np.median(dur_us), 1):
        y_axis = figures.log_axis(f"latency ({unit})")
    x_axis = figures.axis("run (the slowest of each stretch)" if len(shown) < len(every) else "run")
    if len(every) < _FEW_RUNS:
        x_axis |= {"dtick": 1, "range": [-0.5, len(every) - 0.5]}
    layout = figures.layout(
        280, _TITLE, xaxis=x_axis, yaxis=y_axis, showlegend=True, legend=figures.LEGEND
    )
    return {"data": data, "layout": layout}


def with_input_sizes(scope: Scope) -> pl.DataFrame:
    """Return the selected runs whose `elements` are known. For a decoder, those are its tokens."""
    if generation(scope):
        runs = scope.runs.with_columns(elements="context")
    else:
        runs = scope.runs.with_columns(elements=input_elements(scope.trace)[scope.selected])
    return runs.filter(pl.col("elements") > 0)


def by_input_size(scope: Scope) -> Spec:
    title, runs = "Latency by input size", with_input_sizes(scope)
    if runs["elements"].n_unique() < 2:
        return figures.message("The selected runs all have the same input size.", title)
    runs = runs[peak_rows(runs["dur_us"].to_numpy(), figures.MOST_POINTS)]
    unit, scale_us = units.time_unit(float(np.median(runs["dur_us"])))
    inputs = described_inputs(scope.trace, runs["run"].to_list())
    dots = _markers(Phase.STEADY, runs, scale_us, 6) | {
        "x": runs["elements"].to_list(),
        "hovertext": [
            hover(f"run {run}", units.duration(time_us), shapes)
            for run, time_us, shapes in zip(runs["run"], runs["dur_us"], inputs, strict=True)
        ],
    }
    size = "tokens of context" if generation(scope) else "values in the first input that varies"
    x_axis = figures.axis(size, rangemode="tozero")
    y_axis = figures.axis(f"latency ({unit})", rangemode="tozero")
    layout = figures.layout(280, title, xaxis=x_axis, yaxis=y_axis, showlegend=False)
    return {"data": [dots], "layout": layout}


def charts(scope: Scope) -> list[Figure]:
    specs = [by_run(scope)]
    if with_input_sizes(scope)["elements"].n_unique() > 1:
        specs.append(by_input_size(scope))
    return [Figure(spec, FigureLink.RUN) for spec in specs]
