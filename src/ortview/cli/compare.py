"""`ortview compare` and `ortview check`: what changed from A to B, and gates for CI."""

from typing import Any

import click

import ortview
from ortview.cli import model_options, options, output
from ortview.cli.export import report_target, write_report
from ortview.cli.options import PATH, Command
from ortview.cli.output import subject_of
from ortview.core.files import is_model
from ortview.views.opening import open_two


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
    from ortview.analysis.comparison.gates import exit_status
    from ortview.analysis.comparison.pair import SMALLEST_CHANGE
    from ortview.analysis.findings.gates import Limits
    from ortview.views.subject import Subject

    if min_change is None:
        min_change = SMALLEST_CHANGE if fail_above is None else min(fail_above, SMALLEST_CHANGE)
    paths = [a] if b is None else [a, b]
    report = report_target(target, paths, force) if target else None
    arguments: dict[str, Any] = {"a_runs": a_runs, "b_runs": b_runs, "min_change": min_change}
    subject: Subject
    if any(map(is_model, paths)):
        arguments |= model_options.as_arguments(**running, limit=fail_above, max_error=max_error)
        if budget is not None:
            arguments["budget_s"] = budget / 1e6
        subject = ortview.compare(a, b, **arguments)._subject
    else:
        options.refuse_given([*running, "max_error", "budget"], "is for models")
        subject = subject_of(paths, open_two, as_app=as_app, **arguments)
    output.emit_subject(subject, form, top, by)
    limits = Limits(fail_above=fail_above, fail_unclear=fail_unclear, max_error=max_error)
    gates = subject.gates(limits)
    if report:
        write_report(subject, report, gates)
    elif b:
        output.suggest("to see both timelines", a, b)
    for gate in gates:
        lead = "passed" if gate.passed else "failed" if gate.was_evaluated else "undecided"
        output.say(f"{lead}: {f'{gate.session}: ' if gate.session else ''}{gate.message}.")
    return exit_status(gates)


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
    from ortview.analysis.findings.gates import Limits
    from ortview.views import gates
    from ortview.views.profile import document

    subject = subject_of([profile], runs=runs, as_app=as_app)
    output.say_warnings(subject)
    results = subject.gates(
        Limits(allowed, max_latency, fail_on, max_p95_us=max_p95, max_p99_us=max_p99)
    )
    headline = subject.header()[0]
    output.emit(form, lambda: gates.view(headline, results), lambda: document.gates(results))
    if all(gate.passed for gate in results):
        return 0
    output.suggest("to see the evidence and the remedies", "summary", profile)
    return 1
