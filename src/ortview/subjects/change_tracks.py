"""A comparison's tracks of change. A bar's label is its row, which is the same on both sides."""

import numpy as np
import polars as pl

from ortview.comparison import bands
from ortview.comparison.changes import changes
from ortview.comparison.pair import Pair
from ortview.core.cache import cached
from ortview.ort.labels import display_name
from ortview.timeline.track import Track, TrackKind
from ortview.timeline.tracks import stretches
from ortview.views import comparison


def _label(name: str, a_us: float, b_us: float) -> str:
    change = "new"
    if a_us:
        change = f"{b_us / a_us - 1:+.0%}" if b_us else "gone"
    return f"{display_name(name).rpartition('/')[2]} {change}"


def _track(pair: Pair, side: int, rows: pl.DataFrame, level: int) -> Track:
    trace = pair.scopes[side].trace
    labels = [_label(*row) for row in rows.select("name", "a_us", "b_us").iter_rows()]
    colours = rows.select(comparison.CHANGE_COLOUR).to_series().to_list()
    row_of_node = bands.row_of_each_node(rows, side, len(trace.nodes))
    track = stretches(trace, None, row_of_node, labels)
    return track.as_kind(TrackKind.CHANGE, "change", level, np.array(colours, object))


@cached
def change_tracks(pair: Pair, side: int) -> list[Track]:
    """By module, if the model has modules, and then by node."""
    tables = [rows for rows in (bands.by_module(pair), changes(pair, "node")) if len(rows)]
    return [_track(pair, side, rows, level) for level, rows in enumerate(tables)]
