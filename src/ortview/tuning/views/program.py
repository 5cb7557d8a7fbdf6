"""What `tune` found for a whole program."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from ortview.analysis.application.findings import diagnoses
from ortview.analysis.comparison.measured import Metric
from ortview.analysis.findings.finding import YOUR_COMMAND
from ortview.core import units
from ortview.core.errors import option
from ortview.core.ort import session_code
from ortview.core.processes import shell_command
from ortview.core.statistics import Verdict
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
    warning,
)
from ortview.tuning.attempt import SMALLEST_GAIN, Attempt, is_proven_gain
from ortview.tuning.program.sessions import TunedModel, change_of
from ortview.tuning.program.whole import ProgramResult
from ortview.tuning.views import search
from ortview.views.comparison.changes import interval_phrase
from ortview.views.comparison.experiment import error_text, metric_title
from ortview.views.profile.findings import in_brief


def _headline(result: ProgramResult) -> Phrases:
    proof = result.proof
    if not result.sessions:
        was_timed = any(model.result and model.result.timed for model in result.models)
        lead = "No speed-up was found that keeps the results" if was_timed else "Nothing was tuned"
        return Phrases([[Span(lead, "strong")]])
    if proof and proof.is_the_changes_fault:
        return Phrases([[Span(f"{proof.failure}, so nothing was saved", "warning")]])
    if proof is None or proof.estimate is None:
        changed = f"{len(result.sessions)} of {units.count(len(result.models), 'model')}"
        found = [Span(f"Faster settings or models were found for {changed}", "good")]
        return Phrases([found, [Span("The whole program was not timed")]])
    change, verdict = units.change(proof.estimate.ratio), proof.estimate.verdict(SMALLEST_GAIN)
    said = {
        Verdict.FASTER: Span(f"The program looks {change}, but that is not proven", "warning"),
        Verdict.SLOWER: Span(f"The program got {change}, so nothing was saved", "warning"),
        Verdict.SAME: Span("No gain was shown for the whole program", "strong"),
        Verdict.UNCLEAR: Span("It is unclear whether the whole program is faster", "warning"),
    }[verdict]
    if is_proven_gain(proof.estimate):
        said = Span(f"The program is {change}", "good")
    items = [[said], figure("wall time", search.from_to(proof.a.wall_us, proof.b.wall_us))]
    if proof.a.cpu_us:
        items.append(figure("CPU time", search.from_to(proof.a.cpu_us, proof.b.cpu_us)))
    rounds = [Span(f"from {proof.rounds} pairs of runs", "muted")]
    return Phrases([*items, interval_phrase(*proof.estimate), rounds])


def lead(result: ProgramResult) -> list[Block]:
    blocks: list[Block] = [_headline(result)]
    if result.judgement and not result.baseline_check:
        blocks.append(Text([Span(f"{result.judgement.reason}.")]))
    if result.failure and not result.is_harmful:
        blocks.append(warning(f"Tuning could not be finished. {result.failure}."))
    if result.kept_earlier:
        blocks.append(search.kept_earlier(result.kept_earlier))
    return blocks


def _row(model: TunedModel, result: ProgramResult) -> dict[str, object]:
    found, chosen = model.result, result.choice.get(model.name)
    row: dict[str, object] = {"name": model.name, "times": "", "cpu": "", "outcome": "left alone"}
    row |= {"speedup": None, "error": None}
    if found is None or chosen is None:
        return row
    if not chosen.changes:
        outcome = "no change"
        if not found.timed and found.missing_s:
            outcome = f"not tried: it needs {search.needed_budget(result.budget_s, [found])}"
        cpu_us = found.cpu_us(chosen)
        times = {"times": units.duration(found.baseline_us), "cpu": units.duration(cpu_us)}
        return row | times | {"outcome": outcome}
    return row | {
        "times": search.from_to(found.baseline_us, found.run_us(chosen)),
        "cpu": search.from_to(found.cpu_us(found.baseline), found.cpu_us(chosen)),
        "speedup": 1 / chosen.ratio,
        "error": chosen.error,
        "outcome": chosen.title,
    }


def _sessions(result: ProgramResult) -> list[Block]:
    metrics = (one.outputs.metric for one in result.choice.values() if one.outputs)
    shown = [
        Column("session", "name", kind=Kind.NAME),
        Column("per run", "times"),
        Column("CPU time", "cpu", rank=1),
        Column("speed-up", "speedup", units.times, rank=3),
        Column(metric_title(next(metrics, Metric.MAX)), "error", error_text, rank=2),
        Column("change", "outcome", kind=Kind.TEXT, narrowest=20),
    ]
    rows = pl.DataFrame([_row(model, result) for model in result.models], infer_schema_length=None)
    blocks: list[Block] = [Heading("Sessions", "each timed alone, on its own inputs")]
    blocks.append(Table(shown, rows))
    if result.shared.estimate:
        gain = units.change(result.shared.estimate.ratio)
        said = f"With {result.shared.title} in all of them, they are {gain} together."
        blocks.append(Text([Span(said)]))
    return blocks


def _notes(model: TunedModel, result: ProgramResult) -> list[Block]:
    found, chosen = model.result, result.choice.get(model.name)
    if found is None or chosen is None:
        return [muted(f"{model.name} was left alone. {model.why_not}.")] if model.why_not else []
    offer = search.trade_off(found)
    if found.best.is_lossy and not chosen.is_lossy and not result.baseline_check:
        offer = _rejected(found.best, result)
    return [
        *(warning(f"{model.name}: {text}") for text in search.cautions(chosen)),
        *([advice(f"{model.name}: {offer}")] if offer else []),
        *(muted(f"{model.name}: {text}") for text in search.problems(found)),
    ]


def _rejected(attempt: Attempt, result: ProgramResult) -> str:
    reasons = [
        trial.judgement.reason
        for trial in result.trials
        if not trial.judgement.passed and any(one is attempt for one in trial.choice)
    ]
    why = reasons[-1] if reasons else "The whole program's results were not checked"
    return (
        f"{attempt.title} is {units.change(attempt.ratio)}, with an error of "
        f"{error_text(attempt.error)} per run, but was not saved. {why}. Your own test can accept "
        f"it, with `{option('--check')}`."
    )


def _checks(result: ProgramResult) -> list[Block]:
    if result.baseline_check:
        all_us = max(sum(model.total_us for model in result.models), 1)
        weights = [model.total_us / all_us for model in result.models if model.result]
        table = search.checks(result.baseline_check, result.trials, weights)
        return table + (search.changed_lines(result.judgement) if result.judgement else [])
    failed = [trial for trial in result.trials if not trial.judgement.passed]
    blocks: list[Block] = [
        warning(
            f"{' and '.join(a.title for a in choice if a.changes)} was not saved. {why.reason}."
        )
        for choice, why in failed
        if not any(attempt.is_lossy for attempt in choice)
    ]
    shown = [result.judgement, *(trial.judgement for trial in failed)]
    differing = next((one for one in shown if one and one.changed_lines), None)
    return blocks[-2:] + (search.changed_lines(differing) if differing else [])


def permanent_code(result: ProgramResult) -> str:
    """Write the changes as code. Models that need the same lines share them."""
    folder = result.saved.as_posix() if result.saved else "tuned"
    models_by_lines: dict[tuple[str, ...], list[str]] = defaultdict(list)
    loading = []
    for model in (model for model in result.models if model.job):
        assert model.job
        chosen = result.choice.get(model.name)
        if chosen and chosen.changes_model:
            loading.append(f"# Load {folder}/{model.name}.onnx instead of {model.job.graph.name}")
        change = change_of(model.job, chosen, result.shared.settings)
        if lines := session_code.change_lines(change):
            models_by_lines[tuple(lines)].append(model.name)
    for shared_lines, names in models_by_lines.items():
        loading += [f"# For {units.listing(names, 9)}:", *shared_lines]
    return "\n".join(loading)


def _next_steps(result: ProgramResult, command: Sequence[str]) -> list[Block]:
    if not result.sessions or result.is_harmful:
        return []
    if result.saved is None:
        return [advice(f"To keep the changes, tune again with `{option('--save')}`.")]
    applying = ["ortview", "run", "--apply", str(result.saved), "--", *(command or [YOUR_COMMAND])]
    return [
        Heading("Next", "Run this command, or make the changes below it in your code."),
        Code([shell_command(applying), *permanent_code(result).split("\n")], indent=2),
    ]


def _faults_in_the_code(result: ProgramResult) -> list[Block]:
    """List the faults that tuning cannot mend, which usually cost more than it can gain."""
    blocks: list[Block] = []
    for diagnosis in diagnoses(result.app).values():
        if diagnosis.needs_action and diagnosis.remedy.change is None:
            blocks += in_brief(diagnosis)
    if not blocks:
        return []
    return [Heading("In the program's code", "tuning cannot change this"), *blocks]


def details(result: ProgramResult, command: Sequence[str]) -> list[Block]:
    searched = [model.result for model in result.models if model.result]
    return [
        *_faults_in_the_code(result),
        *_sessions(result),
        *(block for model in result.models for block in _notes(model, result)),
        *search.what_else(searched, result.budget_s),
        *_checks(result),
        *_next_steps(result, command),
    ]
