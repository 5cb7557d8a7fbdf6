"""A subject's timeline with its window and cursor, as lines for a frontend to paint."""

from collections.abc import Sequence
from typing import NamedTuple

from ortview.analysis.timeline import tracks
from ortview.analysis.timeline.navigator import Marks, Navigator
from ortview.analysis.timeline.track import Track, TrackKind
from ortview.analysis.timeline.viewport import Viewport, Window
from ortview.core.trace import Trace
from ortview.render.blocks import Phrases
from ortview.views.profile.colouring import ColourBy
from ortview.views.subject import TableValues


class Axis(NamedTuple):
    window: Window
    origin_us: float
    pointer_us: float | None = None


class TrackLine(NamedTuple):
    title: str
    track: Track
    window: Window
    marks: Marks
    tone: str = ""
    side: int = 0
    opens: int | None = None  # a child of the subject


TimelineLine = Axis | TrackLine | Phrases


class Timeline:
    navigator: Navigator | None = None  # if its calls can be listed and stepped through
    colourings: Sequence[ColourBy] = ()
    colour_by: ColourBy | None = None
    shows_gauges: bool | None = None  # None if it has no thread or memory tracks to switch on
    title_cells = 8  # that its tracks' titles need

    @property
    def viewports(self) -> list[Viewport]:
        """One for each side. They all have the same scale."""
        raise NotImplementedError

    def height(self, screen_lines: int) -> int:
        raise NotImplementedError

    def lines(self, height: int) -> list[TimelineLine]:
        raise NotImplementedError

    def step_run(self, step: int) -> None:
        raise NotImplementedError

    def pick(self, line: TrackLine, bar: int) -> tuple[str, int] | None:
        """A bar was clicked. Returns a column's key and value, if a table has a row for it."""
        raise NotImplementedError

    def pan(self, share: float) -> None:
        for viewport in self.viewports:
            viewport.pan(share)

    def zoom(self, factor: float, at_share: float | None = None) -> None:
        for viewport in self.viewports:
            viewport.zoom(factor, viewport.time_at(0.5 if at_share is None else at_share))

    def fit_all(self) -> None:
        for viewport in self.viewports:
            viewport.show(viewport.bounds)

    def fit_run(self) -> None:
        self.fit_all()

    def recolour(self, by: ColourBy) -> None:
        self.colour_by = by

    def follow(self, row: TableValues) -> None:
        """A table's cursor is on this row."""

    def close_up(self) -> None:
        """Zoom to what is marked."""

    def go_to_runs_at(self, instants_us: Sequence[float]) -> None:
        """Show the run that each side had last begun at an instant."""

    def instants_us(self) -> list[float]:
        """The middle of each side's window, or nothing while all of it is in view."""
        zoomed = [viewport for viewport in self.viewports if viewport.window != viewport.bounds]
        return [viewport.window.middle_us for viewport in zoomed]


def wanted_height(trace: Trace, run: int | None, outlines: int, most: int) -> int:
    """An axis, the tracks of work, and as many outlines above them as there is room for."""
    needed = 1 + len(tracks.work_tracks(trace))
    wanted = needed + outlines + len(tracks.module_tracks(trace, run))
    return min(wanted, max(most, min(needed, most + 4), 2))


def fitting_modules(modules: list[Track], room: int) -> list[Track]:
    if room == 1 and modules:
        return [modules[(len(modules) - 1) // 2]]  # usually the layers, which say the most
    return modules[: max(room, 0)]


def track_lines(shown: list[Track], window: Window, marks: Marks, side: int = 0) -> list[TrackLine]:
    first_module = next((track for track in shown if track.kind is TrackKind.MODULE), None)
    return [
        TrackLine(
            "modules" if track is first_module else track.title,
            track,
            window,
            marks,
            "muted" if track.is_outline else "",
            side,
        )
        for track in shown
    ]
