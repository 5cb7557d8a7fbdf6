"""What every figure has in common, and how text gets into one."""

import html
from typing import Any

from ortview.core import strings
from ortview.views import palette

Spec = dict[str, Any]  # a trace, a layout or a whole figure, as Plotly's JSON has it

FONT = "system-ui, -apple-system, 'Segoe UI', 'DejaVu Sans', sans-serif"
FONT_PX = 12
GRID = "rgba(128,128,128,0.2)"
TRANSPARENT = "rgba(0,0,0,0)"
# Not "responsive": JupyterLab resizes figures itself, and with that set collapses them to 29 px.
CONFIG = {"displaylogo": False, "showSendToCloud": False}
LEGEND = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"}
MOST_POINTS = 1_000
HOVER = "%{hovertext}<extra></extra>"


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
    """A figure that says why it is empty."""
    note = {
        "text": "<br>".join(map(safe, text.split("\n"))),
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
