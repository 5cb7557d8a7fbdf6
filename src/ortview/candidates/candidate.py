"""What a candidate declares, and what it is judged by."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from ortview.analysis import hotspots
from ortview.analysis.scope import Scope
from ortview.capture.workload import Feeds
from ortview.ort import providers
from ortview.ort.providers import Provider
from ortview.ort.settings import Settings

if TYPE_CHECKING:
    from onnx import ModelProto

# Under this share of the time, no gain could be told from noise.
SMALLEST_SHARE = 0.05


class Family(StrEnum):
    SETTINGS = "settings"
    EQUAL = "equal"  # a rewrite that keeps the outputs
    LOSSY = "lossy"


class Skip(NamedTuple):
    reason: str


# The share of node time that a change touches; None if the profile cannot tell.
Reach = float | Skip | None
Rewrite = Callable[["ModelProto", Feeds], "ModelProto"]


@dataclass(frozen=True)
class Situation:
    """A profile, and how it was run."""

    scope: Scope
    settings: Settings
    dims: dict[str, int] = field(default_factory=dict)  # the sizes of the symbolic dimensions
    has_real_inputs: bool = False

    @property
    def provider(self) -> Provider:
        return providers.about(self.settings.first_provider)

    @property
    def is_on_cpu(self) -> bool:
        return self.settings.first_provider == providers.CPU

    def share(self, ops: str, inputs: str = "") -> float:
        """Of the nodes whose whole op, and whose inputs' start, match these patterns."""
        nodes = hotspots.by_node(self.scope).filter(
            pl.col("op").str.contains(f"^({ops})$"),
            pl.col("inputs").fill_null("").str.contains(f"^({inputs})"),
        )
        return float(nodes["typical_share"].sum())

    @property
    def is_opaque(self) -> bool:
        """Most of the time is in partitions, which hide their ops."""
        nodes = hotspots.by_node(self.scope)
        return float(nodes.filter("partition")["typical_share"].sum()) > 0.5

    def reach(self, what: str, ops: str, inputs: str = "") -> Reach:
        if self.is_opaque:
            return None
        share = self.share(ops, inputs)
        return share if share >= SMALLEST_SHARE else Skip(f"little or no time is in {what}")


@dataclass(frozen=True)
class Candidate:
    name: str
    family: Family
    title: str
    reach: Callable[[Situation], Reach]
    change: Callable[[Situation], Settings] = lambda _: Settings()
    rewrite: Rewrite | None = None  # it runs in a child process
    needs: tuple[str, ...] = ()  # modules of the `tune` extra
    group: str = ""  # a name for its variants together
    slot: str = ""  # of the candidates with one slot, a combination has only one
    caution: str = ""
