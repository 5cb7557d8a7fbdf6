"""The slowest nodes, ops, shapes or modules."""

from dataclasses import replace

from ortview.analysis import budget, hotspots, modules, work
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.ort.labels import display_name
from ortview.views import columns
from ortview.views.blocks import Block, Column, Heading, Row, Table, muted
from ortview.views.header import no_nodes

TITLES = {
    "node": "Slowest nodes",
    "op": "Slowest ops",
    "shape": "Slowest ops by input shape",
    "module": "Modules",
}
NO_PATHS = "The node names have no paths. For a PyTorch export, the model (--model) adds them."
_GFLOPS = Column("GFLOP/s", "gflops_per_s", units.number, rank=3)


def module_title(row: Row) -> str:
    """`layer.* ×12`."""
    return display_name(row["title"]) + (
        f" ×{row['repeats']}" if row["title"].endswith("*") else ""
    )


def _module_label(row: Row) -> str:
    return "  " * int(row["depth"]) + module_title(row)


def table(scope: Scope, by: str, find: str = "") -> Table:
    if by not in TITLES:
        raise OrtviewError(f"by={by!r} is not known. Use {', '.join(TITLES)}.")
    spread = [columns.MEDIAN, columns.P95]
    if budget.timed_on_device(scope):
        spread = [replace(column, title=f"host {column.title}") for column in spread]
    if by == "module":
        first = [Column("module", "title", kind="text", describe=_module_label, narrowest=36)]
        inferred = Column("inferred", "inferred", lambda count: f"{count or ''}", rank=8)
        shown = [
            *first,
            *columns.times(scope),
            columns.SHARE,
            columns.NODES,
            *spread * (not find),
            inferred,
        ]
        rows = modules.by_module(scope, find)
        return Table(shown, rows, order=("typical_share", True), after_sort=modules.in_tree_order)
    provider, last = columns.PROVIDER, [columns.NODES, columns.CALLS, *spread]
    if by == "node":
        rows, first = hotspots.by_node(scope, find), [columns.NODE, columns.OP]
        last = [replace(columns.CALLS, rank=8), *spread, columns.INPUTS]
        if len(budget.providers_seen(scope)) == 1:
            # The header has named it, so where there is room for only one, the op says more.
            first[1], provider = replace(columns.OP, rank=1), replace(provider, rank=3)
        first += [columns.MODULE] * any("/" not in name for name in scope.trace.modules)
        if scope.graph:
            rows = rows.join(work.model_columns(scope), on="node", maintain_order="left")
            last.insert(0, _GFLOPS)
    elif by == "op":
        rows, first = hotspots.by_op(scope, find), [columns.OP_FIRST]
    else:
        rows, first = (
            hotspots.by_shape(scope, find),
            [columns.OP_FIRST, replace(columns.INPUTS, rank=0)],
        )
    return Table(
        [
            *first,
            provider,
            *columns.times(scope),
            columns.SHARE,
            columns.CUMULATIVE,
            *columns.stalls(scope),
            *last,
        ],
        hotspots.with_cumulative_share(rows),
        order=("typical_share", True),
        after_sort=hotspots.with_cumulative_share,
    )


def heading(scope: Scope, by: str) -> Heading:
    note = columns.timing_note(scope)
    return Heading(TITLES[by], f"{note}, with all that is inside" if by == "module" else note)


def view(scope: Scope, by: str, find: str = "", most: int | None = None) -> list[Block]:
    if reason := no_nodes(scope):
        return [reason]
    blocks: list[Block] = [heading(scope, by), table(scope, by, find).head(most)]
    if by == "module" and not modules.has_modules(scope):
        blocks.append(muted(NO_PATHS))
    return blocks
