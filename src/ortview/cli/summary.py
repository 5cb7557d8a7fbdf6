"""`ortview summary`: one screen about one profile."""

from typing import Any

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import request_of, subject_of
from ortview.subjects.request import Pairing


@click.command(
    cls=Command,
    epilog="""
    ortview summary profile.json
    ortview summary profile.json --runs all --format json""",
)
@click.argument("profiles", nargs=-1, required=True, type=PATH, metavar="PROFILE... | FOLDER")
@options.runs
@options.top
@options.extras
@options.as_app
@options.output_format
def summary(profiles: tuple[str, ...], top: int | None, form: str, **given: Any) -> None:
    """Print latency, findings and the slowest ops.

    Several files become consecutive runs. Use - for standard input.
    """
    output.emit_subject(subject_of(request_of(profiles, Pairing.NEVER, **given)), form, top)
    # The viewer would compare two files, and cannot read standard input a second time.
    if "-" not in profiles and (len(profiles) != 2 or given["as_app"]):
        output.suggest("to see the timeline", *profiles, *(["--app"] if given["as_app"] else []))
