"""The selected runs as a valid trace for Perfetto, with a track for each provider and thread."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from ortview.analysis.application.application import App
from ortview.analysis.application.lanes import lanes
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline.track import Track, pack_rows
from ortview.core.ort import providers
from ortview.core.trace import NONE
from ortview.views.profile import document

_OPENING = b'{"traceEvents":['

_Event = dict[str, Any]
_ARGUMENTS = ("op", "provider", "run", "self_us", "inputs", "outputs")


class _Tracks:
    def __init__(self, has_threads: bool) -> None:
        self._has_threads = has_threads
        self.numbers: dict[str, int] = {}

    def slice(
        self, track: str, thread: int | None, name: str, start_us: int, dur_us: int, args: _Event
    ) -> _Event:
        title = f"{track}, thread {thread}" if self._has_threads and thread is not None else track
        tid = self.numbers.setdefault(title, len(self.numbers) + 1)
        return {
            "ph": "X",
            "cat": track,
            "pid": 1,
            "tid": tid,
            "name": name,
            "ts": start_us,
            "dur": dur_us,
            "args": args,
        }


def _events(scope: Scope, title: str) -> Iterator[_Event]:
    trace = scope.trace
    tracks = _Tracks(
        has_threads=pl.concat([scope.calls["thread"], scope.runs["thread"]]).n_unique() > 1
    )
    yield {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": title}}
    shown = scope.all_runs[sorted({*scope.selected.tolist(), *scope.node_runs.tolist()})]
    for run, thread, start_us, dur_us, phase in shown.select(
        "run", "thread", "start_us", "dur_us", "phase"
    ).iter_rows():
        yield tracks.slice("runs", thread, f"run {run}", start_us, dur_us, {"phase": phase})
    # ORT's truncation can make a call outlast the one around it, which Perfetto would drop.
    ends_us: dict[int, list[int]] = {}
    for call in document.calls(scope).iter_rows(named=True):
        around = ends_us.get(call["thread"], [])[: call["depth"]]
        end_us = min([call["start_us"] + call["dur_us"], *around])
        ends_us[call["thread"]] = [*around, end_us]
        dur_us, args = max(end_us - call["start_us"], 0), {key: call[key] for key in _ARGUMENTS}
        name, track = call["name"] or call["op"], providers.bare(call["provider"])
        if call["node"] >= len(trace.ort_nodes):
            track = f"{track} layers, laid end to end"
        yield tracks.slice(track, call["thread"], name, call["start_us"], dur_us, args)
    tied = trace.device.filter(
        pl.col("call") != NONE, pl.col("call").is_in(scope.calls["call"].implode())
    )
    rows = pack_rows(
        tied["start_us"].to_numpy(), (tied["start_us"] + tied["dur_us"] + 1).to_numpy()
    )
    events = tied.select("name", "start_us", "dur_us", "call").iter_rows()
    for lane, (name, start_us, dur_us, call) in zip(rows.tolist(), events, strict=True):
        args = {"node": trace.nodes["name"][trace.calls["node"][call]]}
        yield tracks.slice(
            f"device {lane}" if lane else "device", None, name, start_us, dur_us, args
        )
    for title, tid in tracks.numbers.items():
        yield {"ph": "M", "pid": 1, "tid": tid, "name": "thread_name", "args": {"name": title}}


def _lane_events(track: Track, pid: int, tid: int) -> Iterator[_Event]:
    yield {"ph": "M", "pid": pid, "tid": tid, "name": "thread_name", "args": {"name": track.title}}
    for bar, (start_us, end_us) in enumerate(zip(track.start_us, track.end_us, strict=True)):
        times = {"ts": int(start_us), "dur": int(end_us - start_us)}
        name = track.own_label(bar) or track.title
        yield {"ph": "X", "cat": "runs", "pid": pid, "tid": tid, "name": name, **times}


def _application_events(app: App) -> Iterator[_Event]:
    """The program's lanes, and then a process for each session, all on one clock."""
    yield {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": app.name}}
    for tid, lane in enumerate(lanes(app), 1):
        yield from _lane_events(lane.track, 1, tid)
    for pid, session in enumerate(app.sessions, 2):
        if session.every_run is None:
            continue
        for event in _events(session.every_run, session.name):
            if "ts" in event:
                event["ts"] += session.offset_us
            yield event | {"pid": pid}


def write_perfetto(shown: Scope | App, path: Path) -> None:
    if isinstance(shown, App):
        events = _application_events(shown)
    else:
        events = _events(shown, shown.trace.name)
    with path.open("wb") as file:
        file.write(_OPENING)
        for number, event in enumerate(events):
            file.write((b",\n" if number else b"\n") + msgspec.json.encode(event))
        file.write(b"\n]}\n")
