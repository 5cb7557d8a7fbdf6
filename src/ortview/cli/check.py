"""`ortview check`: gates for CI."""

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import request_of, subject_of
from ortview.subjects.request import Pairing


@click.command(
    cls=Command,
    epilog="""
    ortview check profile.json --provider cuda --max-latency 5ms
    ortview check profile.json --fail-on cpu-fallback --fail-on noisy""",
)
@click.argument("profile", type=PATH)
@click.option(
    "--provider",
    "allowed",
    multiple=True,
    metavar="NAME",
    help="Fail if a node ran on another provider. Repeatable.",
)
@click.option(
    "--max-latency",
    metavar="TIME",
    callback=options.duration,
    help="Fail if the median run takes longer.",
)
@click.option(
    "--max-p95",
    metavar="TIME",
    callback=options.duration,
    help="Fail if p95 is longer. Needs 20 runs.",
)
@click.option(
    "--max-p99",
    metavar="TIME",
    callback=options.duration,
    help="Fail if p99 is longer. Needs 100 runs.",
)
@click.option(
    "--fail-on", multiple=True, metavar="FINDING_ID", help="Fail on this finding. Repeatable."
)
@options.runs
@options.as_app
@options.output_format
def check(
    profile: str,
    allowed: tuple[str, ...],
    max_latency: float | None,
    max_p95: float | None,
    max_p99: float | None,
    fail_on: tuple[str, ...],
    runs: str | None,
    as_app: bool,
    form: str,
) -> int:
    """Check a profile against limits, and exit with 1 if it fails.

    --provider allows shape arithmetic on the CPU. A profile with no runs never passes. In an
    application's folder, every session must pass.
    """
    from ortview.findings.gates import Limits
    from ortview.render import documents
    from ortview.views import gates

    subject = subject_of(request_of([profile], Pairing.NEVER, runs=runs, as_app=as_app))
    output.say_warnings(subject)
    results = subject.gates(
        Limits(allowed, max_latency, fail_on, max_p95_us=max_p95, max_p99_us=max_p99)
    )
    headline = subject.header()[0]
    output.emit(form, lambda: gates.view(headline, results), lambda: documents.gates(results))
    if all(gate.passed for gate in results):
        return 0
    output.suggest("to see the evidence and the remedies", "summary", profile)
    return 1
