"""An application's tracks: one for each session and thread, and one for the program itself."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.application.application import App, Session
from ortview.analysis.application.wall_time import outside_samples, stretches
from ortview.analysis.timeline.track import Track, TrackKind, pack_rows
from ortview.core.cache import cached
from ortview.core.trace import NONE, Array, empty_trace
from ortview.reader.nest import groups

# Beyond these, sessions and threads share tracks.
MOST_SESSIONS = 12
_MOST_THREADS, _MOST_ROWS = 4, 32
LOADING, STARTUP = "loading", "start-up"
_NO_NODES = empty_trace("")


class Lane(NamedTuple):
    session: int | None  # its place among the application's; None for the program, and for several
    track: Track
    sessions: Array | None = None  # of several: by label


_NEIGHBOURS = 16


def _track(kind: TrackKind, title: str, bars: pl.DataFrame) -> Track:
    """`bars` has start_us, dur_us and label."""
    bars = bars.sort("start_us", maintain_order=True)
    start_us, count = bars["start_us"].to_numpy(), len(bars)
    end_us, no_calls = start_us + bars["dur_us"].to_numpy(), np.full(count, NONE, np.int32)
    return Track(
        _NO_NODES, kind, title, "", start_us, end_us, no_calls, np.arange(count), bars["label"]
    )


def _bars(session: Session, prefix: str = "") -> pl.DataFrame:
    numbered = pl.lit(f"{prefix}run ") + pl.int_range(pl.len()).cast(pl.String)
    runs = session.runs.with_columns(label=numbered)
    if session.created is None:
        return runs
    loading = pl.DataFrame([(*session.created, 0, prefix + LOADING)], runs.schema, orient="row")
    return pl.concat([loading, runs])


def _in_rows(bars: pl.DataFrame) -> list[pl.DataFrame]:
    """Rows in which no two bars overlap."""
    bars = bars.sort("start_us", maintain_order=True)
    start_us = bars["start_us"].to_numpy()
    rows = np.minimum(pack_rows(start_us, start_us + bars["dur_us"].to_numpy()), _MOST_ROWS - 1)
    return [bars[row] for row in groups(rows).values()]


def _of_session(session: Session, title: str) -> list[Track]:
    bars = _bars(session)
    by_thread = groups(bars["thread"].to_numpy())
    if len(by_thread) > _MOST_THREADS:
        return [_track(TrackKind.RUNS, title, row) for row in _in_rows(bars)]
    if len(by_thread) == 1:
        return [_track(TrackKind.RUNS, title, bars)]
    return [_track(TrackKind.RUNS, f"{title} t{n}", bars[own]) for n, own in by_thread.items()]


def _of_the_program(app: App) -> Track:
    """Each stretch outside the sessions, cut and named by its samples."""
    cut, samples = stretches(app), outside_samples(app)
    at_us = (samples["start_us"] + samples["dur_us"]).to_numpy()
    order = np.argsort(at_us)
    names = np.array([place.function for place in app.places] + [""], object)
    sampled = np.append(names[samples["place"].to_numpy()[order]], "")
    edges_us = np.union1d(cut.edges_us, at_us[(at_us > 0) & (at_us < app.wall_us)])
    stretch = np.searchsorted(cut.edges_us, edges_us[:-1], "right") - 1
    # A piece goes by the sample that ends it; a stretch's last piece, by the sample before.
    ending = np.searchsorted(at_us[order], edges_us[1:], "right") - 1
    is_sampled = (ending >= 0) & (np.append(at_us[order], 0)[ending] >= cut.edges_us[stretch])
    pieces = pl.DataFrame(
        {
            "start_us": edges_us[:-1],
            "dur_us": np.diff(edges_us),
            "label": pl.Series(np.where(is_sampled, sampled[ending], "").tolist(), dtype=pl.String),
        }
    )
    start_up = pl.when(pl.Series(cut.is_startup[stretch])).then(pl.lit(STARTUP))
    pieces = pieces.with_columns(label=start_up.otherwise("label"), runs=cut.running[stretch] > 0)
    merged = pieces.group_by(pl.struct("label", "runs").rle_id().alias("piece")).agg(
        pl.col("start_us", "label", "runs").first(), pl.col("dur_us").sum()
    )
    return _track(
        TrackKind.PROGRAM, "Python" if app.places else "program", merged.filter(~pl.col("runs"))
    )


@cached
def lanes(app: App) -> list[Lane]:
    found = [Lane(None, _of_the_program(app))]
    for number, session in enumerate(app.sessions[:MOST_SESSIONS]):
        found += [Lane(number, track) for track in _of_session(session, app.short_name(session))]
    if others := app.sessions[MOST_SESSIONS:]:
        bars = pl.concat(
            _bars(session, f"{session.name}: ").with_columns(session=number)
            for number, session in enumerate(others, MOST_SESSIONS)
        )
        for row in _in_rows(bars):
            track = _track(TrackKind.RUNS, f"{len(others)} others", row)
            found.append(Lane(None, track, row["session"].to_numpy()))
    return found


def profile_runs(session: Session, start_us: Array, end_us: Array) -> Array:
    """For runs on the application's clock, their numbers in the session's profile, or NONE.

    Concurrent runs can start in either order, so each gets the run whose two ends are nearest.
    """
    if session.trace is None or session.trace.runs.is_empty():
        return np.full(len(start_us), NONE)
    runs = session.trace.runs
    begins_us = runs["start_us"].to_numpy() + session.offset_us
    ends_us = begins_us + runs["dur_us"].to_numpy()
    around = np.arange(-_NEIGHBOURS, _NEIGHBOURS)
    near = np.clip(np.searchsorted(begins_us, start_us)[:, None] + around, 0, len(runs) - 1)
    distance_us = np.abs(begins_us[near] - start_us[:, None]) + np.abs(
        ends_us[near] - end_us[:, None]
    )
    run = near[np.arange(len(near)), distance_us.argmin(axis=1)]
    return np.where((begins_us[run] < end_us) & (ends_us[run] > start_us), run, NONE)


def nodes_within(session: Session, lane: Track) -> Track | None:
    """The outermost calls of a lane's runs, on the application's clock."""
    if session.trace is None or session.trace.calls.is_empty():
        return None
    trace, runs = session.trace, runs_in(lane)
    numbers = profile_runs(session, runs.start_us, runs.end_us)
    is_in_lane = np.isin(trace.calls["run"].to_numpy(), numbers)
    calls = np.flatnonzero(is_in_lane & (trace.calls["depth"].to_numpy() == 0))
    start_us = trace.calls["start_us"].to_numpy()[calls] + session.offset_us
    end_us = start_us + trace.calls["dur_us"].to_numpy()[calls]
    return Track(trace, TrackKind.HOST, "", "", start_us, end_us, calls)


def runs_in(track: Track) -> Track:
    """A session's track without the bar for its creation."""
    return track.take((pl.Series(track.labels) != LOADING).to_numpy()[track.label])
