"""Plotly figures as plain dictionaries, which are many times quicker to build than its classes."""

import html
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ortview.core import strings, units
from ortview.core.ort.names import shortened
from ortview.render import palette

Spec = dict[str, Any]  # a trace, a layout or a whole figure, as Plotly's JSON has it

FONT = "system-ui, -apple-system, 'Segoe UI', 'DejaVu Sans', sans-serif"
_MONOSPACE = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
FONT_PX = 12
GRID = "rgba(128,128,128,0.2)"
TRANSPARENT = "rgba(0,0,0,0)"
# Not "responsive": JupyterLab resizes figures itself, and with that set collapses them to 29 px.
CONFIG = {"displaylogo": False, "showSendToCloud": False}
LEGEND = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"}
MOST_POINTS = 1_000
HOVER = "%{hovertext}<extra></extra>"
BAR_HEIGHT = 0.8  # of a row
CHARACTER_PX = 7
# Room after the longest bar for its label.
HEADROOM = 1.45
_TITLE_PX, _ROW_PX, _AXIS_PX = 26, 20, 26
_LABEL_CHARACTERS = 44


def safe(text: str) -> str:
    """Plotly reads tags, entities, `$…$` and `%{…}` in any label."""
    escaped = html.escape(strings.visible(text), quote=False)
    return escaped.replace("$", "&#36;").replace("%", "&#37;")


def hover(title: str, *lines: str) -> str:
    return "<br>".join([f"<b>{safe(title)}</b>", *(safe(line) for line in lines if line)])


def axis(title: str = "", **settings: Any) -> Spec:
    return {
        "title": {"text": safe(title), "standoff": 6},
        "gridcolor": GRID,
        "zeroline": False,
        "ticks": "",
        **settings,
    }


def log_axis(title: str, **settings: Any) -> Spec:
    """Every label is a whole number, where Plotly would label minor ticks with a bare digit."""
    return axis(title, type="log", dtick="D2", tickformat=",~r", **settings)


def layout(height: int, title: str = "", **settings: Any) -> Spec:
    """Transparent, in a grey that reads on light and dark themes alike."""
    return {
        "template": {"layout": {}},
        "height": height,
        "title": {
            "text": f"<b>{safe(title)}</b>" if title else "",
            "x": 0.005,
            "y": 1,
            "yanchor": "top",
            "pad": {"t": 8},
            "font": {"size": FONT_PX + 1},
        },
        "font": {"family": FONT, "size": FONT_PX, "color": palette.TEXT_ON_ANY},
        "paper_bgcolor": TRANSPARENT,
        "plot_bgcolor": TRANSPARENT,
        "margin": {"l": 70, "r": 20, "t": 36, "b": 48},
        "hovermode": "closest",
        "hoverlabel": {
            "align": "left",
            "bgcolor": palette.SCREEN["panel"][0],
            "font": {"color": palette.SCREEN["text"][0], "family": FONT},
        },
        "modebar": {
            "remove": ["sendChartToCloud", "autoScale2d", "lasso2d", "select2d"],
            "bgcolor": TRANSPARENT,
            "color": palette.TEXT_ON_ANY,
            "activecolor": palette.ACCENT,
        },
        **settings,
    }


def message(text: str, title: str = "") -> Spec:
    """Return a figure that says why it is empty."""
    note = {
        "text": "<br>".join(map(safe, textwrap.wrap(text.replace("`", ""), 80))),
        "showarrow": False,
        "xref": "paper",
        "yref": "paper",
        "x": 0.5,
        "y": 0.5,
    }
    hidden = {"visible": False}
    return {
        "data": [],
        "layout": layout(120, title, annotations=[note], xaxis=hidden, yaxis=hidden),
    }


def bars(
    rows: Sequence[float],
    starts: Sequence[float],
    lengths: Sequence[float],
    colours: str | Sequence[str],
    hovers: Sequence[str],
    labels: Sequence[str],
    has_labels_inside: bool = False,
    **settings: Any,
) -> Spec:
    """Make a trace of horizontal bars. Labels are plain text, and hovers come from `hover`."""
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": list(rows),
        "base": list(starts),
        "x": list(lengths),
        "width": BAR_HEIGHT,
        "marker": {"color": colours, "line": {"width": 0}},
        "hovertext": list(hovers),
        "hovertemplate": HOVER,
        "text": list(map(safe, labels)),
        "constraintext": "none",
        "textposition": "outside",
        "cliponaxis": has_labels_inside,
    }
    if has_labels_inside:
        font = {"color": palette.ON_COLOUR, "size": FONT_PX - 1}
        trace |= {"textposition": "inside", "insidetextanchor": "start"}
        trace |= {"textangle": 0, "textfont": font}
    return trace | settings


