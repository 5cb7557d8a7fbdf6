"""`ortview summary`: one screen about one profile."""

from typing import Any

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import scope_of
from ortview.core.extras import Extras


@click.command(
    cls=Command,
    epilog="""
    ortview summary profile.json
    ortview summary profile.json --runs all --format json""",
)
@click.argument("profiles", nargs=-1, required=True, type=PATH, metavar="PROFILE...")
@options.runs
@options.top
@options.extras
@options.output_format
def summary(
    profiles: tuple[str, ...], runs: str | None, top: int | None, form: str, **given: Any
) -> None:
    """Print latency, findings and the slowest ops.

    Several files become consecutive runs. - is standard input.
    """
    output.emit_summary(scope_of(profiles, runs, Extras(**given)), form, top)
