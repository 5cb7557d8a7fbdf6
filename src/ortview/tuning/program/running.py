"""Run a program again and again without harming it, and time it in two forms."""

import math
import os
import random
import select
import stat
import statistics
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ortview.analysis.comparison.measured import SideTimes
from ortview.core import strings
from ortview.core.statistics import Estimate
from ortview.core.streams import write_error
from ortview.core.worker import Progress
from ortview.recording.program import launching, tuned_folder
from ortview.recording.scratch import Scratch
from ortview.recording.standalone import watcher
from ortview.tuning.attempt import SMALLEST_GAIN
from ortview.tuning.timing.stopping import FEWEST_ROUNDS, StoppingRule

MOST_RUNS = 50
# Beyond this multiple of the first run's time, plus a margin, a changed program has hung.
_HUNG_RATIO, _HUNG_MARGIN_S = 10, 60
_POLL_S = 0.05


class Form(NamedTuple):
    """A tuned folder, and whether it is applied. If not, its models are still matched."""

    folder: Path
    is_applied: bool = True


class Ended(NamedTuple):
    wall_s: float
    cpu_s: float  # 0 on Windows
    printed: str
    last_error: str  # the last line on standard error
    status: int
    notes: Path  # the folder in which the program's processes noted their results
    was_matched: bool  # a session matched the tuned folder

    @property
    def failure(self) -> str | None:
        cause = f": {strings.head(self.last_error, 200)}" if self.last_error else ""
        return f"exit status {self.status}{cause}" if self.status else None


class StandardInput:
    """Gives every run of a program the input that its first run got."""

    def __init__(self, scratch: Scratch) -> None:
        self._copy, self._offset = scratch.path / "standard-input", None
        self._copy.touch()
        with suppress(OSError):
            if stat.S_ISREG(os.fstat(0).st_mode):
                self._offset = os.lseek(0, 0, os.SEEK_CUR)

    def _pass_on(self, pipe: int, has_ended: threading.Event) -> None:
        with suppress(OSError), self._copy.open("ab", 0) as copy, os.fdopen(pipe, "wb") as out:
            while not has_ended.is_set():
                if sys.platform == "win32" or select.select([0], [], [], _POLL_S)[0]:
                    if not (chunk := os.read(0, 1 << 16)):
                        return
                    copy.write(chunk)
                    out.write(chunk)
                    out.flush()

    @contextmanager
    def first(self) -> Iterator[int]:
        if self._offset is not None:
            yield 0
            return
        (reading, writing), has_ended = os.pipe(), threading.Event()
        threading.Thread(target=self._pass_on, args=(writing, has_ended), daemon=True).start()
        try:
            yield reading
        finally:
            has_ended.set()
            os.close(reading)

    @contextmanager
    def again(self) -> Iterator[int]:
        if self._offset is not None:
            os.lseek(0, self._offset, os.SEEK_SET)
            yield 0
        else:
            with self._copy.open("rb") as copy:
                yield copy.fileno()


