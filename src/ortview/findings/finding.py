"""What a rule returns."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from ortview.core import strings, units
from ortview.ort import names

Severity = Literal["warning", "note"]

# Below this much a run, nothing is worth a change to a model.
TRIVIAL_US = 100


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a profile, or that its reader should know.

    id        the rule, such as "cpu-fallback"
    severity  "warning" deserves action; "note" explains how to read the profile
    title     one sentence
    cost_us   microseconds a run, or None where the file cannot tell
    detail    the evidence, in words
    nodes     the names of the nodes concerned, costliest first
    remedy    advice; where there is code, the advice is its first line, as a comment
    """

    id: str
    severity: Severity
    title: str
    cost_us: float | None
    detail: str
    nodes: list[str]
    remedy: str


@dataclass(frozen=True)
class Diagnosis:
    """A finding as a rule states it. Its id is the rule's, in `rules.py`."""

    severity: Severity
    title: str
    advice: str
    code: tuple[str, ...] = ()
    detail: str = ""
    cost_us: float | None = None
    nodes: pl.DataFrame | None = None  # with the columns node and name
    run: int | None = None  # where the evidence is, if not in the typical run

    def finding(self, rule_id: str) -> Finding:
        advice = strings.visible(self.advice)
        return Finding(
            id=rule_id,
            severity=self.severity,
            title=strings.visible(self.title),
            cost_us=self.cost_us,
            detail=strings.visible(self.detail),
            nodes=[] if self.nodes is None else self.nodes["name"].to_list(),
            remedy="\n".join([f"# {advice}", *self.code]) if self.code else advice,
        )


def severity_of(cost_us: float) -> Severity:
    return "warning" if cost_us >= TRIVIAL_US else "note"


def op_names(nodes: pl.DataFrame) -> str:
    """`Resize and Det`, in the order of the rows."""
    return units.listing([names.label(op) for op in nodes["op"].unique(maintain_order=True)])


def a_run(cost_us: float) -> str:
    return f"{units.duration(cost_us)} a run"
