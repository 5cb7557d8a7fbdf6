"""What `tune` found for one model."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ortview.analysis.comparison.measured import Metric
from ortview.core import strings, units
from ortview.core.errors import option, switch
from ortview.core.ort import providers
from ortview.core.ort.names import display_name
from ortview.core.ort.settings import Settings
from ortview.core.statistics import Verdict
from ortview.recording.model import genai
from ortview.recording.model.genai import config_change
from ortview.render import palette
from ortview.render.blocks import (
    Block,
    Code,
    Column,
    Heading,
    Kind,
    Phrases,
    Span,
    Table,
    Text,
    advice,
    figure,
    muted,
    prose,
    warning,
)
from ortview.tuning.attempt import Attempt, SearchResult, Status, is_proven_gain
from ortview.tuning.candidates import declared
from ortview.tuning.model import ModelResult
from ortview.tuning.program.choosing import Trial
from ortview.tuning.program.results import Judgement
from ortview.views.comparison import experiment
from ortview.views.comparison.experiment import error_text, metric_title

_NOTABLE_RATIO = 1.1
_USELESS_ERROR = 0.5  # no task is likely to work with this
_SHOWN_LINES = 3
TOP = 8


def setting_title(attempt: Attempt) -> str:
    """Name an attempt's provider and threads, as in `CPU, 4 threads`."""
    settings = attempt.settings
    threads = f", {units.count(settings.threads, 'thread')}" if settings.threads else ""
    return providers.short(settings.first_provider) + threads


def has_only_placements(result: SearchResult) -> bool:
    """Say whether only providers and thread counts were compared."""
    slots = {change.slot for attempt in result.attempts for change in attempt.changes}
    return slots <= {declared.PROVIDERS, declared.THREADS}


def title(attempt: Attempt, result: SearchResult) -> str:
    return setting_title(attempt) if has_only_placements(result) else attempt.title


def listed(result: SearchResult) -> list[Attempt]:
    """List the attempts for a table, fastest first."""
    baseline = [result.baseline] if has_only_placements(result) else []
    return sorted([*result.timed, *baseline], key=lambda attempt: attempt.ratio)


def _looks_faster(attempt: Attempt) -> bool:
    return attempt.timing is not None and is_proven_gain(attempt.timing.estimate)


def outcome(attempt: Attempt, result: SearchResult) -> str:
    if attempt.title == result.best.title:
        return "best"
    if not attempt.changes:
        return "baseline"
    if attempt.status is Status.WRONG_OUTPUT:
        is_checked = attempt.outputs and attempt.outputs.is_complete
        return "over the error limit" if is_checked else "outputs not checked"
    if set(attempt.names) <= set(result.best.names):
        return "part of the best"
    if attempt.is_redundant:
        return "no gain when combined"
    if attempt.verdict in (Verdict.FASTER, Verdict.SLOWER):
        return str(attempt.verdict)
    if _looks_faster(attempt):
        return "looks faster, not confirmed"
    if attempt.ratio > _NOTABLE_RATIO:
        return "looks slower"
    return "no proven gain"


def colour(attempt: Attempt, result: SearchResult) -> str:
    if set(attempt.names) <= set(result.best.names) and attempt.changes:
        return palette.FASTER
    if attempt.status is Status.WRONG_OUTPUT:
        return palette.SIDES[1]
    return palette.SLOWER if attempt.verdict is Verdict.SLOWER else palette.NEUTRAL


def interval_text(attempt: Attempt) -> str:
    if attempt.estimate is None:
        return ""
    low, high = attempt.estimate.interval
    return f"{units.times(1 / high)} to {units.times(1 / low)}"


def from_to(before_us: float | None, after_us: float | None) -> str:
    return f"{units.duration(before_us)} → {units.duration(after_us)}"


