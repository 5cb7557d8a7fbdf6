"""An application's tracks: one for each session and thread, and one for the program itself."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.applications.application import App, Session
from ortview.applications.wall_time import outside_samples, stretches
from ortview.core.cache import cached
from ortview.core.trace import NONE, Trace, empty_trace
from ortview.reader.nest import groups
from ortview.timeline.track import Track, TrackKind, pack_rows

# Beyond these, sessions and threads share tracks.
MOST_SESSIONS = 12
_MOST_THREADS = 4
LOADING, STARTUP = "loading", "start-up"
_NO_NODES = empty_trace("")


class Lane(NamedTuple):
    session: int | None  # its place among the application's; None for the program, and for several
    track: Track


def _track(kind: TrackKind, title: str, bars: pl.DataFrame) -> Track:
    """`bars` has start_us, dur_us and label."""
    bars = bars.sort("start_us")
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


def _packed(title: str, bars: pl.DataFrame) -> list[Track]:
    bars = bars.sort("start_us")
    start_us = bars["start_us"].to_numpy()
    rows = np.minimum(pack_rows(start_us, start_us + bars["dur_us"].to_numpy()), _MOST_THREADS - 1)
    return [_track(TrackKind.RUNS, title, bars[own]) for own in groups(rows).values()]


def _of_session(session: Session, title: str) -> list[Track]:
    bars = _bars(session)
    by_thread = groups(bars["thread"].to_numpy())
    if len(by_thread) > _MOST_THREADS:
        return _packed(title, bars)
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
        bars = pl.concat(_bars(session, f"{session.name}: ") for session in others)
        found += [Lane(None, track) for track in _packed(f"{len(others)} others", bars)]
    return found


@cached
def _outermost_calls(trace: Trace) -> dict[int, Track]:
    calls = trace.calls.filter(pl.col("depth") == 0)
    start_us, numbers = calls["start_us"].to_numpy(), calls["call"].to_numpy()
    end_us = start_us + calls["dur_us"].to_numpy()
    return {
        thread: Track(trace, TrackKind.HOST, "", "", start_us[own], end_us[own], numbers[own])
        for thread, own in groups(calls["thread"].to_numpy()).items()
    }


def nodes_within(session: Session, runs: Track) -> Track | None:
    """The outermost calls of the thread that ran a lane's runs, on the application's clock."""
    tracks = list(_outermost_calls(session.scope.trace).values()) if session.scope else []

    def covered(track: Track) -> int:
        at_us = track.start_us[:: max(len(track) // 200, 1)] + session.offset_us
        bar = np.maximum(np.searchsorted(runs.start_us, at_us, "right") - 1, 0)
        return int(((runs.start_us[bar] <= at_us) & (at_us <= runs.end_us[bar])).mean() * 100)

    if not tracks:
        return None
    own = max(tracks, key=covered)
    return replace(
        own, start_us=own.start_us + session.offset_us, end_us=own.end_us + session.offset_us
    )


def runs_in(track: Track) -> Track:
    """A session's track without the bar for its creation."""
    return track.take((pl.Series(track.labels) != LOADING).to_numpy()[track.label])
