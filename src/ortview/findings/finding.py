"""What a rule returns."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from ortview.core import strings, units
from ortview.findings.remedy import Remedy
from ortview.ort.labels import display_name

Severity = Literal["warning", "note"]

# Below this much per run, nothing is worth a change to a model.
TRIVIAL_US = 100


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a profile, or that its reader should know.

    id        the rule, such as "cpu-fallback"
    severity  "warning" deserves action; "note" explains how to read the profile
    title     one sentence
    cost_us   microseconds per run, or None where the file cannot tell
    detail    the evidence, in words
    nodes     the names of the nodes concerned, slowest first
    remedy    advice; where there is code, the advice is its first line, as a comment
    session   in an application, the session that it is about
    """

    id: str
    severity: Severity
    title: str
    cost_us: float | None
    detail: str
    nodes: list[str]
    remedy: str
    session: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    """A finding as a rule states it. Its id is the rule's, in `rules.py`."""

    severity: Severity
    title: str
    remedy: Remedy
    detail: str = ""
    cost_us: float | None = None
    nodes: pl.DataFrame | None = None  # with the columns node and name
    run: int | None = None  # where the evidence is, if not in the typical run
    once_us: float = 0  # what it costs a session, and not each run

    def finding(self, rule_id: str) -> Finding:
        return Finding(
            id=rule_id,
            severity=self.severity,
            title=strings.visible(self.title),
            cost_us=self.cost_us,
            detail=strings.visible(self.detail),
            nodes=[] if self.nodes is None else self.nodes["name"].to_list(),
            remedy=self.remedy.text,
        )


@dataclass(frozen=True)
class NotEvaluated:
    """A rule's answer where the profile lacks what it needs. That is not the same as all clear."""

    reason: str


Outcome = Diagnosis | NotEvaluated | None

NO_NODES = NotEvaluated("the selected runs have no node events")
NO_SHAPES = NotEvaluated("the file has no shapes, which need ONNX Runtime 1.11")
LAUNCH_TIMES = NotEvaluated("the node times may cover only the launch of each node")


def severity_of(cost_us: float) -> Severity:
    return "warning" if cost_us >= TRIVIAL_US else "note"


def op_names(nodes: pl.DataFrame) -> str:
    """`Resize and Det`, in the order of the rows."""
    return units.listing([display_name(op) for op in nodes["op"].unique(maintain_order=True)])


def per_run(cost_us: float) -> str:
    return f"{units.duration(cost_us)} per run"


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)
