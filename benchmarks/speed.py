"""Time `ortview summary` beside ORT's own report, json.load and reading the bytes.

    python benchmarks/speed.py FOLDER [--quick]

Whole processes, in turn; the median of three. Profiles are recorded into FOLDER once (3 GB).
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import profiles
import psutil

REPEATS = 3
CACHE = Path(tempfile.gettempdir(), "ortview-benchmark-cache")
APPLICATION = ["-m", "ortview", "summary", "--app"]
ORT_REPORT = """
import sys, os, onnxruntime
sys.path.insert(0, os.path.join(os.path.dirname(onnxruntime.__file__), "transformers"))
from profile_result_processor import parse_arguments, process_results
process_results(sys.argv[1], parse_arguments([]))
"""
COMMANDS = {
    "ortview": ["-m", "ortview", "summary"],
    "again": ["-m", "ortview", "summary"],
    "ORT's report": ["-c", ORT_REPORT],
    "json.load": ["-c", "import sys, json; json.load(open(sys.argv[1]))"],
    "the bytes": ["-c", "import sys\nf = open(sys.argv[1], 'rb')\nwhile f.read(1 << 20): pass"],
}


def start(name, path):
    command = [
        sys.executable,
        *(APPLICATION if name == "application" else COMMANDS[name]),
        str(path),
    ]
    # "again" finds what the one before it has cached.
    if name != "again":
        shutil.rmtree(CACHE, ignore_errors=True)
    return subprocess.Popen(
        command,
        env=os.environ | {"XDG_CACHE_HOME": str(CACHE)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def seconds(name, path):
    began = time.perf_counter()
    if start(name, path).wait():
        raise SystemExit(f"{name} failed on {path}")
    return time.perf_counter() - began


def peak_mb(name, path):
    """The resident memory of a process and its children together, in a run of its own."""
    process, peak = start(name, path), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            family = [parent, *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.005)
    return peak / 1e6


def side_by_side(folder, names):
    print(f"| Profile | {' | '.join(names)} | ortview's lead | ortview's memory |")
    print("|---" * (len(names) + 3) + "|")
    paths = [profiles.minilm(folder, size) for size in ("2mb", "million-events")]
    for path in [*paths, profiles.piper(folder)]:
        rounds = [[seconds(name, path) for name in names] for _ in range(REPEATS)]
        times = [statistics.median(column) for column in zip(*rounds, strict=True)]
        cells = [f"{path.stat().st_size / 1e6:,.0f} MB", *(f"{each:.2f} s" for each in times)]
        cells += [
            f"{times[2] / times[0]:.1f}×, again {times[2] / times[1]:.1f}×",
            f"{peak_mb('ortview', path):.0f} MB",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def scaling(folder):
    print("\n| Ten times the events | Time | Memory |\n|---|---|---|")
    pairs = {
        "MiniLM": [profiles.minilm(folder, size) for size in ("100k-events", "million-events")]
    }
    for kind in profiles.AWKWARD_KINDS:
        pairs[kind] = [profiles.awkward(folder, kind, tenths) for tenths in (1, 10)]
    for kind, paths in pairs.items():
        times = [statistics.median(seconds("ortview", p) for _ in range(REPEATS)) for p in paths]
        sizes = [peak_mb("ortview", path) for path in paths]
        took = f"{times[0]:.2f} → {times[1]:.2f} s ({times[1] / times[0]:.1f}×)"
        used = f"{sizes[0]:.0f} → {sizes[1]:.0f} MB ({sizes[1] / sizes[0]:.1f}×)"
        print(f"| {kind} | {took} | {used} |", flush=True)


if __name__ == "__main__":
    where = Path(sys.argv[1])
    where.mkdir(exist_ok=True)
    side_by_side(where, list(COMMANDS)[: 3 if "--quick" in sys.argv else None])
    scaling(where)
