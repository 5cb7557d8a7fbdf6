"""Rules about what a call of a session costs beyond the model's own work, and about its tail."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from ortview.analysis.application.application import App, Session, shortest_name
from ortview.analysis.application.calls import as_sample
from ortview.analysis.application.wall_time import (
    PROFILING,
    by_model,
    outside_samples,
    percentiles_us,
)
from ortview.analysis.findings import rules
from ortview.analysis.findings.finding import TRIVIAL_US, Diagnosis, Remedy, Share
from ortview.analysis.findings.slow_runs import LONG_TAIL_RATIO, SEVERE_TAIL_RATIO, TAIL_ADVICE
from ortview.analysis.profile.latency import FEWEST_RUNS_FOR_P99, generation
from ortview.analysis.profile.slow_runs import Trait
from ortview.core import units
from ortview.core.ort import providers

_FEWEST_RUNS = 3
_MUCH = 0.25
_NOTICEABLE = 0.1
_LONG_BLOCK_US = 5_000
# A new array is paged in and then filled, so this is slower than a plain copy.
_COPIED_BYTES_PER_US, _LARGE_BYTES = 4_000, 1_000_000
_LARGER, _MUCH_PADDING = 2, 0.4
_LONG_PAUSE_US, _SAMPLE_SLACK_US, _FEWEST_PAUSE_SAMPLES = 50_000, 10, 3
_MOST_TAILS, _RUNS_EACH = 12, 10


def in_any_session(
    check: Callable[[App, Session], Diagnosis | None],
) -> Callable[[App], Diagnosis | None]:
    """Make a rule about an application, which states the costliest finding of any session."""

    def largest(app: App) -> Diagnosis | None:
        found = filter(None, (check(app, one) for one in app.sessions if one.run_count))
        return max(found, key=lambda diagnosis: diagnosis.cost_us or 0, default=None)

    return largest


def _median_us(session: Session) -> float:
    return float(np.median(session.steady_us))


def input_conversion(_: App, session: Session) -> Diagnosis | None:
    converted = session.usage.converted_inputs
    if not converted or session.run_count < _FEWEST_RUNS:
        return None
    if (extra_us := session.call_overhead_us or 0) < TRIVIAL_US:
        return None
    share = min(extra_us / max(_median_us(session), 1), 1)
    if share < _MUCH:
        return None
    name, kind = next(iter(converted.items()))
    cause = "is not contiguous in memory"
    advice = (
        "Build the array in the model's layout, or move the transpose into the model. If an array "
        "is used for several runs, call np.ascontiguousarray on it once."
    )
    if kind == "list":
        cause, advice = "is a Python list", "Pass a numpy array of the model's type."
    return Diagnosis(
        "warning",
        f"Each call of {session.name} spends {units.duration(extra_us)} ({units.share(share)}) "
        f"outside the model, because the input {name} {cause}",
        Remedy(advice),
        "ONNX Runtime must copy such an input before the run, and its own profile does not show "
        "that time.",
        extra_us * session.run_count,
    )


def unused_outputs(_: App, session: Session) -> Diagnosis | None:
    usage, scope = session.usage, session.scope
    if not usage.unused_nodes or scope is None or session.run_count < _FEWEST_RUNS:
        return None
    wasted = Share.of(scope, pl.col("name").is_in(usage.unused_nodes))
    if wasted.share < _NOTICEABLE or wasted.cost_us < TRIVIAL_US:
        return None
    model = scope.trace.metadata.model_name if scope.trace.metadata else None
    statements = (
        "import onnx",
        f"path = {model or 'model.onnx'!r}",
        "inputs = [value.name for value in onnx.load(path).graph.input]",
        f"onnx.utils.extract_model(path, 'smaller.onnx', inputs, {usage.used_outputs!r})",
    )
    return Diagnosis(
        "warning",
        f"The program never reads {units.listing(usage.unused_outputs)} from {session.name}, and "
        f"computing that costs {wasted}",
        Remedy("Cut the model down to the outputs that you use:", statements=statements),
        "ONNX Runtime runs every node, whichever outputs a call asks for.",
        wasted.cost_us * session.run_count,
    )


def blocked_event_loop(_: App, session: Session) -> Diagnosis | None:
    usage = session.usage
    if usage.calls_on_event_loop < max(_FEWEST_RUNS, usage.inspected_calls / 2):
        return None
    if (slow_us := float(np.percentile(session.steady_us, 99))) < _LONG_BLOCK_US:
        return None
    return Diagnosis(
        "warning",
        f"{session.name} runs on the thread of an event loop, where a slow run holds up every "
        f"other task for {units.duration(slow_us)} (p99)",
        Remedy(
            "Run it in a thread. In FastAPI, a handler with def in place of async def does that:",
            statements=("outputs = await asyncio.to_thread(session.run, None, feeds)",),
        ),
        "No other request is served during a run, even one that needs no model.",
        session.total_us,
    )


def forked_session(_: App, session: Session) -> Diagnosis | None:
    if not session.usage.is_forked or session.run_count < _FEWEST_RUNS:
        return None
    if any(map(providers.is_accelerator, session.providers)) or _median_us(session) < TRIVIAL_US:
        return None
    return Diagnosis(
        "warning",
        f"{session.name} was created before its process forked, so it runs on one thread",
        Remedy("Create the session in each worker, after the fork. In gunicorn, drop --preload."),
        "A forked process does not inherit the threads of the session's pool. One recording cannot "
        "show what this costs.",
    )


def cache_copied(_: App, session: Session) -> Diagnosis | None:
    usage = session.usage
    size_bytes = usage.fed_back_bytes / max(usage.inspected_calls - 1, 1)
    if size_bytes < _LARGE_BYTES or any(map(providers.is_accelerator, session.providers)):
        return None
    ops = set(session.trace.nodes["op"]) if session.trace else set()
    copy_us = min(size_bytes / _COPIED_BYTES_PER_US, _median_us(session))
    if copy_us < _MUCH * _median_us(session) or not any("Attention" in op for op in ops):
        return None
    return Diagnosis(
        "warning",
        f"{units.size(size_bytes)} of the outputs of {session.name} come back as its next inputs, "
        "and are copied at every step",
        Remedy(
            "Allocate the cache once at its full length, and bind each buffer as both the past "
            "input and the present output with I/O binding. The model needs GroupQueryAttention "
            "for that. onnxruntime-genai does it with past_present_share_buffer."
        ),
        f"Copying that much takes about {units.duration(copy_us)} per run, by estimate.",
        copy_us * session.run_count,
    )


def _pauses(app: App) -> pl.DataFrame:
    """Find the unbroken stretches of the program's own work, each with its commonest place."""
    samples = outside_samples(app)
    if samples.is_empty():
        return samples
    own = [n for n, place in enumerate(app.places) if place.file and place.function != PROFILING]
    first_us = min((one.calls["start_us"][0] for one in app.sessions if one.run_count), default=0)
    is_work = ~pl.col("is_waiting") & pl.col("place").is_in(own) & (pl.col("start_us") > first_us)
    gap_us = pl.col("start_us") - (pl.col("start_us") + pl.col("dur_us")).shift()
    begins = (gap_us > _SAMPLE_SLACK_US) | (pl.col("process") != pl.col("process").shift())
    working = samples.filter(is_work).sort("process", "start_us")
    stretches = working.group_by(stretch=begins.fill_null(True).cum_sum())
    # One late sample may stand for a long time in which the machine did something else.
    found = stretches.agg(pl.col("dur_us").sum(), pl.col("place").mode().min(), samples=pl.len())
    return found.filter(pl.col("samples") >= _FEWEST_PAUSE_SAMPLES)


