"""`ortview.load`."""

import os
from collections.abc import Sequence
from typing import Any

from ortview.analysis.loading import open_graph, open_scope, with_extras
from ortview.analysis.selection import Selection
from ortview.api.profile import Profile
from ortview.capture import live
from ortview.core.extras import Extras
from ortview.core.files import StrPath, user_path
from ortview.core.progress import progress_line
from ortview.reader.source import Source


def load(
    source: Source | Sequence[Source] | Any,
    model: StrPath | bytes | None = None,
    *,
    runs: Selection = None,
    ceilings: tuple[float, float] | None = None,
    layers: StrPath | Sequence[StrPath] = (),
) -> Any:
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
    with progress_line() as progress:
        if isinstance(source, str | os.PathLike) and os.path.isdir(user_path(source)):  # noqa: PTH112
            from ortview.api.application import Application
            from ortview.applications.loading import open_application

            return Application(open_application([source], progress.reading))
        recorded = getattr(source, "profile", None)
        if isinstance(recorded, Profile):  # from ortview.session
            own = recorded._scope
            return Profile(with_extras(own.trace, runs, extras, open_graph(model) or own.graph))
        if live.is_session(source):
            trace = live.take_profile(source, progress.reading)
            return Profile(with_extras(trace, runs, extras, open_graph(model)))
        sources: Any = source if isinstance(source, list | tuple) else [source]
        return Profile(open_scope(sources, runs, extras, progress.reading))
