"""Decide whether a changed program gave the same results as the unchanged one.

A program's results are what it prints, the files that it writes, and its models' outputs over the
whole run. The unchanged program runs before and after the changed one. Whatever differs between
those two runs, such as a timestamp, says nothing about the change.
"""

import hashlib
import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from ortview.analysis.comparison.measured import ROUNDING_ERROR, OutputCheck
from ortview.core import units
from ortview.core.trace import Array
from ortview.recording.inputs.given import read_input_sets
from ortview.tuning.checking.differences import BaselineOutputs
from ortview.tuning.checking.reference import ErrorMetric
from ortview.tuning.program.running import Ended
from ortview.views.comparison.experiment import error_text

_LARGEST_FILE_BYTES = 1 << 28
_TOKEN = re.compile(r"[-+]?(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d+)?|\S")
# How long something took is not a result, and is meant to change.
_TIMING = re.compile(
    r"[\d.]+(?= ?(?:[nuµm]?s|sec|seconds|min|fps|\w*/s(?:ec)?)\b)"
    r"|(?:(?<=elapsed)|(?<=took)|(?<=time)|(?<=latency)|(?<=speed))\W+[\d.]+",
    re.IGNORECASE,
)
_INPUT = "input:"


class _Note(msgspec.Struct):
    """A line from `watcher/results.py`, about either a file or a model."""

    file: str | None = None
    size: int | None = None  # of the file before the run; None if it did not exist
    appends: bool = False
    model: str = ""
    stem: str = ""
    runs: int = 0
    kept: list[int] = []
    checksum: int = 0


class Results:
    """What one run of a program left. Make this before the next run changes its files."""

    def __init__(self, ended: Ended) -> None:
        self.ended = ended
        lines = [
            line
            for path in ended.notes.glob("*.results")
            for line in path.read_bytes().splitlines()
        ]
        notes = [msgspec.json.decode(line, type=_Note) for line in lines]
        self.files = {Path(n.file): n for n in notes if n.file and Path(n.file).is_file()}
        self.written = {path: _written(path, note) for path, note in self.files.items()}
        self.models: dict[str, list[_Note]] = defaultdict(list)  # one note for each process
        for note in sorted(notes, key=lambda note: (note.runs, note.checksum)):
            if note.model:
                self.models[note.model].append(note)

    def decisions(self, model: str) -> list[object]:
        return [(note.runs, note.checksum, note.kept) for note in self.models[model]]

    def kept_runs(self, model: str) -> list[dict[str, Array]]:
        stems = [f"{note.stem}-{run}.npz" for note in self.models[model] for run in note.kept]
        return read_input_sets([self.ended.notes / name for name in stems])


def _written(path: Path, note: _Note) -> bytes:
    with path.open("rb") as file:
        file.seek((note.size or 0) if note.appends else 0)
        if path.stat().st_size - file.tell() > _LARGEST_FILE_BYTES:
            return b"\xff" + hashlib.file_digest(file, "sha256").digest()
        return file.read()


class Judgement(NamedTuple):
    """Whether a combination of changes may be used."""

    passed: bool
    reason: str  # a sentence without its full stop; for a check, its last line of output
    changed_lines: Sequence[tuple[str, str]] = ()  # that were printed, before and after
    line_count: int = 0


def _is_close(before: str, after: str, scale: float, limit: float) -> bool:
    """Say whether two printed numbers differ by at most the limit, or by one in the last digit."""
    if "." not in before or not all(word[-1].isdigit() for word in (before, after)):
        return False
    last_digit = 10.0 ** int(Decimal(before).as_tuple().exponent)
    return abs(float(before) - float(after)) <= limit * scale + 1.01 * last_digit


def _differs(before: str, after: str, again: str, limit: float) -> bool:
    if after in (before, again):
        return False
    was, now, was_again = (_TOKEN.findall(_TIMING.sub("", line)) for line in (before, after, again))
    if len(was) != len(was_again):
        return False
    if len(was) != len(now):
        return True
    return any(
        a != b
        and a == steady
        and not _is_close(a, b, abs(float(a)) if a[-1].isdigit() else 0, limit)
        for a, b, steady in zip(was, now, was_again, strict=True)
    )


def changed_lines(
    before: str, after: str, again: str, limit: float
) -> list[tuple[str, str]] | None:
    """Pair the lines that the change altered, or return None if they vary by themselves."""
    was, now, was_again = (text.splitlines() for text in (before, after, again))
    if len(was) != len(was_again):
        return None
    lines = zip_longest(was, now, was_again, fillvalue="")
    return [(a, b) for a, b, steady in lines if _differs(a, b, steady, limit)]


