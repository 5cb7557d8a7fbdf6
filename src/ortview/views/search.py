"""What `tune` found."""

from collections import defaultdict

import polars as pl

from ortview.comparison.measured import Metric
from ortview.core import units
from ortview.core.interface import option
from ortview.core.statistics import Verdict
from ortview.experiments.attempt import Attempt, SearchResult, Status, is_proven_gain
from ortview.experiments.search import OUT_OF_BUDGET
from ortview.ort import providers
from ortview.ort.labels import display_name
from ortview.views import experiment, palette
from ortview.views.blocks import (
    Block,
    Column,
    Heading,
    Kind,
    Phrases,
    Span,
    Table,
    Text,
    advice,
    muted,
    prose,
    warning,
)
from ortview.views.experiment import error_text, metric_title

_NOTABLE_RATIO = 1.1
_USELESS_ERROR = 0.5  # no task is likely to work with this
TOP = 10
UNSAVED_MODEL = "best.onnx"


def setting_title(attempt: Attempt) -> str:
    """`CPU, 4 threads`."""
    settings = attempt.settings
    threads = f", {units.count(settings.threads, 'thread')}" if settings.threads else ""
    return providers.short(settings.first_provider) + threads


def title(attempt: Attempt, result: SearchResult) -> str:
    return setting_title(attempt) if result.is_ranking else attempt.title


def _looks_faster(attempt: Attempt) -> bool:
    return attempt.estimate is not None and is_proven_gain(attempt.estimate)


def _is_unconfirmed(attempt: Attempt, result: SearchResult) -> bool:
    """It might have improved on the best, had there been time to confirm it."""
    slots = {change.slot or change.name for change in result.best.changes}
    last = attempt.changes[-1]
    is_open = not (
        attempt.is_confirmed or attempt.is_redundant or (last.slot or last.name) in slots
    )
    return is_open and attempt.status is Status.OK and _looks_faster(attempt)


def outcome(attempt: Attempt, result: SearchResult) -> str:
    if attempt is result.best:
        return "best"
    if not attempt.changes:
        return "baseline"
    if attempt.status is Status.WRONG_OUTPUT:
        is_wrong = attempt.outputs and attempt.outputs.exceeds(result.max_error)
        return "over the error limit" if is_wrong else "outputs not checked"
    if set(attempt.names) <= set(result.best.names):
        return "part of the best"
    if attempt.is_redundant:
        return "no gain when combined"
    if attempt.verdict in (Verdict.FASTER, Verdict.SLOWER):
        return str(attempt.verdict)
    if _looks_faster(attempt):
        return "looks faster, not confirmed"
    if max(attempt.ratio, 1 / attempt.ratio) > _NOTABLE_RATIO:
        return f"unclear, may be {'faster' if attempt.ratio < 1 else 'slower'}"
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


def headline(result: SearchResult) -> Phrases:
    best, baseline = result.best, units.duration(result.baseline_us)
    if result.is_ranking:
        ties = [setting_title(one) for rank, one in result.ranked[1:] if rank == 1]
        items = [[Span(f"Best setting: {setting_title(best)}", "good")]]
        items.append([Span(f"{units.duration(result.run_us(best))} per run", "strong")])
        if ties:
            items.append([Span(f"No clear difference from {units.listing(ties)}")])
        return Phrases(items)
    if not best.changes:
        items = [[Span("No speed-up was proven within the error limit", "strong")]]
        if result.baseline_us:
            items.append([Span(f"The baseline takes {baseline} per run", "muted")])
        return Phrases(items)
    return Phrases(
        [
            [Span(f"{units.times(1 / best.ratio)} faster", "good")],
            [Span(f"{baseline} → {units.duration(result.run_us(best))} per run", "strong")],
            [Span(f"95% interval {interval_text(best)}", "muted")],
        ]
    )


