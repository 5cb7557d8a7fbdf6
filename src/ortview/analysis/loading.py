"""From what a user names to a Scope."""

from collections.abc import Sequence
from dataclasses import replace

from ortview.analysis.join import exported_modules
from ortview.analysis.scope import Scope
from ortview.analysis.selection import Selection
from ortview.core.files import StrPath
from ortview.core.trace import Trace
from ortview.model.graph import Graph
from ortview.reader.read import Progress, read
from ortview.reader.source import Source


def open_graph(model: StrPath | bytes | None) -> Graph | None:
    if model is None:
        return None
    from ortview.model.load import load_graph  # onnx takes a second to import

    return load_graph(model)


def open_scope(
    sources: Sequence[Source],
    runs: Selection = None,
    model: StrPath | bytes | None = None,
    progress: Progress | None = None,
) -> Scope:
    graph = open_graph(model)
    return scope_with_model(read(sources, progress), runs, graph)


def scope_with_model(trace: Trace, runs: Selection, graph: Graph | None) -> Scope:
    scope = Scope.of(trace, runs, graph)
    if modules := exported_modules(scope):
        return replace(scope, trace=replace(trace, modules=modules))
    return scope