@dataclass
class Panel:
    """A chart with named rows. Row n is at y = n, counted from the top."""

    title: str
    rows: list[str]
    traces: list[Spec]
    x_range: tuple[float, float]
    unit: str
    note: str = ""
    can_zoom: bool = False
    is_tree: bool = False  # its rows' titles are aligned in columns
    follows_previous: bool = False  # it shares the x axis of the panel above


def ranking(
    title: str,
    rows: Sequence[str],
    values: Sequence[float],
    colours: str | Sequence[str],
    labels: Sequence[str],
    *,
    note: str = "",
    details: Sequence[Sequence[str]] | None = None,
    unit_of: Callable[[float], tuple[str, float]] = units.time_unit,
    **settings: Any,
) -> Panel:
    """Make a panel with one bar from zero in each row. `details` are lines for each hover."""
    low, high = min(0, *values, 0), max(0, *values, 0)
    unit, scale = unit_of(reach := max(high, -low) or 1)
    details = details or [[label] for label in labels]
    hovers = [
        hover(strings.tail(row, 90), *lines) for row, lines in zip(rows, details, strict=True)
    ]
    lengths = [value / scale for value in values]
    trace = bars(range(len(rows)), [0] * len(rows), lengths, colours, hovers, labels, **settings)
    margin = reach * max(HEADROOM - 1, max(map(len, labels), default=0) / 36)
    ends = low - margin * (low < 0), high + margin * (high > 0 or low == 0)
    return Panel(title, list(rows), [trace], (ends[0] / scale, ends[1] / scale), unit, note)


def _row_axis(labels: list[str]) -> Spec:
    return {
        "type": "linear",
        "range": [max(len(labels), 1) - 0.5, -0.5],
        "tickvals": list(range(len(labels))),
        "ticktext": [safe(label) or " " for label in labels],
        "ticklabelstandoff": 6,
        "showgrid": False,
        "ticks": "",
        "zeroline": False,
        "fixedrange": True,
    }


def _title(panel: Panel, y: float, left_px: int) -> Spec:
    place = {"xref": "paper", "yref": "paper", "x": 0, "y": y, "xanchor": "left", "yanchor": "top"}
    text = f"<b>{safe(panel.title)}</b>  {safe(strings.head(panel.note, 80))}"
    return {"text": text, "showarrow": False, "xshift": 4 - left_px, **place}


def stacked(*panels: Panel) -> Spec:
    """Make one figure of panels that lie above one another."""
    labels = [[shortened(row, _LABEL_CHARACTERS) for row in panel.rows] for panel in panels]
    left_px = 20 + CHARACTER_PX * max((len(label) for own in labels for label in own), default=0)
    rows_px = [_ROW_PX * max(len(own), 1) for own in labels]
    height = sum(rows_px) + sum(_AXIS_PX + (_TITLE_PX if panel.title else 0) for panel in panels)
    margin = {"l": left_px, "r": 24, "t": 0, "b": 0, "autoexpand": False}
    settings = layout(height, barmode="overlay", showlegend=False, margin=margin, annotations=[])
    data, top_px = [], 0
    for number, panel in enumerate(panels):
        own, before = (str(n + 1) if n > 0 else "" for n in (number, number - 1))
        if panel.title:
            settings["annotations"].append(_title(panel, 1 - (top_px + 2) / height, left_px))
            top_px += _TITLE_PX
        settings[f"xaxis{own}"] = axis(
            anchor=f"y{own}",
            type="linear",
            range=list(panel.x_range),
            ticksuffix=f" {panel.unit}",
            exponentformat="none",
            fixedrange=not panel.can_zoom,
            **({"matches": f"x{before}"} if panel.follows_previous else {}),
        )
        domain = [1 - (top_px + rows_px[number]) / height, 1 - top_px / height]
        settings[f"yaxis{own}"] = _row_axis(labels[number]) | {
            "anchor": f"x{own}",
            "domain": domain,
            **({"tickfont": {"family": _MONOSPACE, "size": FONT_PX - 1}} if panel.is_tree else {}),
        }
        data += [trace | {"xaxis": f"x{own}", "yaxis": f"y{own}"} for trace in panel.traces]
        top_px += rows_px[number] + _AXIS_PX
    return {"data": data, "layout": settings}