def long_pauses(app: App) -> Diagnosis | None:
    """Find code of a service that now and then takes longer than a slow run of its model."""
    if not app.is_service or not app.sessions or (pauses := _pauses(app)).is_empty():
        return None
    (p99_us,) = percentiles_us(app.sessions[:1], 99)
    pauses = pauses.filter(pl.col("dur_us") >= max(p99_us or 0, _LONG_PAUSE_US))
    is_rare = len(pauses) <= _NOTICEABLE * sum(session.run_count for session in app.sessions)
    if len(pauses) < _FEWEST_RUNS or not is_rare:
        return None
    totals = pauses.group_by("place").agg(pl.col("dur_us").sum()).sort("dur_us", "place")
    own, place = pauses.filter(place=totals["place"][-1]), app.places[totals["place"][-1]]
    if len(own) < _FEWEST_RUNS:
        return None
    return Diagnosis(
        "warning",
        f"{len(own):,} times, {place.function} ({place.file}:{place.line}) took about "
        f"{units.duration(float(np.median(own['dur_us'])))} outside the runs",
        Remedy("Make that code faster, or move it out of the requests' way into another process."),
        f"That is longer than the runs' p99 of {units.duration(p99_us)}, so it may be what sets "
        "the tail that clients see.",
        float(own["dur_us"].sum()),
    )


