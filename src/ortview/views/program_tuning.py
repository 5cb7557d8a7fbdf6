"""What `tune` found for a whole program."""

from collections.abc import Sequence

import polars as pl

from ortview.applications.findings import diagnoses
from ortview.core import units
from ortview.core.interface import option
from ortview.core.processes import shell_command
from ortview.core.statistics import Verdict
from ortview.experiments.attempt import SMALLEST_GAIN, is_proven_gain
from ortview.experiments.program import ProgramResult, change_of, has_new_model
from ortview.experiments.program_sessions import ModelTuning
from ortview.findings.remedy import YOUR_COMMAND
from ortview.ort import session_code
from ortview.views import palette, search
from ortview.views.blocks import (
    Block,
    Code,
    Column,
    Heading,
    Kind,
    Phrases,
    Span,
    Table,
    Text,
    figure,
    muted,
    prose,
    warning,
)
from ortview.views.comparison import interval_phrase
from ortview.views.experiment import error_text, metric_title
from ortview.views.findings import in_brief, needs_action

_CANDIDATES_PER_SESSION = 5


def _headline(result: ProgramResult) -> Phrases:
    proof = result.proof
    if not result.changed:
        return Phrases([[Span("No speed-up was found within the error limit", "strong")]])
    if proof is None:
        changed = f"{len(result.changed)} of {units.count(len(result.models), 'model')}"
        lead = [Span(f"Faster settings or models were found for {changed}", "good")]
        return Phrases([lead, [Span("The whole program was not timed")]])
    if proof.estimate is None:
        return Phrases([[Span(f"{proof.failure}, so nothing was saved", "warning")]])
    ratio = proof.estimate.ratio
    lead = [Span("No gain was shown for the whole program", "strong")]
    verdict = proof.estimate.verdict(SMALLEST_GAIN)
    if verdict is Verdict.FASTER:  # but its interval reaches gains that are too small to count
        gain = units.times(1 / ratio)
        lead = [Span(f"The program looks {gain} faster, but that is not proven", "warning")]
    elif verdict is Verdict.UNCLEAR:
        lead = [Span("It is unclear whether the whole program is faster", "warning")]
    if is_proven_gain(proof.estimate):
        lead = [Span(f"The program is {units.times(1 / ratio)} faster", "good")]
    elif result.is_harmful:
        lead = [
            Span(f"The program got {units.times(ratio)} slower, so nothing was saved", "warning")
        ]
    times = f"{units.duration(proof.baseline_us)} → {units.duration(proof.baseline_us * ratio)}"
    return Phrases([lead, figure("wall time", times), interval_phrase(*proof.estimate)])


def lead(result: ProgramResult) -> list[Block]:
    blocks: list[Block] = [_headline(result)]
    if result.proof and result.proof.estimate:
        blocks.append(
            muted(
                f"It ran {result.proof.rounds} times with and {result.proof.rounds} times without "
                "the changes, interleaved and without the profiler."
            )
        )
    if result.proof and result.proof.has_same_output:
        blocks.append(Text([Span("It printed the same output with and without the changes.")]))
    elif result.proof and result.proof.has_same_output is False:
        blocks.append(warning("It printed different output with the changes. Check that output."))
    estimate = result.proof.estimate if result.proof else None
    if estimate and not is_proven_gain(estimate) and not result.is_harmful:
        advice = f"Before you ship these changes, prove them with a larger `{option('--budget')}`."
        blocks.append(Text(prose(advice)))
    if result.was_interrupted:
        blocks.append(warning("Tuning was interrupted. These are the results until then."))
    return blocks


def _row(model: ModelTuning) -> dict[str, object]:
    result = model.result
    best = result.best if result and result.best.changes else None
    times = units.duration(result.baseline_us) if result else units.MISSING
    if result and best:
        times += f" → {units.duration(result.run_us(best))}"
    outcome = "no proven gain" if result else "not tuned"
    return {
        "name": model.name,
        "times": times,
        "speedup": 1 / best.ratio if best else None,
        "error": best.outputs.error if best and best.outputs else None,
        "outcome": best.title if best else outcome,
        "colour": palette.FASTER,
    }


