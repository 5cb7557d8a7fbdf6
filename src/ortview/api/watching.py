"""`ortview.watch`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ortview.analysis.application.folder import open_folder
from ortview.api.application import Application
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.recording.program.kept_inputs import DEFAULT_MAX_INPUTS
from ortview.recording.program.options import RecordingOptions
from ortview.recording.program.recording import watching
from ortview.recording.scratch import Scratch


@contextmanager
def watch(
    output: StrPath | None = None,
    *,
    keep_inputs: bool = False,
    force: bool = False,
    max_events: int | None = None,
    max_inputs: int = DEFAULT_MAX_INPUTS,
) -> Iterator[Application]:
    """Profile every session that is created in a block, and the Python between their runs.

    The application is ready after the block, even if that raised. A session that was created
    earlier has its runs timed. It has nodes too, from ONNX Runtime 1.25 on.

    output       a folder to keep it in; without one, nothing is left on disk
    keep_inputs  also save a sample of each session's inputs there, at most `max_inputs` sets
    max_events   profile every run of a session up to about this many events, and sample after that

    >>> with ortview.watch() as app:
    ...     pipeline(image)
    >>> app.sessions()
    """
    if max_inputs < 1 or (max_events is not None and max_events < 1):
        raise OrtviewError("max_inputs and max_events must be at least 1.")
    application = Application()
    with Scratch() as temporary:
        folder = temporary.path / "watched" if output is None else user_path(output).absolute()
        options = RecordingOptions(folder, force, max_inputs if keep_inputs else 0, max_events)

        def load(written: Path) -> None:
            application._loaded = open_folder(written)
            if written != folder:
                message = f"{folder} was taken, so the recording is in {written}."
                warnings.warn(message, stacklevel=6)

        with watching(options, load):
            yield application
