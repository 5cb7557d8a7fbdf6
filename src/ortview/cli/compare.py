"""`ortview compare`: what changed from A to B."""

from typing import TYPE_CHECKING, Any

import click

from ortview.cli import model_options, options, output
from ortview.cli.options import PATH, Command
from ortview.cli.report import report_target, write_report
from ortview.cli.sources import application_of, names_an_application, pair_of

if TYPE_CHECKING:
    from ortview.comparison.gates import GateResult
    from ortview.comparison.pair import Pair


def emit_comparison(
    pair: "Pair", form: str = "text", top: int | None = None, by: tuple[str, ...] = ()
) -> None:
    from ortview.render import documents
    from ortview.views import comparison

    output.say_warnings(*pair.scopes)
    rows = comparison.TOP if top is None else top
    output.emit(
        form,
        lambda: comparison.view(pair, rows, by or ("node",)),
        lambda: documents.comparison(pair),
    )


def _status(results: "list[GateResult]") -> int:
    for result in results:
        output.say(result.message)
    return int(any(result.has_failed for result in results))


def compare_applications(
    a: str,
    b: str,
    form: str = "text",
    min_change: float | None = None,
    fail_above: float | None = None,
    fail_unclear: bool = False,
) -> int:
    from ortview.applications import gates
    from ortview.applications.pairing import pair_applications
    from ortview.comparison.pair import SMALLEST_CHANGE
    from ortview.render import application_documents
    from ortview.views import application_pair

    smallest_change = SMALLEST_CHANGE if min_change is None else min_change
    pairs = pair_applications(application_of([a]), application_of([b]), smallest_change)
    output.say_application_warnings(pairs.a, pairs.b)
    output.emit(
        form, lambda: application_pair.view(pairs), lambda: application_documents.comparison(pairs)
    )
    return _status(gates.compare(pairs, fail_above, fail_unclear))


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
    help="Exit with 1 if B is slower by more than this.",
)
@click.option("--fail-unclear", is_flag=True, help="Exit with 1 if the verdict is unclear.")
@options.max_error("Models: exit with 1 if an output differs by more.")
@options.error_metric
@options.budget("60s")
@click.option("-o", "--output", "target", type=PATH, metavar="X.html", help="Also write a report.")
@model_options.provider("Models: for both sides. Default: cpu.")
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
    """Say what changed from A to B, and whether to believe it.

    Models are timed in turn. One profile's first run is compared with the rest.
    """
    from ortview.comparison.gates import gate_results
    from ortview.comparison.pair import SMALLEST_CHANGE
    from ortview.comparison.sides import are_models

    if min_change is None:
        min_change = SMALLEST_CHANGE if fail_above is None else min(fail_above, SMALLEST_CHANGE)
    if b and names_an_application([a], as_app) and names_an_application([b], as_app):
        options.refuse_given([*running, "max_error", "budget", "target"], "is not for applications")
        return compare_applications(a, b, form, min_change, fail_above, fail_unclear)
    report = report_target(target, [a, b], force) if target else None
    if are_models(a, b):
        from ortview.api.model_comparison import BUDGET_S, measured_pair

        options.refuse_given(["a_runs", "b_runs"], "is for profiles, not for models")
        budget_s = BUDGET_S if budget is None else budget / 1e6
        arguments = model_options.as_arguments(**running)
        pair = measured_pair(
            a,
            b,
            min_change=min_change,
            limit=fail_above,
            budget_s=budget_s,
            max_error=max_error,
            **arguments,
        )
    else:
        options.refuse_given([*running, "max_error", "budget"], "is for models, not for profiles")
        pair = pair_of(a, b, a_runs, b_runs, min_change)
    emit_comparison(pair, form, top, by)
    if b and not report:
        output.suggest("to see both timelines", a, b)
    if report:
        write_report(pair, report)
    return _status(gate_results(pair, fail_above, fail_unclear, max_error))
