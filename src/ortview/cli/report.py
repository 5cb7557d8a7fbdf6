"""`ortview report`: one page that works offline."""

from typing import TYPE_CHECKING, Any

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import application_of, names_an_application, pair_of, scope_of
from ortview.core import units
from ortview.core.extras import Extras
from ortview.core.files import StrPath, Target

if TYPE_CHECKING:
    from ortview.analysis.scope import Scope
    from ortview.comparison.pair import Pair
    from ortview.web.page import Page


def report_target(path: str, inputs: list[StrPath | None], force: bool) -> Target:
    from ortview.report.page import REPORT

    return Target.checked(path, REPORT, inputs, force)


def _write(page: "Page", file: Target) -> None:
    from ortview.report.page import save

    save(page, file)
    if not file.is_stdout:
        output.say(
            f"wrote {file.path} ({units.size(file.path.stat().st_size)}). Open it in a browser."
        )


def write_report(shown: "Scope | Pair", file: Target) -> None:
    from ortview.web.page import page_of

    _write(page_of(shown), file)


@click.command(
    cls=Command,
    epilog="""
    ortview report profile.json -o report.html
    ortview report fp32.json int8.json -o comparison.html""",
)
@click.argument("a", type=PATH, metavar="PROFILE | FOLDER")
@click.argument("b", type=PATH, required=False, metavar="[PROFILE_B]")
@options.target("X.html", "The page to write, or - for standard output.")
@options.runs
@options.a_runs
@options.b_runs
@options.extras
@options.as_app
@options.force
def report(
    a: str,
    b: str | None,
    target: str,
    runs: str | None,
    a_runs: str | None,
    b_runs: str | None,
    as_app: bool,
    force: bool,
    **given: Any,
) -> None:
    """Write one HTML page that works offline."""
    file = report_target(target, [a, b, *Extras(**given).files], force)
    named = [a, b] if b else [a]
    if names_an_application(named, as_app):
        from ortview.web.application_page import application_page

        app = application_of(named)
        output.say_application_warnings(app)
        _write(application_page(app), file)
    elif b or a_runs or b_runs:
        pair = pair_of(a, b, a_runs or runs, b_runs or runs, extras=Extras(**given))
        output.say_warnings(*pair.scopes)
        write_report(pair, file)
    else:
        scope = scope_of([a], runs, Extras(**given))
        output.say_warnings(scope)
        write_report(scope, file)
