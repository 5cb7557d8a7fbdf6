"""A model with its settings and inputs: all that a child process needs to run it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ortview.capture.standalone.genai_runner import Generating
from ortview.core.errors import OrtviewError
from ortview.ort.settings import Settings

Model = Path | bytes
Feeds = dict[str, Any]  # an array for each input, or a list of arrays for a sequence


class GenerationPlan(NamedTuple):
    prompts: tuple[int, ...]  # their lengths
    steps: int  # after each
    tokens: str  # the input
    caches: dict[str, int]  # inputs, each with the axis that grows


@dataclass(frozen=True)
class Workload:
    model: Model
    settings: Settings = field(default_factory=Settings)
    input_sets: list[Feeds] = field(default_factory=list)  # one timed pass runs each of them
    python: str | None = None  # another interpreter, for a `TimedProcess`
    generation: GenerationPlan | None = None
    genai: Generating | None = None  # then the model and the input sets are not used
    others: tuple["Workload", ...] = ()  # sessions that are timed with it, in the same process
    order: tuple[int, ...] = ()  # then, whose run comes next; 0 is this one

    @property
    def feeds(self) -> Feeds:
        return self.input_sets[0]

    @property
    def model_for_ort(self) -> str | bytes:
        return self.model if isinstance(self.model, bytes) else str(self.model)

    def with_change(self, change: Settings) -> "Workload":
        return replace(self, settings=self.settings.changed_by(change))


class RunFailed(OrtviewError):
    """The model loaded, and then raised on its inputs."""
