"""`ortview run`: profile a whole program."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.core.files import user_path
from ortview.core.streams import write_error

if TYPE_CHECKING:
    from ortview.capture.programs.collecting import Collected

_NO_SESSION = (
    "no ONNX Runtime session was seen, so nothing was written. The program may not have got that "
    "far; or it is not Python, or runs with -I, -E or -S, or clears PYTHONPATH. For another "
    "language, turn on ORT's own profiling and use `ortview --app FILES`."
)
_MOST_COMMANDS = 5


def _tune_commands(collected: "Collected", folder: Path) -> list[str]:
    commands = []
    by_time = sorted(collected.manifest.sessions, key=lambda one: -sum(run[1] for run in one.runs))
    for session in (one for one in by_time if one.kept):
        inputs, *saved_model = (str(folder / name) for name in session.kept)
        model = collected.models.get(session.name) or next(iter(saved_model), "MODEL.onnx")
        words = ["ortview", "tune", model, "--inputs", inputs, "--try", "all"]
        if threads := collected.threads[session.name]:
            words += ["--threads", str(threads)]
        commands.append(shlex.join(words))
    return commands[:_MOST_COMMANDS]


def _show(collected: "Collected", folder: Path) -> None:
    """On standard error, since standard output is the program's."""
    from ortview.cli.sources import application_of
    from ortview.render import console
    from ortview.views import application

    write_error(
        f"\n{console.for_stream(application.summary(application_of([str(folder)])), sys.stderr)}\n"
    )
    for command in _tune_commands(collected, folder):
        output.say(f"to try changes on a real input: {command}")
    output.say(f"wrote {folder}. Open it with: {shlex.join(['ortview', str(folder)])}")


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
@click.option("--keep-inputs", is_flag=True, help="Save a real input of each session, for tune.")
@options.force
@click.argument("command", nargs=-1, required=True, type=PATH, metavar="-- PROGRAM [ARGUMENTS]...")
def run(
    target: str, duration: float | None, keep_inputs: bool, force: bool, command: tuple[str, ...]
) -> int:
    """Profile a whole Python program, unchanged.

    It exits with the program's own status.
    """
    from ortview.capture.programs import application_folder, launching
    from ortview.capture.programs.watch_logs import read_logs

    folder = user_path(target)
    with application_folder.scratch_beside(folder, force) as scratch:
        duration_s = None if duration is None else duration / 1e6
        ended = launching.launch(command, scratch, keep_inputs, duration_s)
        status = 0 if ended.was_stopped else ended.status
        logs = read_logs(scratch)
        if not logs.sessions:
            output.say(_NO_SESSION)
            return status
        from ortview.api.watching import write_application
        from ortview.capture.programs.collecting import ProgramSpan

        # The program is over before ONNX Runtime begins to write its files.
        end_ns = max(logs.ends_ns.values()) if ended.pid in logs.ends_ns else ended.end_ns
        ending = ProgramSpan(launching.program_name(command), ended.start_ns, end_ns, status)
        collected = write_application(logs, ending, scratch, folder, force)
    _show(collected, folder)
    return status
