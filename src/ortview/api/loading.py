"""`ortview.load`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

from ortview.analysis.profile.loading import open_graph, scope_of
from ortview.analysis.profile.scope import Scope, Selection
from ortview.api.profile import Profile
from ortview.core.files import StrPath
from ortview.core.streams import progress_line
from ortview.reader.source import Source
from ortview.recording import live
from ortview.views.opening import is_folder, open_one

if TYPE_CHECKING:
    from ortview.api.application import Application


@overload
def load(source: StrPath) -> "Profile | Application": ...
@overload
def load(
    source: Any,
    model: StrPath | bytes | None = None,
    *,
    runs: Selection = None,
    ceilings: tuple[float, float] | None = None,
    layers: StrPath | Sequence[StrPath] = (),
) -> Profile: ...
def load(
    source: Source | Sequence[Source] | Any,
    model: StrPath | bytes | None = None,
    *,
    runs: Selection = None,
    ceilings: tuple[float, float] | None = None,
    layers: StrPath | Sequence[StrPath] = (),
) -> "Profile | Application":
    """Read an ONNX Runtime profile.

    source  a path, bytes or an open file, plain or compressed; a list of those, which become
            consecutive runs; an InferenceSession, whose profiling this ends; or a folder, which
            gives an Application
    model   the .onnx file, to add opsets, weights, neighbours and FLOPs
    runs    the runs that statistics cover, as in `Profile.select`
    ceilings  the GFLOP/s and GB/s of the machine that made the profile, if it was not recorded
    layers  trtexec's, QNN's or TensorRT-RTX's files about the inside of its partitions

    Raises OrtviewError if the source is no profile. Damage that could be repaired is listed in
    the result's `warnings`.

    >>> p = ortview.load("onnxruntime_profile.json")
    >>> p.ops().head(5)
    """
    layers = [layers] if isinstance(layers, str | os.PathLike) else layers
    recorded = getattr(source, "profile", None)
    if isinstance(recorded, Profile):  # from ortview.session
        scope = recorded._scope
        graph = open_graph(model) or scope.graph
        return Profile(scope_of(scope.trace, graph, runs, ceilings, layers))
    if live.is_session(source):
        with progress_line() as progress:
            trace = live.take_profile(source, progress.reading)
        return Profile(scope_of(trace, open_graph(model), runs, ceilings, layers))
    sources = source if isinstance(source, list | tuple) else [source]
    options: dict[str, Any] = {"runs": runs, "model": model, "ceilings": ceilings, "layers": layers}
    with progress_line() as progress:
        opened = open_one(sources, progress.reading, is_folder(source), **options).exported()
    if isinstance(opened, Scope):
        return Profile(opened)

    from ortview.api.application import Application

    return Application(opened)
