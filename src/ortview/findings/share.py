"""Some nodes, and their part of a typical run."""

from typing import NamedTuple

import polars as pl

from ortview.analysis import hotspots
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.findings.finding import Diagnosis, per_run, severity_of
from ortview.findings.remedy import Remedy


class Share(NamedTuple):
    nodes: pl.DataFrame
    cost_us: float
    share: float  # of the typical run

    @classmethod
    def of(cls, scope: Scope, which: pl.Expr) -> "Share":
        nodes = hotspots.by_node(scope).filter(which)
        return cls(nodes, *nodes.select("run_time_us", "run_share").sum().row(0))

    @classmethod
    def of_nodes(cls, scope: Scope, numbers: list[int]) -> "Share":
        return cls.of(scope, pl.col("node").is_in(numbers))

    def __str__(self) -> str:
        return f"{per_run(self.cost_us)} ({units.share(self.share)})"

    def diagnosis(self, title: str, remedy: Remedy, detail: str = "") -> Diagnosis:
        return Diagnosis(severity_of(self.cost_us), title, remedy, detail, self.cost_us, self.nodes)
