"""`ortview.record` and `ortview.session`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ortview.analysis.scope import Scope
from ortview.api.profile import Profile
from ortview.capture import recording
from ortview.capture.child import require_onnxruntime
from ortview.capture.inputs import Given
from ortview.capture.settings import ProviderChoice, Settings, provider_table
from ortview.core.files import StrPath
from ortview.core.progress import progress_line

if TYPE_CHECKING:
    from ortview.capture.profiled_session import ProfiledSession


def record(
    model: StrPath | bytes,
    inputs: Given = None,
    providers: Sequence[ProviderChoice] | None = None,
    repeat: int = 20,
    *,
    warmup: int = 3,
    dims: Mapping[str, int] | None = None,
    threads: int | None = None,
    optimization: str = "all",
    config: Mapping[str, str] | None = None,
    output: StrPath | None = None,
) -> Profile:
    """Run a model in a child process and profile it, with the reason for each node on the CPU.

    inputs        arrays by name, or an .npz; any that are missing are made from the signature
    providers     such as ["cuda"] or [("openvino", {"device_type": "GPU"})]; the CPU if None
    repeat        timed runs, after `warmup` runs
    dims          symbolic sizes, such as {"batch_size": 8}; any that are assumed are reported
    threads       intra-op threads; None lets ONNX Runtime choose
    optimization  "none", "basic", "extended" or "all"
    config        session config entries
    output        where to keep the profile; without it, nothing is left on disk

    >>> p = ortview.record("model.onnx", providers=["cuda"], dims={"batch_size": 8})
    """
    require_onnxruntime()
    from ortview.model.load import load_graph

    source = model if isinstance(model, bytes) else Path(model).expanduser()
    chosen = provider_table(providers or ["cpu"])
    entries = {key: str(value) for key, value in (config or {}).items()}
    settings, graph = (
        Settings(source, chosen, threads or 0, optimization, entries),
        load_graph(source),
    )
    with progress_line() as line:
        trace = recording.record(
            settings,
            graph,
            inputs,
            dims,
            warmup=warmup,
            repeat=repeat,
            output=output,
            progress=line.say,
        )
    return Profile(Scope.of(trace, None, graph))


def session(
    model: StrPath | bytes,
    sess_options: Any = None,
    providers: Sequence[ProviderChoice] | None = None,
    provider_options: Sequence[dict[str, Any]] | None = None,
    *,
    output: StrPath | None = None,
    **kwargs: Any,
) -> "ProfiledSession[Profile]":
    """An onnxruntime.InferenceSession that profiles itself, with the same arguments.

    Its `.profile` is ready after the block, even if the block raised. `output` is where to keep
    the profile; without it, nothing is left on disk.

    >>> with ortview.session("model.onnx", providers=["cuda"]) as s:
    ...     for feeds in batches:
    ...         s.run(None, feeds)
    >>> s.profile
    """
    require_onnxruntime()
    from ortview.capture.profiled_session import ProfiledSession

    return ProfiledSession(
        model,
        sess_options,
        providers,
        provider_options,
        output,
        lambda trace, graph: Profile(Scope.of(trace, None, graph)),
        **kwargs,
    )