def headline(result: SearchResult, unit: str = "run") -> Phrases:
    best, cpu_us = result.best, result.cpu_us(result.best)
    if has_only_placements(result):
        ties = [setting_title(one) for rank, one in result.ranked[1:] if rank == 1]
        items = [[Span(f"Best setting: {setting_title(best)}", "good")]]
        items.append([Span(f"{units.duration(result.run_us(best))} per {unit}", "strong")])
        items += [figure("CPU time", units.duration(cpu_us))] if cpu_us else []
        items += [[Span(f"No clear difference from {units.listing(ties)}")]] if ties else []
        return Phrases(items)
    if not best.changes:
        lead = "No speed-up was proven" if result.timed else "Nothing was timed"
        baseline = f"The baseline takes {units.duration(result.baseline_us)} per {unit}"
        return Phrases([[Span(lead, "strong")], [Span(baseline, "muted")]])
    return Phrases(
        [
            [Span(units.change(best.ratio), "good")],
            [Span(f"{from_to(result.baseline_us, result.run_us(best))} per {unit}", "strong")],
            figure("CPU time", from_to(result.cpu_us(result.baseline), cpu_us)),
            [Span(f"95% interval {interval_text(best)}", "muted")],
        ]
    )


def _source_of_gain(found: ModelResult) -> list[Block]:
    """Say what changed, so that nobody ships a file and leaves the gain behind."""
    changes, blocks = found.search.best.changes, list[Block]()
    in_model = units.listing([one.title for one in changes if one.rewrite], 8)
    in_session = units.listing([one.title for one in changes if not one.rewrite], 8)
    if in_model:
        blocks.append(Text([Span("Changes to the model: ", "muted"), Span(f"{in_model}.")], hang=2))
    if in_session and not has_only_placements(found.search):
        blocks.append(Text([Span("Session settings: ", "muted"), Span(f"{in_session}.")], hang=2))
    if found.kept_earlier:
        return [*blocks, kept_earlier(found.kept_earlier)]
    if found.saved is None:
        saving = f"That model was not saved. To keep it, tune again with `{option('--save')}`."
        return [*blocks, advice(saving)] if in_model else blocks
    if not in_model:
        gain = "The gain comes only from the session settings below."
        if not in_session:
            gain = "Using it gains nothing."
        text = f"The model did not change: {found.saved} is a copy of the original. {gain}"
        return [*blocks, warning(text)]
    rest = " The full gain also needs the session settings below." if in_session else ""
    return [*blocks, Text(prose(f"Saved the changed model as {found.saved}.{rest}"))]


def kept_earlier(path: Path) -> Text:
    return warning(
        f"{path} was left as it is, because this result was not shown to be faster than the one "
        f"there. `{switch('--force')}` would replace it."
    )


def cautions(best: Attempt) -> list[str]:
    """List what the user must know before using an attempt."""
    sentences = [change.caution for change in best.changes if change.caution]
    if ranges := [f"{name} from {a:.3g} to {b:.3g}" for name, (a, b) in best.input_ranges.items()]:
        sentences.append(
            f"Static int8 clips inputs beyond its calibration: {units.listing(ranges)}."
        )
    if best.removed_inputs:
        sentences.append(
            f"The changed model no longer accepts the optional input "
            f"{units.listing(best.removed_inputs)}."
        )
    errors = {node: e for change in best.changes for node, e in change.sensitive_nodes.items()}
    if worst := sorted(errors, key=lambda node: -errors[node]):
        named = [f"{display_name(node)} ({error_text(errors[node])})" for node in worst]
        sentences.append(f"Kept in float, with the error each would cause: {units.listing(named)}.")
    return sentences


def _about_outputs(result: SearchResult) -> list[Block]:
    if result.best.outputs:
        return experiment.outputs_summary(result.best.outputs, result.max_error)
    checks = (attempt.outputs for attempt in result.timed if attempt.outputs)
    if check := next((check for check in checks if check.unchecked), None):
        text = (
            f"Not checked: {experiment.describe_unchecked(check)}. A change that could affect the "
            f"outputs therefore cannot win. Give inputs that exercise the model with "
            f"`{option('--inputs')}`."
        )
        return [warning(text)]
    return []


