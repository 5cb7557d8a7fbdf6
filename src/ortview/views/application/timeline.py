"""An application's timeline: its tracks in their colours, and its tree of sessions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.application import findings, lanes, wall_time
from ortview.analysis.application.application import App
from ortview.analysis.application.changes import AppPair
from ortview.analysis.comparison.pair import SIDES
from ortview.analysis.profile import rankings
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline.track import Mark, Track, TrackKind
from ortview.analysis.timeline.tree import Row
from ortview.analysis.timeline.viewport import Window
from ortview.core import units
from ortview.core.ort.names import display_name
from ortview.core.trace import NONE, empty_trace
from ortview.render import palette
from ortview.render.blocks import Block, Column, Kind, Phrases, Span, figure, muted, provider_mark
from ortview.render.figures import Panel
from ortview.views.application import overview, pair
from ortview.views.filtering import rows_passing
from ortview.views.profile import columns, hotspot
from ortview.views.profile.colouring import default_colouring, node_colours
from ortview.views.profile.timeline import Frame, track_panel
from ortview.views.subject import Side
from ortview.views.tree import Runs, Tree, Values

_MOST_BARS = 600
_MOST_FUNCTIONS, _MOST_OPS = 8, 4


class Clock(NamedTuple):
    """One application, with the number of the child that each of its sessions opens."""

    app: App
    children: Sequence[int]

    def coloured(self, track: Track) -> Track:
        """Colour each bar by its session. Start-up has one colour, in whichever track."""
        assert track.session is not None
        children = np.append(self.children, NONE).astype(int)[track.session]
        colours = np.array([*palette.SESSIONS, palette.PROGRAM, palette.STARTUP], object)
        chosen = np.where(children == NONE, -2, children % len(palette.SESSIONS))
        chosen[pl.Series(track.labels).is_in([lanes.LOADING, lanes.STARTUP]).to_numpy()] = -1
        own = str(colours[chosen[-1]]) if len(chosen) else palette.PROGRAM
        return replace(track, colour_key=own, label_colours=colours[chosen], session=children)

    def runs(self, title: str, bars: pl.DataFrame) -> Track:
        return self.coloured(lanes.track(TrackKind.RUNS, title, bars))

    def nodes(self, number: int, runs: Track) -> Track | None:
        session = self.app.sessions[number]
        track = lanes.nodes_within(session, runs)
        if not track or session.scope is None:
            return None
        return replace(
            track, label_colours=node_colours(session.scope, default_colouring(session.scope))
        )

    def lanes(self, with_nodes: bool) -> list[Track]:
        """Give the program's track, and one for each session and thread."""
        app, shown = self.app, [self.coloured(lanes.of_the_program(self.app))]
        for number, session in enumerate(app.sessions[: lanes.MOST_SESSIONS]):
            threads, name = lanes.by_thread(app, number), app.short_name(session)
            for thread, bars in threads.items():
                shown.append(
                    runs := self.runs(f"{name} {thread}" if len(threads) > 1 else name, bars)
                )
                shown += filter(None, [self.nodes(number, runs) if with_nodes else None])
        if others := range(lanes.MOST_SESSIONS, len(app.sessions)):
            bars = pl.concat(lanes.bars_of(app, number) for number in others)
            shown += [self.runs(f"{len(others)} others", row) for row in lanes.in_rows(bars)]
        return shown

    def gauges(self) -> list[Track]:
        dots = lanes.latency_track(self.app)
        return list(filter(None, [dots and self.coloured(dots), lanes.memory_track(self.app)]))

    def side(self, name: str) -> Side:
        no_nodes, length_us = Scope.of(empty_trace("")), max(self.app.wall_us, 1)
        return Side(name, no_nodes, partial(self.lanes, True), self.gauges(), length_us)

    def panel(self, title: str, length_us: int = 0) -> Panel:
        window = Window(0, max(self.app.wall_us, length_us, 1))
        frame = Frame(0, *units.time_unit(window.span_us))
        return track_panel(title, "", self.lanes(with_nodes=False), window, frame, _MOST_BARS)


class LaneRow(Row):
    """A row of an application's tree. Its tracks and children are made when first needed."""

    def __init__(
        self,
        title: str,
        parent: Row | None,
        values: Values,
        track: Callable[[int], Track | None],
        children: Callable[[Row], list[Row]] | None = None,
    ) -> None:
        super().__init__(title, parent)
        self.values, self._track, self._children = (
            values,
            cache(track),
            children and cache(children),
        )

    def children(self, run: int | None) -> Sequence[Row]:
        return self._children(self) if self._children else ()

    def track(self, side: int, run: int | None) -> Track | None:
        return self._track(side)


