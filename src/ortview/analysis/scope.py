"""A trace with a selection of its runs: the input of every statistic."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ortview.analysis.phases import REPLAY, phased_runs
from ortview.analysis.selection import Selection, resolve
from ortview.core.trace import Array, Trace
from ortview.model.graph import Graph


@dataclass(frozen=True, eq=False)
class Scope:
    trace: Trace
    selected: Array  # run numbers, ascending
    graph: Graph | None = None

    @classmethod
    def of(cls, trace: Trace, runs: Selection = None, graph: Graph | None = None) -> "Scope":
        return cls(trace, resolve(phased_runs(trace), runs), graph)

    def select(self, runs: Selection) -> "Scope":
        return replace(self, selected=resolve(self.all_runs, runs))

    @property
    def all_runs(self) -> pl.DataFrame:
        return phased_runs(self.trace)

    @cached_property
    def runs(self) -> pl.DataFrame:
        return self.all_runs[self.selected]

    @cached_property
    def is_replay(self) -> bool:
        return len(self.runs) > 0 and bool((self.runs["phase"] == REPLAY).all())

    @cached_property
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

    @cached_property
    def calls(self) -> pl.DataFrame:
        return calls_of(self.trace, self.node_runs)


def calls_of(trace: Trace, runs: Array) -> pl.DataFrame:
    chosen = np.zeros(len(trace.runs), bool)
    chosen[runs] = True
    mask = chosen[trace.calls["run"].to_numpy()]
    count, first = int(np.count_nonzero(mask)), int(mask.argmax()) if len(mask) else 0
    # Usually one stretch, which a slice takes without copying a million rows.
    if mask[first : first + count].all():
        return trace.calls.slice(first, count)
    return trace.calls.filter(mask)