def _sessions(result: ProgramResult) -> list[Block]:
    checks = [m.result.best.outputs for m in result.models if m.result and m.result.best.outputs]
    shown = [
        Column("session", "name", kind=Kind.NAME),
        Column("per run", "times", rank=1),
        Column("speed-up", "speedup", units.times),
        Column(metric_title(checks[0].metric) if checks else "output error", "error", error_text),
        Column("change", "outcome", kind=Kind.TEXT, narrowest=20),
    ]
    rows = pl.DataFrame(list(map(_row, result.models)), infer_schema_length=None)
    blocks: list[Block] = [Heading("Sessions", "each timed alone, on its own inputs")]
    blocks.append(Table(shown, rows))
    for title, estimate in result.together.items():
        gain = units.times(1 / estimate.ratio)
        said = f"With {title} in all of them, the sessions together are a further {gain} faster."
        blocks.append(Text([Span(said)]))
    if not result.was_interrupted:
        blocks += search.budget_advice([model.result for model in result.models if model.result])
    return blocks


def _about_session(model: ModelTuning) -> list[Block]:
    """With its candidates, if none won or the error limit stopped a gain."""
    if model.result is None:
        return [Heading(model.name), muted(f"{model.why_not}.")] if model.why_not else []
    trade_off = search.trade_off(model.result)
    changes = [f"{change.name}: {change.title}" for change in model.result.best.changes]
    blocks: list[Block] = [muted(f"{'; '.join(changes)}.")] if changes else []
    blocks += [*search.cautions(model.result), *search.sensitive_nodes(model.result), *trade_off]
    if trade_off or (model.result.timed and not model.result.best.changes):
        blocks.append(search.table(model.result).head(_CANDIDATES_PER_SESSION))
    blocks += search.problems(model.result)
    return [Heading(model.name), *blocks] if blocks else []


def permanent_code(result: ProgramResult) -> str:
    lines: list[str] = []
    for model in result.changed:
        assert model.job
        lines.append(f"# {model.job.graph.name}")
        if has_new_model(model):
            saved = (result.saved.as_posix() if result.saved else "tuned") + f"/{model.name}.onnx"
            lines.append(f"# Load {saved} instead.")
            lines.append(
                "# Copying it over the original works too, unless a library checks its hash."
            )
        lines += session_code.change_lines(change_of(model))
    return "\n".join(lines)


def _next_steps(result: ProgramResult, command: Sequence[str]) -> list[Block]:
    if not result.changed or result.is_harmful:
        return []
    if result.saved is None:
        return [Heading("Next"), Text(prose(f"To keep the changes, add `{option('--save')}`."))]
    applying = ["ortview", "run", "--apply", str(result.saved), "--", *(command or [YOUR_COMMAND])]
    return [
        Heading("Next", "This command runs your program with the tuned models and settings:"),
        Code([shell_command(applying)], indent=2),
        Heading("In production", "Make these changes, which do not need ortview:"),
        Code(permanent_code(result).split("\n"), indent=2),
    ]


def _faults_in_the_code(result: ProgramResult) -> list[Block]:
    """These usually cost more than tuning can gain."""
    blocks: list[Block] = []
    for rule_id, diagnosis in diagnoses(result.app).items():
        if needs_action(rule_id, diagnosis) and diagnosis.remedy.change is None:
            blocks += in_brief(rule_id, diagnosis)
    if not blocks:
        return []
    return [Heading("In the program's code", "tuning cannot change this"), *blocks]


def details(result: ProgramResult, command: Sequence[str]) -> list[Block]:
    about = [block for model in result.models for block in _about_session(model)]
    return [*_faults_in_the_code(result), *_sessions(result), *about, *_next_steps(result, command)]
