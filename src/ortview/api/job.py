"""What `record`, `tune` and `compare` are asked to run, checked and put together once."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ortview.capture.child import require_onnxruntime
from ortview.capture.feeds.input_files import GivenInputs, input_files
from ortview.capture.feeds.inputs import Inputs, make_inputs
from ortview.capture.job import Job
from ortview.capture.machine import availability
from ortview.capture.workload import Model
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.ort.settings import ProviderChoice, Settings, provider_table

Libraries = Iterable[StrPath] | StrPath | None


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
    """With `made`, no inputs are read or made up."""
    require_onnxruntime()
    from ortview.model.load import load_graph  # onnx takes a second to import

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
