"""`ortview export`: data for other tools."""

from typing import TYPE_CHECKING, Any

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import request_of, subject_of
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.files import STANDARD_STREAM, Target
from ortview.subjects.request import Pairing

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
    request = request_of(profiles, Pairing.NEVER, runs=runs, as_app=as_app, **given)
    file = Target.checked(target, kinds[form], [*profiles, *request.extras.files], force)
    subject = subject_of(request)
    file, recording = file.protecting(subject.files), subject.exported()
    output.say_warnings(subject)
    if form in ("netron", "explorer"):
        _write_overlay(subject.sides()[0].scope, file, form, metric)
        return
    writer = tabular.write_csv if form == "csv" else tabular.write_parquet
    with file.writing() as scratch:
        if form == "perfetto":
            perfetto.write_perfetto(recording, scratch)
        else:
            writer(subject.table(table or "calls"), scratch)
    if not file.is_stdout:
        covers = "" if table == "runs" else f": {subject.sections()[0].covers}"
        output.say(f"wrote {target}{covers}")


def _write_overlay(scope: "Scope", file: Target, form: str, metric: str) -> None:
    from ortview.analysis.inside import collapse_partitions
    from ortview.export import overlays

    found = overlays.overlay(collapse_partitions(scope))
    with file.writing() as scratch:
        if form == "netron":
            found = overlays.for_netron(found)
            overlays.write_netron(found, scratch)
            then = "Start Netron with no model; open the model, and then this file."
        else:
            overlays.write_explorer(found, scratch, metric)
            then = "Give it to model-explorer with --node_data_paths."
    placed = (
        f"{units.share(found.placed_share)} of node time was matched to nodes of {found.graph.name}"
    )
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
