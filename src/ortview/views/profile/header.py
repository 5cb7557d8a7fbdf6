"""The first lines of every view: the latency, which runs it is of, and where the time goes."""

from dataclasses import replace

import polars as pl

from ortview.analysis.findings.rules import Priority, diagnoses, priority
from ortview.analysis.profile import budget, join, latency, rankings
from ortview.analysis.profile.budget import breakdown, share_of_run, typical_run
from ortview.analysis.profile.latency import generation
from ortview.analysis.profile.phases import Phase
from ortview.analysis.profile.scope import Scope
from ortview.core import strings, units
from ortview.core.ort import providers
from ortview.core.ort.names import display_name
from ortview.core.ort.ops import Category
from ortview.core.trace import Part
from ortview.render import palette
from ortview.render.blocks import (
    COPIES_ON_A_DEVICE,
    INPUT_OUTPUT_ON_A_DEVICE,
    Bar,
    Block,
    Destination,
    Phrase,
    Phrases,
    Portion,
    Span,
    Text,
    figure,
    first_of,
    muted,
    warning,
)
from ortview.views.filtering import tag
from ortview.views.profile import columns, hotspot, layers
from ortview.views.profile.colouring import OTHER, ColourBy, Key, colouring, default_colouring

_DEVICE_OPS = 3
_SMALLEST_KEY = 0.015
_OTHER_NODES, _OTHER_OPS = "other nodes", "other ops"
_MINOR = (Part.OUTLIERS, Part.BETWEEN_NODES, Part.INPUT_OUTPUT)


def selection(scope: Scope) -> str:
    """Describe the selected runs, as in `10 of 12 runs (2 warm-up runs excluded)`."""
    phases, count = scope.runs["phase"].unique().to_list(), len(scope.selected)
    total, timing = len(scope.all_runs), latency.latency(scope)
    is_cold = timing is not None and timing.is_cold
    if count == total:
        if is_cold:
            return "1 run, with no warm-up before it"
        has_warm_up = len(phases) > 1 and Phase.WARM_UP in phases
        return units.count(count, "run") + (", including warm-up" if has_warm_up else "")
    if count == 1:
        return f"run {scope.selected[0]} only ({total:,} runs in the file)"
    excluded = [
        units.count(amount, "other run" if phase == Phase.STEADY else f"{phase} run")
        for phase, amount in latency.left_out(scope).items()
    ]
    return f"{count:,} of {total:,} runs ({units.listing(excluded, 6)} excluded)"


def run_caption(scope: Scope, run: int) -> str:
    """Describe a run, as in `run 7, typical, 4.81 ms`."""
    timing, kind = latency.latency(scope), scope.all_runs["phase"][run]
    if (
        timing
        and timing.runs > 1
        and run == timing.typical_run
        and latency.is_near_median(scope, run)
    ):
        kind = "typical"
    elif run == 0 and kind == Phase.STEADY:
        kind = "first"
    return f"run {run}, {kind}, {units.duration(scope.trace.runs['dur_us'][run])}"


def _latency_phrase(scope: Scope) -> Phrase:
    timing = latency.latency(scope)
    if timing is None:
        return [Span("no runs", "warning")]
    median = Span(units.duration(timing.median_us), "strong")
    if timing.runs == 1:
        is_incomplete = scope.runs["phase"][0] == Phase.INCOMPLETE
        return [Span("at least " if is_incomplete else "latency ", "muted"), median]
    is_decoding = (scope.runs["phase"] == Phase.DECODE).all()
    return [median, Span(f" per {'token' if is_decoding else 'run'} (median)", "muted")]


def _generation_phrases(scope: Scope) -> list[Phrase]:
    decoding, items = generation(scope), []
    if decoding and len(decoding.prompts):
        times_us = decoding.by_prompt_length()["median_us"].sort()
        first_token = units.span(units.duration, times_us[0], times_us[-1])
        if len(times_us) > 1:
            first_token += ", by prompt length"
        items.append(figure("first token after", first_token))
    return items