def trade_off(result: SearchResult) -> str | None:
    """Describe the gain with the smallest error that the limit stops."""
    offers = [
        attempt
        for attempt in result.timed
        if attempt.status is Status.WRONG_OUTPUT and 0 < (attempt.error or 0) < _USELESS_ERROR
        if _looks_faster(attempt) and attempt.ratio < result.best.ratio
    ]
    attempt = min(offers, key=lambda attempt: attempt.error or 0, default=None)
    if attempt is None or attempt.outputs is None:
        return None
    text = (
        f"{title(attempt, result)} looks {units.change(attempt.ratio)}, but its "
        f"{metric_title(attempt.outputs.metric)} of {error_text(attempt.error)} is over the limit "
        f"of {error_text(result.max_error)}. If your task allows that, raise "
        f"`{option('--max-error')}`, or let your own test decide with `{option('--check')}`."
    )
    if not attempt.outputs.are_inputs_real:
        text += f" The error is on synthetic inputs; give real ones with `{option('--inputs')}`."
    return text


def _error_columns(attempts: list[Attempt]) -> dict[str, list[float | None]]:
    """List the errors by the chosen metric, and then by the other built-in ones that apply."""
    checks = [attempt.outputs for attempt in attempts]
    chosen = next((check.metric for check in checks if check), Metric.MAX)
    columns = {chosen: [attempt.error for attempt in attempts]}
    outputs = [output for check in checks if check for output in check.differences]
    applies = {
        Metric.MAX: True,
        Metric.COSINE: any(output.cosine is not None for output in outputs),
        Metric.TOP1: any(output.top1 is not None for output in outputs),
    }
    if any(check and check.changes_results for check in checks):
        for metric in (one for one in Metric if applies[one] and one != chosen):
            columns[metric] = [check.error_by(metric) if check else None for check in checks]
    return columns


def table(result: SearchResult) -> Table:
    attempts = listed(result)
    errors = _error_columns(attempts)
    rows = pl.DataFrame(
        {
            "title": [title(attempt, result) for attempt in attempts],
            "run_us": [result.run_us(attempt) for attempt in attempts],
            "cpu_us": [result.cpu_us(attempt) for attempt in attempts],
            "speedup": [1 / attempt.ratio for attempt in attempts],
            "interval": [interval_text(attempt) for attempt in attempts],
            "outcome": [outcome(attempt, result) for attempt in attempts],
            "colour": [colour(attempt, result) for attempt in attempts],
            **{metric: pl.Series(values, dtype=pl.Float64) for metric, values in errors.items()},
        },
        strict=False,
    )
    shown = [
        Column("change", "title", kind=Kind.TEXT, narrowest=24),
        Column("per run", "run_us", units.duration),
        Column("CPU time", "cpu_us", units.duration),
        Column("speed-up", "speedup", units.times, Kind.BAR),
        Column("95% interval", "interval", rank=4),
        *(
            Column(metric_title(metric), metric, error_text, rank=(0, 2, 3, 3)[place])
            for place, metric in enumerate(errors)
        ),
        Column("result", "outcome", kind=Kind.TEXT, narrowest=20, rank=1),
    ]
    return Table(shown, rows, "Nothing was timed.")


def problems(result: SearchResult) -> list[str]:
    """Describe failures, and in one sentence everything that applied but was not tried."""
    sentences = []
    untried: dict[str | None, list[str]] = defaultdict(list)
    for attempt in result.attempts:
        name = title(attempt, result)
        if attempt.was_not_reached:
            why = "it was interrupted" if result.was_interrupted else "the budget ran out"
            untried[why].append(attempt.names[-1])
        elif attempt.status is Status.SKIPPED:
            if attempt.does_apply:
                untried[attempt.detail].append(attempt.names[-1])
        elif attempt.timing is None and attempt.outputs:
            sentences.append(f"{name} was rejected: {experiment.describe_error(attempt.outputs)}.")
        elif attempt.timing is None:
            sentences.append(f"{name} was not timed. {strings.head(attempt.detail or '', 160)}.")
        elif attempt.detail:
            sentences.append(f"{name}: {attempt.detail}.")
    if groups := [f"{', '.join(names)} ({reason})" for reason, names in untried.items()]:
        sentences.append(f"Not tried: {'; '.join(groups)}.")
    return sentences


def needed_budget(budget_s: float, results: list[SearchResult]) -> str:
    """Estimate a budget in which everything would be tried. Half of one can go to the proof."""
    return f"{math.ceil((budget_s + 2 * sum(result.missing_s for result in results)) / 60)} min"


