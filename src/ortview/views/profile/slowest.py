"""The Slowest tab: nodes, ops, shapes and modules, ranked by their time."""

from dataclasses import replace
from functools import partial

import polars as pl

from ortview.analysis.profile import budget, modules, rankings, roofline, sources
from ortview.analysis.profile.modules import Module
from ortview.analysis.profile.rankings import RankedRow
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes, strings, units
from ortview.core.errors import OrtviewError
from ortview.core.ort import providers
from ortview.core.ort.names import display_name, node_label, op_counts
from ortview.core.trace import Basis, typed_rows
from ortview.render import figures, palette
from ortview.render.blocks import Block, Column, Heading, Kind, Table, muted, part_colour
from ortview.render.figures import Panel, Spec, hover
from ortview.views.filtering import of_wanted_nodes, slowest_wanted, wanted_nodes
from ortview.views.profile import columns, layers
from ortview.views.profile import roofline as limits
from ortview.views.profile.header import no_nodes, why_no_nodes

TITLES = {
    "node": "Slowest nodes",
    "op": "Slowest ops",
    "shape": "Slowest ops by input shape",
    "module": "Modules",
    "source": "Slowest lines of source code",
    "layer": "Layers and kernels",
    "headroom": "Furthest from the machine's peak",
}
NO_PATHS = (
    "The node names contain no module paths. For a model exported from PyTorch, ortview can read "
    "them from the model file, if you give it that too."
)
_MANY_NODES, _LARGE_MODULE = 30, 0.05
_BY_SHARE = ("run_share", True)
_SMALLEST_DRAWN = 0.001


def groupings(scope: Scope) -> list[str]:
    """List the groupings that get a table on the screen. Modules have the tree."""
    has_rows = {
        "module": False,
        "layer": layers.has_any(scope.trace),
        "source": bool(sources.stacks(scope)),
    }
    return [by for by in TITLES if has_rows.get(by, True)]


def module_title(title: str, repeats: int) -> str:
    """Write a module's title, as in `layer.* ×12`."""
    return f"{display_name(title)} ×{repeats}" if title.endswith("*") else display_name(title)


def _module_label(title: str, repeats: int, depth: int) -> str:
    return "  " * depth + module_title(title, repeats)


def _spread(scope: Scope) -> list[Column]:
    spread = [columns.MEDIAN, columns.P95]
    if budget.timed_on_device(scope):
        return [replace(column, title=f"host {column.title}") for column in spread]
    return spread


def _module_table(scope: Scope) -> Table:
    label = Column(
        "module", "title", _module_label, Kind.TEXT, also=("repeats", "depth"), narrowest=36
    )
    shown = [label, *columns.times(scope), columns.SHARE, columns.NODES]
    return Table(shown, modules.by_module(scope))


def _source_table(scope: Scope, find: str) -> Table:
    first = [
        Column("line", "source", kind=Kind.NAME),
        Column("function", "function", kind=Kind.TEXT, rank=3),
    ]
    last = [Column("became", "ops", partial(op_counts, most=4), Kind.TEXT, rank=1)]
    rows = sources.by_source(scope, wanted_nodes(scope, find))
    if (rows["text"] != "").any():
        last.append(Column("code", "text", kind=Kind.TEXT, rank=2))
    return replace(
        _ranking(scope, rows, first, last), empty="No node here has a line of source code."
    )


def _ranking(scope: Scope, rows: pl.DataFrame, first: list[Column], last: list[Column]) -> Table:
    times = [*columns.times(scope), columns.SHARE, columns.CUMULATIVE, *columns.outliers(scope)]
    return Table(
        [*first, *times, *last],
        rankings.with_cumulative_share(rows),
        order=_BY_SHARE,
        after_sort=rankings.with_cumulative_share,
    )


def _node_table(scope: Scope, find: str) -> Table:
    rows, op, provider = slowest_wanted(scope, find), columns.OP, columns.PROVIDER
    if len(budget.providers_seen(scope)) == 1:
        # The header has named it, so where there is room for only one, the op says more.
        op, provider = replace(op, rank=1), replace(provider, rank=3)
    first = [columns.NODE, op]
    if any("/" not in name for name in scope.trace.modules):
        first.append(columns.MODULE)
    last = [replace(columns.CALLS, rank=8), *_spread(scope), columns.INPUTS]
    if len(scope.trace.layers):
        last.remove(columns.INPUTS)
        if (scope.trace.layers["basis"] != Basis.MEASURED).any():
            last.insert(0, layers.BASIS)
        return _ranking(scope, rows, [*first, provider], last)
    has_limits = roofline.whole(scope) is not None
    if scope.graph or has_limits:
        rows = of_wanted_nodes(scope, roofline.by_node(scope), find)
        last.insert(0, columns.GFLOPS)
    if has_limits:
        last.insert(0, columns.OF_PEAK)
    return _ranking(scope, rows, [*first, provider], last)


def table(scope: Scope, by: str, find: str = "") -> Table:
    if by not in TITLES:
        raise OrtviewError(f"by={by!r} is not known. Use {', '.join(TITLES)}.")
    if by == "layer":
        return layers.table(scope, find)
    if by == "headroom":
        return limits.table(scope, find)
    if by == "module":
        return _module_table(scope)
    if by == "source":
        return _source_table(scope, find)
    if by == "node":
        return _node_table(scope, find)
    last = [columns.NODES, columns.CALLS, *_spread(scope)]
    if by == "op":
        return _ranking(
            scope,
            rankings.by_op(scope, wanted_nodes(scope, find)),
            [columns.OP_FIRST, columns.PROVIDER],
            last,
        )
    first = [columns.OP_FIRST, columns.SIZES, columns.PROVIDER]
    last.append(columns.INPUTS)
    return _ranking(scope, rankings.by_shape(scope, wanted_nodes(scope, find)), first, last)


