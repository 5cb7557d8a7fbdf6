"""`ortview doctor`: which providers work here."""

from dataclasses import asdict

import click

from ortview.cli import model_options, options, output
from ortview.cli.options import Command
from ortview.core.progress import progress_line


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
    from ortview.capture.machine.availability import library_paths
    from ortview.capture.machine.doctor import examine
    from ortview.ort.settings import provider_table
    from ortview.render.documents import SCHEMA
    from ortview.views import doctor as doctor_view

    with progress_line() as line:
        health = examine(list(provider_table(chosen)), library_paths(plugins), line.say)
    output.emit(
        form, lambda: doctor_view.health(health), lambda: {"schema": SCHEMA, **asdict(health)}
    )
    output.suggest("to find the fastest provider for a model", "tune", "MODEL.onnx")