def source_of_gain(result: SearchResult) -> list[Block]:
    """What changed, so that nobody ships a file and leaves the gain behind."""
    in_model = units.listing([one.title for one in result.best.changes if one.rewrite], 8)
    in_session = units.listing([one.title for one in result.best.changes if not one.rewrite], 8)
    blocks: list[Block] = []
    if in_model:
        blocks.append(Text([Span("Changes to the model: ", "muted"), Span(f"{in_model}.")], hang=2))
    if in_session and not result.is_ranking:
        blocks.append(Text([Span("Session settings: ", "muted"), Span(f"{in_session}.")], hang=2))
    if result.saved is None:
        saving = f"To keep that model, tune again with `{option('--save')}` {UNSAVED_MODEL}."
        return [*blocks, advice(saving)] if in_model else blocks
    if not in_model:
        gain = "The gain comes only from the session settings below."
        if not in_session:
            gain = "Using it gains nothing."
        text = f"The model did not change: {result.saved} is a copy of the original. {gain}"
        return [*blocks, warning(text)]
    rest = " The full gain also needs the session settings below." if in_session else ""
    return [*blocks, Text(prose(f"Saved the changed model as {result.saved}.{rest}"))]


def cautions(result: SearchResult) -> list[Block]:
    best, timed = result.best, result.timed
    blocks: list[Block] = []
    if best.outputs:
        blocks += experiment.outputs_summary(best.outputs, result.max_error)
    elif unchecked := [one.outputs for one in timed if one.outputs and one.outputs.unchecked]:
        reason = experiment.describe_unchecked(unchecked[0])
        blocks.append(
            warning(
                f"Not checked: {reason}. A change that could affect the outputs therefore cannot "
                f"win. Give inputs that exercise the model with `{option('--inputs')}`."
            )
        )
    blocks += [warning(change.caution) for change in best.changes if change.caution]
    for attempt in [one for one in (best, *timed) if one.removed_inputs][:1]:
        blocks.append(
            warning(
                f"{attempt.title} removes {units.count(len(attempt.removed_inputs), 'input')} with "
                f"a default value ({units.listing(attempt.removed_inputs)}). A program that feeds "
                "such an input would fail."
            )
        )
    if sum(bool(one.timing and one.timing.was_busy) for one in timed) > len(timed) / 2:
        blocks.append(warning("The machine was busy. On a quiet one, other settings may win."))
    return blocks


def trade_off(result: SearchResult) -> list[Block]:
    """The gain that the error limit stops, with the smallest error."""
    offers = [
        (attempt.outputs.error, attempt)
        for attempt in result.timed
        if attempt.outputs and attempt.outputs.error is not None
        if result.max_error < attempt.outputs.error < _USELESS_ERROR
        if _looks_faster(attempt) and attempt.ratio < result.best.ratio
    ]
    if not offers:
        return []
    error, attempt = min(offers, key=lambda offer: offer[0])
    assert attempt.outputs
    verb = "is" if attempt.verdict is Verdict.FASTER else "looks"
    text = (
        f"{title(attempt, result)} {verb} {units.times(1 / attempt.ratio)} faster, but its "
        f"{metric_title(attempt.outputs.metric)} of {error_text(error)} is over the limit of "
        f"{error_text(result.max_error)}. If your task allows that, raise "
        f"`{option('--max-error')}` or choose another `{option('--error-metric')}`."
    )
    if not attempt.outputs.are_inputs_real:
        text += f" The error is on synthetic inputs; give real ones with `{option('--inputs')}`."
    return [advice(text)]


def _error_columns(attempts: list[Attempt]) -> dict[str, list[float | None]]:
    """The chosen metric first, and then the other built-in ones that apply."""
    checks = [attempt.outputs for attempt in attempts]
    chosen = next((check.metric for check in checks if check), Metric.MAX)
    columns = {chosen: [check.error if check else None for check in checks]}
    outputs = [output for check in checks if check for output in check.differences]
    applies = {
        Metric.MAX: True,
        Metric.COSINE: any(output.cosine is not None for output in outputs),
        Metric.TOP1: any(output.top1 is not None for output in outputs),
    }
    if any((error or 0) > 1e-4 for error in columns[chosen]):
        for metric in (one for one in Metric if applies[one] and one != chosen):
            columns[metric] = [check.error_by(metric) if check else None for check in checks]
    return columns