def headline(scope: Scope, is_brief: bool = False) -> Phrases:
    items = [[Span(strings.tail(scope.trace.name, 48), "accent")], _latency_phrase(scope)]
    items += _generation_phrases(scope)
    if len(scope.selected):
        items.append([Span(selection(scope).partition(" (")[0] if is_brief else selection(scope))])
    if not generation(scope) and (shapes := scope.runs["shape_group"].n_unique()) > 1:
        items.append([Span(f"{shapes:,} input shapes")])
    return Phrases(items)


def other_times(scope: Scope) -> Phrases:
    """Return the times that are not those of a typical run: the tail, outliers and start-up."""
    metadata, timing = scope.trace.metadata, latency.latency(scope)
    items: list[Phrase] = []
    if timing and timing.runs > 1:
        items.append(figure("p95", units.duration(timing.p95_us)))
        if timing.runs >= latency.FEWEST_RUNS_FOR_P99:
            items.append(figure("p99", units.duration(timing.p99_us)))
        if columns.outliers(scope):
            mean = figure("mean", units.duration(timing.mean_us))
            items += [mean] if timing.mean_us > timing.median_us else []
    if metadata and metadata.unprofiled_median_us and timing:
        unprofiled = units.duration(metadata.unprofiled_median_us)
        items.append(figure("median without the profiler", unprofiled))
    if startup_us := latency.startup_us(scope.trace):
        items.append(figure("session start-up", units.duration(startup_us)))
    return Phrases(items)


def part_label(scope: Scope, part: str) -> str:
    if part == Part.INPUT_OUTPUT and budget.launching(scope):
        return INPUT_OUTPUT_ON_A_DEVICE
    if part == Part.COPIES and budget.launching(scope):
        return COPIES_ON_A_DEVICE
    if part in budget.launching(scope):
        return f"{providers.short(part)} launch time"
    if part in budget.maybe_launching(scope):
        return f"{providers.short(part)} (may be launch time)"
    return providers.short(part)


def _portion(
    scope: Scope, label: str, time_us: float, colour: str, is_minor: bool, find: str | None
) -> Portion:
    share = units.share(share_of_run(scope, time_us))
    return Portion(
        label, time_us, share, colour, is_minor, Destination(find=find) if find else None
    )


def breakdown_bar(scope: Scope, title: str = "run") -> Bar:
    """Make the bar of a typical run. A replay has no nodes, so the captured run takes its place."""
    if scope.is_replay and len(scope.node_runs):
        scope, title = scope.select(scope.node_runs.tolist()), "captured run"
    parts = []
    for part, time_us in breakdown(scope).items():
        find = None if part in _MINOR else tag("is", providers.short(part))
        label, colour = part_label(scope, part), palette.colour(part)
        parts.append(_portion(scope, label, time_us, colour, part in _MINOR, find))
    return Bar(title, parts)


def coloured_bar(scope: Scope, by: ColourBy) -> Bar:
    """Return the run's bar, with the nodes' time split as the timeline is coloured."""
    seen = budget.providers_seen(scope)
    if by is ColourBy.PROVIDER or budget.launching(scope) or scope.is_replay or not seen:
        return breakdown_bar(scope)
    rest = [part for part in breakdown_bar(scope).parts if part.is_minor]
    keys = [key for key in colouring(scope, by).keys if key.run_time_us]
    all_us = sum(key.run_time_us for key in keys)
    keys = [key for key in keys if key.run_time_us >= _SMALLEST_KEY * all_us and key.label != OTHER]
    if other_us := round(all_us - sum(key.run_time_us for key in keys), 3):
        keys.append(Key(_OTHER_NODES, palette.BY_CATEGORY[Category.OTHER], other_us))
    parts = [
        _portion(
            scope,
            strings.tail(key.label, 24),
            key.run_time_us,
            key.colour,
            True,
            None if key.label == _OTHER_NODES else tag("is", key.label),
        )
        for key in keys
    ]
    return Bar(providers.short(seen[0]) if len(seen) == 1 else "run", [*parts, *rest])


