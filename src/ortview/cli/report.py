"""`ortview report`: one page that works offline."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import request_of, subject_of
from ortview.core import units
from ortview.core.files import StrPath, Target
from ortview.subjects.request import Pairing

if TYPE_CHECKING:
    from ortview.subjects.base import Subject
    from ortview.views.blocks import Block


def report_target(path: str, inputs: list[StrPath | None], force: bool) -> Target:
    from ortview.report.page import REPORT

    return Target.checked(path, REPORT, inputs, force)


def write_report(subject: "Subject", file: Target, above_header: Sequence["Block"] = ()) -> None:
    from ortview.report.page import save

    save(subject, file.protecting(subject.files), above_header)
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
@click.argument("a", type=PATH, metavar="PROFILE | FOLDER")
@click.argument("b", type=PATH, required=False, metavar="[PROFILE_B]")
@options.target("X.html", "The page to write, or - for standard output.")
@options.runs
@options.a_runs
@options.b_runs
@options.extras
@options.as_app
@options.force
def report(a: str, b: str | None, target: str, force: bool, **given: Any) -> None:
    """Write one HTML page that works offline."""
    request = request_of([a, b], Pairing.IF_TWO, **given)
    file = report_target(target, [a, b, *request.extras.files], force)
    subject = subject_of(request)
    output.say_warnings(subject)
    write_report(subject, file)
