"""How two models were timed, and how their outputs differ."""

import math
from dataclasses import replace

import polars as pl

from ortview.analysis.comparison.measured import (
    ENOUGH_INPUT_SETS,
    ROUNDING_ERROR,
    Difference,
    Experiment,
    Measure,
    Metric,
    OutputCheck,
)
from ortview.core import units
from ortview.core.errors import option
from ortview.render.blocks import Block, Column, Heading, Kind, Table, Text, muted, prose, warning

# A largest difference that an average over values or inputs must not be left to hide.
_GROSS_ERROR = 0.5
_METRIC_TITLES: dict[str, str] = {
    Metric.MAX: "max error",
    Metric.COSINE: "cosine error",
    Metric.TOP1: "top-1 error",
}


def error_text(error: float | None) -> str:
    if error is None:
        return units.MISSING
    if math.isinf(error):
        return "not comparable"
    if error == 0:
        return "0"
    if error < 1e-5:
        return f"{error:.0e}"
    return f"{error * 100:.2g}%" if error < 0.1 else f"{error:,.0%}"


def metric_title(metric: str) -> str:
    return _METRIC_TITLES.get(metric, metric)


def _input_sets(check: OutputCheck) -> str:
    return units.count(
        check.input_sets, f"{'real' if check.are_inputs_real else 'synthetic'} input set"
    )


def _is_rounding(output: Difference) -> bool:
    largest = 0 if output.measure == Measure.SHARE_DIFFERENT else ROUNDING_ERROR
    return not output.mismatch and (output.max_error or 0) <= largest


def describe_error(check: OutputCheck) -> str:
    """Return a clause that gives the error and says which measure it is."""
    worst, error = check.worst(check.metric), error_text(check.error)
    if check.interface_changes:
        return check.interface_changes[0]
    if check.custom_error is not None:
        return f"the error by {check.metric} is {error}"
    assert worst
    if worst.mismatch:
        return f"{worst.name} {worst.mismatch}"
    if worst.measure == Measure.SHARE_DIFFERENT:
        return f"{error} of the values in {worst.name} differ"
    if check.metric == Metric.COSINE and worst.cosine is not None:
        return f"the cosine error (1 − cosine) is {error}"
    if check.metric == Metric.TOP1 and worst.top1 is not None:
        return f"{error if check.error else 'none'} of the top-1 predictions changed"
    return f"the largest difference is {error} of the output's scale"


def describe_unchecked(check: OutputCheck) -> str:
    reasons = [f"{output.name} ({output.why_unchecked})" for output in check.unchecked]
    return units.listing(reasons, 2)


def _worst_values(check: OutputCheck) -> str:
    worst = check.worst(Metric.MAX)
    if worst is None or worst.worst_values is None:
        return ""
    before, after = worst.worst_values
    return f" In {worst.name}, {before:.4g} became {after:.4g}."


def _hidden_error(check: OutputCheck) -> list[Block]:
    largest = check.error_by(Metric.MAX) or 0
    if check.metric not in (Metric.COSINE, Metric.TOP1) or largest <= ROUNDING_ERROR:
        return []
    text = f"Single values differ by up to {error_text(largest)}.{_worst_values(check)}"
    if largest < _GROSS_ERROR:
        return [muted(text)]
    return [
        warning(
            f"{text} The {metric_title(check.metric)} can miss a broken output that mixes large "
            "and small values, such as boxes and scores. For such an output, use "
            f"`{option('--error-metric')}` with a function of your own."
        )
    ]


def outputs_summary(check: OutputCheck, max_error: float) -> list[Block]:
    """Say what the check of the outputs showed, and how far it can be trusted."""
    if check.interface_changes:
        breaking = warning(f"B would break its callers: {'; '.join(check.interface_changes[:3])}.")
        return [breaking, *outputs_summary(replace(check, interface_changes=[]), max_error)]
    blocks: list[Block] = []
    checked = [output for output in check.differences if not output.why_unchecked]
    subject = "The other outputs" if check.unchecked else "The outputs"
    if check.unchecked:
        hint = "" if check.are_inputs_real else f" Give real inputs with `{option('--inputs')}`."
        blocks.append(warning(f"Not checked: {describe_unchecked(check)}.{hint}"))
    if checked:
        if check.exceeds(max_error):
            text = f"{subject} differ on {_input_sets(check)}: {describe_error(check)}."
            if check.metric == Metric.MAX:
                text += _worst_values(check)
            text += f" The limit is {error_text(max_error)}."
        elif not all(map(_is_rounding, checked)):
            text = f"{subject} differ on {_input_sets(check)}: {describe_error(check)}."
            if math.isfinite(max_error):
                text += f" That is within the error limit of {error_text(max_error)}."
        elif largest := check.error_by(Metric.MAX):
            text = f"{subject} are equal apart from rounding on {_input_sets(check)}"
            text += f" (up to {error_text(largest)} of the output's scale)."
        else:
            text = f"{subject} are identical on {_input_sets(check)}."
        if check.exceeds(max_error):
            blocks.append(warning(text))
        else:
            blocks += [Text(prose(text)), *_hidden_error(check)]
    if checked and check.input_sets < ENOUGH_INPUT_SETS:
        blocks.append(
            warning(
                f"The check used fewer than the {ENOUGH_INPUT_SETS} input sets that are "
                "recommended, so it may miss errors unless they hold large batches. "
                f"`{option('--inputs')}` also takes a folder of .npz files."
            )
        )

    if check.is_seeded:
        blocks.append(muted("The model is nondeterministic, so it was seeded for this check."))
    return blocks


def overview(experiment: Experiment) -> list[Block]:
    timing = experiment.timing
    cpu_times = f"{units.duration(timing.a.cpu_us)} → {units.duration(timing.b.cpu_us)}"
    method = (
        f"A and B were timed interleaved, without the profiler, in {timing.rounds} processes per "
        f"model. CPU time per run: {cpu_times}."
    )
    if experiment.model_bytes and len(set(experiment.model_bytes)) > 1:
        method += f" Model size: {' → '.join(map(units.size, experiment.model_bytes))}."
    return [*outputs_summary(experiment.outputs, experiment.max_error), muted(method)]


def outputs_table(check: OutputCheck, most: int | None) -> list[Block]:
    """Tabulate the outputs, where one sentence cannot say it all."""
    if len(check.differences) < 2 or all(map(_is_rounding, check.differences)):
        return []
    rows = pl.DataFrame(
        [
            (
                output.name,
                output.error(Metric.MAX),
                None if output.cosine is None else 1 - output.cosine,
                output.top1,
                output.mismatch or output.measure or f"not checked: {output.why_unchecked}",
            )
            for output in check.differences
        ],
        {"name": pl.String, **dict.fromkeys(Metric, pl.Float64), "measure": pl.String},
        orient="row",
    )
    shown = [
        Column("output", "name", kind=Kind.NAME),
        *(Column(metric_title(metric), metric, error_text) for metric in Metric),
        Column("max error is the", "measure", kind=Kind.TEXT, rank=1, narrowest=28),
    ]
    worst_first = rows.sort(Metric.MAX, descending=True, nulls_last=True, maintain_order=True)
    return [Heading("Outputs"), Table(shown, worst_first).head(most)]
