"""A program's wall time, its sessions, and its own functions."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ortview.analysis.application import findings
from ortview.analysis.application import wall_time as tables
from ortview.analysis.application.application import App, Session, shortest_name
from ortview.analysis.application.wall_time import (
    PROFILING,
    ModelTime,
    by_model,
    host,
    outside_samples,
    session_wall_us,
    startup_functions,
    wall_time,
)
from ortview.analysis.findings.finding import (
    TRIVIAL_US,
    TUNING_A_SERVICE,
    YOUR_COMMAND,
    Diagnosis,
    RuleKind,
)
from ortview.analysis.profile.latency import FEWEST_RUNS_FOR_P99, generation
from ortview.core import strings, units
from ortview.core.manifest import Profiling
from ortview.render import palette
from ortview.render.blocks import (
    WARNING_MARK,
    Bar,
    Block,
    Code,
    Column,
    Destination,
    Heading,
    Kind,
    Phrase,
    Phrases,
    Portion,
    Span,
    Table,
    Text,
    figure,
    first_of,
    muted,
    warning,
)
from ortview.views.filtering import rows_passing, text_passes
from ortview.views.profile import columns
from ortview.views.profile import findings as findings_view

TOP, TOP_FUNCTIONS = 8, 5
_MODELS_IN_THE_BAR = 4
_MOST_NOTICES = 4
_SERVICE_PHRASES = 6  # from its name to its memory, which a narrow header keeps

_FEW_SAMPLES, _FEWEST_STEPS = 20, 100
_OVERLAPPING = 0.95
_NOTICEABLE_CALLS = 0.05
_OTHERS, _CALLING = "#9fb0bd", "#d9822b"


def session_colour(number: int | None) -> str:
    return _OTHERS if number is None else palette.SESSIONS[number % len(palette.SESSIONS)]


def _age(time_us: int) -> str:
    for unit, unit_us in (("days", 86_400e6), ("h", 3600e6), ("min", 60e6)):
        if time_us >= 2 * unit_us:
            return f"{time_us / unit_us:.0f} {unit}"
    return f"{time_us / 1e6:.0f} s"


def _serving(app: App) -> list[Phrase]:
    """Describe the busiest model's runs. While the service is live, those of the last minute."""
    recent = app.recent
    workers = [recent.sessions[number] for number in by_model(app)[0].session_numbers]
    rate = sum(session.run_count for session in workers) * 1e6 / recent.serving_us
    median_us, p99_us = tables.percentiles_us(workers, 50, 99)
    state = Span("● live, ", "good") if app.is_live else Span("")
    items = [
        [state, Span(_age(app.wall_us))],
        [Span(units.number(rate), "strong"), Span(" runs/s", "muted")],
        figure("run p50", units.duration(median_us)),
        figure("p99", units.duration(p99_us)),
    ]
    if len(sizes := app.memory["rss_bytes"].to_numpy()):
        label, size_bytes = ("RSS", sizes[-1]) if app.is_live else ("peak RSS", sizes.max())
        items.append(figure(label, units.size(size_bytes)))
    covers = [f"of {shortest_name(workers)}"] if len(by_model(app)) > 1 else []
    if recent is not app:
        covers.append("in the last minute")
    return [*items, [Span(" ".join(covers), "muted")]] if covers else items


def headline(app: App) -> Phrases:
    runs = sum(session.run_count for session in app.sessions)
    items = [[Span(strings.tail(app.name, 48), "accent")]]
    if app.is_service and runs:
        items += _serving(app)
    elif app.is_live:
        items.append([Span("● live, ", "good"), Span("waiting for the first run")])
    else:
        items.append(figure("wall time", units.duration(app.wall_us)))
    items.append([Span(f"{units.count(len(app.sessions), 'session')}, {units.count(runs, 'run')}")])
    if (processes := len({session.pid for session in app.sessions})) > 1:
        items.append([Span(f"{processes} processes")])
    if app.has_crashed:
        items.insert(1, [Span(f"exit status {app.exit_status}", "warning")])
    return Phrases(items, optional=max(len(items) - _SERVICE_PHRASES, 0) if app.is_service else 0)


