"""The module tree as a flame graph."""

from ortview.analysis import modules
from ortview.analysis.inside import expand_partitions
from ortview.analysis.modules import Module
from ortview.analysis.scope import Scope
from ortview.charts import style
from ortview.charts.style import Spec, hover, safe
from ortview.core import strings, units
from ortview.core.rows import typed_rows
from ortview.views import header, palette
from ortview.views.slowest import NO_PATHS, module_title

_MOST_MODULES = 400
_LEVELS = 6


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
        return style.message(reason.spans[0].text, "Modules")
    if not modules.has_modules(scope):
        return style.message(NO_PATHS, "Modules")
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
        "hovertemplate": style.HOVER,
        "marker": {
            "colors": [palette.LEVELS_ON_ANY[level] for level in levels],
            "line": {"width": 1, "color": palette.TEXT_ON_ANY},
        },
        "tiling": {"orientation": "v"},
        "leaf": {"opacity": 1},
        "maxdepth": _LEVELS,
    }
    height = 60 + 52 * min(max(row.depth for row in rows) + 2, _LEVELS)
    margin, text = {"l": 4, "r": 4, "t": 52, "b": 4}, {"mode": "hide", "minsize": style.FONT_PX - 3}
    layout = style.layout(height, "Modules: time per run", margin=margin, uniformtext=text)
    return {"data": [trace], "layout": layout}
