"""`ortview export`: data for other tools."""

from typing import TYPE_CHECKING, Any

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import application_of, names_an_application, scope_of
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.extras import Extras
from ortview.core.files import STANDARD_STREAM, Target

if TYPE_CHECKING:
    from ortview.analysis.scope import Scope

_FORM_BY_ENDING = {
    ".parquet": "parquet",
    ".csv": "csv",
    ".netron.json": "netron",
    ".explorer.json": "explorer",
    ".json": "perfetto",
}


@click.command(
    cls=Command,
    epilog="""
    ortview export profile.json -o times.netron.json --model model.onnx
    ortview export profile.json -o nodes.csv --table nodes
    ortview export profile.json -o run7.perfetto.json --runs 7""",
)
@click.argument("profiles", nargs=-1, required=True, type=PATH, metavar="PROFILE...")
@options.target("FILE", "X.csv, .parquet, .perfetto.json, .netron.json or .explorer.json; or -.")
@click.option(
    "--to",
    "form",
    type=click.Choice(["parquet", "csv", "perfetto", "netron", "explorer"]),
    metavar="KIND",
    help="csv, parquet, perfetto, netron or explorer. Default: by the name; csv for -.",
)
@click.option(
    "--table",
    type=click.Choice(["calls", "nodes", "ops", "runs", "layers", "sessions", "host"]),
    metavar="TABLE",
    help="calls (the default), nodes, ops, runs or layers; sessions or host for an application.",
)
@click.option(
    "--metric",
    type=click.Choice(["time", "share", "provider"]),
    default="time",
    metavar="METRIC",
    help="For Model Explorer: time, share or provider.",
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
    metric: str,
    runs: str | None,
    as_app: bool,
    force: bool,
    **given: Any,
) -> None:
    """Write a table, or times for Perfetto, Netron or Model Explorer."""
    from ortview.export import overlays, perfetto, tabular
    from ortview.views.header import selection

    form = form or _form_by_name(target)
    if form not in ("csv", "parquet") and table:
        raise OrtviewError("--table is for .parquet and .csv.")
    if form != "explorer":
        options.refuse_given(["metric"], "is for Model Explorer")
    kinds = {
        "netron": overlays.NETRON,
        "explorer": overlays.EXPLORER,
        "parquet": tabular.PARQUET,
        "csv": tabular.CSV,
        "perfetto": perfetto.PERFETTO,
    }
    file = Target.checked(target, kinds[form], [*profiles, *Extras(**given).files], force)
    if form in ("netron", "explorer"):
        _write_overlay(scope_of(profiles, runs, Extras(**given)), file, form, metric)
        return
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


def _write_overlay(scope: "Scope", file: Target, form: str, metric: str) -> None:
    from ortview.export import overlays

    output.say_warnings(scope)
    found = overlays.overlay(scope)
    with file.writing() as scratch:
        if form == "netron":
            found = overlays.for_netron(found)
            overlays.write_netron(found, scratch)
            then = "Start Netron with no model; open the model, and then this file."
        else:
            overlays.write_explorer(found, scratch, metric)
            then = "Give it to model-explorer with --node_data_paths."
    placed = f"{units.share(found.placed_share)} of node time is placed on {found.graph.name}"
    output.say(placed if file.is_stdout else f"wrote {file.path}: {placed}. {then}")


def _form_by_name(target: str) -> str:
    if target == STANDARD_STREAM:
        return "csv"
    for ending, form in _FORM_BY_ENDING.items():
        if target.lower().endswith(ending):
            return form
    raise OrtviewError(
        f"Cannot tell what to write to {target}. End it in .parquet, .csv or .perfetto.json."
    )
