"""What `tune` found for an onnxruntime-genai model."""

import json

from ortview.capture.models.genai import config_change
from ortview.core import units
from ortview.experiments.attempt import SearchResult
from ortview.ort.settings import Settings
from ortview.views import search
from ortview.views.blocks import Block, Code, Heading, Phrases, Span, advice, muted, warning


def config_text(result: SearchResult) -> str:
    settings = result.best.settings
    return "" if settings == Settings() else json.dumps(config_change(settings), indent=2)


def lead(result: SearchResult, tokens: int) -> list[Block]:
    best, baseline_us = result.best, result.baseline_us
    if not best.changes or not baseline_us:
        rate = (
            f"The baseline generates {units.number(1e6 / baseline_us)} tokens per second"
            if baseline_us
            else ""
        )
        return [Phrases([[Span("No speed-up was proven", "strong")], [Span(rate, "muted")]])]
    before, after = (units.number(1e6 / (baseline_us * ratio)) for ratio in (1, best.ratio))
    headline = [
        [Span(f"{units.times(1 / best.ratio)} faster with {best.title}", "good")],
        [Span(f"{before} → {after} tokens per second", "strong")],
        [Span(f"95% interval {search.interval_text(best)}", "muted")],
    ]
    if best.outputs and best.outputs.error:
        share = units.share(best.outputs.error)
        text = f"{share} of the {tokens} generated tokens changed. Check the quality of the text."
        return [Phrases(headline), warning(text)]
    return [
        Phrases(headline),
        muted(f"All {tokens} generated tokens stayed the same, on one prompt."),
    ]


def details(result: SearchResult) -> list[Block]:
    note = (
        "a run is one generated token, with its share of the prompt; the error is the share of "
        "tokens that changed"
    )
    blocks: list[Block] = [Heading("Candidates", note), search.table(result)]
    blocks += search.problems(result) + search.why_unfinished(result)
    if result.best.changes_model:
        blocks.append(
            advice(
                "Build the model again with `--extra_options accuracy_level=4`. Older releases "
                "of the builder call it int4_accuracy_level."
            )
        )
    if text := config_text(result):
        blocks += [Heading("Change to genai_config.json"), Code(text.split("\n"))]
    return blocks
