"""The Slowest tab: nodes, ops, shapes and modules, ranked by their time."""

from dataclasses import replace

import polars as pl

from ortview.analysis.profile import budget, hotspots, modules, roofline
from ortview.analysis.profile.layers import collapse_partitions, expand_partitions
from ortview.analysis.profile.modules import Module
from ortview.analysis.profile.scope import Scope
from ortview.core import strings, units
from ortview.core.errors import OrtviewError
from ortview.core.ort.names import display_name
from ortview.core.trace import Basis, typed_rows
from ortview.render import figures, palette
from ortview.render.blocks import Block, Column, Flame, FlameBar, Heading, Kind, Table, muted
from ortview.render.figures import Spec, hover, safe
from ortview.views.profile import columns, header, layers
from ortview.views.profile import roofline as limits
from ortview.views.profile.header import no_nodes

TITLES = {
    "node": "Slowest nodes",
    "op": "Slowest ops",
    "shape": "Slowest ops by input shape",
    "module": "Modules",
    "layer": "Layers and kernels",
    "headroom": "Furthest from the machine's peak",
}
NO_PATHS = (
    "The node names contain no module paths. For a model exported from PyTorch, ortview can read "
    "them from the model file, if you give it that too."
)
_MANY_NODES, _LARGE_MODULE = 30, 0.05
_FLAME_LEVELS = 6
_BY_SHARE = ("run_share", True)
_MOST_MODULES = 400
_LEVELS = 6


def groupings(scope: Scope) -> list[str]:
    return [by for by in TITLES if by != "layer" or layers.has_any(scope.trace)]


def module_title(title: str, repeats: int) -> str:
    """`layer.* ×12`."""
    return f"{display_name(title)} ×{repeats}" if title.endswith("*") else display_name(title)


def _module_label(title: str, repeats: int, depth: int) -> str:
    return "  " * depth + module_title(title, repeats)


def _spread(scope: Scope) -> list[Column]:
    spread = [columns.MEDIAN, columns.P95]
    if budget.timed_on_device(scope):
        return [replace(column, title=f"host {column.title}") for column in spread]
    return spread


def _module_table(scope: Scope, find: str) -> Table:
    shown = [
        Column(
            "module", "title", _module_label, Kind.TEXT, also=("repeats", "depth"), narrowest=36
        ),
        *columns.times(scope),
        columns.SHARE,
        columns.NODES,
    ]
    if not find:
        host = "host " if budget.timed_on_device(scope) else ""
        meaning = "Of its total time in each run, including outliers"
        shown.append(replace(columns.P95, title=f"{host}p95/run", meaning=meaning))
    shown.append(
        Column(
            "inferred",
            "inferred",
            lambda count: f"{count or ''}",
            rank=8,
            meaning="Nodes that lost their path in a fusion, and were placed by their neighbours",
        )
    )
    rows = modules.by_module(scope, find)
    return Table(shown, rows, order=_BY_SHARE, after_sort=modules.in_tree_order, is_tree=True)


def _ranking(scope: Scope, rows: pl.DataFrame, first: list[Column], last: list[Column]) -> Table:
    times = [*columns.times(scope), columns.SHARE, columns.CUMULATIVE, *columns.outliers(scope)]
    return Table(
        [*first, *times, *last],
        hotspots.with_cumulative_share(rows),
        order=_BY_SHARE,
        after_sort=hotspots.with_cumulative_share,
    )


def _node_table(scope: Scope, find: str) -> Table:
    rows, op, provider = hotspots.by_node(scope, find), columns.OP, columns.PROVIDER
    if len(budget.providers_seen(scope)) == 1:
        # The header has named it, so where there is room for only one, the op says more.
        op, provider = replace(op, rank=1), replace(provider, rank=3)
    first = [columns.NODE, op]
    if any("/" not in name for name in (scope.trace.outer or scope.trace).modules):
        first.append(columns.MODULE)
    last = [replace(columns.CALLS, rank=8), *_spread(scope), columns.INPUTS]
    if scope.trace.outer:
        has_layers = pl.col("node").is_in(scope.trace.layers["node"].implode())
        rows = rows.with_columns(
            basis=pl.when(has_layers).then(pl.lit(layers.REST)).otherwise("basis")
        )
        last.remove(columns.INPUTS)
        if (scope.trace.layers["basis"] != Basis.MEASURED).any():
            last.insert(0, layers.BASIS)
        return _ranking(scope, rows, [*first, provider], last)
    has_limits = roofline.whole(scope) is not None
    if scope.graph or has_limits:
        rows = hotspots.keep_matching(scope, roofline.by_node(scope), find)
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
        return limits.table(collapse_partitions(scope), find)
    scope = expand_partitions(scope)
    if by == "module":
        return _module_table(scope, find)
    if by == "node":
        return _node_table(scope, find)
    last = [columns.NODES, columns.CALLS, *_spread(scope)]
    if by == "op":
        return _ranking(
            scope, hotspots.by_op(scope, find), [columns.OP_FIRST, columns.PROVIDER], last
        )
    first = [columns.OP_FIRST, replace(columns.INPUTS, rank=0), columns.PROVIDER]
    return _ranking(scope, hotspots.by_shape(scope, find), first, last)


