"""What `tune --try` found."""

from collections import defaultdict

import polars as pl

from ortview.core import units
from ortview.core.statistics import Word
from ortview.experiments.attempt import SMALLEST_GAIN, Attempt, Status
from ortview.experiments.search import OUT_OF_BUDGET, Found
from ortview.views import palette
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
    figure,
    muted,
    prose,
    warning,
)
from ortview.views.experiment import cosine_text, error_text

_USELESS = 0.5  # an error with which no task is likely to work


def result(attempt: Attempt, found: Found) -> str:
    if attempt is found.best:
        return "best"
    if attempt.word is Word.FASTER and attempt.status is Status.WRONG_OUTPUT:
        return "faster, lossier"
    looks_faster = attempt.timing and attempt.timing.estimate.interval[1] < 1 - SMALLEST_GAIN
    if looks_faster and not attempt.is_confirmed:
        return "unconfirmed"
    if attempt.word in (Word.SAME, Word.UNCLEAR):
        return "no gain shown"
    return str(attempt.word)


def colour(attempt: Attempt) -> str:
    if attempt.word is Word.FASTER:
        return palette.SIDES[1] if attempt.status is Status.WRONG_OUTPUT else palette.FASTER
    return palette.SLOWER if attempt.word is Word.SLOWER else palette.NEUTRAL


def interval_text(attempt: Attempt) -> str:
    low, high = attempt.estimate.interval if attempt.estimate else (1, 1)
    return f"{1 / high:.2f} to {1 / low:.2f}"


def headline(found: Found) -> Phrases:
    best = found.best
    if best.timing is None:
        return Phrases([[Span("No gain was proven within the error allowed", "strong")]])
    medians = f"{units.duration(best.timing.a.wall_us)} → {units.duration(best.timing.b.wall_us)}"
    gain = Span(f"{units.times(1 / best.ratio)} the speed", "good")
    return Phrases(
        [
            [gain, Span(f" (95%: {interval_text(best)})", "muted")],
            figure("with", units.listing([change.title for change in best.changes], 8)),
            figure("a run", medians),
            figure("error", error_text(best.max_error)),
        ]
    )


def _table(found: Found) -> Table:
    attempts = found.timed
    rows = pl.DataFrame(
        {
            "title": [one.title for one in attempts],
            "speed": [1 / one.ratio for one in attempts],
            "interval": [interval_text(one) for one in attempts],
            "error": [one.max_error for one in attempts],
            "cosine": [one.outputs.cosine if one.outputs else None for one in attempts],
            "result": [result(one, found) for one in attempts],
            "share": [one.share for one in attempts],
            "colour": [colour(one) for one in attempts],
        },
        strict=False,
    )
    shown = [
        Column("change", "title", kind=Kind.TEXT),
        Column("speed", "speed", units.times, Kind.BAR),
        Column("95%", "interval", rank=1),
        Column("error", "error", error_text),
        Column("cosine", "cosine", cosine_text, rank=3),
        Column("touches", "share", units.share, rank=4),
        Column("result", "result", kind=Kind.TEXT, narrowest=15),
    ]
    return Table(shown, rows, "Nothing could be timed.")


def _untimed(found: Found) -> list[Block]:
    skipped: dict[str | None, list[str]] = defaultdict(list)
    blocks: list[Block] = []
    for attempt in found.attempts:
        if attempt.status is Status.SKIPPED:
            skipped[attempt.detail].append(attempt.names[-1])
        elif attempt.timing is None:
            blocks.append(warning(f"{attempt.title}: {attempt.detail}."))
        elif attempt.detail:
            blocks.append(muted(f"{attempt.title}: {attempt.detail}."))
    for reason, names in skipped.items():
        blocks.append(Text(prose(f"Skipped {', '.join(names)}: {reason}.", "muted"), hang=2))
    return blocks


def cautions(found: Found, has_made_up_inputs: bool) -> list[Block]:
    attempts = found.timed
    blocks: list[Block] = [
        warning(f"{change.title.capitalize()}: {change.caution}.")
        for change in found.best.changes
        if change.caution
    ]
    busy = [one for one in attempts if one.timing and one.timing.was_busy]
    if len(busy) > len(attempts) / 2:
        blocks.append(warning("The machine was busy. On a quiet one, other settings may win."))
    checks = [one.outputs for one in attempts if one.outputs]
    if unchecked := next((one.why_unchecked for one in checks if one.why_unchecked), None):
        blocks.append(warning(f"Outputs were not compared: {unchecked}. No lossy change can win."))
    elif any(check.is_random for check in checks):
        blocks.append(muted("The model is random in itself; it was seeded to compare outputs."))
    if has_made_up_inputs and any(one.is_lossy for one in attempts):
        blocks.append(
            muted("Errors were measured on made-up inputs. Give real ones with `--inputs`.")
        )
    return blocks


def _lossier(found: Found) -> list[Block]:
    faster = [
        one
        for one in found.timed
        if result(one, found) == "faster, lossier" and one.ratio < found.best.ratio
    ]
    faster = [one for one in faster if one.max_error is not None and one.max_error < _USELESS]
    if not faster:
        return []
    gain, error = units.times(1 / faster[0].ratio), error_text(faster[0].max_error)
    return [
        advice(
            f"{faster[0].title} gives {gain} the speed, with an error of {error}. If your task "
            "bears that, raise `--max-error`."
        )
    ]


def _unfinished(found: Found) -> list[Block]:
    untried = [one for one in found.attempts if one.detail == OUT_OF_BUDGET]
    unconfirmed = [one for one in found.timed if result(one, found) == "unconfirmed"]
    if count := len(untried) + len(unconfirmed):
        changes = units.count(count, "change")
        return [advice(f"The budget left {changes} untried or unconfirmed. Raise `--budget`.")]
    return []


def view(found: Found, has_made_up_inputs: bool) -> list[Block]:
    return [
        headline(found),
        *_unfinished(found),
        *_lossier(found),
        *cautions(found, has_made_up_inputs),
        Heading("Tried", "unprofiled, in turn with the model as given; gains were timed twice"),
        _table(found),
        *_untimed(found),
    ]
