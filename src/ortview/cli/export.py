"""`ortview export`: data for other tools."""

from typing import Any

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import application_of, names_an_application, scope_of
from ortview.core.errors import OrtviewError
from ortview.core.extras import Extras
from ortview.core.files import STANDARD_STREAM, Target

_FORM_BY_ENDING = {".parquet": "parquet", ".csv": "csv", ".json": "perfetto"}


@click.command(
    cls=Command,
    epilog="""
    ortview export profile.json -o calls.parquet
    ortview export profile.json -o nodes.csv --table nodes
    ortview export profile.json -o run7.perfetto.json --runs 7""",
)
@click.argument("profiles", nargs=-1, required=True, type=PATH, metavar="PROFILE...")
@options.target("FILE", "X.parquet, X.csv or X.perfetto.json; or - for standard output.")
@click.option(
    "--to",
    "form",
    type=click.Choice(["parquet", "csv", "perfetto"]),
    help="What to write. Default: what the name ends in, and csv on standard output.",
)
@click.option(
    "--table",
    type=click.Choice(["calls", "nodes", "ops", "runs", "sessions", "host"]),
    help="For Parquet and CSV. Default: calls.",
)
@options.runs
@options.extras
@options.as_app
@options.force
def export(
    profiles: tuple[str, ...],
    target: str,
    form: str | None,
    table: str | None,
    runs: str | None,
    as_app: bool,
    force: bool,
    **given: Any,
) -> None:
    """Write a table, or a repaired trace for Perfetto."""
    from ortview.export import perfetto, tabular
    from ortview.views.header import selection

    form = form or _form_by_name(target)
    if form == "perfetto" and table:
        raise OrtviewError(
            "--table is for .parquet and .csv. A trace for Perfetto has all the calls."
        )
    kinds = {"parquet": tabular.PARQUET, "csv": tabular.CSV, "perfetto": perfetto.PERFETTO}
    file = Target.checked(target, kinds[form], [*profiles, *Extras(**given).files], force)
    writer = tabular.write_csv if form == "csv" else tabular.write_parquet
    if names_an_application(profiles, as_app):
        app = application_of(profiles)
        output.say_application_warnings(app)
        with file.writing() as scratch:
            if form == "perfetto":
                perfetto.write_perfetto(app, scratch)
            else:
                writer(tabular.application_table(app, table or "calls"), scratch)
        if not file.is_stdout:
            output.say(f"wrote {target}: every run")
        return
    scope = scope_of(profiles, runs, Extras(**given))
    output.say_warnings(scope)
    with file.writing() as scratch:
        if form == "perfetto":
            perfetto.write_perfetto(scope, scratch)
        else:
            writer(tabular.table(scope, table or "calls"), scratch)
    if not file.is_stdout:
        output.say(f"wrote {target}" if table == "runs" else f"wrote {target}: {selection(scope)}")


def _form_by_name(target: str) -> str:
    if target == STANDARD_STREAM:
        return "csv"
    for ending, form in _FORM_BY_ENDING.items():
        if target.lower().endswith(ending):
            return form
    raise OrtviewError(
        f"Cannot tell what to write to {target}. End it in .parquet, .csv or .perfetto.json."
    )
