"""A model to run, with the settings and the inputs that were asked for."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.core.ort.settings import ProviderChoice, Settings, provider_table
from ortview.reader.model.graph import Graph
from ortview.recording.child import require_onnxruntime
from ortview.recording.inputs.given import GivenInputs, input_files
from ortview.recording.inputs.inputs import Inputs, make_inputs
from ortview.recording.machine import availability
from ortview.recording.model.session_process import Model

Libraries = Iterable[StrPath] | StrPath | None


@dataclass(frozen=True)
class Job:
    model: Model
    graph: Graph
    settings: Settings
    inputs: Inputs
    files: list[StrPath] = field(default_factory=list)  # which no output may replace

    @property
    def model_bytes(self) -> int:
        """Including external weights."""
        if isinstance(self.model, bytes):
            return len(self.model)
        return sum(path.stat().st_size for path in self.graph.files)

    @property
    def dims(self) -> dict[str, int]:
        """The size that each symbolic dimension of the inputs has."""
        sizes: dict[str, int] = {}
        for value in self.graph.inputs:
            shape = getattr(self.inputs.feeds[value.name], "shape", ())
            pairs = zip(value.dims or (), shape, strict=False)
            sizes |= {dim: size for dim, size in pairs if isinstance(dim, str)}
        return sizes


def model_source(model: StrPath | bytes) -> Model:
    if isinstance(model, bytes):
        return model
    if not isinstance(model, str | os.PathLike):
        raise OrtviewError("Give the model as a path, or as bytes from SerializeToString().")
    return user_path(model)


def make_job(
    model: StrPath | bytes,
    inputs: GivenInputs = None,
    providers: Sequence[ProviderChoice] | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    values: Mapping[str, Any] | None = None,
    threads: int | None = None,
    optimization: str = "all",
    config: Mapping[str, str] | None = None,
    plugins: Libraries = None,
    custom_ops: Libraries = None,
    made: Inputs | None = None,
) -> Job:
    """Read a model and prepare its inputs. With `made`, no inputs are read or generated."""
    require_onnxruntime()
    from ortview.reader.model.load import load_graph  # onnx takes a second to import

    source = model_source(model)
    settings = Settings(
        providers=provider_table(providers),
        plugins=availability.providers_of_libraries(availability.library_paths(plugins)),
        custom_ops=availability.library_paths(custom_ops),
        threads=threads,
        optimization=None if optimization == "all" else optimization,
        config={key: str(value) for key, value in (config or {}).items()},
    )
    graph = load_graph(source)
    libraries = [*settings.custom_ops, *availability.library_paths(plugins)]
    files: list[StrPath] = [*graph.files, *input_files(inputs), *libraries]
    return Job(source, graph, settings, made or make_inputs(graph, inputs, dims, values), files)
