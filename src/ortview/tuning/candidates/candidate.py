"""What a candidate declares, and what it is judged by."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from ortview.analysis.profile import rankings, work
from ortview.analysis.profile.scope import Scope
from ortview.core.ort import providers
from ortview.core.ort.providers import Provider
from ortview.core.ort.settings import Settings
from ortview.recording.model.session_process import Feeds

if TYPE_CHECKING:
    from onnx import ModelProto

# Under this share of the time, no gain could be told from noise.
SMALLEST_SHARE = 0.05


class Family(StrEnum):
    SETTINGS = "settings"
    EQUAL = "equal"  # a rewrite that keeps the outputs
    LOSSY = "lossy"  # it needs the user's consent


class Skip(NamedTuple):
    reason: str
    could_apply: bool = False  # the user can remove the obstacle, so it is worth mentioning


class RewriteInputs(NamedTuple):
    fed_names: frozenset[str] = frozenset()
    calibration_sets: Sequence[Feeds] = ()


# The share of node time that a change affects; None if the profile cannot tell.
Reach = float | Skip | None
Rewrite = Callable[["ModelProto", RewriteInputs], "ModelProto"]


@dataclass(frozen=True)
class Situation:
    """A profile, and how it was run."""

    scope: Scope
    settings: Settings
    dims: dict[str, int] = field(default_factory=dict)  # the sizes of the symbolic dimensions
    real_input_sets: int = 0

    @property
    def provider(self) -> Provider:
        return providers.about(self.settings.first_provider)

    @property
    def is_on_cpu(self) -> bool:
        return self.settings.first_provider == providers.CPU

    def share(self, ops: str, inputs: str = "") -> float:
        """Return the share of time in nodes whose whole op, and whose inputs' start, match these
        patterns.
        """
        nodes = rankings.by_node(self.scope).filter(
            pl.col("op").str.contains(f"^({ops})$"),
            pl.col("inputs").fill_null("").str.contains(f"^({inputs})"),
        )
        return rankings.share_of_node_time(self.scope, nodes)

    @property
    def is_opaque(self) -> bool:
        """Most of the time is in partitions, which hide their ops."""
        return rankings.is_compiled(self.scope)

    @property
    def streams_weights(self) -> bool:
        """Most of the time is in products that use each weight only once or twice."""
        nodes = work.by_node(self.scope).filter(work.USES_WEIGHTS_ONCE)
        return float(nodes["run_share"].sum()) > 0.5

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
    caution: str = ""  # a sentence to show when it wins
    # The share of the affected time that it tends to save. This only decides the order of a search.
    likely_gain: Callable[[Situation], float] = lambda _: 0.03
    effort: float = 2  # about how many loads of the model its rewrite takes as long as
    is_calibrated: bool = False
    fits_any_program: bool = True  # False if the program's code, or its other inputs, must suit it
    narrows_inputs: bool = False  # the session then refuses some inputs that the original accepts
    fixed_change: Settings | None = None  # the result of `change`, once it has been planned
    oldest_ort: tuple[int, int] = (0, 0)
    sensitive_nodes: Mapping[str, float] = field(default_factory=dict)  # that it keeps in float
    only_schedules: bool = False  # it changes when and where the work is done, but no arithmetic
