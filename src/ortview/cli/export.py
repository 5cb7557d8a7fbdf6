"""`ortview export` and `ortview report`: files for other tools, and one page that works offline."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.output import input_files, subject_of
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.files import STANDARD_STREAM, FileKind, Target
from ortview.reader.folder import PROFILE
from ortview.views.opening import open_one_or_two

if TYPE_CHECKING:
    from ortview.analysis.findings.gates import Gate
    from ortview.analysis.profile.scope import Scope
    from ortview.views.subject import Subject

_KINDS = {
    "netron": FileKind("an overlay for Netron", (".json",)),
    "explorer": FileKind("an overlay for Model Explorer", (".json",)),
    "parquet": FileKind("a Parquet export", (".parquet",), is_text=False),
    "csv": FileKind("a CSV export", (".csv",)),
    "perfetto": FileKind("an export for Perfetto", (".json",)),
}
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
    type=click.Choice(["calls", "nodes", "ops", "runs", "layers", "sources", "sessions", "host"]),
    metavar="TABLE",
    help="calls (the default), nodes, ops, runs, layers or sources. "
    "An application also has sessions and host.",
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
    from ortview.ui.export import perfetto, tabular

    form = form or _form_by_name(target)
    if form not in ("csv", "parquet") and table:
        raise OrtviewError("--table is for .parquet and .csv.")
    if form != "explorer":
        options.refuse_given(["metric"], "is for Model Explorer")
    kind = replace(_KINDS[form], never_replaces=PROFILE)
    file = Target.checked(target, kind, input_files(profiles, given), force)
    subject = subject_of(profiles, runs=runs, as_app=as_app, **given)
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
    from ortview.ui.export import overlays

    found = overlays.overlay(scope)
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


def report_target(path: str, inputs: Sequence[str | None], force: bool) -> Target:
    from ortview.ui.browser.report import REPORT

    return Target.checked(path, REPORT, inputs, force)


def write_report(subject: "Subject", file: Target, gates: Sequence["Gate"] = ()) -> None:
    from ortview.ui.browser.report import save

    save(subject, file.protecting(subject.files), gates)
    if not file.is_stdout:
        output.say(
            f"wrote {file.path} ({units.size(file.path.stat().st_size)}). Open it in a browser."
        )


@click.command(
    cls=Command,
    epilog="""
    ortview report profile.json -o report.html
    ortview report fp32.json int8.json -o comparison.html""",
)
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="PROFILE [PROFILE_B] | FOLDER")
@options.target("X.html", "The page to write, or - for standard output.")
@options.runs
@options.a_runs
@options.b_runs
@options.extras
@options.as_app
@options.force
def report(paths: tuple[str, ...], target: str, force: bool, **given: Any) -> None:
    """Write one HTML page that works offline."""
    file = report_target(target, input_files(paths, given), force)
    subject = subject_of(paths, open_one_or_two, **given)
    output.say_warnings(subject)
    write_report(subject, file)
