"""The first lines of every view: latency, what was left out, and where a run's time goes."""

import polars as pl

from ortview.analysis import budget, hotspots, latency, model_fit
from ortview.analysis.generation import generation
from ortview.analysis.inside import expand_partitions
from ortview.analysis.parts import Part
from ortview.analysis.phases import Phase
from ortview.analysis.scope import Scope
from ortview.core import strings, units
from ortview.findings.rules import findings
from ortview.ort import providers
from ortview.ort.labels import display_name
from ortview.ort.ops import Category, category
from ortview.views import layers, palette
from ortview.views.blocks import (
    Bar,
    Block,
    Phrase,
    Phrases,
    Portion,
    Span,
    Text,
    figure,
    muted,
    warning,
)
from ortview.views.colouring import OTHER, ColourBy, Key, colouring, default_colouring

_DEVICE_OPS = 3
_SMALLEST_KEY = 0.015


def selection(scope: Scope) -> str:
    """`19 runs, 1 warm-up left out`."""
    phases, count = scope.runs["phase"].unique().to_list(), len(scope.selected)
    kind = f"{phases[0]} " if len(phases) == 1 and phases[0] != Phase.STEADY else ""
    chosen = units.count(count, f"{kind}run")
    if count == 1 and len(scope.all_runs) > 1:
        chosen = f"{kind}run {scope.selected[0]}"
    timing = latency.latency(scope)
    if timing and timing.is_cold:
        chosen += " (cold)"
    if len(phases) > 1 and Phase.WARM_UP in phases:
        chosen += " with warm-up"
    left_out = [f"{amount:,} {phase}" for phase, amount in latency.left_out(scope).items()]
    return f"{chosen}, {units.listing(left_out, 6)} left out" if left_out else chosen


def run_caption(scope: Scope, run: int) -> str:
    """`run 7, typical, 4.81 ms`."""
    timing, kind = latency.latency(scope), scope.all_runs["phase"][run]
    if timing and timing.typical_run == run and timing.runs > 1:
        kind = "typical"
    elif run == 0 and kind == Phase.STEADY:
        kind = "cold"
    return f"run {run}, {kind}, {units.duration(scope.trace.runs['dur_us'][run])}"


def latency_phrases(scope: Scope) -> list[Phrase]:
    timing = latency.latency(scope)
    if timing is None:
        return [[Span("no runs", "warning")]]
    if timing.runs == 1:
        label = "at least" if scope.runs["phase"][0] == Phase.INCOMPLETE else "latency"
        found = [figure(label, units.duration(timing.median_us))]
    else:
        found = [
            figure("median", units.duration(timing.median_us)),
            figure("p95", units.duration(timing.p95_us)),
        ]
    return [*found, [Span(selection(scope))]]


def _generation_phrases(scope: Scope) -> list[Phrase]:
    found, items = generation(scope), []
    if found and len(found.prompts):
        times_us = found.by_prompt_length()["median_us"].sort()
        items.append(figure("prefill", units.span(units.duration, times_us[0], times_us[-1])))
    if found and len(found.steps):
        items.append(figure("decode", f"{units.number(found.steps_per_second)} steps/s"))
    return items


def headline(scope: Scope) -> Phrases:
    items = [[Span(strings.tail(scope.trace.name, 48), "accent")], *latency_phrases(scope)]
    facts, timing = scope.trace.facts, latency.latency(scope)
    if generation(scope):
        items += _generation_phrases(scope)
    elif (shapes := scope.runs["shape_group"].n_unique()) > 1:
        items.append([Span(f"{shapes:,} input shapes")])
    essential = len(items)
    if facts and facts.unprofiled_median_us and timing:
        items.append(figure("unprofiled", units.duration(facts.unprofiled_median_us)))
    if startup_us := latency.startup_us(scope.trace):
        items.append([Span(f"start-up {units.duration(startup_us)}", "muted")])
    return Phrases(items, optional=len(items) - essential)


def part_label(scope: Scope, part: str) -> str:
    if part == Part.OUTSIDE and budget.launching(scope):
        return "waiting for the device, and copies"
    if part in budget.launching(scope):
        return f"{providers.short(part)} launch time"
    if part in budget.maybe_launching(scope):
        return f"{providers.short(part)} (may be launch time)"
    return providers.short(part)