def describe_bar(apps: Sequence[App], mark: Mark, names: Sequence[str]) -> list[Block]:
    track, bar = mark.track, mark.bar
    start = f"at {units.duration(mark.window.start_us)}"
    if track.kind is TrackKind.GAUGE and track.gauge:
        return [
            Phrases([figure("resident memory", units.size(track.gauge.values[bar])), [Span(start)]])
        ]
    length_us = track.gauge.values[bar] if track.gauge else mark.window.span_us
    title = [
        Span(f"{SIDES[mark.side]} " if len(apps) > 1 else "", "accent"),
        Span(track.own_label(bar) or "not sampled", "strong"),
    ]
    items = [title, [Span(units.duration(length_us), "strong")], [Span(start)]]
    if mark.session == NONE:
        return [Phrases(items)]
    items.append([Span(f"in {names[mark.session]}")])
    return [Phrases(items), *([muted(f"Enter opens run {mark.run}.")] if mark.run != NONE else [])]


class ApplicationTree(Tree):
    title, empty, worth_opening = "session", "No session matches.", 0.05

    def __init__(self, app: App, find: str = "") -> None:
        self._app, self._clock = app, Clock(app, range(len(app.sessions)))
        self._find = find
        self.root = LaneRow("", None, {}, lambda _: None, self._top_rows)

    def _top_rows(self, root: Row) -> list[Row]:
        app, clock, rows = self._app, self._clock, []
        table = rows_passing(overview.session_rows(app.recent), self._find, "name")
        for values in table.iter_rows(named=True):
            number = values["session"]
            track = partial(self._all_runs, number)
            rows.append(
                LaneRow(
                    app.short_name(app.sessions[number]),
                    root,
                    values,
                    track,
                    partial(self._of_session, number),
                )
            )
        if app.is_service or self._find:
            return list(rows)
        program, spent = clock.coloured(lanes.of_the_program(app)), wall_time.wall_time(app)
        values = self._timed(spent.outside_us + spent.startup_us)
        title = f"{program.title}, start-up"
        return [*rows, LaneRow(title, root, values, lambda _: program, self._functions)]

    def _timed(self, time_us: float) -> Values:
        return {"total_us": time_us, "share": time_us / max(self._app.wall_us, 1)}

    def _all_runs(self, number: int, _side: int) -> Track:
        return self._clock.runs("", lanes.bars_of(self._app, number))

    def _of_session(self, number: int, parent: Row) -> list[Row]:
        threads, rows = lanes.by_thread(self._app, number), []
        for title, bars in threads.items():
            runs, values = self._clock.runs("", bars), {"session": number}
            if len(threads) > 1:
                rows.append(LaneRow(title, parent, values, partial(_same, runs)))
            if nodes := self._clock.nodes(number, runs):
                title = f"nodes of {title}" if len(threads) > 1 else "nodes"
                ops = partial(self._ops, number, nodes)
                rows.append(LaneRow(title, parent, values, partial(_same, nodes), ops))
        return list(rows)

    def _slowest_ops(self, number: int) -> list[tuple[str, str]]:
        """List a session's slowest ops, each with its share of a typical run."""
        session = self._app.sessions[number]
        if session.scope is None or session not in findings.diagnosed(self._app):
            return []
        ops = rankings.summed(session.scope, rankings.by_node(session.scope), "op").head(_MOST_OPS)
        return [(op, units.share(share)) for op, share in ops["op", "run_share"].rows()]

    def _ops(self, number: int, nodes: Track, parent: Row) -> list[Row]:
        def bars_of(op: str, _side: int) -> Track:
            trace = self._app.sessions[number].trace
            assert trace is not None
            return nodes.take((trace.nodes["op"] == op).to_numpy()[nodes.label])

        return [
            LaneRow(
                f"{display_name(op)} {share}", parent, {"session": number}, partial(bars_of, op)
            )
            for op, share in self._slowest_ops(number)
        ]

    def _functions(self, parent: Row) -> list[Row]:
        app, whole = self._app, parent.track(0, None)
        times_us = [(lanes.STARTUP, float(wall_time.wall_time(app).startup_us))]
        times_us += wall_time.host(app).head(_MOST_FUNCTIONS)["function", "us"].rows()
        assert whole is not None
        return [
            LaneRow(
                name,
                parent,
                self._timed(us),
                partial(_same, whole.take((pl.Series(whole.labels) == name).to_numpy())),
            )
            for name, us in times_us
        ]

    def columns(self, runs: Runs) -> list[Column]:
        median = Column("p50", "median_us", units.duration)
        op = Column("slowest op", "op", kind=Kind.TEXT, rank=2)
        if self._app.is_service:
            rate, tail = (
                Column("runs/s", "runs_per_s", units.number),
                Column("p99", "p99_us", units.duration),
            )
            return [rate, median, tail, Column("busy", "share", units.share, Kind.BAR, 1), op]
        total, share = (
            Column("total", "total_us", units.duration),
            replace(columns.SHARE, key="share"),
        )
        return [
            total,
            share,
            Column("runs", "runs", units.number, rank=1),
            replace(median, rank=1),
            op,
        ]

    def values(self, row: Row, runs: Runs) -> Values:
        assert isinstance(row, LaneRow)
        values: Values = (
            dict.fromkeys(column.key for column in self.columns(runs)) | row.values | {"op": ""}
        )
        if row.depth == 0 and "session" in values and (ops := self._slowest_ops(values["session"])):
            values["op"] = f"{display_name(ops[0][0])} {ops[0][1]}"
        return values

    def weight(self, row: Row) -> float:
        assert isinstance(row, LaneRow)
        if row.depth == 1 and row.parent and len(row.parent.children(None)) == 1:
            return self.weight(row.parent) / 2  # the nodes of a session with one thread
        return float(row.values.get("share", 0)) * (1 if "session" in row.values else 0.5)

    def details(self, row: Row, marks: Sequence[Mark], in_full: bool = False) -> list[Block]:
        assert isinstance(row, LaneRow)
        app = self._app
        if marks:
            return describe_bar([app], marks[0], [session.name for session in app.sessions])
        if "session" not in row.values:
            return overview.functions(app, _MOST_FUNCTIONS, row.title if row.depth else "")[1:]
        session = app.sessions[row.values["session"]]
        items = [[Span(session.name, "strong")], *map(provider_mark, session.providers[:1])]
        items.append([Span(units.count(session.run_count, "run"))])
        if session.trace and len(session.trace.runs) < session.run_count:
            items.append([Span(f"{len(session.trace.runs):,} with nodes")])
        stated = [muted(title) for title in [overview.top_finding(app, session)] if title]
        return [Phrases(items), *(hotspot.line(session.scope) if session.scope else []), *stated]


