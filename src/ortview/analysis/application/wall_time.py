"""An application's wall time, in parts that add up, and the functions that fill its own part."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.application.application import App, Session
from ortview.analysis.application.calls import as_sample
from ortview.analysis.application.records import in_progress, wall_parts_us
from ortview.core.cache import cached
from ortview.core.trace import NONE, Array

HOST_COLUMNS = pl.Schema(
    {"function": pl.String(), "file": pl.String(), "line": pl.Int64(), "us": pl.Float64()}
)
PROFILING = "(profiling)"  # the sampler's name for ortview's own work in the program
_TOGETHER_US = 25_000  # samples of two processes this close count as simultaneous
_SESSIONS = pl.Schema(
    {
        "name": pl.String(),
        "file": pl.String(),
        "pid": pl.Int64(),
        "runs": pl.Int64(),
        "total_us": pl.Int64(),
        "median_us": pl.Float64(),
        "share": pl.Float64(),
        "startup_us": pl.Int64(),
        "provider": pl.String(),
        "gil_wait_us": pl.Int64(),
        "failed_runs": pl.Int64(),
        "p99_us": pl.Float64(),
        "call_overhead_us": pl.Float64(),
    }
)


class Stretches(NamedTuple):
    """The wall time, cut wherever a run or a session's creation begins or ends."""

    edges_us: Array
    running: Array  # how many runs are in progress in each
    is_startup: Array

    @property
    def is_outside(self) -> Array:
        outside: Array = (self.running == 0) & ~self.is_startup
        return outside


class WallTime(NamedTuple):
    startup_us: int  # until the first sessions are ready, and the making of any later ones
    in_runs_us: int
    outside_us: int
    by_session_us: list[float]  # of in_runs_us: overlapping runs share their time equally
    creating_us: int  # of startup_us


def _spans(app: App, starts_us: Array, lengths_us: Array) -> tuple[Array, Array]:
    return np.clip(starts_us, 0, app.wall_us), np.clip(starts_us + lengths_us, 0, app.wall_us)


def _run_spans(app: App) -> list[tuple[Array, Array]]:
    return [
        _spans(app, session.runs["start_us"].to_numpy(), session.runs["dur_us"].to_numpy())
        for session in app.sessions
    ]


def _creations(app: App) -> tuple[Array, Array]:
    rows = [session.created for session in app.sessions if session.created]
    return _spans(app, *np.array(rows, np.int64).reshape(-1, 2).T)


@cached
def stretches(app: App) -> Stretches:
    none = np.empty(0, np.int64)
    starts_us, ends_us = map(np.concatenate, zip((none, none), *_run_spans(app), strict=True))
    made_from_us, made_by_us = _creations(app)
    edges_us = np.unique(
        np.concatenate([[0, app.wall_us], starts_us, ends_us, made_from_us, made_by_us])
    )
    running = in_progress(edges_us, starts_us, ends_us)
    ready_us = made_by_us[made_by_us <= starts_us.min(initial=app.wall_us)].max(initial=0)
    is_startup = (edges_us[:-1] < ready_us) | (in_progress(edges_us, made_from_us, made_by_us) > 0)
    return Stretches(edges_us, running, is_startup & (running == 0))


@cached
def wall_time(app: App) -> WallTime:
    cut, session_us = stretches(app), []
    lengths_us = np.diff(cut.edges_us)
    if app.sessions:
        runs = pl.concat(one.runs.select("start_us", "dur_us", "wall_us") for one in app.sessions)
        starts_us, ends_us = _spans(app, runs["start_us"].to_numpy(), runs["dur_us"].to_numpy())
        parts_us = wall_parts_us(runs.with_columns(start_us=starts_us, dur_us=ends_us - starts_us))
        edges = np.cumsum([len(session.runs) for session in app.sessions])[:-1]
        session_us = [float(own.sum()) for own in np.split(parts_us, edges)]
    is_creating = cut.is_startup & (in_progress(cut.edges_us, *_creations(app)) > 0)
    startup_us = int(lengths_us[cut.is_startup].sum())
    in_runs_us = min(round(sum(session_us)), app.wall_us - startup_us)
    return WallTime(
        startup_us=startup_us,
        in_runs_us=in_runs_us,
        outside_us=app.wall_us - startup_us - in_runs_us,
        by_session_us=session_us,
        creating_us=int(lengths_us[is_creating].sum()),
    )


class ModelTime(NamedTuple):
    session_numbers: list[int]  # the one with the most time first
    wall_us: float


@cached
def by_model(app: App) -> list[ModelTime]:
    """Return each model's part of the wall time, over all its sessions. The largest is first."""
    numbers: dict[str, list[int]] = defaultdict(list)
    for number, session in enumerate(app.sessions):
        numbers[session.model_key or session.name].append(number)
    session_us = wall_time(app).by_session_us
    models = [ModelTime(own, sum(session_us[n] for n in own)) for own in numbers.values()]
    return sorted(models, key=lambda model: -model.wall_us)


def session_wall_us(app: App, session: Session) -> float:
    """Return a session's part of the wall time, in which overlapping runs count once."""
    return wall_time(app).by_session_us[app.sessions.index(session)]


