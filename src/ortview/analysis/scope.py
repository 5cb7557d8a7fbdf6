"""A trace with a selection of its runs: the input of every statistic."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from ortview.analysis.phases import Phase, phased_runs
from ortview.analysis.selection import Selection, resolve
from ortview.analysis.stalls import calls_with_stalls
from ortview.core.cache import HasCache, cached
from ortview.core.trace import Array, Trace
from ortview.model.graph import Graph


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
    """The calls of some runs, with how much of each was a stall."""
    calls = calls_with_stalls(trace)
    chosen = np.zeros(len(trace.runs), bool)
    chosen[runs] = True
    mask = chosen[trace.calls["run"].to_numpy()]
    count, first = int(np.count_nonzero(mask)), int(mask.argmax()) if len(mask) else 0
    # Usually one stretch, which a slice takes without copying a million rows.
    if mask[first : first + count].all():
        return calls.slice(first, count)
    return calls.filter(mask)
