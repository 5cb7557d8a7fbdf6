"""The latency of every run."""

import numpy as np
import polars as pl

from ortview.analysis.generation import generation
from ortview.analysis.phases import Phase
from ortview.analysis.run_inputs import described_inputs, input_elements
from ortview.analysis.scope import Scope
from ortview.analysis.series import peak_rows
from ortview.charts import style
from ortview.charts.style import Spec, hover
from ortview.core import units
from ortview.views import palette

_TITLE = "Latency by run"
_FEW_RUNS, _MANY_RUNS = 12, 200
# A cold run can take a thousand times as long as the rest.
_LOG_SCALE_ABOVE = 20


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
        "hovertemplate": style.HOVER,
    }


def by_run(scope: Scope) -> Spec:
    every = scope.all_runs
    if every.is_empty():
        return style.message("The file has no runs.", _TITLE)
    dur_us = every["dur_us"].to_numpy()
    shown = every[peak_rows(dur_us, style.MOST_POINTS)]
    unit, scale_us = units.time_unit(float(np.median(dur_us)))
    size_px = 8 if len(shown) < _MANY_RUNS else 4
    by_phase = shown.group_by("phase", maintain_order=True)
    data = [_markers(phase, runs, scale_us, size_px) for (phase,), runs in by_phase]

    y_axis = style.axis(f"latency ({unit})", rangemode="tozero")
    if dur_us.max() > _LOG_SCALE_ABOVE * max(np.median(dur_us), 1):
        y_axis = style.log_axis(f"latency ({unit})")
    x_axis = style.axis("run (the slowest of each stretch)" if len(shown) < len(every) else "run")
    if len(every) < _FEW_RUNS:
        x_axis |= {"dtick": 1, "range": [-0.5, len(every) - 0.5]}
    layout = style.layout(
        280, _TITLE, xaxis=x_axis, yaxis=y_axis, showlegend=True, legend=style.LEGEND
    )
    return {"data": data, "layout": layout}


def with_input_sizes(scope: Scope) -> pl.DataFrame:
    """The selected runs whose `elements` are known. For a decoder, those are its tokens."""
    if generation(scope):
        runs = scope.runs.with_columns(elements="context")
    else:
        runs = scope.runs.with_columns(elements=input_elements(scope.trace)[scope.selected])
    return runs.filter(pl.col("elements") > 0)


def by_input_size(scope: Scope) -> Spec:
    title, runs = "Latency by input size", with_input_sizes(scope)
    if runs["elements"].n_unique() < 2:
        return style.message("The selected runs all have the same input size.", title)
    runs = runs[peak_rows(runs["dur_us"].to_numpy(), style.MOST_POINTS)]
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
    x_axis = style.axis(size, rangemode="tozero")
    y_axis = style.axis(f"latency ({unit})", rangemode="tozero")
    return {"data": [dots], "layout": style.layout(280, title, xaxis=x_axis, yaxis=y_axis)}