def heading(scope: Scope, by: str) -> Heading:
    if by == "layer":
        return Heading(TITLES[by], "in a typical run")
    note = columns.timing_note(expand_partitions(scope))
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
    blocks.append(table(scope, by, find).head(most))
    if by == "module" and not modules.has_modules(expand_partitions(scope)):
        blocks.append(muted(NO_PATHS))
    return blocks


def top_modules(scope: Scope, most: int) -> list[Block]:
    """The largest parts of the tree, where it says more than the slowest nodes do."""
    scope = expand_partitions(scope)
    if not modules.has_modules(scope) or len(scope.trace.nodes) < _MANY_NODES:
        return []
    whole = _module_table(scope, "")
    large = whole.rows.filter(pl.col("run_share") >= _LARGE_MODULE)
    largest = large.sort("run_time_us", "depth", descending=[True, False])["module"].head(most)
    rows = large.filter(pl.col("module").is_in(largest.implode()))
    shown = [column for column in whole.columns if column.rank <= columns.NODES.rank]
    table = replace(whole, rows=rows, columns=shown, order=None)
    return [Heading(TITLES["module"]), table] if len(rows) > 1 else []


def flame(scope: Scope, find: str = "") -> Flame:
    rows: list[list[FlameBar]] = [[] for _ in range(_FLAME_LEVELS)]
    filled_to = {"": 0.0}  # by module: where its next child begins
    tree = modules.by_module(expand_partitions(scope), find).filter(pl.col("depth") < _FLAME_LEVELS)
    whole = float(tree.filter(depth=0)["run_share"].sum()) or 1
    for module in typed_rows(tree, modules.Module):
        start, length = filled_to[module.parent or ""], module.run_share / whole
        filled_to[module.module], filled_to[module.parent or ""] = start, start + length
        title = module_title(module.title, module.repeats)
        rows[module.depth].append(FlameBar(start, length, title, units.share(module.run_share)))
    return Flame(rows)


def _whole_values(rows: list[Module]) -> list[int]:
    """Nanoseconds, rounded down: Plotly draws nothing if children outgrow their parent."""
    values = {row.module: int(row.run_time_us * 1e3) for row in rows}
    for parent in sorted(rows, key=lambda row: -row.depth):
        inside = sum(values[row.module] for row in rows if row.parent == parent.module)
        values[parent.module] = max(values[parent.module], inside)
    return list(values.values())


def flame_graph(scope: Scope) -> Spec:
    scope = expand_partitions(scope)
    if reason := header.no_nodes(scope):
        return figures.message(reason.spans[0].text, "Modules")
    if not modules.has_modules(scope):
        return figures.message(NO_PATHS, "Modules")
    # A parent never takes less time than its child, so the slowest still form a tree.
    tree = modules.by_module(scope).sort("run_time_us", "depth", descending=[True, False])
    rows = [modules.whole_model(scope), *typed_rows(tree.head(_MOST_MODULES), Module)]
    ids: dict[str | None, str] = {row.module: str(number) for number, row in enumerate(rows)}
    times = [f"{units.duration(row.run_time_us)}, {units.share(row.run_share)}" for row in rows]
    levels = [(row.depth + 1) % len(palette.LEVELS) for row in rows]
    trace = {
        "type": "icicle",
        "meta": {"levels": levels},  # for the viewer, which knows its theme
        "ids": list(ids.values()),
        "parents": [ids.get(row.parent, "") for row in rows],
        "labels": [safe(module_title(row.title, row.repeats)) for row in rows],
        "values": _whole_values(rows),
        "customdata": [row.node for row in rows],
        "branchvalues": "total",
        "text": list(map(safe, times)),
        "textinfo": "label+text",
        "textfont": {"color": palette.ON_COLOUR},
        "hovertext": [
            hover(strings.tail(row.module or row.title, 90), time, units.count(row.nodes, "node"))
            for row, time in zip(rows, times, strict=True)
        ],
        "hovertemplate": figures.HOVER,
        "marker": {
            "colors": [palette.LEVELS_ON_ANY[level] for level in levels],
            "line": {"width": 1, "color": palette.TEXT_ON_ANY},
        },
        "tiling": {"orientation": "v"},
        "leaf": {"opacity": 1},
        "maxdepth": _LEVELS,
    }
    height = 60 + 52 * min(max(row.depth for row in rows) + 2, _LEVELS)
    margin, text = (
        {"l": 4, "r": 4, "t": 52, "b": 4},
        {"mode": "hide", "minsize": figures.FONT_PX - 3},
    )
    layout = figures.layout(height, "Modules: time per run", margin=margin, uniformtext=text)
    return {"data": [trace], "layout": layout}
