"""One screen about one profile."""

from dataclasses import replace

from ortview.analysis.scope import Scope
from ortview.views import findings, header, limits, provider_use, runs, slowest
from ortview.views.blocks import Block, Heading, Table
from ortview.views.recording import setting

TOP = 5
_DETAIL_KEYS = ("cumulative_share", "median_us", "p95_us", "gflops_per_s", "of_peak")


def _ranking(scope: Scope, by: str, top: int) -> Table:
    """Only the figures of a typical run. The other views have the spread."""
    table = slowest.table(scope, by).head(top)
    shown = [column for column in table.columns if column.key not in _DETAIL_KEYS]
    return replace(table, columns=shown, order=None)


def view(scope: Scope, top: int = TOP) -> list[Block]:
    """The answer first: the latency, where it goes, what is wrong, and what to run next."""
    blocks = header.overview(scope)
    if reason := header.no_nodes(scope):
        return [*blocks, reason, *findings.brief(scope)]
    blocks += [*findings.brief(scope), *findings.next_step(scope)]
    blocks += provider_use.harmless_in_brief(scope)
    blocks += [slowest.heading(scope, "op"), _ranking(scope, "op", top)]
    blocks += [Heading(slowest.TITLES["node"]), _ranking(scope, "node", top)]
    if top > TOP:
        blocks += [*slowest.top_modules(scope, top), *limits.whole_run(scope)]
    blocks += runs.shapes(scope, min(top, 3) or 1)
    return [*blocks, *setting(scope)]
