"""Time a whole program in two forms, interleaved and without the profiler."""

import hashlib
import math
import random
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ortview.capture.programs import launching
from ortview.core import strings
from ortview.core.statistics import Estimate
from ortview.core.worker import Progress
from ortview.experiments.stopping import StoppingRule

# Beyond this multiple of the baseline's time, plus a margin, the changed program has hung.
_HUNG_RATIO, _HUNG_MARGIN_S = 10, 60


class ProgramTiming(NamedTuple):
    estimate: Estimate | None  # None if a run failed
    rounds: int
    baseline_us: float = 0
    failure: str | None = None
    has_same_output: bool | None = None  # None if it prints nothing, or varies by itself


class _Ended(NamedTuple):
    wall_s: float
    output: bytes | None  # a digest of what it printed
    failure: str | None


def _run(command: Sequence[str], variables: Mapping[str, str], limit_s: float | None) -> _Ended:
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": errors}
        began_s = time.perf_counter()
        process = launching.start(command, launching.hooked_environment(variables), **streams)
        with launching.killed_after(process, limit_s):
            status = process.wait()
        wall_s, has_printed, failure = time.perf_counter() - began_s, out.seek(0, 2) > 0, None
        if status:
            errors.seek(0)
            last = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            failure = f"exit status {status}" + (f": {strings.head(last, 200)}" if last else "")
        out.seek(0)
        digest = hashlib.file_digest(out, "sha256").digest() if has_printed else None
        return _Ended(wall_s, digest, failure)


def time_program(
    command: Sequence[str],
    forms: Sequence[Mapping[str, str]],
    rule: StoppingRule,
    progress: Progress,
) -> ProgramTiming:
    """`forms` are the environment variables of the baseline, and of the changed program."""
    began_s, estimate = time.monotonic(), None
    ends: tuple[list[_Ended], list[_Ended]] = [], []
    log_ratios: list[float] = []
    while estimate is None:
        progress(f"timing the whole program, round {len(log_ratios) + 1}")
        for side in random.sample((0, 1), 2) if log_ratios else (0, 1):
            limit_s = ends[0][0].wall_s * _HUNG_RATIO + _HUNG_MARGIN_S if ends[0] else None
            ends[side].append(ended := _run(command, forms[side], limit_s))
            if ended.failure:
                form = "with" if side else "even without"
                failure = f"The program failed {form} the changes ({ended.failure})"
                return ProgramTiming(None, len(log_ratios), failure=failure)
        log_ratios.append(math.log(ends[1][-1].wall_s / ends[0][-1].wall_s))
        estimate = rule.early(log_ratios)
        if estimate is None and not rule.has_room(len(log_ratios), time.monotonic() - began_s):
            estimate = rule.last(log_ratios)
    before, after = ({ended.output for ended in side} for side in ends)
    is_same = before == after if len(before) == 1 and None not in before else None
    baseline_us = float(np.exp(np.mean([math.log(ended.wall_s) for ended in ends[0]]))) * 1e6
    return ProgramTiming(estimate, len(log_ratios), baseline_us, None, is_same)
