"""A trace with a selection of its runs, which is the input of every statistic."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

import numpy as np
import polars as pl

from ortview.analysis.profile.outliers import calls_with_outliers
from ortview.analysis.profile.phases import Phase, phased_runs
from ortview.core import units
from ortview.core.cache import HasCache, cached
from ortview.core.errors import OrtviewError
from ortview.core.trace import Array, Trace
from ortview.reader.model.graph import Graph

Selection = str | int | slice | Iterable[int] | None
_SYNTAX = f"Use all, a phase ({', '.join(Phase)}), 7, -1, 2:10 or 0,3."
_NUMBER = r"-?\d{1,18}"


def resolve(runs: pl.DataFrame, selection: Selection) -> Array:
    """Return the chosen run numbers, ascending."""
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


@dataclass(frozen=True, eq=False)
class Scope(HasCache):
    trace: Trace
    selected: Array  # run numbers, ascending
    graph: Graph | None = None

    @classmethod
    def of(cls, trace: Trace, runs: Selection = None, graph: Graph | None = None) -> "Scope":
        return cls(trace, resolve(phased_runs(trace), runs), graph)

    def select(self, runs: Selection) -> "Scope":
        return replace(self, selected=resolve(self.all_runs, runs))

    @property
    def files(self) -> list[Path]:
        """What it was read from, which no output may replace."""
        return [*self.trace.paths, *(self.graph.files if self.graph else ())]

    @property
    def all_runs(self) -> pl.DataFrame:
        return phased_runs(self.trace)

    @property
    @cached
    def runs(self) -> pl.DataFrame:
        return self.all_runs[self.selected]

    @property
    @cached
    def is_replay(self) -> bool:
        return len(self.runs) > 0 and bool((self.runs["phase"] == Phase.REPLAY).all())

    @property
    @cached
    def node_runs(self) -> Array:
        """The runs that node views cover. Replays have no nodes, so their capture run stands in."""
        with_nodes = self.trace.runs["calls"].to_numpy() > 0
        if self.is_replay:
            return np.flatnonzero(with_nodes[: self.selected[0]])[-1:]
        found: Array = self.selected[with_nodes[self.selected]]
        return found

    @property
    def node_run_count(self) -> int:
        """What to divide a total over calls by, to get it per run."""
        return max(len(self.node_runs), 1)

    @property
    @cached
    def calls(self) -> pl.DataFrame:
        return calls_of(self.trace, self.node_runs)


def calls_of(trace: Trace, runs: Array) -> pl.DataFrame:
    """Return the calls of some runs, with how much of each was an outlier."""
    calls = calls_with_outliers(trace)
    chosen = np.zeros(len(trace.runs), bool)
    chosen[runs] = True
    mask = chosen[trace.calls["run"].to_numpy()]
    count, first = int(np.count_nonzero(mask)), int(mask.argmax()) if len(mask) else 0
    # Usually one stretch, which a slice takes without copying a million rows.
    if mask[first : first + count].all():
        return calls.slice(first, count)
    return calls.filter(mask)
