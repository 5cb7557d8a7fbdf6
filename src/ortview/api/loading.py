"""`ortview.load`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast, overload

from ortview.analysis.loading import open_graph, open_scope, with_extras
from ortview.analysis.selection import Selection
from ortview.api.profile import Profile
from ortview.capture import live
from ortview.core.extras import Extras
from ortview.core.files import StrPath
from ortview.core.progress import progress_line
from ortview.reader.source import Source
from ortview.subjects.open import folder_of, open_subject
from ortview.subjects.request import Request

if TYPE_CHECKING:
    from ortview.api.application import Application
    from ortview.applications.application import App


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
    extras = Extras(model, ceilings, [layers] if isinstance(layers, str | os.PathLike) else layers)
    recorded = getattr(source, "profile", None)
    if isinstance(recorded, Profile):  # from ortview.session
        scope = recorded._scope
        return Profile(with_extras(scope.trace, runs, extras, open_graph(model) or scope.graph))
    if live.is_session(source):
        with progress_line() as progress:
            trace = live.take_profile(source, progress.reading)
        return Profile(with_extras(trace, runs, extras, open_graph(model)))
    if folder_of(source):
        from ortview.api.application import Application

        return Application(cast("App", open_subject(Request([source], as_app=True)).exported()))
    sources: Any = source if isinstance(source, list | tuple) else [source]
    with progress_line() as progress:
        return Profile(open_scope(sources, runs, extras, progress.reading))
