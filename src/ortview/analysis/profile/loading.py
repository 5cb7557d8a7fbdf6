"""From what a user names to a Scope."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ortview.analysis.profile import rankings
from ortview.analysis.profile.join import exported_modules
from ortview.analysis.profile.scope import Scope, Selection
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath
from ortview.core.metadata import Peaks
from ortview.core.trace import Trace
from ortview.reader.cache import read_cached
from ortview.reader.layer_files import content_of, with_contents
from ortview.reader.model.graph import Graph
from ortview.reader.read import Progress, read
from ortview.reader.source import Source


def open_graph(model: StrPath | bytes | None) -> Graph | None:
    if model is None:
        return None
    from ortview.reader.model.load import load_graph  # onnx takes a second to import

    return load_graph(model)


def model_files(model: StrPath | bytes) -> list[StrPath]:
    """Return a model's file and its external weights.

    ORT also runs .ort files, which onnx cannot read.
    """
    with suppress(OrtviewError):
        return list(graph.files) if (graph := open_graph(model)) else []
    return [] if isinstance(model, bytes) else [model]


def open_scope(
    sources: Sequence[Source],
    progress: Progress | None = None,
    *,
    runs: Selection = None,
    model: StrPath | bytes | None = None,
    ceilings: Sequence[float] | None = None,
    layers: Sequence[StrPath] = (),
) -> Scope:
    graph = open_graph(model)
    trace = read_cached(sources, progress)
    if trace.is_layer_file and layers:  # they only make sense together
        trace, layers = read([*trace.paths[-1:], *layers]), ()
    return scope_of(trace, graph, runs, ceilings, layers)


def _given_peaks(scope: Scope, figures: Sequence[float]) -> Peaks | None:
    """They are taken to be those of the provider with the most time, in floats."""
    if len(figures) != 2 or not all(0 < figure < 1e9 for figure in figures):
        raise OrtviewError(
            "Give the peak compute in GFLOP/s and the peak bandwidth in GB/s, such as 400,25."
        )
    by_time = rankings.by_provider(scope)["provider"]
    if by_time.is_empty():
        return None
    return Peaks(by_time[0], dict.fromkeys(("float", "float16"), figures[0]), [(1, figures[1])])


def scope_of(
    trace: Trace,
    graph: Graph | None,
    runs: Selection,
    peaks: Sequence[float] | None,
    layers: Sequence[StrPath],
) -> Scope:
    """Select a trace's runs, and add what the user gave beside the profile."""
    trace = with_contents(trace, list(map(content_of, layers)))
    scope = Scope.of(trace, runs, graph)
    if modules := exported_modules(scope):
        trace = replace(trace, modules=modules)
    if peaks is not None:
        trace = replace(trace, peaks=_given_peaks(scope, peaks))
    return scope if trace is scope.trace else replace(scope, trace=trace)
