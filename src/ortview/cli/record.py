"""`ortview record` and `ortview doctor`: profile a model, and check which providers work."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ortview.cli import model_options, options, output
from ortview.cli.options import PATH, Command
from ortview.core.files import STANDARD_STREAM
from ortview.core.processes import shell_command
from ortview.core.streams import progress_line


@click.command(
    cls=Command,
    epilog="""
    ortview record model.onnx -o profile.json
    ortview record model.onnx -o cuda.json --provider cuda --dim batch_size=8""",
)
@click.argument("model", type=PATH, metavar="MODEL.onnx | GENAI_FOLDER")
@options.target("X.json", "The profile to write, or - for standard output.")
@model_options.provider("In order of preference. Default: cpu.")
@click.option(
    "--repeat", type=click.IntRange(min=1), default=20, metavar="N", help="Timed runs. Default: 20."
)
@click.option(
    "--warmup",
    type=click.IntRange(min=0),
    default=3,
    metavar="N",
    help="Warm-up runs. Default: 3.",
)
@click.option(
    "--generate",
    type=click.IntRange(min=1),
    metavar="N",
    help="For a decoder: run a prompt, then generate N tokens.",
)
@click.option(
    "--prompt",
    "prompts",
    metavar="N,N...",
    callback=model_options.whole_numbers,
    help="The prompts' lengths. Default: 128.",
)
@model_options.prompt_text
@model_options.threads
@model_options.optimization
@model_options.shared
@options.output_format
@options.force
def record(model: str, target: str, form: str, **how: Any) -> None:
    """Profile a model, with the reason for each node on the CPU."""
    from ortview.api import running

    profile = running.record(model, output=target, **model_options.as_arguments(**how))
    if target == STANDARD_STREAM:
        output.say_warnings(profile._subject)
        return
    output.emit_subject(profile._subject, form)
    with_model = [] if Path(model).is_dir() else ["--model", model]
    output.say(f"wrote {target}. Open it with: {shell_command(['ortview', target, *with_model])}")


@click.command(
    cls=Command,
    epilog="""
    ortview doctor
    ortview doctor --provider cuda""",
)
@model_options.provider("Also say how to install this provider.")
@model_options.plugin
@options.output_format
def doctor(chosen: tuple[str, ...], plugins: tuple[str, ...], form: str) -> None:
    """Check which providers really load and run here."""
    from ortview.core.ort.settings import provider_table
    from ortview.recording.machine import doctor as machine
    from ortview.recording.machine.availability import library_paths
    from ortview.recording.machine.doctor import examine
    from ortview.views.profile.document import SCHEMA

    with progress_line() as line:
        health = examine(list(provider_table(chosen)), library_paths(plugins), line.say)
    output.emit(form, lambda: machine.health(health), lambda: {"schema": SCHEMA, **asdict(health)})
    output.suggest("to find the fastest provider for a model", "tune", "MODEL.onnx")
