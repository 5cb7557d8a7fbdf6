"""The selected runs as a valid trace for Perfetto, with a track for each provider and thread."""

import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from ortview.analysis.application.application import App
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline.track import Track, pack_rows
from ortview.analysis.timeline.tracks import drawn_device_events
from ortview.core.ort import providers
from ortview.views.application.timeline import Clock
from ortview.views.profile import document

_ARGUMENTS = ("op", "provider", "run", "self_us", "inputs", "outputs")
_EVENTS_AT_ONCE = 100_000


def _slices(rows: pl.DataFrame, track: pl.Expr, name: pl.Expr, *arguments: str) -> pl.DataFrame:
    """Make an event of each row. `title` names its track."""
    extra = {"args": pl.struct(arguments)} if arguments else {}
    title = pl.concat_str(track, "thread", separator=", thread ", ignore_nulls=True)
    return rows.select(
        ph=pl.lit("X"), cat=track, title=title, name=name, ts="start_us", dur="dur_us", **extra
    )


def _within_their_parents(calls: pl.DataFrame) -> pl.DataFrame:
    """ORT's truncation can make a call outlast the one around it, which Perfetto would drop."""
    end, depth = pl.col("start_us") + pl.col("dur_us"), pl.col("depth")
    for level in range(1, int(calls["depth"].to_numpy().max(initial=0)) + 1):
        around = pl.when(depth == level - 1).then(end).forward_fill().over("thread")
        cut = (pl.min_horizontal(end, around) - pl.col("start_us")).clip(0)
        calls = calls.with_columns(dur_us=pl.when(depth == level).then(cut).otherwise("dur_us"))
    return calls


def _profile_events(scope: Scope) -> list[pl.DataFrame]:
    trace, calls = scope.trace, _within_their_parents(document.calls(scope))
    runs = scope.all_runs[np.union1d(scope.selected, scope.node_runs)]
    if pl.concat([calls["thread"], runs["thread"]]).n_unique() < 2:
        calls, runs = (rows.with_columns(thread=None) for rows in (calls, runs))
    titles = pl.Series(list(map(providers.bare, trace.nodes["provider"])), dtype=pl.String)
    titles = titles.zip_with(
        trace.nodes["node"] < len(trace.ort_nodes), titles + " layers, laid end to end"
    )
    calls = calls.with_columns(track=titles.gather(calls["node"]))
    name = pl.when(pl.col("name") != "").then("name").otherwise("op")
    tied = drawn_device_events(trace).filter(pl.col("call").is_in(scope.calls["call"].implode()))
    rows = pack_rows(
        tied["start_us"].to_numpy(), (tied["start_us"] + tied["dur_us"] + 1).to_numpy()
    )
    launchers = trace.nodes["name"].gather(trace.calls["node"].gather(tied["call"]))
    tied = tied.with_columns(row=rows, node=launchers, thread=None)
    device = (
        pl.when(pl.col("row") > 0).then(pl.format("device {}", "row")).otherwise(pl.lit("device"))
    )
    return [
        _slices(runs, pl.lit("runs"), pl.format("run {}", "run"), "phase"),
        _slices(calls, pl.col("track"), name, *_ARGUMENTS),
        _slices(tied, device, pl.col("name"), "node"),
    ]


def _lane_events(track: Track) -> pl.DataFrame:
    labels = pl.Series(track.labels).replace("", track.title)
    bars = pl.DataFrame(
        {"start_us": track.start_us, "dur_us": track.end_us - track.start_us, "label": labels}
    )
    return _slices(
        bars.with_columns(thread=None), pl.lit(track.title), pl.col("label")
    ).with_columns(cat=pl.lit("runs"))


def _process(
    pid: int, name: str, tables: list[pl.DataFrame], offset_us: int = 0
) -> Iterator[pl.DataFrame]:
    titles = pl.concat([table["title"].unique(maintain_order=True) for table in tables]).unique(
        maintain_order=True
    )
    yield pl.DataFrame([{"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}}])
    tid = pl.col("title").replace_strict(titles, range(1, len(titles) + 1), return_dtype=pl.Int32)
    for table in tables:
        yield table.with_columns(pl.col("ts") + offset_us, pid=pid, tid=tid).drop("title")
    named = {"ph": pl.lit("M"), "pid": pl.lit(pid), "tid": tid, "name": pl.lit("thread_name")}
    yield titles.to_frame().select(**named, args=pl.struct(name="title"))


def _events(shown: Scope | App) -> Iterator[pl.DataFrame]:
    """Yield the events. An application has a process for its lanes, and one for each session."""
    if isinstance(shown, Scope):
        yield from _process(1, shown.trace.name, _profile_events(shown))
        return
    lanes = Clock(shown, range(len(shown.sessions))).lanes(with_nodes=False)
    # Rows that overlap may have the same title, and Perfetto needs a track for each.
    titles = Counter[str]()
    tables = []
    for lane in filter(len, lanes):
        titles[lane.title] += 1
        title = lane.title if titles[lane.title] == 1 else f"{lane.title} ({titles[lane.title]})"
        tables.append(_lane_events(replace(lane, title=title)))
    yield from _process(1, shown.name, tables) if tables else ()
    for pid, session in enumerate(shown.sessions, 2):
        if session.every_run:
            yield from _process(
                pid, session.name, _profile_events(session.every_run), session.offset_us
            )


def write_perfetto(shown: Scope | App, path: Path) -> None:
    with path.open("wb") as file:
        file.write(b'{"traceEvents":[')
        separator = b"\n"
        for table in _events(shown):
            for part in table.iter_slices(_EVENTS_AT_ONCE):
                part.write_ndjson(lines := io.BytesIO())
                file.write(separator + lines.getvalue()[:-1].replace(b"\n", b",\n"))
                separator = b",\n"
        file.write(b"\n]}\n")
