"""`ortview compare`: what changed from A to B."""

from typing import TYPE_CHECKING

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import pair_of
from ortview.core import units

if TYPE_CHECKING:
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
    is_gated = fail_unclear or fail_above is not None
    if is_gated and found.has_failed_runs:
        output.say("some runs failed, so the gate fails.")
        return 1
    if is_gated and found.word == "unclear":
        outcome = "fails" if fail_unclear else "passes"
        output.say(f"the verdict is unclear, so the gate {outcome}. {found.advice}")
        return int(fail_unclear)
    if found.word == "slower" and fail_above is not None and found.typical_ratio > 1 + fail_above:
        slower, limit = units.share(found.typical_ratio - 1), units.share(fail_above)
        output.say(f"B is {slower} slower, which is above {limit}, so the gate fails.")
        return 1
    return 0