def _calling_us(app: App, model: ModelTime) -> float:
    """Estimate the part of a model's wall time that lies between the calls and ORT's runs."""
    sessions = [app.sessions[number] for number in model.session_numbers]
    costly = [one for one in sessions if (one.call_overhead_us or 0) >= TRIVIAL_US]
    calling_us = sum((one.call_overhead_us or 0) * one.run_count for one in costly)
    share = min(calling_us / max(sum(one.total_us for one in sessions), 1), 1)
    return share * model.wall_us if share >= _NOTICEABLE_CALLS else 0


def bar(app: App, title: str = "wall time", colour_numbers: Sequence[int] = range(1 << 30)) -> Bar:
    spent = wall_time(app)
    models = by_model(app)

    def portion(label: str, time_us: float, colour: str, opens: int | None = None) -> Portion:
        share = units.share(time_us / max(app.wall_us, 1))
        target = None if opens is None else Destination(session=opens)
        return Portion(label, time_us, share, colour, target=target)

    startup = "start-up and reloading" if findings.session_churn(app) else "start-up"
    parts = [portion(startup, float(spent.startup_us), palette.STARTUP)]
    for model in models[:_MODELS_IN_THE_BAR]:
        sessions = [app.sessions[number] for number in model.session_numbers]
        name = strings.tail(min(map(app.short_name, sessions), key=len), 24)
        if len(sessions) > 1:
            name += f" ({len(sessions):,} sessions)"
        slowest = colour_numbers[model.session_numbers[0]]
        running_us = model.wall_us - _calling_us(app, model)
        parts.append(portion(name, running_us, session_colour(slowest), slowest))
    calling_us = sum(_calling_us(app, model) for model in models[:_MODELS_IN_THE_BAR])
    parts.append(portion("calls, outside the model", calling_us, _CALLING))
    others_us = sum(model.wall_us for model in models[_MODELS_IN_THE_BAR:])
    parts.append(portion("other sessions", others_us, _OTHERS))
    parts.append(portion("outside the sessions", spent.outside_us, palette.PROGRAM))
    return Bar(title, [part for part in parts if part.value > 0])


def answer(app: App) -> Text:
    if not app.sessions:
        return warning("The program did not create or run any session.")
    slowest, functions = app.sessions[0], host(app)
    took = f"{units.duration(slowest.total_us)} in {units.count(slowest.run_count, 'run')}"
    if (wall_us := session_wall_us(app, slowest)) < _OVERLAPPING * slowest.total_us:
        took += f", which overlap and so take {units.duration(wall_us)} of the wall time"
    # The bar above adds up the sessions of a model, and this does not.
    has_repeats = len(by_model(app)) < len(app.sessions)
    spans = [
        Span("Most time in one session: " if has_repeats else "Most time: ", "muted"),
        Span(app.short_name(slowest), "strong"),
        Span(f", {took}. "),
        Span("Outside the sessions: ", "muted"),
        Span(units.duration(wall_time(app).outside_us), "strong"),
    ]
    if len(outside_samples(app)) >= _FEW_SAMPLES:
        largest = functions["function"][0]
        if largest == PROFILING:
            largest = "profiling"
        spans.append(Span(f", of which {largest} takes the most"))
    return Text(spans, target=_target(app, slowest))


def generation_times(app: App) -> list[Block]:
    """Describe the slowest decoder. Between two steps, the program chooses the next token."""
    for session in findings.diagnosed(app):
        decoding = generation(session.scope) if session.scope else None
        if session.scope is None or decoding is None or decoding.steps.is_empty():
            continue
        previous_end_us = (pl.col("start_us") + pl.col("dur_us")).shift()
        runs = session.runs.with_columns(gap_us=pl.col("start_us") - previous_end_us)
        steps = runs.filter(profiling=Profiling.NONE)  # nearly all of these are decode runs
        if is_profiled := len(steps) < _FEWEST_STEPS:
            numbers = session.scope.all_runs.filter(phase="decode")["run"]
            steps = runs.filter(pl.col("run").cast(numbers.dtype).is_in(numbers.implode()))
        step_us, gap_us = (us or 0 for us in steps.select("dur_us", "gap_us").median().row(0))
        rate = "tokens per second while profiled" if is_profiled else "tokens per second"
        items = [
            figure(rate, units.number(1e6 / max(step_us + gap_us, 1))),
            figure("median decode run", units.duration(step_us)),
            figure("between runs", units.duration(gap_us)),
        ]
        if decoding.prefill_median_us:
            items.insert(0, figure("first token after", units.duration(decoding.prefill_median_us)))
        return [Phrases(items)]
    return []