def _same(track: Track, _side: int) -> Track:
    return track


class ApplicationPairTree(Tree):
    title, empty = "part", "No session matches."

    def __init__(self, pairs: AppPair, find: str = "") -> None:
        self._pairs, self._find = pairs, find
        self._clocks = [
            Clock(app, pair.session_numbers(pairs, side)) for side, app in enumerate(pairs.apps)
        ]
        self.root = LaneRow("", None, {}, lambda _: None, self._top_rows)

    def _track(self, name: str, child: int | None, side: int) -> Track | None:
        clock = self._clocks[side]
        if child is None:
            whole = clock.coloured(lanes.of_the_program(clock.app))
            return whole.take(
                (pl.Series(whole.labels) == lanes.STARTUP).to_numpy() == (name == lanes.STARTUP)
            )
        return (
            clock.runs("", lanes.bars_of(clock.app, clock.children.index(child)))
            if child in clock.children
            else None
        )

    def _top_rows(self, root: Row) -> list[Row]:
        rows = rows_passing(pair.part_rows(self._pairs), self._find, "name").iter_rows(named=True)
        return [
            LaneRow(one["name"], root, one, partial(self._track, one["name"], one["session"]))
            for one in rows
        ]

    def columns(self, runs: Runs) -> list[Column]:
        return pair.time_columns(self._pairs)

    def values(self, row: Row, runs: Runs) -> Values:
        assert isinstance(row, LaneRow)
        tones = {palette.SLOWER: "bad", palette.FASTER: "good"}
        return row.values | {"tone": tones.get(row.values["colour"], "muted")}

    def details(self, row: Row, marks: Sequence[Mark], in_full: bool = False) -> list[Block]:
        pairs, values = self._pairs, self.values(row, [])
        if marks:
            return describe_bar(pairs.apps, marks[0], [paired.name for paired in pairs.sessions])
        items = [[Span(row.title, "strong")]]
        if values["session"] is not None:
            items += [figure("runs", values["runs"]), [Span(values["verdict"])]]
        return [Phrases(items)]