def _samples_in(app: App, is_chosen: Array) -> pl.DataFrame:
    """Return the samples of some stretches, each with the time that it stands for."""
    cut, samples = stretches(app), app.samples
    if samples.is_empty() or not len(cut.running):
        return samples.clear().with_columns(us=0.0)
    at_us = (samples["start_us"] + samples["dur_us"]).to_numpy()
    stretch = np.clip(np.searchsorted(cut.edges_us, at_us, "right") - 1, 0, len(cut.running) - 1)
    is_waiting = np.array([place.is_waiting for place in app.places])[samples["place"].to_numpy()]
    samples = samples.with_columns(moment=at_us // _TOGETHER_US, is_waiting=is_waiting)
    # A process that waits for another is not where the time goes.
    waits_for_work = pl.col("is_waiting") & ~pl.col("is_waiting").all().over("moment")
    is_with_others = pl.col("process").n_unique().over("moment") > 1
    samples = samples.filter(is_chosen[stretch] & (at_us <= app.wall_us)).filter(
        ~(waits_for_work & is_with_others)
    )
    return samples.with_columns(us=pl.col("dur_us") / pl.col("process").n_unique().over("moment"))


@cached
def outside_samples(app: App) -> pl.DataFrame:
    """Return the samples taken after start-up, while no session ran or was being created."""
    samples = _samples_in(app, stretches(app).is_outside)
    # Where runs were thinned, it is no longer known which samples fell outside them.
    thinned = (one.calls.filter(pl.col("wall_us").is_not_nan()) for one in app.sessions)
    until_us = max((own["start_us"][-1] for own in thinned if len(own)), default=None)
    return samples if until_us is None else samples.filter(pl.col("start_us") > until_us)


@cached
def host(app: App) -> pl.DataFrame:
    """Estimate the time outside the sessions by function, each with its busiest line."""
    samples, total_us = outside_samples(app), float(wall_time(app).outside_us)
    if app.is_service and len(samples):  # waiting for requests is no cost
        working = samples.filter(~pl.col("is_waiting"))
        total_us *= float(working["us"].sum()) / max(float(samples["us"].sum()), 1)
        samples = working
    return _by_function(app, samples, total_us)


def profiling_us(app: App) -> float:
    """Return the part of the time outside the sessions that the recording itself added."""
    return float(host(app).filter(function=PROFILING)["us"].sum())


@cached
def startup_functions(app: App) -> pl.DataFrame:
    """Estimate the start-up time by function, without the creation of sessions."""
    cut, spent = stretches(app), wall_time(app)
    is_chosen = cut.is_startup & (in_progress(cut.edges_us, *_creations(app)) == 0)
    samples = _samples_in(app, is_chosen)
    # Python's own start is never sampled, and must not be shared out among the functions.
    total_us = min(float(samples["us"].sum()), spent.startup_us - spent.creating_us)
    return _by_function(app, samples, total_us)


def _by_function(app: App, samples: pl.DataFrame, total_us: float) -> pl.DataFrame:
    by_place = samples.group_by("place").agg(pl.col("us").sum())
    by_place = by_place.sort("us", "place", descending=[True, False])
    scale = total_us / max(float(by_place["us"].sum()), 1)
    rows = [
        (app.places[place].function, app.places[place].file, app.places[place].line, us * scale)
        for place, us in by_place.iter_rows()
    ]
    lines = pl.DataFrame(rows, HOST_COLUMNS, orient="row")
    functions = lines.group_by("function", "file", maintain_order=True).agg(
        pl.col("line").first(), pl.col("us").sum()
    )
    return functions.sort("us", descending=True, maintain_order=True)


def percentiles_us(sessions: list[Session], *percents: int) -> list[float | None]:
    """Give percentiles of the latency of these sessions' runs together."""
    times_us = as_sample(pl.concat(session.latency_runs for session in sessions))
    return np.percentile(times_us, percents).tolist() if len(times_us) else [None] * len(percents)


@cached
def sessions(app: App) -> pl.DataFrame:
    """Give a row for each session. `share` is of the wall time, where overlaps count once."""
    rows = []
    for session, part_us in zip(app.sessions, wall_time(app).by_session_us, strict=True):
        median_us, p99_us = percentiles_us([session], 50, 99)
        rows.append(
            (
                *(session.name, session.file, session.pid, session.run_count, session.total_us),
                *(median_us, part_us / max(app.wall_us, 1), session.created and session.created[1]),
                *(next(iter(session.providers), None), session.gil_wait_us, session.failed_runs),
                *(p99_us, session.call_overhead_us),
            )
        )
    return pl.DataFrame(rows, _SESSIONS, orient="row")


def runs(app: App) -> pl.DataFrame:
    """List every run on the application's clock. After thinning, a row stands for `weight` runs."""
    tables = [
        session.runs.select(
            pl.lit(session.name).alias("session"),
            pl.int_range(pl.len()).alias("run"),
            *("start_us", "dur_us", "thread", "input_size", "padding", "weight"),
            profile_run=pl.when(pl.col("run") != NONE).then("run"),
        )
        for session in app.sessions
    ]
    return pl.concat(tables).sort("start_us", maintain_order=True) if tables else pl.DataFrame()