def notices(app: App, most: int | None = _MOST_NOTICES) -> list[Block]:
    blocks: list[Block] = [warning(notice.message) for notice in app.warnings[:most]]
    if len(app.warnings) > len(blocks):
        blocks.append(muted(f"and {units.count(len(app.warnings) - len(blocks), 'more warning')}"))
    return [*blocks, muted(app.clock_note)] if app.clock_note else blocks


def _target(app: App, session: Session | None) -> Destination:
    """Say where a finding leads.

    One that leads nowhere can still be selected, to copy its remedy.
    """
    if session and session.trace:
        return Destination(session=app.sessions.index(session))
    return Destination()


def _named(item: findings.Ranked) -> Diagnosis:
    if item.session is None:
        return item.diagnosis
    name = item.session.name
    if item.repeats:
        name += f" (and {units.count(item.repeats, 'more session')} of the same model)"
    return replace(item.diagnosis, title=f"{name}: {item.diagnosis.title}")


def header(app: App) -> list[Block]:
    warnings = [_named(item).title for item in findings.ranked(app) if item.diagnosis.is_warning]
    worst = first_of([*map(warning, warnings), *notices(app, None)])
    if app.is_live or (app.is_service and app.sessions):
        return [headline(app), *worst, *generation_times(app)]
    return [headline(app), bar(app), *worst, *(generation_times(app) or [answer(app)])]


def next_step(app: App) -> list[Block]:
    for item in findings.ranked(app)[:1]:
        lead = [] if item.diagnosis.is_warning else [Text([Span(f"{_named(item).title}.")])]
        return [
            *lead,
            *findings_view.remedy_blocks(item.diagnosis.remedy, 0),
            muted(item.diagnosis.detail),
        ]
    return [
        Text([Span(block.note)]) if isinstance(block, Heading) else block
        for block in _next_step(app)
    ]


def top_finding(app: App, session: Session) -> str:
    """Give the title of a session's worst warning, or else of what is worth trying."""
    for diagnosis in findings.of_session(app, session):
        if diagnosis.is_warning:
            return WARNING_MARK + diagnosis.title
        # A first run is a poor guide.
        if diagnosis.rule.kind is RuleKind.NEXT_STEP and len(session.runs) > 1:
            return diagnosis.title
    return ""


def session_rows(app: App) -> pl.DataFrame:
    """List the sessions. A service's share is of the time since its first run."""
    rows = tables.sessions(app).with_row_index("session")
    if app.is_service:
        rows = rows.with_columns(share=(pl.col("share") * app.wall_us / app.serving_us).clip(0, 1))
    return rows.with_columns(runs_per_s=pl.col("runs") * 1e6 / app.serving_us)


def sessions_table(app: App, most: int | None = None, find: str = "") -> Table:
    rows = session_rows(app)
    diagnosed = findings.diagnosed(app)
    tops = [
        top_finding(app, session) if session in diagnosed else "(open the session to see)"
        for session in app.sessions
    ]
    rows = rows.with_columns(
        pl.col("provider").fill_null("unknown"),
        finding=pl.Series(tops, dtype=pl.String),
        colour=pl.Series(list(map(session_colour, range(len(rows)))), dtype=pl.String),
    )
    rows = rows_passing(rows, find, "name")
    has_tail = bool((rows["runs"] >= FEWEST_RUNS_FOR_P99).any())
    tail = [Column("p99", "p99_us", units.duration, rank=2)] if has_tail else []
    shown = [
        Column("session", "name", kind=Kind.NAME),
        replace(columns.PROVIDER, rank=2),
        Column("runs", "runs", units.number, rank=1),
        Column("runs/s", "runs_per_s", units.number)
        if app.is_service
        else Column("total", "total_us", units.duration),
        Column("busy" if app.is_service else "share", "share", units.share, Kind.BAR),
        Column("median", "median_us", units.duration, rank=1),
        *tail,
        Column("start-up", "startup_us", units.duration, rank=4),
    ]
    if any(tops):
        shown.append(Column("top finding", "finding", kind=Kind.TEXT, rank=3, narrowest=24))
    if len({session.pid for session in app.sessions}) > 1:
        shown.insert(-1, Column("pid", "pid", rank=5))
    return Table(shown, rows, "No session matches.").head(most)


