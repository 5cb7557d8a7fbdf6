"""A model to run, with the settings and the inputs that were asked for."""

from dataclasses import dataclass, field

from ortview.capture.feeds.inputs import Inputs
from ortview.capture.workload import Model
from ortview.core.files import StrPath
from ortview.model.graph import Graph
from ortview.ort.settings import Settings


@dataclass(frozen=True)
class Job:
    model: Model
    graph: Graph
    settings: Settings
    inputs: Inputs
    files: list[StrPath] = field(default_factory=list)  # which no output may replace

    @property
    def dims(self) -> dict[str, int]:
        """The size that each symbolic dimension of the inputs has."""
        sizes: dict[str, int] = {}
        for value in self.graph.inputs:
            shape = getattr(self.inputs.feeds[value.name], "shape", ())
            pairs = zip(value.dims or (), shape, strict=False)
            sizes |= {dim: size for dim, size in pairs if isinstance(dim, str)}
        return sizes
