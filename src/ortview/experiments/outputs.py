"""Whether a changed model still gives the same answers."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ortview.capture.timed_process import TimedProcess
from ortview.capture.workload import Workload
from ortview.comparison.measured import Difference, OutputCheck
from ortview.core.trace import Array

Outputs = Mapping[str, Any]

# Threads may add in another order from one run to the next.
_REPEATABLE = 1e-3
_SMALLEST_SCALE = 1e-6


def difference(name: str, expected: Array, found: Array) -> Difference:
    """For whole numbers and text, the error is the share of the values that differ."""
    if expected.shape != found.shape:
        return Difference(name, None, None)
    if expected.dtype.kind != "f":
        return Difference(name, float(np.mean(expected != found)) if expected.size else 0, None)
    is_finite = np.isfinite(expected)
    if not np.array_equal(is_finite, np.isfinite(found)):
        return Difference(name, None, None)
    want, got = expected[is_finite].astype(float), found[is_finite].astype(float)
    error = np.abs(want - got).max(initial=0) / max(np.abs(want).max(initial=0), _SMALLEST_SCALE)
    lengths = np.linalg.norm(want) * np.linalg.norm(got)
    return Difference(name, float(error), min(float(want @ got / lengths), 1) if lengths else None)


def _tensors(outputs: Outputs) -> dict[str, Array]:
    tensors: dict[str, Array] = {}
    for name, value in outputs.items():
        if isinstance(value, list):
            tensors |= {f"{name}[{n}]": one for n, one in enumerate(value) if one is not None}
        elif value is not None:
            tensors[name] = value
    return tensors


def differences(expected: Outputs, found: Outputs) -> list[Difference]:
    """By name; or in order, where the two models name their outputs differently."""
    want, got = _tensors(expected), _tensors(found)
    if not want.keys() <= got.keys() and len(want) == len(got):
        got = dict(zip(want, got.values(), strict=True))
    return [
        difference(name, want[name], got[name]) if name in got else Difference(name, None, None)
        for name in want
    ]


def first_outputs(workload: Workload, is_random: bool, timeout_s: float) -> Outputs:
    with tempfile.TemporaryDirectory(prefix="ortview-") as folder:
        if is_random:
            from ortview.model.files import write_seeded

            seeded = Path(folder, "seeded.onnx")
            write_seeded(workload.model, seeded)
            workload = replace(workload, model=seeded)
        with TimedProcess(workload, timeout_s) as process:
            process.wait_until_loaded()
            return process.outputs()


class Reference:
    """A model's outputs, to hold others against."""

    def __init__(self, workload: Workload, is_random: bool, timeout_s: float) -> None:
        self._workload, self._is_random, self._timeout_s = workload, is_random, timeout_s
        self._outputs = self._outputs_of(workload)
        self._is_repeatable: bool | None = None

    def _outputs_of(self, workload: Workload) -> Outputs:
        return first_outputs(workload, self._is_random, self._timeout_s)

    def _compared_with(self, workload: Workload) -> OutputCheck:
        return OutputCheck(differences(self._outputs, self._outputs_of(workload)), self._is_random)

    def check(self, other: Workload) -> OutputCheck:
        found = self._compared_with(other)
        if not found.differences:
            return replace(found, why_unchecked="no output is a tensor that numpy can hold")
        if (found.max_error or 0) <= _REPEATABLE:
            return found
        if self._is_repeatable is None:
            self._is_repeatable = (
                self._compared_with(self._workload).max_error or 0
            ) <= _REPEATABLE
        if self._is_repeatable:
            return found
        return OutputCheck([], True, "the model is random in itself, and differs from run to run")
