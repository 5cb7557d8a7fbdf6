"""Which calls of a window get a row of their own. The short ones between them are folded."""

import numpy as np

from ortview.core.cache import cached
from ortview.core.trace import Array, Trace
from ortview.timeline.viewport import Window

# A call of this share of the window keeps its row, even if the rows must then scroll.
_LARGE = 0.02
_FEWEST_TO_FOLD = 3
_MANY_CALLS = 20_000


@cached
def _longest_calls(trace: Trace) -> Array:
    """A hundredth of them, in order of start."""
    dur_us = trace.calls["dur_us"].to_numpy()
    return np.flatnonzero(dur_us >= np.quantile(dur_us[:: len(dur_us) // _MANY_CALLS + 1], 0.99))


@cached
def time_before_us(trace: Trace) -> Array:
    """For each call, the self time of all before it."""
    return np.append(0, np.cumsum(trace.calls["self_us"].to_numpy()))


def unfolded(trace: Trace, calls: Array, window: Window, room: int, cursor: int) -> Array:
    """Positions in `calls`. With a row for each fold, they about fill `room` rows."""
    if len(calls) <= max(2 * room, _FEWEST_TO_FOLD):
        return np.arange(len(calls))
    candidates = calls
    if len(calls) > _MANY_CALLS:
        longest = _longest_calls(trace)
        first, last = np.searchsorted(longest, [calls[-1] - len(calls), calls[-1]])
        within = longest[first:last]
        candidates = within if len(within) > room else calls
    dur_us = trace.calls["dur_us"].to_numpy()[candidates]
    count = max((room - 1) // 2, int(np.count_nonzero(dur_us >= _LARGE * window.span_us)), 1)
    count = min(count, len(candidates) - 1)
    kept = np.append(candidates[np.argpartition(-dur_us, count)[:count]], cursor)
    places = np.unique(np.minimum(np.searchsorted(calls, kept.astype(calls.dtype)), len(calls) - 1))
    # A fold of one call would save nothing.
    edges = np.concatenate([[-1], places, [len(calls)]])
    return np.union1d(places, edges[:-1][np.diff(edges) == 2] + 1)
