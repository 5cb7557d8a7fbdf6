"""`ortview.watch`."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ortview.api.application import Application
from ortview.applications.loading import open_folder
from ortview.capture.programs import application_folder
from ortview.capture.programs.collecting import Collected, ProgramSpan, collect
from ortview.capture.programs.watch_logs import Logs, read_logs
from ortview.capture.programs.watching import watching
from ortview.core.files import StrPath, user_path
from ortview.core.progress import progress_line


def write_application(
    logs: Logs, ending: ProgramSpan, scratch: Path, folder: Path, force: bool
) -> Collected:
    made = Path(tempfile.mkdtemp(dir=scratch))
    with progress_line() as line:
        collected = collect(logs, ending, made, line.say)
    application_folder.publish(made, folder, force)
    return collected


@contextmanager
def watch(
    output: StrPath | None = None, *, keep_inputs: bool = False, force: bool = False
) -> Iterator[Application]:
    """Profile every session that is made in a block, and the Python between their runs.

    The application is ready after the block, even if that raised. A session that was made earlier
    has its runs timed, but no nodes.

    output       a folder to keep it in; without one, nothing is left on disk
    keep_inputs  also save one real input of each session there

    >>> with ortview.watch() as app:
    ...     pipeline(image)
    >>> app.sessions()
    """
    application = Application()
    with tempfile.TemporaryDirectory(prefix="ortview-") as temporary:
        folder = Path(temporary, "watched") if output is None else user_path(output).absolute()
        with application_folder.scratch_beside(folder, force) as scratch:
            times_ns: list[int] = []
            try:
                with watching(scratch, keep_inputs) as times_ns:
                    yield application
            finally:
                if times_ns:
                    ending = ProgramSpan("watched block", times_ns[0], times_ns[1], None)
                    write_application(read_logs(scratch), ending, scratch, folder, force)
                    application._loaded = open_folder(folder)