def heading(scope: Scope, by: str) -> Heading:
    if by == "layer":
        return Heading(TITLES[by], "in a typical run")
    note = columns.timing_note(scope)
    if columns.outliers(scope):
        note += "; times exclude outliers"
    return Heading(TITLES[by], f"{note}, including submodules" if by == "module" else note)


def view(scope: Scope, by: str, find: str = "", most: int | None = None) -> list[Block]:
    if reason := no_nodes(scope):
        return [reason]
    blocks: list[Block] = [heading(scope, by)]
    if by == "headroom":
        if why := limits.why_none(scope):
            return [*blocks, muted(why)]
        blocks += limits.whole_run(scope)
    return [*blocks, table(scope, by, find).head(most)]


def top_modules(scope: Scope, most: int) -> list[Block]:
    """Return the largest parts of the tree, where it says more than the slowest nodes do."""
    if not modules.has_modules(scope) or len(scope.trace.nodes) < _MANY_NODES:
        return []
    whole = _module_table(scope)
    large = whole.rows.filter(pl.col("run_share") >= _LARGE_MODULE)
    largest = large.sort("run_time_us", "depth", descending=[True, False])["module"].head(most)
    rows = large.filter(pl.col("module").is_in(largest.implode()))
    return [Heading(TITLES["module"]), replace(whole, rows=rows)] if len(rows) > 1 else []


def _row_title(row: RankedRow, by: str) -> str:
    if by == "node":
        return node_label(row.name, row.op, row.node)
    if by == "shape":
        return f"{display_name(row.op)} {shapes.brief(row.inputs)}"
    if by == "provider":
        return providers.short(row.provider)
    return display_name({"module": row.module, "source": row.source}.get(by, row.op))


def _hover_lines(row: RankedRow) -> list[str]:
    where = " on ".join(filter(None, [display_name(row.op), providers.short(row.provider)]))
    calls = units.number(row.calls_per_run)
    time = f"{units.duration(row.run_host_us)} per run; calls per run: {calls}"
    if row.run_device_us is not None:
        time = f"device {units.duration(row.run_device_us)}, host {time}"
    lines = [where, time]
    if row.p95_us is not None:
        median, p95 = map(units.duration, (row.median_us, row.p95_us))
        lines.append(f"per call: median {median}, p95 {p95}")
    return [*lines, strings.head(shapes.compact(row.inputs), 90)]


def ranking_panel(ranked: pl.DataFrame, by: str, title: Heading) -> Panel:
    """Chart rows of nodes, ops, shapes, modules or providers by their time in a run."""
    rows = typed_rows(ranked, RankedRow)
    has_providers = by != "provider" and len({row.provider for row in rows}) > 1
    labels = [
        f"{units.duration(row.run_time_us)}, {units.share(row.run_share)}"
        + (f", {providers.short(row.provider)}" if has_providers else "")
        for row in rows
    ]
    return figures.ranking(
        title.text,
        [_row_title(row, by) for row in rows],
        [row.run_time_us for row in rows],
        [part_colour(row.part or row.provider) for row in rows],
        labels,
        note=title.note,
        details=list(map(_hover_lines, rows)),
    )


def panel(scope: Scope, by: str, top: int) -> Panel:
    if by == "headroom":
        raise OrtviewError("For the distance from the machine's peak, use plot.roofline().")
    by = "node" if by == "layer" else by  # layers are among the nodes
    rows = table(scope, by).rows.sort("run_time_us", descending=True, maintain_order=True)
    return ranking_panel(rows.head(max(top, 0)), by, heading(scope, by))


def flame_graph(scope: Scope) -> Spec:
    """Chart the module tree, with each module under its parent."""
    if why := why_no_nodes(scope) or (not modules.has_modules(scope) and NO_PATHS):
        return figures.message(why, "Modules")
    tree = modules.by_module(scope).filter(pl.col("run_share") >= _SMALLEST_DRAWN)
    rows, starts_us = typed_rows(tree, Module), []
    filled_to_us = {"": 0.0}  # by module: where its next child begins
    for row in rows:
        starts_us.append(filled_to_us[row.parent])
        filled_to_us[row.module] = starts_us[-1]
        filled_to_us[row.parent] += row.run_time_us
    unit, scale = units.time_unit(whole_us := filled_to_us[""] or 1)
    titles = [
        f"{module_title(row.title, row.repeats)} {units.share(row.run_share)}" for row in rows
    ]
    trace = figures.bars(
        [row.depth for row in rows],
        [start_us / scale for start_us in starts_us],
        [row.run_time_us / scale for row in rows],
        palette.LEVELS_ON_ANY[2],
        [hover(row.module, units.duration(row.run_time_us)) for row in rows],
        [
            title if len(title) < 90 * row.run_time_us / whole_us else ""
            for title, row in zip(titles, rows, strict=True)
        ],
        has_labels_inside=True,
        marker={
            "color": palette.LEVELS_ON_ANY[2],
            "line": {"width": 1, "color": palette.TEXT_ON_ANY},
        },
    )
    levels = [""] * (max((row.depth for row in rows), default=0) + 1)
    x_range = 0, whole_us / scale
    return figures.stacked(Panel("Modules", levels, [trace], x_range, unit, "time per run", True))