def device_bar(scope: Scope) -> Bar | None:
    if not budget.timed_on_device(scope):
        return None
    timed = rankings.by_op(scope).filter(pl.col("run_device_us") > 0)
    times_us = [
        (strings.head(display_name(op), 24), us)
        for op, us in timed.select("op", "run_time_us").rows()
    ]
    colours = iter(palette.SERIES)
    shown = times_us[:_DEVICE_OPS]
    if len(times_us) > _DEVICE_OPS:
        shown.append((_OTHER_OPS, sum(time_us for _, time_us in times_us[_DEVICE_OPS:])))
    total_us = sum(time_us for _, time_us in shown)
    parts = [
        _portion(
            scope,
            op,
            time_us,
            next(colours),
            False,
            None if op == _OTHER_OPS else tag("op", display_name(op)),
        )
        for op, time_us in shown
    ]
    # The device works while the host does, so this bar runs beside the other, on its scale.
    extent_us = max(typical_run(scope).latency_us, total_us)
    return Bar("device", parts, extent_us, f"busy for {units.duration(total_us)} of the run")


def bars(scope: Scope, by: ColourBy = ColourBy.PROVIDER) -> list[Bar]:
    return [bar for bar in (coloured_bar(scope, by), device_bar(scope)) if bar and bar.parts]


def notices(scope: Scope) -> list[Block]:
    found: list[Block] = [warning(notice.message) for notice in join.warnings(scope)]
    found += layers.about_basis(scope.trace)
    if (first := scope.trace.consecutive_runs) is not None:
        found.append(
            muted(f"From run {first:,} on, the runs are a sample that favours rare sizes.")
        )
    if scope.is_replay and len(scope.node_runs):
        found.append(
            muted(
                "The latency is that of graph replays, which record no nodes. The node times come "
                f"from run {scope.node_runs[0]}, in which the graph was captured."
            )
        )
    return found


def answer(scope: Scope) -> list[Block]:
    """List what is wrong with the file, and then the findings that matter, warnings first."""
    blocks: list[Block] = [warning(notice.message) for notice in join.warnings(scope)]
    for rule_id, diagnosis in sorted(
        diagnoses(scope).items(), key=lambda one: not one[1].is_warning
    ):
        if priority(scope, diagnosis) < Priority.NOTE:
            title = (
                warning(diagnosis.title) if diagnosis.is_warning else Text([Span(diagnosis.title)])
            )
            target = None if diagnosis.nodes is None else Destination(find=tag("finding", rule_id))
            blocks.append(replace(title, target=target))
    return blocks


def overview(scope: Scope) -> list[Block]:
    tail = [times] if (times := other_times(scope)).items else []
    return [headline(scope), *bars(scope), *tail, *notices(scope)]


def header(scope: Scope, by: ColourBy | None = None) -> list[Block]:
    """Give at most four lines. The other times join the first if they fit."""
    first, others = headline(scope, is_brief=True), other_times(scope).items
    if device := device_bar(scope):
        others.insert(0, [Span("device ", "muted"), Span(device.total)])
    top = Phrases([*first.items, *others], optional=len(first.items) + len(others) - 2)
    bar = coloured_bar(scope, by or default_colouring(scope))
    spot = hotspot.line(scope)
    worst = first_of(answer(scope) or notices(scope), 2 - len(spot))
    if hotspot.is_the_only_warning(scope) and len(answer(scope)) == 1:
        worst, spot = [], hotspot.line(scope, is_warning=True)
    return [top, *([bar] if bar.parts else []), *worst, *spot]


def why_no_nodes(scope: Scope) -> str | None:
    if len(scope.calls):
        return None
    return "These runs have no node events." if len(scope.all_runs) else "The file has no runs."


def no_nodes(scope: Scope) -> Text | None:
    return muted(why) if (why := why_no_nodes(scope)) else None