def _error(
    expected: list[dict[str, Array]], actual: list[dict[str, Array]], metric: ErrorMetric
) -> float:
    """Measure the error over some runs. An error that grows must not hide in their average."""

    def outputs(run: dict[str, Array]) -> dict[str, Array]:
        return {name: array for name, array in run.items() if not name.startswith(_INPUT)}

    if metric.function:
        errors = [
            metric.measure(
                outputs(a),
                outputs(b),
                {n.removeprefix(_INPUT): a[n] for n in a.keys() - outputs(a)},
            )
            for a, b in zip(expected, actual, strict=True)
        ]
        return max(float(np.mean(errors)), errors[-1])
    baseline, every = (
        BaselineOutputs([*map(outputs, expected)]),
        dict(enumerate(map(outputs, actual))),
    )
    last = {len(actual) - 1: every[len(actual) - 1]}
    checks = (OutputCheck(baseline.differences(runs), metric=metric.name) for runs in (every, last))
    return max(check.error or 0 for check in checks)


def _arrays(content: bytes) -> list[dict[str, Array]] | None:
    with suppress(ValueError, OSError, EOFError, zipfile.BadZipFile):
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        return [{"the array": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)]
    return None


def _is_file_within(contents: list[bytes], limit: float) -> bool | None:
    """Compare a file before, after and again. None if it differs in a way that has no measure."""
    before, after, again = contents
    if after in (before, again):
        return True
    arrays = [found for content in contents if (found := _arrays(content))]
    if len(arrays) == len(contents):
        if _error(arrays[0], arrays[2], ErrorMetric()) > ROUNDING_ERROR:
            return None
        return _error(arrays[0], arrays[1], ErrorMetric()) <= limit
    with suppress(UnicodeDecodeError):
        lines = changed_lines(before.decode(), after.decode(), again.decode(), limit)
        return None if lines is None else not lines
    return None


def judge(
    runs: tuple[Results, Results, Results], limit: float, metric: ErrorMetric, is_lossy: bool
) -> Judgement:
    """Judge the second of three runs. A lossy change also fails if it cannot be checked."""
    before, after, again = runs
    if failure := after.ended.failure:
        return Judgement(False, f"The program failed ({failure})")
    lines = changed_lines(before.ended.printed, after.ended.printed, again.ended.printed, limit)
    shown = lines or [], len(before.ended.printed.splitlines())
    unknown = [] if lines is not None else ["what it prints"]
    differences, largest_error = [], 0.0
    for model in before.models:
        name, expected = Path(model).name, before.kept_runs(model)
        if before.decisions(model) != again.decisions(model) or (
            _error(expected, again.kept_runs(model), ErrorMetric()) > ROUNDING_ERROR
        ):
            unknown.append(f"the outputs of {name}")
        elif before.decisions(model) != after.decisions(model):
            differences.append(f"it went on to give {name} other inputs")
        elif (error := _error(expected, after.kept_runs(model), metric)) > limit:
            differences.append(
                f"over its whole run, {name}'s outputs differ by {error_text(error)}"
            )
        else:
            largest_error = max(
                largest_error, _error(expected, after.kept_runs(model), ErrorMetric())
            )
    if before.models and not (unknown or differences or largest_error):
        return Judgement(True, "Its models gave identical outputs, over the whole run", *shown)
    if lines:
        differences.insert(0, f"{len(lines):,} of {units.count(shown[1], 'printed line')} differ")
    for path in before.written.keys() & again.written.keys():
        is_within = _is_file_within([run.written.get(path, b"") for run in runs], limit)
        if is_within is None:
            unknown.append(f"the file {path.name}")
        elif not is_within:
            differences.append(f"the file {path.name} differs")
    if differences:
        return Judgement(False, f"The program's results changed: {differences[0]}", *shown)
    if is_lossy and (unknown or not before.models):
        what = units.listing(unknown) or "its models' outputs"
        return Judgement(False, f"The program's results could not be checked: {what}", *shown)
    compared = ["what it prints"] if shown[1] and lines is not None else []
    compared += [f"the file {path.name}" for path in before.written]
    compared += [f"the outputs of {Path(model).name}" for model in before.models]
    agreeing = [part for part in compared if part not in unknown]
    if not agreeing:
        return Judgement(True, "Its results vary by themselves, so only single runs were checked")
    same = f"within {error_text(limit)}" if is_lossy else "the same, apart from rounding"
    return Judgement(True, f"Its results stayed {same}: {units.listing(agreeing, 2)}")
