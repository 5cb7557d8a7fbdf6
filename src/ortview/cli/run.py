"""`ortview run`: profile a whole program."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.output import subject_of
from ortview.core.files import user_path
from ortview.core.processes import shell_command
from ortview.core.streams import write_error

if TYPE_CHECKING:
    from ortview.recording.program.recording import Recorded


_DEFAULT_FOLDER = "ortview-profiles"
_NOTHING_APPLIED = (
    "warning: nothing was applied, because no session matched the tuned folder. Only Python's "
    "onnxruntime module can be tuned, and not if Python runs with -I, -E or -S."
)


def _why_no_session(recorded: "Recorded", command: tuple[str, ...]) -> str:
    from ortview.recording.native.library import instructions

    lead, logs = "no ONNX Runtime session was seen, so nothing was written.", recorded.logs
    if logs.builds and not logs.has_unseen_sessions:
        return f"{lead} The program imported onnxruntime, but created no InferenceSession with it."
    if logs.cpu_ns and not logs.has_unseen_sessions:
        return f"{lead} The program may have ended before it loaded a model."
    cause = (
        "The program may have ended early, may have ONNX Runtime linked statically, or may run "
        "Python with -I, -E or -S."
    )
    if recorded.why_not_native:
        cause = f"ortview could not watch native code, because {recorded.why_not_native}."
    return f"{lead} {cause}\n{instructions(command)}"


def _show(folder: Path, command: tuple[str, ...]) -> None:
    """Print a recording's summary on standard error, since standard output is the program's."""
    from ortview.analysis.findings.finding import YOUR_COMMAND
    from ortview.render import console
    from ortview.render.blocks import Code

    summary = subject_of([str(folder)]).summary(None)
    for number, block in enumerate(summary):
        if isinstance(block, Code):
            lines = [line.replace(YOUR_COMMAND, shell_command(command)) for line in block.lines]
            summary[number] = Code(lines, block.indent)
    write_error(f"\n{console.for_stream(summary, sys.stderr)}\n")
    output.say(f"wrote {folder}. Open it with: {shell_command(['ortview', str(folder)])}")


@click.command(
    cls=Command,
    context_settings={"allow_interspersed_args": False},
    epilog="""
    ortview run -- python app.py photo.jpg
    ortview run --apply tuned -- python app.py photo.jpg
    ortview run -o profiles -- uvicorn app:app
    ortview run -o profiles --keep-inputs -- pytest""",
)
@click.option(
    "-o", "--output", "target", type=PATH, metavar="FOLDER", help=f"Default: {_DEFAULT_FOLDER}."
)
@click.option(
    "--apply",
    "tuned",
    type=PATH,
    metavar="FOLDER",
    help="Use what `tune --save` wrote. Without -o, nothing is profiled.",
)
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
    help="Profile every run of a session up to about N events, and sample after that.",
)
@click.option(
    "--max-size",
    type=click.IntRange(1),
    metavar="MB",
    help="Thin old detail to keep the folder under this size. Default: 500.",
)
@options.force
@click.argument("command", nargs=-1, required=True, type=PATH, metavar="-- PROGRAM [ARGUMENTS]...")
def run(
    target: str | None,
    tuned: str | None,
    duration: float | None,
    keep_inputs: bool,
    max_inputs: int | None,
    max_events: int | None,
    max_size: int | None,
    force: bool,
    command: tuple[str, ...],
) -> int:
    """Profile a whole program, unchanged.

    While it runs, `ortview FOLDER` shows it live. It exits with the program's own status.
    """
    from ortview.recording.program import tuned_folder
    from ortview.recording.program.kept_inputs import DEFAULT_MAX_INPUTS
    from ortview.recording.program.options import DEFAULT_MAX_BYTES, RecordingOptions
    from ortview.recording.program.recording import record_program, run_unprofiled

    if not keep_inputs:
        options.refuse_given(["max_inputs"], "needs --keep-inputs")
    variables = {}
    if tuned and tuned_folder.checked(user_path(tuned)).sessions:
        variables = tuned_folder.applying_variables(user_path(tuned))
    elif tuned:
        output.say(f"{tuned} holds no changes, so the program runs as it is.")
    duration_s = None if duration is None else duration / 1e6
    if tuned and not target:
        options.refuse_given(["keep_inputs", "max_events", "max_size"], "needs -o")
        recorded = run_unprofiled(command, variables, duration_s)
        if variables and not recorded.was_tuned:
            output.say(_NOTHING_APPLIED)
        return recorded.status
    folder = user_path(target or _DEFAULT_FOLDER)
    kept = (max_inputs or DEFAULT_MAX_INPUTS) if keep_inputs else 0
    max_bytes = max_size * 10**6 if max_size else DEFAULT_MAX_BYTES
    recording = RecordingOptions(folder, force, kept, max_events, duration_s, max_bytes, True)
    recorded = record_program(command, recording, variables)
    if variables and not recorded.was_tuned:
        output.say(_NOTHING_APPLIED)
    if recorded.has_given_up:
        return recorded.status
    if recorded.folder is None:
        write_error(f"ortview: {_why_no_session(recorded, command)}\n")
        return recorded.status
    _show(recorded.folder, command)
    if recorded.folder != folder:
        output.say(f"{folder} holds other files by now, which were left as they are.")
    return recorded.status