def budget_bar(scope: Scope, title: str = "run") -> Bar:
    """A replay has no nodes, so its capture run stands in."""
    if scope.is_replay and len(scope.node_runs):
        scope, title = scope.select(scope.node_runs.tolist()), "capture"
    spent, runs = budget.budget(scope), max(len(scope.selected), 1)
    parts = [
        Portion(
            part_label(scope, part),
            time_us / runs,
            units.share(time_us / spent.total_us),
            palette.colour(part),
            is_minor=part in (Part.STALLS, Part.GAPS, Part.OUTSIDE),
        )
        for part, time_us in spent.parts.items()
    ]
    return Bar(title, parts)


def coloured_bar(scope: Scope, by: ColourBy) -> Bar:
    """The run's bar, with the nodes' time split as the timeline is coloured."""
    seen = budget.providers_seen(scope)
    if by is ColourBy.PROVIDER or budget.launching(scope) or scope.is_replay or not seen:
        return budget_bar(scope)
    whole = budget_bar(expand_partitions(scope))
    rest = [part for part in whole.parts if part.is_minor]
    total_us = sum(part.value for part in whole.parts)
    nodes_us = total_us - sum(part.value for part in rest)
    keys = [key for key in colouring(expand_partitions(scope), by).keys if key.typical_us]
    all_us = sum(key.typical_us for key in keys)
    keys = [key for key in keys if key.typical_us >= _SMALLEST_KEY * all_us and key.label != OTHER]
    if other_us := round(all_us - sum(key.typical_us for key in keys), 3):
        keys.append(Key(OTHER, palette.BY_CATEGORY[Category.OTHER], other_us))
    scale = nodes_us / (all_us or 1)
    parts = [
        Portion(
            strings.tail(key.label, 24),
            key.typical_us * scale,
            units.share(key.typical_us * scale / total_us),
            key.colour,
            is_minor=True,
        )
        for key in keys
    ]
    return Bar(providers.short(seen[0]) if len(seen) == 1 else "run", [*parts, *rest])


def device_bar(scope: Scope) -> Bar | None:
    if not budget.timed_on_device(scope):
        return None
    timed = hotspots.by_op(scope).filter(pl.col("typical_device_us") > 0)
    times_us = [
        (strings.head(display_name(op), 24), us)
        for op, us in timed.select("op", "typical_us").rows()
    ]
    shown = times_us[:_DEVICE_OPS]
    if len(times_us) > _DEVICE_OPS:
        shown.append(("other", sum(time_us for _, time_us in times_us[_DEVICE_OPS:])))
    total_us = sum(time_us for _, time_us in shown)
    parts = [
        Portion(op, time_us, units.share(time_us / total_us), palette.BY_CATEGORY[category(op)])
        for op, time_us in shown
    ]
    return Bar("device", parts, total=units.duration(total_us))


def bars(scope: Scope, by: ColourBy = ColourBy.PROVIDER) -> list[Bar]:
    return [bar for bar in (coloured_bar(scope, by), device_bar(scope)) if bar and bar.parts]


def notices(scope: Scope) -> list[Block]:
    found: list[Block] = [warning(notice.message) for notice in model_fit.warnings(scope)]
    found += layers.about_basis(scope.trace)
    if scope.is_replay and len(scope.node_runs):
        found.append(
            muted(
                f"Latency is of graph replays; nodes are of the capture, run {scope.node_runs[0]}."
            )
        )
    return found


def answer(scope: Scope) -> Text | None:
    """The costliest warning, or else the slowest ops."""
    warnings = [finding for finding in findings(scope) if finding.severity == "warning"]
    if warnings:
        more = f"  (+{len(warnings) - 1} in Findings)" if len(warnings) > 1 else ""
        return Text([Span(f"! {warnings[0].title}", "warning"), Span(more, "muted")], hang=2)
    ops = hotspots.by_op(expand_partitions(scope)).head(1)
    if ops.is_empty():
        return None
    op, provider, share = ops.select("op", "provider", "typical_share").row(0)
    measure = "host time" if budget.untimed(scope) else "node time"
    spans = [
        Span("Slowest op: ", "muted"),
        Span(strings.head(display_name(op), 32), "strong"),
        Span(f" on {providers.short(provider)}, {units.share(share)} of {measure}"),
    ]
    if not model_fit.warnings(scope):
        spans.insert(0, Span("No warnings. ", "good"))
    return Text(spans)


def header(scope: Scope, by: ColourBy | None = None) -> list[Block]:
    stacks = bars(scope, by or default_colouring(scope))
    return [headline(scope), *stacks, *notices(scope), *filter(None, [answer(scope)])]


def no_nodes(scope: Scope) -> Text | None:
    """Why a view of nodes is empty."""
    if len(scope.calls):
        return None
    if not len(scope.all_runs):
        return muted("The file has no runs: profiling ended before the model first ran.")
    return muted("These runs have no node events.")
