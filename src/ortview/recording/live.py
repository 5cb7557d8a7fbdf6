"""Take the profile of an InferenceSession that its owner made."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from ortview.core.errors import OrtviewError
from ortview.core.metadata import Metadata
from ortview.core.ort import providers
from ortview.core.trace import Notice, Trace
from ortview.reader.read import Progress, read
from ortview.recording.machine.availability import this_processor
from ortview.recording.standalone import runner

_taken: WeakKeyDictionary[Any, Trace] = WeakKeyDictionary()
_AGAIN = Notice(
    "already-ended",
    "This is the profile from before: profiling ended then, and later runs were not recorded. "
    "To record more, create a new session.",
)


def is_session(source: object) -> bool:
    return hasattr(source, "end_profiling") and hasattr(source, "get_providers")


def take_profile(session: Any, progress: Progress | None) -> Trace:
    import onnxruntime

    origin_unix_ns = runner.clock_origin(session)
    path = session.end_profiling()
    if not path and session in _taken:
        return _taken[session].with_warnings(_AGAIN)
    if not path and session.get_session_options().enable_profiling:
        raise OrtviewError(
            "This session's profiling has already ended. Load the path that end_profiling() "
            "returned the first time."
        )
    if not path:
        raise OrtviewError(
            "Profiling is not enabled in this session. Create it with these options:\n\n"
            "    options = onnxruntime.SessionOptions()\n"
            "    options.enable_profiling = True\n\n"
            "as in onnxruntime.InferenceSession(model, options), and run it again."
        )
    loaded: list[str] = session.get_providers()
    metadata = Metadata(
        ort_version=onnxruntime.__version__,
        origin_unix_ns=origin_unix_ns,
        loaded_providers=loaded,
        processor=this_processor(),
        # A session forgets the providers that it was asked for and did not get.
        requested_providers=loaded if any(map(providers.is_accelerator, loaded)) else [],
    )
    _taken[session] = replace(
        read([Path(path)], progress), metadata=metadata, origin_unix_ns=origin_unix_ns
    )
    return _taken[session]
