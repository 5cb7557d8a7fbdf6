"""The commands that write a file."""

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import pair_of, scope_of
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.files import check_target, whole_file


@click.command(
    cls=Command,
    epilog="""
    ortview report profile.json -o report.html
    ortview report fp32.json int8.json -o comparison.html""",
)
@click.argument("a", type=PATH, metavar="PROFILE")
@click.argument("b", type=PATH, required=False, metavar="[PROFILE_B]")
@click.option(
    "-o",
    "--output",
    "target",
    required=True,
    type=PATH,
    metavar="X.html",
    help="The page to write.",
)
@options.runs
@options.a_runs
@options.b_runs
@options.model
def report(
    a: str,
    b: str | None,
    target: str,
    runs: str | None,
    a_runs: str | None,
    b_runs: str | None,
    model: str | None,
) -> None:
    """Write one HTML page that works offline."""
    check_target(target, filter(None, [a, b, model]))
    if b or a_runs or b_runs:
        pair = pair_of(a, b, a_runs or runs, b_runs or runs, model=model)
        from ortview.report.page import save_comparison

        output.say_warnings(*pair.scopes)
        path = save_comparison(pair, target)
    else:
        scope = scope_of([a], runs, model)
        from ortview.report.page import save_profile

        output.say_warnings(scope)
        path = save_profile(scope, target)
    output.say(f"wrote {path} ({units.size(path.stat().st_size)})")


@click.command(
    cls=Command,
    epilog="""
    ortview export profile.json -o calls.parquet
    ortview export profile.json -o nodes.csv --table nodes
    ortview export profile.json -o run7.perfetto.json --runs 7""",
)
@click.argument("profiles", nargs=-1, required=True, type=PATH, metavar="PROFILE...")
@click.option(
    "-o",
    "--output",
    "target",
    required=True,
    type=PATH,
    metavar="FILE",
    help="X.parquet, X.csv or X.perfetto.json.",
)
@click.option(
    "--table",
    type=click.Choice(["calls", "nodes", "ops", "runs"]),
    help="For Parquet and CSV. Default: calls.",
)
@options.runs
@options.model
def export(
    profiles: tuple[str, ...], target: str, table: str | None, runs: str | None, model: str | None
) -> None:
    """Write a table, or a repaired trace for Perfetto."""
    sources = [*profiles, *filter(None, [model])]
    kind = check_target(target, sources).suffix.lower()
    if kind not in (".parquet", ".csv", ".json"):
        raise OrtviewError(
            f"Cannot tell what to write to {target}. End it in .parquet, .csv or .perfetto.json."
        )
    if kind == ".json" and table:
        raise OrtviewError(
            "--table is for .parquet and .csv. A trace for Perfetto has all the calls."
        )
    from ortview.export import perfetto, tabular
    from ortview.views.header import selection

    scope = scope_of(profiles, runs, model)
    output.say_warnings(scope)
    with whole_file(target, sources) as scratch:
        if kind == ".json":
            perfetto.write_perfetto(scope, scratch)
        else:
            write = tabular.write_csv if kind == ".csv" else tabular.write_parquet
            write(tabular.table(scope, table or "calls"), scratch)
    output.say(f"wrote {target}" + ("" if table == "runs" else f": {selection(scope)}"))
