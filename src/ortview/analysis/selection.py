"""Which runs the statistics cover."""

import re
from collections.abc import Iterable
from numbers import Integral

import numpy as np
import polars as pl

from ortview.analysis.phases import Phase
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.trace import Array

Selection = str | int | slice | Iterable[int] | None
_SYNTAX = f"Use all, a phase ({', '.join(Phase)}), 7, -1, 2:10 or 0,3."
_NUMBER = r"-?\d{1,18}"


def resolve(runs: pl.DataFrame, selection: Selection) -> Array:
    """The chosen run numbers, ascending."""
    text = _as_text(selection).strip().lower()
    if text in ("", "default"):
        return _default(runs)
    parts = [_part(runs, part.strip()) for part in text.split(",")]
    return np.unique(np.concatenate(parts))


def _as_text(selection: Selection) -> str:
    if selection is None:
        return ""
    if isinstance(selection, str | Integral):
        return str(selection)
    if isinstance(selection, slice):
        bounds = (selection.start, selection.stop, selection.step)
        return ":".join("" if bound is None else str(bound) for bound in bounds)
    if not isinstance(selection, Iterable) or not (text := ",".join(map(str, selection))):
        raise OrtviewError(f"{selection!r} is not a selection of runs. {_SYNTAX}")
    return text


def _in_phase(runs: pl.DataFrame, phase: str) -> Array:
    return np.flatnonzero((runs["phase"] == phase).to_numpy())


def _default(runs: pl.DataFrame) -> Array:
    for phase in (Phase.REPLAY, Phase.DECODE, Phase.STEADY):
        if len(found := _in_phase(runs, phase)):
            return found
    return np.arange(int(runs["complete"].sum()) or len(runs))


def _part(runs: pl.DataFrame, text: str) -> Array:
    complete = np.arange(int(runs["complete"].sum()))
    if text == "all":
        return complete
    phase = text.replace("warmup", "warm-up")
    if phase in list(Phase):
        if len(found := _in_phase(runs, phase)):
            return found
        present = units.listing(runs["phase"].unique(maintain_order=True).to_list(), len(Phase))
        raise OrtviewError(f"This profile has no {phase} runs. It has {present or 'no'} runs.")
    if re.fullmatch(_NUMBER, text):
        number = int(text)
        found = np.array([number + len(complete) if number < 0 else number])
        found = found[(found >= 0) & (found < len(runs))]
    elif re.fullmatch(rf"({_NUMBER})?:({_NUMBER})?(:([1-9]\d{{0,17}})?)?", text):
        found = complete[slice(*(int(bound) if bound else None for bound in text.split(":")))]
    else:
        raise OrtviewError(f"{text!r} is not a selection of runs. {_SYNTAX}")
    if not len(found):
        extent = f"runs 0 to {len(runs) - 1}" if len(runs) > 1 else units.count(len(runs), "run")
        raise OrtviewError(f"{text!r} selects no run: this profile has {extent}, counted from 0.")
    return found