class Program:
    def __init__(self, command: Sequence[str], scratch: Scratch) -> None:
        self.command, self._scratch, self.input = command, scratch, StandardInput(scratch)
        self.runs_left = MOST_RUNS - 2  # one run records it, and one may restore its files
        self.needs_restoring = False  # its last run had changes, or was cut off
        # Files that a changed run adds to or creates, and that a later run would not put right.
        self.files_to_undo: set[Path] = set()
        self._limit_s: float | None = None

    def run(self, form: Form | None, notes_results: bool = False) -> Ended:
        notes, is_changed = self._scratch.new_folder(), bool(form and form.is_applied)
        variables = {watcher.MARKER_VARIABLE: str(notes)}
        if form:
            variables |= tuned_folder.applying_variables(form.folder, not form.is_applied)
        if notes_results:
            variables[watcher.RESULTS_VARIABLE] = str(notes)
        sizes = {
            path: path.stat().st_size if path.exists() else None for path in self.files_to_undo
        }
        self.runs_left, self.needs_restoring = self.runs_left - 1, True
        try:
            ended = self._timed(launching.hooked_environment(variables), notes)
        finally:
            for path, size in sizes.items() if is_changed else ():
                undo(path, size)
        self.needs_restoring = is_changed or bool(ended.status)
        self._limit_s = self._limit_s or ended.wall_s * _HUNG_RATIO + _HUNG_MARGIN_S
        return ended

    def _timed(self, environment: Mapping[str, str], notes: Path) -> Ended:
        out, errors = notes / "out", notes / "errors"
        with self.input.again() as stdin, out.open("wb") as stdout, errors.open("wb") as stderr:
            before, began_s = os.times(), time.perf_counter()
            process = launching.start(
                self.command, environment, stdin=stdin, stdout=stdout, stderr=stderr
            )
            with (
                self._scratch.guarding(process.pid),
                launching.killed_after(process, self._limit_s),
            ):
                status = process.wait()
            wall_s, after = time.perf_counter() - began_s, os.times()
        cpu_s = after.children_user + after.children_system
        cpu_s -= before.children_user + before.children_system
        last_error = errors.read_text("utf-8", "replace").strip().rpartition("\n")[2]
        printed, was_matched = (
            out.read_text("utf-8", "replace"),
            (notes / watcher.APPLIED_FILE).exists(),
        )
        return Ended(wall_s, cpu_s, printed, last_error, status, notes, was_matched)

    def restore_files(self) -> None:
        """Run the unchanged program last, so that its files are as it writes them."""
        if self.needs_restoring:
            write_error("ortview: running the unchanged program once more, to restore its files.\n")
            self.run(None)


def undo(path: Path, earlier_size: int | None) -> None:
    """Remove a file that a changed run created, or what that run appended to it."""
    with suppress(OSError):
        if earlier_size is None:
            path.unlink()
        elif path.stat().st_size > earlier_size:
            os.truncate(path, earlier_size)


class ProgramTiming(NamedTuple):
    estimate: Estimate | None  # None if a run failed, or too few runs were left
    rounds: int = 0
    a: SideTimes = SideTimes(0, 0)
    b: SideTimes = SideTimes(0, 0)
    failure: str | None = None
    is_the_changes_fault: bool = False


def time_program(
    program: Program, forms: tuple[Form, Form], budget_s: float, most_runs: int, progress: Progress
) -> ProgramTiming:
    """Time two forms interleaved, until the result is clear or the time or the runs are used up."""
    most_rounds = min(most_runs, program.runs_left) // 2
    if most_rounds < FEWEST_ROUNDS:
        return ProgramTiming(None)
    began_s, estimate = time.monotonic(), None
    rule = StoppingRule(budget_s, SMALLEST_GAIN, limit=-SMALLEST_GAIN)
    ends: tuple[list[Ended], list[Ended]] = [], []
    log_ratios: list[float] = []
    while estimate is None:
        progress(f"timing the whole program, round {len(log_ratios) + 1}")
        for side in random.sample((0, 1), 2):
            ends[side].append(ended := program.run(forms[side]))
            if ended.failure:
                failure = f"The program failed {'with' if side else 'without'} the changes"
                failure += f" ({ended.failure})"
                return ProgramTiming(None, failure=failure, is_the_changes_fault=bool(side))
        log_ratios.append(math.log(ends[1][-1].wall_s / ends[0][-1].wall_s))
        estimate, rounds = rule.early(log_ratios), len(log_ratios)
        has_room = rounds < most_rounds and rule.has_room(rounds, time.monotonic() - began_s)
        if estimate is None and not has_room:
            estimate = rule.last(log_ratios)
    a, b = (
        SideTimes(
            statistics.geometric_mean(ended.wall_s for ended in side) * 1e6,
            statistics.fmean(ended.cpu_s for ended in side) * 1e6,
        )
        for side in ends
    )
    return ProgramTiming(estimate, len(log_ratios), a, b)
