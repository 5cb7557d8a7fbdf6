"""What `ortview run`'s sampler costs a program, and how fast a large application opens.

python benchmarks/application.py FOLDER
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import profiles
from speed import seconds

from ortview.recording.standalone.watcher.log import Log
from ortview.recording.standalone.watcher.sampler import Sampler

PAIRS = 100
SESSIONS = 50


def python_work_s():
    began = time.perf_counter()
    sum(len(str(number)) for number in range(1_000_000))
    return time.perf_counter() - began


def sampling_overhead():
    """Pure Python is the worst case: it never lets go of the interpreter's lock by itself."""
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(PAIRS):
            alone_s = python_work_s()
            sampler = Sampler(Log(folder), do_chores=lambda: None)
            sampler.start()
            ratios.append(python_work_s() / alone_s)
            sampler.stop()
            time.sleep(0.02)
    print(f"sampling adds {statistics.median(ratios) - 1:.1%}, the median of {PAIRS} pairs")


def opening(folder):
    sessions = folder / "application"
    sessions.mkdir(exist_ok=True)
    for number in range(SESSIONS):
        profiles.piper(sessions, 8, f"s{number}_2026-01-01_10-00-{number:02}")
    one = profiles.piper(folder)
    rounds = [(seconds("ortview", one), seconds("application", sessions)) for _ in range(3)]
    file_s, application_s = map(statistics.median, zip(*rounds, strict=True))
    print(f"one file: {file_s:.2f} s; {SESSIONS} sessions: {application_s:.2f} s")


if __name__ == "__main__":
    sampling_overhead()
    opening(Path(sys.argv[1]))
