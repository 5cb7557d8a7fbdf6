"""An application's tracks: its own time, each session's runs and nodes, latency and memory."""

import numpy as np
import polars as pl

from ortview.analysis.application.application import App, Session
from ortview.analysis.application.wall_time import outside_samples, stretches
from ortview.analysis.timeline.track import Gauge, Track, TrackKind, pack_rows
from ortview.core.cache import cached
from ortview.core.ort import providers
from ortview.core.trace import NONE, empty_trace
from ortview.reader.nest import groups

# Beyond these, sessions and threads share tracks.
MOST_SESSIONS = 12
_MOST_THREADS, _MOST_ROWS = 4, 32
_FEWEST_DOTS = 30
LOADING, STARTUP = "loading", "start-up"
_NO_NODES = empty_trace("")


def track(kind: TrackKind, title: str, bars: pl.DataFrame) -> Track:
    """Make a track of some rows of `bars_of`. Its gauge keeps their lengths, if they overlap."""
    bars = bars.sort("start_us", maintain_order=True)
    start_us, dur_us = bars["start_us"].to_numpy(), bars["dur_us"].to_numpy()
    return Track(
        _NO_NODES,
        kind,
        title,
        "",
        start_us,
        start_us if kind is TrackKind.LATENCY else start_us + dur_us,
        np.full(len(bars), NONE, np.int32),
        np.arange(len(bars)),
        bars["label"],
        gauge=Gauge(
            dur_us,
            float(dur_us.max(initial=1)) * 1.05,
            "µs",
            float(dur_us.clip(1).min(initial=1 << 53)) / 1.05,
        ),
        run=bars["run"].to_numpy(),
        session=bars["session"].to_numpy(),
    )


@cached
def bars_of(app: App, number: int) -> pl.DataFrame:
    """List a session's creation and its runs. A run goes by its number in the profile."""
    session, run = app.sessions[number], pl.col("run")
    bars = session.runs.select("start_us", "dur_us", "thread", "run")
    named = pl.when(run != NONE).then("run " + run.cast(pl.String))
    bars = bars.with_columns(label=named.otherwise(pl.lit("run without nodes")))
    if session.created:
        thread = session.runs["thread"].first() or 0
        loading = pl.DataFrame(
            [(*session.created, thread, NONE, LOADING)], bars.schema, orient="row"
        )
        bars = pl.concat([loading, bars])
    return bars.with_columns(session=pl.lit(number, pl.Int32))


def in_rows(bars: pl.DataFrame) -> list[pl.DataFrame]:
    """Divide bars into rows in which no two overlap."""
    bars = bars.sort("start_us", maintain_order=True)
    start_us = bars["start_us"].to_numpy()
    rows = np.minimum(pack_rows(start_us, start_us + bars["dur_us"].to_numpy()), _MOST_ROWS - 1)
    return [bars[row] for row in groups(rows).values()]


@cached
def by_thread(app: App, number: int) -> dict[str, pl.DataFrame]:
    """Divide a session's bars by thread. Many threads share the rows that their overlaps need."""
    bars = bars_of(app, number)
    threads = groups(bars["thread"].to_numpy())
    if len(threads) > _MOST_THREADS:
        return {f"row {row}": own for row, own in enumerate(in_rows(bars), 1)}
    return {f"t{thread}": bars[own] for thread, own in threads.items()}


@cached
def of_the_program(app: App) -> Track:
    """Give each stretch outside the sessions, cut and named by its samples."""
    cut, samples = stretches(app), outside_samples(app)
    at_us = (samples["start_us"] + samples["dur_us"]).to_numpy()
    order = np.argsort(at_us)
    names = pl.Series([place.function for place in app.places] + [""])
    sampled = np.append(samples["place"].to_numpy()[order], len(app.places))
    edges_us = np.union1d(cut.edges_us, at_us[(at_us > cut.edges_us[0]) & (at_us < app.wall_us)])
    stretch = np.searchsorted(cut.edges_us, edges_us[:-1], "right") - 1
    # A piece goes by the sample that ends it; a stretch's last piece, by the sample before.
    ending = np.searchsorted(at_us[order], edges_us[1:], "right") - 1
    is_sampled = (ending >= 0) & (np.append(at_us[order], 0)[ending] >= cut.edges_us[stretch])
    pieces = pl.DataFrame(
        {
            "start_us": edges_us[:-1],
            "dur_us": np.diff(edges_us),
            "label": names.gather(np.where(is_sampled, sampled[ending], len(app.places))),
        }
    )
    start_up = pl.when(pl.Series(cut.is_startup[stretch])).then(pl.lit(STARTUP))
    pieces = pieces.with_columns(label=start_up.otherwise("label"), runs=cut.running[stretch] > 0)
    merged = pieces.group_by(pl.struct("label", "runs").rle_id().alias("piece")).agg(
        pl.col("start_us", "label", "runs").first(), pl.col("dur_us").sum()
    )
    bars = merged.filter(~pl.col("runs")).with_columns(run=NONE, session=NONE)
    return track(TrackKind.PROGRAM, "Python" if app.places else "program", bars)


def nodes_within(session: Session, runs: Track) -> Track | None:
    """Give the outermost calls of a track's runs, on the application's clock. Labels are nodes."""
    if session.trace is None or session.trace.calls.is_empty() or runs.session is None:
        return None
    calls, nodes = session.trace.calls, session.trace.nodes
    is_own = np.isin(calls["run"].to_numpy(), runs.runs) & (calls["depth"].to_numpy() == 0)
    calls = calls.select("start_us", "dur_us", "node", "run").filter(is_own)
    start_us = calls["start_us"].to_numpy() + session.offset_us
    return Track(
        _NO_NODES,
        TrackKind.NODES,
        "",
        "",
        *(start_us, start_us + calls["dur_us"].to_numpy(), np.full(len(calls), NONE)),
        calls["node"].to_numpy(),
        nodes["name"].zip_with(nodes["name"] != "", nodes["op"]),
        run=calls["run"].to_numpy(),
        session=np.full(len(calls), runs.session[0]),
    )


@cached
def latency_track(app: App) -> Track | None:
    """Give a dot for each run, if there are enough for a picture."""
    if sum(len(session.runs) for session in app.sessions) < _FEWEST_DOTS:
        return None
    bars = pl.concat(bars_of(app, number) for number in range(len(app.sessions)))
    return track(TrackKind.LATENCY, "latency", bars.filter(pl.col("label") != LOADING))


def memory_track(app: App) -> Track | None:
    """Give the resident memory of all the program's processes together."""
    if app.memory.is_empty():
        return None
    at_us, sizes = app.memory["at_us"].to_numpy(), app.memory["rss_bytes"].to_numpy()
    end_us, no_calls = np.append(at_us[1:], max(app.wall_us, at_us[-1])), np.full(len(at_us), NONE)
    gauge = Gauge(sizes, float(sizes.max()), "bytes")
    return Track(
        _NO_NODES,
        TrackKind.GAUGE,
        "RSS",
        providers.CPU,
        at_us,
        end_us,
        no_calls,
        gauge=gauge,
    )
