"""`ortview summary`: one screen about one profile."""

from typing import Any

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import application_of, names_an_application, scope_of
from ortview.core.extras import Extras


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
def summary(
    profiles: tuple[str, ...],
    runs: str | None,
    top: int | None,
    form: str,
    as_app: bool,
    **given: Any,
) -> None:
    """Print latency, findings and the slowest ops.

    Several files become consecutive runs. - is standard input.
    """
    if names_an_application(profiles, as_app):
        output.emit_application(application_of(profiles), form, top)
    else:
        output.emit_summary(scope_of(profiles, runs, Extras(**given)), form, top)
    output.suggest("for the timeline", *profiles, *(["--app"] if as_app else []))