def what_else(results: list[SearchResult], budget_s: float) -> list[Block]:
    """Say what a longer or a bolder search could try."""
    blocks: list[Block] = []
    if any(result.was_interrupted for result in results):
        blocks.append(warning("Tuning was interrupted. These are the results until then."))
    elif any(result.missing_s for result in results):
        needed = f"`{option('--budget')}` would need about {needed_budget(budget_s, results)}"
        blocks.append(advice(f"To try and confirm every change, {needed}."))
    if names := list(dict.fromkeys(name for result in results for name in result.lossy_names)):
        ways = f"`{option('--max-error')}` or `{option('--check')}`"
        blocks.append(
            advice(f"Lossy changes ({', '.join(names)}) were not tried. Allow them with {ways}.")
        )
    timed = [attempt.timing for result in results for attempt in result.timed if attempt.timing]
    if sum(timing.was_busy for timing in timed) > len(timed) / 2:
        blocks.append(warning("The machine was busy. On a quiet one, other settings may win."))
    return blocks


def checks(baseline: Judgement, trials: list[Trial], weights: Sequence[float]) -> list[Block]:
    """Tabulate the runs of the user's check. `weights` are the models' shares of the time."""
    rows = [("baseline", 1.0, "passed", baseline.reason)]
    for choice, judgement in trials:
        ratio = 1 - sum(w * (1 - one.ratio) for w, one in zip(weights, choice, strict=True))
        name = ", ".join(one.changes[-1].name if one.changes else "–" for one in choice)
        rows.append((name, 1 / ratio, "passed" if judgement.passed else "failed", judgement.reason))
    shown = [
        Column(
            "last change of each model" if len(weights) > 1 else "change", "name", kind=Kind.TEXT
        ),
        Column("speed-up", "speedup", units.times),
        Column("check", "result", kind=Kind.TEXT),
        Column("its last line", "line", kind=Kind.TEXT),
    ]
    frame = pl.DataFrame(rows, ["name", "speedup", "result", "line"], orient="row")
    return [Heading("Your check"), Table(shown, frame.sort("speedup", descending=True))]


def changed_lines(judgement: Judgement) -> list[Block]:
    """Show the first printed lines that differ, side by side."""
    if not judgement.changed_lines:
        return []
    count = (
        f"{len(judgement.changed_lines):,} of {units.count(judgement.line_count, 'line')} differ"
    )
    rows = pl.DataFrame(judgement.changed_lines[:_SHOWN_LINES], ["before", "after"], orient="row")
    shown = [Column(side, side, kind=Kind.TEXT, narrowest=30) for side in rows.columns]
    return [Heading("What the program prints", count), Table(shown, rows)]


def lead(found: ModelResult) -> list[Block]:
    result = found.search
    offer = trade_off(result)
    return [
        headline(result),
        *_source_of_gain(found),
        *_about_outputs(result),
        *map(warning, cautions(result.best)),
        *([advice(offer)] if offer else []),
    ]


def details(found: ModelResult) -> list[Block]:
    result = found.search
    note = f"timed without the profiler, against the baseline ({setting_title(result.baseline)})"
    blocks = checks(found.baseline_check, found.trials, [1]) if found.baseline_check else []
    blocks += [Heading("Candidates", note), table(result)] if listed(result) else []
    return [*blocks, *map(muted, problems(result)), *what_else([result], found.budget_s)]


def genai_config(result: SearchResult) -> str:
    settings = result.best.settings
    return "" if settings == Settings() else json.dumps(config_change(settings), indent=2)


def for_genai(found: ModelResult) -> tuple[list[Block], list[Block]]:
    """Word a search on a genai model, whose only output is the text that it generates."""
    result = found.search
    top: list[Block] = [headline(result, "token")]
    if result.best.changes:
        changed = units.share(result.best.error) if result.best.error else "None"
        top.append(
            muted(f"{changed} of the {genai.TOKENS} generated tokens changed, on one prompt.")
        )
    blocks = details(found)
    if result.best.changes_model:
        blocks.append(
            advice(
                "Build the model again with `--extra_options accuracy_level=4`. Older releases "
                "of the builder call it int4_accuracy_level."
            )
        )
    if text := genai_config(result):
        blocks += [Heading("Change to genai_config.json"), Code(text.split("\n"))]
    return top, blocks
