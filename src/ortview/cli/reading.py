"""The commands that read profiles and print a result."""

from typing import TYPE_CHECKING

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import pair_of, scope_of
from ortview.core import units

if TYPE_CHECKING:
    from ortview.comparison.pair import Pair


@click.command(
    cls=Command,
    epilog="""
    ortview summary profile.json
    ortview summary profile.json --runs all --format json""",
)
@click.argument("profiles", nargs=-1, required=True, type=PATH, metavar="PROFILE...")
@options.runs
@options.top
@options.model
@options.output_format
def summary(
    profiles: tuple[str, ...], runs: str | None, top: int | None, model: str | None, form: str
) -> None:
    """Print latency, findings and the slowest ops.

    Several files become consecutive runs. - is standard input.
    """
    output.emit_summary(scope_of(profiles, runs, model), form, top)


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


@click.command(
    cls=Command,
    epilog="""
    ortview compare fp32.json int8.json --by op
    ortview compare main.json branch.json --format markdown --fail-above 5%
    ortview compare profile.json --a-runs 0 --b-runs steady""",
)
@click.argument("a", type=PATH)
@click.argument("b", type=PATH, required=False)
@options.a_runs
@options.b_runs
@click.option(
    "--by",
    multiple=True,
    type=click.Choice(["node", "op", "module", "provider"]),
    help="The tables to print. Repeatable. Default: node.",
)
@options.top
@options.output_format
@click.option(
    "--min-change",
    metavar="PERCENT",
    callback=options.share,
    help="The smallest change worth reporting. Default: 5%, or --fail-above if lower.",
)
@click.option(
    "--fail-above",
    metavar="PERCENT",
    callback=options.share,
    help="Exit with 1 if B is slower by more than this.",
)
@click.option("--fail-unclear", is_flag=True, help="Exit with 1 if the verdict is unclear.")
def compare(
    a: str,
    b: str | None,
    a_runs: str | None,
    b_runs: str | None,
    by: tuple[str, ...],
    top: int | None,
    form: str,
    min_change: float | None,
    fail_above: float | None,
    fail_unclear: bool,
) -> int:
    """Say what changed from A to B, and whether to believe it.

    With one file, compare two selections of its runs: by default, the first with the rest.
    """
    from ortview.comparison.pair import SMALLEST_CHANGE
    from ortview.comparison.verdict import verdict

    if min_change is None and fail_above is not None:
        min_change = min(fail_above, SMALLEST_CHANGE)
    pair = pair_of(a, b, a_runs, b_runs, min_change)
    emit_comparison(pair, form, top, by)
    found = verdict(pair)
    if found.word == "unclear" and (fail_unclear or fail_above is not None):
        outcome = "fails" if fail_unclear else "passes"
        output.say(f"the verdict is unclear, so the gate {outcome}. {found.advice}")
        return int(fail_unclear)
    if found.word == "slower" and fail_above is not None and found.ratio > 1 + fail_above:
        slower, limit = units.share(found.ratio - 1), units.share(fail_above)
        output.say(f"B is {slower} slower, which is above {limit}, so the gate fails.")
        return 1
    return 0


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
    help="Fail if real work ran anywhere else. Repeatable.",
)
@click.option(
    "--max-latency",
    metavar="TIME",
    callback=options.duration,
    help="Fail if the median run takes longer.",
)
@click.option(
    "--fail-on", multiple=True, metavar="FINDING_ID", help="Fail on this finding. Repeatable."
)
@options.runs
@options.output_format
def check(
    profile: str,
    allowed: tuple[str, ...],
    max_latency: float | None,
    fail_on: tuple[str, ...],
    runs: str | None,
    form: str,
) -> int:
    """Exit with 1 unless a profile meets some conditions, for CI.

    Shape arithmetic on the CPU passes --provider. A profile with no runs never passes.
    """
    from ortview.findings import gates
    from ortview.render import documents
    from ortview.views import gates as presented

    gates.require_known_findings(list(fail_on))
    scope = scope_of([profile], runs)
    results = gates.check(scope, list(allowed), max_latency, list(fail_on))
    output.say_warnings(scope)
    output.emit(form, lambda: presented.view(scope, results), lambda: documents.gates(results))
    return int(not all(gate.passed for gate in results))