def table(result: SearchResult) -> Table:
    attempts = result.timed
    if result.is_ranking:
        attempts = sorted([*attempts, result.baseline], key=lambda attempt: attempt.ratio)
    errors = _error_columns(attempts)
    rows = pl.DataFrame(
        {
            "title": [title(attempt, result) for attempt in attempts],
            "run_us": [result.run_us(attempt) for attempt in attempts],
            "speedup": [1 / attempt.ratio for attempt in attempts],
            "interval": [interval_text(attempt) for attempt in attempts],
            "outcome": [outcome(attempt, result) for attempt in attempts],
            "colour": [colour(attempt, result) for attempt in attempts],
            **{metric: pl.Series(values, dtype=pl.Float64) for metric, values in errors.items()},
        },
        strict=False,
    )
    shown = [
        Column("setting" if result.is_ranking else "change", "title", kind=Kind.TEXT, narrowest=24),
        Column("per run", "run_us", units.duration, rank=2),
        Column("speed-up", "speedup", units.times, Kind.BAR),
        Column("95% interval", "interval", rank=4),
        *(
            Column(metric_title(metric), metric, error_text, rank=(0, 1, 3, 3)[place])
            for place, metric in enumerate(errors)
        ),
        Column("result", "outcome", kind=Kind.TEXT, narrowest=20),
    ]
    return Table(shown, rows, "Nothing was timed.")


def problems(result: SearchResult) -> list[Block]:
    """Failures, and one line for everything that applied but was not tried."""
    blocks: list[Block] = []
    untried: dict[str | None, list[str]] = defaultdict(list)
    for attempt in result.attempts:
        name = title(attempt, result)
        if attempt.status is Status.SKIPPED:
            if attempt.does_apply or not result.timed:
                untried[attempt.detail].append(attempt.names[-1])
        elif attempt.timing is None and attempt.outputs:
            blocks.append(
                muted(f"{name} was rejected: {experiment.describe_error(attempt.outputs)}.")
            )
        elif attempt.timing is None:
            blocks.append(warning(f"{name} was not timed. {attempt.detail}."))
        elif attempt.detail:
            blocks.append(muted(f"{name}: {attempt.detail}."))
    if untried:
        groups = [f"{', '.join(names)} ({reason})" for reason, names in untried.items()]
        blocks.append(
            Text(prose(f"Not tried for this model: {'; '.join(groups)}.", "muted"), hang=2)
        )
    return blocks


def _ran_out_of_budget(result: SearchResult) -> bool:
    if any(attempt.detail == OUT_OF_BUDGET for attempt in result.attempts):
        return True
    is_unfinished = any(_is_unconfirmed(attempt, result) for attempt in result.timed)
    return is_unfinished and not result.is_ranking


def budget_advice(results: list[SearchResult]) -> list[Block]:
    if not any(map(_ran_out_of_budget, results)):
        return []
    text = "The budget ran out before every change was tried and confirmed."
    return [advice(f"{text} A larger `{option('--budget')}` may find more.")]


def sensitive_nodes(result: SearchResult) -> list[Block]:
    errors = {node: e for c in result.best.changes for node, e in c.sensitive_nodes.items()}
    if not errors:
        return []
    worst = sorted(errors, key=lambda node: -errors[node])
    listed = units.listing(
        [f"{display_name(node)} ({error_text(errors[node])})" for node in worst], 4
    )
    return [muted(f"Kept in float, each with the error that it alone would cause: {listed}.")]


def lead(result: SearchResult) -> list[Block]:
    return [
        headline(result),
        *source_of_gain(result),
        *cautions(result),
        *sensitive_nodes(result),
        *trade_off(result),
    ]


def why_unfinished(result: SearchResult) -> list[Block]:
    if result.was_interrupted:
        return [warning("The search was interrupted. These are the results until then.")]
    return budget_advice([result])


def details(result: SearchResult) -> list[Block]:
    baseline = setting_title(result.baseline)
    note = f"timed without the profiler, interleaved with the baseline ({baseline})"
    return [Heading("Candidates", note), table(result), *problems(result), *why_unfinished(result)]
