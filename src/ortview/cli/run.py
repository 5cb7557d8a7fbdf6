"""`ortview run`: profile a whole program."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import request_of, subject_of
from ortview.core.files import user_path
from ortview.core.processes import shell_command
from ortview.core.streams import write_error
from ortview.subjects.request import Pairing

if TYPE_CHECKING:
    from ortview.capture.programs.watch_logs import Logs


def _why_no_session(logs: "Logs") -> str:
    if logs.has_unseen_sessions:
        return (
            "ONNX Runtime was loaded, but its sessions were created in native code and could not "
            "be seen, so nothing was written."
        )
    if logs.has_python_ort:
        return (
            "no ONNX Runtime session was seen, so nothing was written. The program imported "
            "onnxruntime, but it created no InferenceSession through that module."
        )
    return (
        "no ONNX Runtime session was seen, so nothing was written. The program may have ended "
        "early, or may run Python with -I, -E or -S, or clear PYTHONPATH."
    )


def _show(folder: Path) -> None:
    """On standard error, since standard output is the program's."""
    from ortview.render import console

    summary = subject_of(request_of([str(folder)], Pairing.NEVER)).summary(None)
    write_error(f"\n{console.for_stream(summary, sys.stderr)}\n")
    output.say(f"wrote {folder}. Open it with: {shell_command(['ortview', str(folder)])}")


@click.command(
    cls=Command,
    context_settings={"allow_interspersed_args": False},
    epilog="""
    ortview run -o profiles -- python app.py photo.jpg
    ortview run -o profiles --duration 30s -- python -m server
    ortview run -o profiles --keep-inputs -- pytest""",
)
@options.target("FOLDER", "Where to write a profile for each session.")
@click.option(
    "--duration", metavar="TIME", callback=options.duration, help="Stop the program after this."
)
@click.option("--keep-inputs", is_flag=True, help="Keep a sample of each session's inputs.")
@click.option(
    "--max-inputs",
    type=click.IntRange(1),
    metavar="N",
    help="Keep at most this many input sets per session. Default: 32.",
)
@click.option(
    "--max-events",
    type=click.IntRange(1),
    metavar="N",
    help="Stop recording a session's nodes after about N events. Default: at 240 MB.",
)
@options.force
@click.argument("command", nargs=-1, required=True, type=PATH, metavar="-- PROGRAM [ARGUMENTS]...")
def run(
    target: str,
    duration: float | None,
    keep_inputs: bool,
    max_inputs: int | None,
    max_events: int | None,
    force: bool,
    command: tuple[str, ...],
) -> int:
    """Profile a whole program, unchanged.

    It exits with the program's own status.
    """
    from ortview.capture.programs.kept_inputs import DEFAULT_MAX_INPUTS
    from ortview.capture.programs.recording import RecordingOptions, record_program

    if not keep_inputs:
        options.refuse_given(["max_inputs"], "needs --keep-inputs")
    folder, kept = user_path(target), (max_inputs or DEFAULT_MAX_INPUTS) if keep_inputs else 0
    duration_s = None if duration is None else duration / 1e6
    recorded = record_program(
        command, RecordingOptions(folder, force, kept, max_events, duration_s), {}
    )
    if recorded.folder is None:
        output.say(_why_no_session(recorded.logs))
        return recorded.status
    _show(recorded.folder)
    if recorded.folder != folder:
        output.say(f"{folder} holds other files by now, which were left as they are.")
    return recorded.status