def mean_padding(runs: pl.DataFrame, by: str = "dur_us") -> float:
    """Give the share of padding, weighted by each run's time or by another column."""
    weights = runs[by] * runs["weight"]
    return float((runs["padding"] * weights).sum()) / max(float(weights.sum()), 1)


def _larger_inputs(runs: pl.DataFrame, from_us: float) -> tuple[str, Remedy] | None:
    slow, usual = runs.filter(pl.col("dur_us") >= from_us), runs.filter(pl.col("dur_us") < from_us)
    slow_size, size = (float(np.median(as_sample(own, "input_size"))) for own in (slow, usual))
    if not size or slow_size < _LARGER * size:
        return None
    share = float(slow["weight"].sum()) / float(runs["weight"].sum())
    cause = (
        f"The slowest {units.share(share)} of runs have inputs {units.times(slow_size / size)} as "
        "large"
    )
    if (padding := mean_padding(slow, "input_size")) < _MUCH_PADDING:
        return cause, Remedy(TAIL_ADVICE[Trait.LARGER_INPUTS])
    return f"{cause}, and {units.share(padding)} of those inputs is padding", Remedy(
        "One long item makes its whole batch long. Sort the items by length, and run the long "
        "ones in a batch of their own."
    )


def _tail(app: App, sessions: list[Session]) -> Diagnosis | None:
    # Sessions that are made anew for a few runs each have only their warm-up for a tail.
    if sum(one.run_count for one in sessions) < max(
        FEWEST_RUNS_FOR_P99, _RUNS_EACH * len(sessions)
    ):
        return None
    runs, scope = pl.concat(one.steady_runs for one in sessions), sessions[0].scope
    times_us = as_sample(runs)
    if len(times_us) < FEWEST_RUNS_FOR_P99 or (scope and generation(scope)):
        return None
    median_us, p99_us = np.percentile(times_us, [50, 99]).tolist()
    if p99_us < max(LONG_TAIL_RATIO * median_us, median_us + TRIVIAL_US):
        return None
    name = shortest_name(sessions)
    pooled = f"{name}, over its {len(sessions)} sessions," if len(sessions) > 1 else name
    figures = (
        f"The p99 of {pooled} is {units.duration(p99_us)}, which is "
        f"{units.times(p99_us / max(median_us, 1))} its median"
    )
    cost_us = max(float(times_us.mean()) - median_us, 0) * float(runs["weight"].sum())
    limits_us = math.sqrt(p99_us * max(median_us, 1)), p99_us
    if found := next(filter(None, (_larger_inputs(runs, limit) for limit in limits_us)), None):
        title = f"{name}: {found[0]}" if len(by_model(app)) > 1 else found[0]
        is_severe = p99_us >= SEVERE_TAIL_RATIO * median_us
        return Diagnosis(
            "warning" if is_severe else "note", title, found[1], f"{figures}.", cost_us
        )
    own = rules.outcomes(scope)["tail-latency"] if scope else None
    if isinstance(own, Diagnosis):  # only its profile can tell what else the slow runs share
        cause = own.title.partition(". ")[2]
        title = f"{figures}. {cause}" if cause else figures
        return Diagnosis(own.severity, title, own.remedy, own.detail, cost_us)
    detail = "The slow runs have no larger inputs." if runs["input_size"].sum() else ""
    return Diagnosis("note", figures, Remedy(TAIL_ADVICE[None]), detail, cost_us)


def tail_latency(app: App) -> Diagnosis | None:
    """Look at each model's calls together, since a service may have a session in each worker."""
    models = by_model(app)[:_MOST_TAILS]
    found = (_tail(app, [app.sessions[n] for n in model.session_numbers]) for model in models)
    return max(filter(None, found), key=lambda one: (one.is_warning, one.cost_us), default=None)
