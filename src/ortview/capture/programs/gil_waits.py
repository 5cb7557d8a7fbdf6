"""How long each run waited for Python's GIL, which ORT must take back before it can return."""

from bisect import bisect

import numpy as np

from ortview.capture.programs.watch_logs import LoggedRun
from ortview.core.trace import Array, Trace

# Converting inputs and outputs takes less than this, and Python's threads switch every 5 ms.
_SHORTEST_WAIT_NS = 500_000
_NOTICEABLE = 0.1
_CLOCK_ERROR_NS, _MOST_OVERLAPPING = 5000, 256


def _ort_times_ns(runs: list[LoggedRun], trace: Trace, origin_ns: int) -> Array:
    """What ORT itself measured of each run, or NaN. `runs` are in order of their start."""
    starts_ns, times_ns = [run.start_ns for run in runs], np.full(len(runs), np.nan)
    for start_us, length_us in trace.runs.select("start_us", "dur_us").iter_rows():
        start_ns, length_ns = origin_ns + start_us * 1000, length_us * 1000
        # Runs of several threads overlap. ORT's run begins very soon after the program's call.
        latest = bisect(starts_ns, start_ns + _CLOCK_ERROR_NS) - 1
        for number in range(latest, max(latest - _MOST_OVERLAPPING, -1), -1):
            ends_later = runs[number].end_ns + _CLOCK_ERROR_NS >= start_ns + length_ns
            if ends_later and np.isnan(times_ns[number]):
                times_ns[number] = length_ns
                break
    return times_ns


def gil_waits_ns(runs: list[LoggedRun], trace: Trace, origin_ns: int) -> Array:
    """A wait is time outside ORT's own measurement, in which the thread did not run."""
    if not any(run.idle_ns for run in runs):
        return np.zeros(len(runs), np.int64)
    start_ns, end_ns, _, idle_ns = np.array(runs).T
    lengths_ns, ort_ns = end_ns - start_ns, _ort_times_ns(runs, trace, origin_ns)
    is_profiled = ~np.isnan(ort_ns)
    waits_ns = np.where(is_profiled, np.minimum(lengths_ns - ort_ns, idle_ns), 0)
    if waits_ns.sum() > _NOTICEABLE * lengths_ns[is_profiled].sum():
        # Runs after the end of profiling are taken to be as idle inside ORT as the earlier ones.
        idle_in_ort_ns = np.mean((idle_ns - waits_ns)[is_profiled])
        waits_ns = np.where(is_profiled, waits_ns, idle_ns - max(idle_in_ort_ns, 0))
    return np.where(waits_ns >= _SHORTEST_WAIT_NS, waits_ns, 0).astype(np.int64)
