"""From what a user names to a Scope."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ortview.analysis import hotspots
from ortview.analysis.join import exported_modules
from ortview.analysis.scope import Scope
from ortview.analysis.selection import Selection
from ortview.core.errors import OrtviewError
from ortview.core.extras import NO_EXTRAS, Extras
from ortview.core.facts import Ceilings
from ortview.core.files import StrPath
from ortview.core.trace import Trace
from ortview.model.graph import Graph
from ortview.reader.layer_sources import content_of, with_contents
from ortview.reader.opening import read_cached
from ortview.reader.read import Progress, read
from ortview.reader.source import Source


def open_graph(model: StrPath | bytes | None) -> Graph | None:
    if model is None:
        return None
    from ortview.model.load import load_graph  # onnx takes a second to import

    return load_graph(model)


def model_files(model: StrPath | bytes) -> list[StrPath]:
    """A model's file and its external weights. ORT also runs .ort files, which onnx cannot read."""
    with suppress(OrtviewError):
        return list(graph.files) if (graph := open_graph(model)) else []
    return [] if isinstance(model, bytes) else [model]


def open_scope(
    sources: Sequence[Source],
    runs: Selection = None,
    extras: Extras = NO_EXTRAS,
    progress: Progress | None = None,
) -> Scope:
    graph = open_graph(extras.model)
    trace = read_cached(sources, progress)
    if trace.is_layer_file and extras.layers:  # they only make sense together
        trace, extras = read([*trace.paths[-1:], *extras.layers]), extras._replace(layers=())
    return with_extras(trace, runs, extras, graph)


def _given_ceilings(scope: Scope, figures: Sequence[float]) -> Ceilings | None:
    """They are taken to be those of the provider with the most time, in floats."""
    if len(figures) != 2 or not all(0 < figure < 1e9 for figure in figures):
        raise OrtviewError(
            "Give the peak compute in GFLOP/s and the peak bandwidth in GB/s, such as 400,25."
        )
    by_time = hotspots.by_provider(scope)["provider"]
    if by_time.is_empty():
        return None
    return Ceilings(by_time[0], dict.fromkeys(("float", "float16"), figures[0]), [(1, figures[1])])


def with_extras(trace: Trace, runs: Selection, extras: Extras, graph: Graph | None) -> Scope:
    trace = with_contents(trace, list(map(content_of, extras.layers)))
    scope = Scope.of(trace, runs, graph)
    if modules := exported_modules(scope):
        trace = replace(trace, modules=modules)
    if extras.ceilings is not None:
        trace = replace(trace, ceilings=_given_ceilings(scope, extras.ceilings))
    return scope if trace is scope.trace else replace(scope, trace=trace)
