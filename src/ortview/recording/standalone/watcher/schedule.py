"""Decides which runs are profiled.

A session's first runs are in ORT's profile of the whole session, which stays in memory until it is
ended. Each later run is then profiled by itself, until the process has used its allowance of
events. After that, single runs are sampled by time, for each size of input.
"""

from __future__ import annotations

import sys
from time import perf_counter_ns

from .process import resident_bytes

_SECOND_NS = 1_000_000_000
_DEFAULT_EVENTS, _EVENT_BYTES, _DEFAULT_BYTES = 80_000, 2400, 240_000_000
_SHORTEST_EVENT_NS, _EVENTS_BESIDE_NODES = 1000, 2
_MEMORY_CHECK_NS = 20_000_000
# A session that starts late still gets a profile, although the others have used the memory.
_FEWEST_RUNS = 5
_FIRST_RUNS_NS = _SECOND_NS // 4
# Until then, the first runs cannot be seen, and would be lost with the process. An accelerator's
# kernels are best recorded in one piece.
_LONGEST_WAIT_NS, _LONGEST_DEVICE_WAIT_NS = 1.5 * _SECOND_NS, 30 * _SECOND_NS
_COST_PER_EVENT_NS, _COST_PER_FILE_NS = 14_000, 400_000
_SHARE_OF_THE_TIME = 0.003
# The pauses grow with a session's age, so that its profile grows slowly.
_SHORTEST_PAUSE_NS, _LONGEST_AGED_PAUSE_NS, _PAUSE_PER_AGE = _SECOND_NS, 30 * _SECOND_NS, 0.01
_SLOW_RATIO, _AFTER_A_SLOW_RUN = 3, -1


class Allowance:
    """What all the sessions of a process share."""

    def __init__(self, max_events: int) -> None:
        self.max_events = max_events  # for each session, if the user chose it
        self.events = 0  # of the runs that were profiled
        self.kinds = 0  # of runs, each of which is sampled separately
        self._least_bytes: int | None = None
        self._growth_bytes = self._checked_ns = 0

    def growth_bytes(self) -> int:
        """Measure how much the process has grown since its first run. Unknown counts as much."""
        if perf_counter_ns() - self._checked_ns > _MEMORY_CHECK_NS or self.max_events:
            self._checked_ns, resident = perf_counter_ns(), resident_bytes()
            self._least_bytes = min(self._least_bytes or resident, resident)
            self._growth_bytes = resident - self._least_bytes if resident else sys.maxsize
        return self._growth_bytes


class Schedule:
    def __init__(self, allowance: Allowance, is_on_cpu: bool) -> None:
        self._allowance, self._is_on_cpu = allowance, is_on_cpu
        self._began_ns = self._first_runs = self._first_runs_ns = 0
        self.events_per_run = 0  # as counted in the first file of a single run
        self._events = 0
        self._due_ns: dict[int, float] = {}  # by kind of run
        self._usual_ns: dict[int, float] = {}
        self._was_slow = False

    def note_first_run(self, run_ns: int) -> None:
        self._began_ns = self._began_ns or perf_counter_ns() - run_ns
        self._first_runs += 1
        self._first_runs_ns += run_ns

    def _is_memory_full(self) -> bool:
        """ORT never says how many events it holds. Time and memory each give an upper limit."""
        most = self._first_runs_ns // _SHORTEST_EVENT_NS + _EVENTS_BESIDE_NODES * self._first_runs
        chosen, growth_bytes = self._allowance.max_events, self._allowance.growth_bytes()
        if chosen:
            return most >= chosen and growth_bytes >= chosen * _EVENT_BYTES // 2
        is_large = min(most * _EVENT_BYTES, growth_bytes) >= _DEFAULT_BYTES
        return is_large and self._first_runs >= _FEWEST_RUNS

    def has_enough_first_runs(self, can_sample: bool) -> bool:
        if not self._first_runs:
            return False
        if self._is_memory_full():
            return True
        waited_ns = perf_counter_ns() - self._began_ns
        if not can_sample or not self._is_on_cpu:
            return can_sample and waited_ns > _LONGEST_DEVICE_WAIT_NS
        has_some = self._first_runs >= _FEWEST_RUNS and self._first_runs_ns >= _FIRST_RUNS_NS
        return has_some or waited_ns > _LONGEST_WAIT_NS

    def note_events_per_run(self, events: int) -> None:
        self.events_per_run = max(events, 1)
        self._spend(self._first_runs + 1)

    def _spend(self, runs: int) -> None:
        self._events += runs * self.events_per_run
        self._allowance.events += runs * self.events_per_run

    def is_due(self, input_size: int) -> bool:
        """Decide whether to profile the run that is about to start."""
        allowance = self._allowance
        used = self._events if allowance.max_events else allowance.events
        if not self.events_per_run or used < (allowance.max_events or _DEFAULT_EVENTS):
            self._spend(1)
            return True
        now_ns, kind = perf_counter_ns(), input_size.bit_length()
        # Nobody can tell which run will be slow, but slow runs often come together.
        if self._was_slow and now_ns >= self._due_ns.get(_AFTER_A_SLOW_RUN, 0):
            kind = _AFTER_A_SLOW_RUN
        elif now_ns < self._due_ns.get(kind, 0):
            return False
        allowance.kinds += kind not in self._due_ns
        self._began_ns = self._began_ns or now_ns
        cost_ns = self.events_per_run * _COST_PER_EVENT_NS + _COST_PER_FILE_NS
        aged_ns = min((now_ns - self._began_ns) * _PAUSE_PER_AGE, _LONGEST_AGED_PAUSE_NS)
        affordable_ns = allowance.kinds * cost_ns / _SHARE_OF_THE_TIME
        self._due_ns[kind] = now_ns + max(affordable_ns, aged_ns, _SHORTEST_PAUSE_NS)
        return True

    def note_timed_run(self, input_size: int, run_ns: int) -> None:
        kind = input_size.bit_length()
        usual_ns = self._usual_ns.get(kind, run_ns)
        self._was_slow = run_ns > _SLOW_RATIO * usual_ns
        self._usual_ns[kind] = usual_ns + (run_ns - usual_ns) / 64
