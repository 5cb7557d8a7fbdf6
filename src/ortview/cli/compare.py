"""`ortview compare`: what changed from A to B."""

from typing import Any

import click

from ortview.cli import model_options, options, output
from ortview.cli.options import PATH, Command
from ortview.cli.report import report_target, write_report
from ortview.cli.sources import request_of, subject_of
from ortview.subjects.request import Pairing


@click.command(
    cls=Command,
    as_in_record=("chosen", "threads", "optimization", *model_options.SHARED_NAMES),
    epilog="""
    ortview compare main.onnx branch.onnx --fail-above 5% --max-error 1%
    ortview compare model.onnx --b-provider cuda
    ortview compare fp32.json int8.json --by op""",
)
@click.argument("a", type=PATH)
@click.argument("b", type=PATH, required=False)
@options.a_runs
@options.b_runs
@click.option(
    "--by",
    multiple=True,
    type=click.Choice(["node", "op", "module", "provider"]),
    metavar="GROUPING",
    help="node (the default), op, module or provider.",
)
@options.as_app
@options.top
@options.output_format
@click.option(
    "--min-change",
    metavar="PERCENT",
    callback=options.share,
    help="The smallest change that counts. Default: 5%.",
)
@click.option(
    "--fail-above",
    metavar="PERCENT",
    callback=options.share,
    help="Exit with 1 if B is slower by more; with 3 if that is unsure.",
)
@click.option("--fail-unclear", is_flag=True, help="Exit with 1 if the verdict is unclear.")
@options.max_error("Exit with 1 if the outputs differ by more.")
@options.error_metric
@options.budget("60s")
@click.option("-o", "--output", "target", type=PATH, metavar="X.html", help="Also write a report.")
@model_options.provider("The providers for both models. Default: cpu.")
@model_options.threads
@model_options.optimization
@model_options.shared
@model_options.of_b
@options.force
def compare(
    a: str,
    b: str | None,
    a_runs: str | None,
    b_runs: str | None,
    by: tuple[str, ...],
    as_app: bool,
    top: int | None,
    form: str,
    min_change: float | None,
    fail_above: float | None,
    fail_unclear: bool,
    max_error: float | None,
    budget: float | None,
    target: str | None,
    force: bool,
    **running: Any,
) -> int:
    """Compare two models, profiles or applications.

    One profile: its first run against the rest.
    """
    from ortview.comparison.gates import exit_status
    from ortview.comparison.pair import SMALLEST_CHANGE
    from ortview.findings.gates import Limits
    from ortview.views.blocks import muted
    from ortview.views.gates import outcome

    if min_change is None and fail_above is not None:
        min_change = min(fail_above, SMALLEST_CHANGE)
    arguments = model_options.as_arguments(**running) | {
        "limit": fail_above,
        "max_error": max_error,
    }
    if budget is not None:
        arguments["budget_s"] = budget / 1e6
    request = request_of(
        [a, b],
        Pairing.ALWAYS,
        a_runs=a_runs,
        b_runs=b_runs,
        as_app=as_app,
        min_change=min_change,
        running=arguments,
        model_options=options.given_flags([*running, "max_error", "budget"]),
    )
    report = report_target(target, [a, b], force) if target else None
    subject = subject_of(request)
    output.emit_subject(subject, form, top, by)
    limits = Limits(fail_above=fail_above, fail_unclear=fail_unclear, max_error=max_error)
    gates = subject.gates(limits)
    if report:
        write_report(subject, report, [muted(subject.title), *outcome(gates)])
    elif b:
        output.suggest("to see both timelines", a, b)
    for gate in gates:
        lead = "passed" if gate.passed else "failed" if gate.was_evaluated else "undecided"
        output.say(f"{lead}: {f'{gate.session}: ' if gate.session else ''}{gate.message}.")
    return exit_status(gates)
