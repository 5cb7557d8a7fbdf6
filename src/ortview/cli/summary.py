"""`ortview summary`: one screen about one profile."""

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import scope_of


@click.command(
    cls=Command,
    epilog="""
    ortview summary profile.json
    ortview summary profile.json --runs all --format json""",
)
@click.argument("profiles", nargs=-1, required=True, type=PATH, metavar="PROFILE...")
@options.runs
@options.top
@options.model
@options.output_format
def summary(
    profiles: tuple[str, ...], runs: str | None, top: int | None, model: str | None, form: str
) -> None:
    """Print latency, findings and the slowest ops.

    Several files become consecutive runs. - is standard input.
    """
    output.emit_summary(scope_of(profiles, runs, model), form, top)
