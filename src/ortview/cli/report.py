"""`ortview report`: one page that works offline."""

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import pair_of, scope_of
from ortview.core import units
from ortview.core.files import Target


@click.command(
    cls=Command,
    epilog="""
    ortview report profile.json -o report.html
    ortview report fp32.json int8.json -o comparison.html""",
)
@click.argument("a", type=PATH, metavar="PROFILE")
@click.argument("b", type=PATH, required=False, metavar="[PROFILE_B]")
@options.target("X.html", "The page to write, or - for standard output.")
@options.runs
@options.a_runs
@options.b_runs
@options.model
@options.force
def report(
    a: str,
    b: str | None,
    target: str,
    runs: str | None,
    a_runs: str | None,
    b_runs: str | None,
    model: str | None,
    force: bool,
) -> None:
    """Write one HTML page that works offline."""
    from ortview.report.page import REPORT, save
    from ortview.web.page import comparison_page, profile_page

    file = Target.checked(target, REPORT, [a, b, model], force)
    if b or a_runs or b_runs:
        pair = pair_of(a, b, a_runs or runs, b_runs or runs, model=model)
        output.say_warnings(*pair.scopes)
        save(comparison_page(pair), file)
    else:
        scope = scope_of([a], runs, model)
        output.say_warnings(scope)
        save(profile_page(scope), file)
    if not file.is_stdout:
        output.say(f"wrote {file.path} ({units.size(file.path.stat().st_size)})")
