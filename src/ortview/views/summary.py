"""One screen about one profile."""

from dataclasses import replace

from ortview.analysis.scope import Scope
from ortview.views import findings, header, limits, runs, slowest, threads
from ortview.views.blocks import Block, Heading
from ortview.views.recording import recording

TOP = 5


def view(scope: Scope, top: int = TOP) -> list[Block]:
    blocks: list[Block] = [header.headline(scope), *header.bars(scope), *header.notices(scope)]
    if reason := header.no_nodes(scope):
        return [*blocks, reason, *findings.brief(scope), *recording(scope, in_full=False)]
    return [
        *blocks,
        *findings.brief(scope),
        slowest.heading(scope, "op"),
        replace(slowest.table(scope, "op").head(top), order=None),
        Heading(slowest.TITLES["node"]),
        replace(slowest.table(scope, "node").head(top), order=None),
        *limits.whole_run(scope),
        *slowest.top_modules(scope, top + 1 if top else 0),
        *runs.shapes(scope, min(top, 3) or 1),
        *([] if scope.trace.is_layer_file else threads.brief(scope)),
        *recording(scope, in_full=False),
        *findings.next_step(scope),
    ]
