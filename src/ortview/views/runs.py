"""Runs by phase and by input shape, and how they were recorded."""

import polars as pl

from ortview.analysis import join, latency
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.ort import providers
from ortview.views import palette
from ortview.views.blocks import Block, Chart, Column, Heading, Phrases, Table, figure
from ortview.views.header import no_nodes

_CONTEXT_BANDS = 8
_LARGEST_CHANCE_SHARE = 0.25
_MEDIAN = Column("median", "median_us", units.duration)


def shapes(scope: Scope, most: int | None = None) -> list[Block]:
    """Latency by context length for a decoder, and by input shape for any other model."""
    if found := latency.generation(scope):
        note = (
            f"{units.count(found.steps, 'step')}, {units.number(found.steps_per_second)} a second"
        )
        if found.prefill_median_us is not None:
            tokens = units.number(found.prompt_tokens)
            prompts = f"{units.count(found.prompts, 'prompt')} of {tokens} tokens"
            note += f"; prefill {units.duration(found.prefill_median_us)} ({prompts})"
        context = Column(
            "context",
            "low",
            kind="text",
            describe=lambda r: f"{r['low']:,} to {r['high']:,} tokens",
        )
        rows = latency.latency_by_context(found, min(most or _CONTEXT_BANDS, _CONTEXT_BANDS))
        return [
            Heading("Decoding", note),
            Table([context, Column("steps", "steps"), _MEDIAN], rows),
        ]
    if (
        scope.all_runs["shape_group"].n_unique() < 2
        or len(groups := latency.shape_groups(scope)) < 2
    ):
        return []
    shown = [Column("inputs", "inputs", kind="text"), Column("runs", "runs", units.number), _MEDIAN]
    shown += [Column("p95", "p95_us", units.duration, rank=1), Column("first run", "run", rank=2)]
    table = Table(shown, groups.rename({"first_run": "run"})).head(most)
    return [Heading("Input shapes", "of the node that tells them apart; warm-up left out"), table]


def _pairs(values: dict[str, str] | dict[str, int]) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items())


def _overhead(share: float) -> str:
    if share < -_LARGEST_CHANCE_SHARE:
        return (
            "an unknown amount: the unprofiled runs were slower, so the machine was probably busy"
        )
    return units.share(share) if share > 0 else "nothing measurable"


def recording(scope: Scope, in_full: bool = True) -> list[Block]:
    """What `record` or `session` stored, and how well a model fits."""
    facts, said = scope.trace.facts, {}
    if facts:
        overhead = latency.profiler_overhead(scope)
        said = {
            "model": facts.model_name,
            "ONNX Runtime": facts.ort_version,
            "asked for": ", ".join(map(providers.short, facts.requested_providers)),
            "loaded": ", ".join(map(providers.short, facts.loaded_providers)),
            "profiling adds": None if overhead is None else _overhead(overhead),
            "assumed": _pairs(facts.assumed_dims),
        }
    if facts and in_full:
        said |= {"opsets": _pairs(facts.opsets), "options": _pairs(facts.options)}
        said |= {providers.short(name): _pairs(own) for name, own in facts.provider_options.items()}
    if facts and (in_full or facts.assumed_dims):
        said |= {
            "inputs": _pairs(dict(list(facts.inputs.items())[:8])) + ", …" * (len(facts.inputs) > 8)
        }
    if scope.graph and (share := join.joined_share(scope)) is not None:
        said[f"joined to {scope.graph.name}"] = f"{units.share(share)} of node time"
    items = [figure(label, value) for label, value in said.items() if value]
    return [Heading("Recording"), Phrases(items)] if items else []


def view(scope: Scope) -> list[Block]:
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
        Column("phase", "phase", kind="text"),
        Column("selected", "selected", lambda is_selected: "yes" if is_selected else "", "text", 1),
        Column("latency", "dur_us", units.duration, "bar"),
        Column("calls", "calls", units.number, rank=2),
        Column("starts at", "start_us", units.duration, rank=3),
        *[Column("context", "context", units.number, rank=1)] * bool(latency.generation(scope)),
    ]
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
                from_zero=True,
            )
        ]
    return [*recording(scope), *shapes(scope, 200), *chart, Heading("Runs"), Table(shown, rows)]