def source_line(file: str, line: int) -> str:
    return f"{file}:{line}" if file else ""


def functions(app: App, most: int | None = None, find: str = "") -> list[Block]:
    during = [(host(app), "after start-up"), (startup_functions(app), "start-up")]
    during = during[:1] if app.is_service and most is not None else during
    rows = pl.concat(table.with_columns(when=pl.lit(when)) for table, when in during)
    rows = rows.sort("us", descending=True, maintain_order=True)
    if rows.is_empty():
        return []
    rows = rows.with_columns(
        share=pl.col("us") / max(app.wall_us, 1), colour=pl.lit(palette.PROGRAM)
    )
    rows = rows_passing(rows, find, "function", "file")
    shown = [
        Column("function", "function", kind=Kind.NAME),
        Column("where", "file", source_line, Kind.TEXT, 2, ("line",)),
        Column("when", "when", kind=Kind.TEXT, rank=1, narrowest=12),
        Column("time", "us", units.duration),
        Column("share", "share", units.share, Kind.BAR),
    ]
    note = "outside the runs, estimated by sampling every 10 ms"
    # Their bars have the scale of the sessions' bars.
    full_bar = max([*session_rows(app)["share"], *rows["share"]], default=None)
    return [Heading("Python functions", note), Table(shown, rows, full_bar=full_bar).head(most)]


def findings_of(app: App, in_full: bool, find: str = "") -> list[Block]:
    """List an application's findings. The first is always explained."""
    blocks: list[Block] = []
    for item in findings.ranked(app):
        diagnosis = _named(item)
        if find and not text_passes(
            f"{diagnosis.rule.id} {diagnosis.title} {diagnosis.detail}", find
        ):
            continue
        if in_full or not blocks:
            blocks += findings_view.explained(diagnosis, in_full, _target(app, item.session))
        else:
            blocks += findings_view.in_brief(diagnosis)
    if find and not blocks:
        return [Heading("Findings"), muted("Nothing matches the filter.")]
    return [Heading("Findings", findings_view.note_on(warning_count(app), blocks)), *blocks]


def _next_step(app: App) -> list[Block]:
    """Generic advice, for when no specific cause is known."""
    if warning_count(app) or not any(len(session.runs) for session in app.sessions):
        return []
    trace = app.sessions[0].trace
    is_native = bool(trace and trace.metadata and trace.metadata.is_native)
    if is_native or findings.outside_sessions(app) or findings.mostly_startup(app):
        return []
    if app.is_service:
        text = "To look for faster settings and models, record some inputs, and stop the service:"
        return [Heading("Next", text), Code(TUNING_A_SERVICE.splitlines(), indent=2)]
    text = "This command looks for faster settings and models, on the program's own inputs:"
    return [Heading("Next", text), Code([f"ortview tune --save tuned -- {YOUR_COMMAND}"], indent=2)]


def summary(app: App, top: int | None = None) -> list[Block]:
    is_serving = app.is_service and bool(app.sessions)
    covers = "the whole recording" if is_serving else "all runs; shares are of the wall time"
    if any(len(one.latency_runs) < len(one.runs) for one in findings.diagnosed(app)):
        covers += "; latency is of the unprofiled runs"
    return [
        headline(app),
        *([] if is_serving else [bar(app)]),
        *generation_times(app),
        *notices(app),
        *([] if is_serving else [answer(app)]),
        *findings_of(app, in_full=False),
        *_next_step(app),
        Heading("Sessions", covers),
        sessions_table(app, TOP if top is None else top),
        *functions(app, TOP_FUNCTIONS if top is None else top),
    ]


def functions_view(app: App, find: str = "") -> list[Block]:
    if app.places:
        return functions(app, find=find) or [muted("No sample fell outside the sessions' runs.")]
    return [muted("These files do not say what the program did. For Python, `ortview run` does.")]


def warning_count(app: App) -> int:
    return sum(item.diagnosis.is_warning for item in findings.ranked(app))


def findings_in_full(app: App, find: str = "") -> list[Block]:
    return [*notices(app, None), *findings_of(app, in_full=True, find=find)]
