"""What every Plotly figure has in common, and the marks that figures are made of."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from ortview.core import strings
from ortview.render import palette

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
BAR_HEIGHT = 0.8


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


class LabelPlace(Enum):
    INSIDE = auto()
    AFTER = auto()


@dataclass(frozen=True)
class Bars:
    """Horizontal ones. Labels are plain text; hovers come from `style.hover`."""

    rows: Sequence[float]
    starts: Sequence[float]
    lengths: Sequence[float]
    colour: str | Sequence[str]
    hovers: Sequence[str]
    labels: Sequence[str]
    label_place: LabelPlace = LabelPlace.AFTER
    name: str | None = None
    references: Sequence[float] | None = None  # what each stands for, for a click
    outline: str | None = None

    @classmethod
    def ranked(
        cls,
        lengths: Sequence[float],
        colour: str | Sequence[str],
        hovers: Sequence[str],
        labels: Sequence[str],
        references: Sequence[float] | None = None,
    ) -> "Bars":
        """One in each row, from zero."""
        count = len(lengths)
        return cls(
            range(count), [0] * count, lengths, colour, hovers, labels, references=references
        )

    def trace(self) -> Spec:
        outline = {"width": 0.5, "color": self.outline} if self.outline else {"width": 0}
        trace: Spec = {
            "type": "bar",
            "orientation": "h",
            "y": list(self.rows),
            "base": list(self.starts),
            "x": list(self.lengths),
            "width": BAR_HEIGHT,
            "marker": {"color": self.colour, "line": outline},
            "hovertext": list(self.hovers),
            "hovertemplate": HOVER,
            "text": [safe(label) for label in self.labels],
            "constraintext": "none",
        }
        if self.label_place is LabelPlace.INSIDE:
            font = {"color": palette.ON_COLOUR, "size": FONT_PX - 1}
            trace |= {"textposition": "inside", "insidetextanchor": "start"}
            trace |= {"textangle": 0, "textfont": font}
        else:
            trace |= {"textposition": "outside", "cliponaxis": False}
        if self.name is not None:
            trace["name"] = safe(self.name)
        if self.references is not None:
            trace["customdata"] = list(self.references)
        return trace


@dataclass(frozen=True)
class Bins:
    """Equal stretches of one row, each shaded by how much of it is filled."""

    row: int
    start: float
    step: float
    filled: Sequence[float | None]
    colour: str
    name: str

    def trace(self) -> Spec:
        faint = "rgba({},{},{},0.3)".format(*bytes.fromhex(self.colour[1:]))
        return {
            "type": "heatmap",
            "name": safe(self.name),
            "z": [list(self.filled)],
            "x0": self.start + self.step / 2,
            "dx": self.step,
            "y": [self.row - BAR_HEIGHT / 2, self.row + BAR_HEIGHT / 2],
            "zmin": 0,
            "zmax": 1,
            "colorscale": [[0, faint], [1, self.colour]],
            "showscale": False,
            "hoverongaps": False,
            "hovertemplate": "busy for %{z:.0%} of this bin<extra></extra>",
        }


@dataclass(frozen=True)
class Dots:
    rows: Sequence[float]
    values: Sequence[float]
    colour: str
    hovers: Sequence[str]
    name: str

    def trace(self) -> Spec:
        return {
            "type": "scatter",
            "mode": "markers",
            "name": safe(self.name),
            "x": list(self.values),
            "y": list(self.rows),
            "marker": {"color": self.colour, "size": 7, "opacity": 0.6},
            "hovertext": list(self.hovers),
            "hovertemplate": HOVER,
        }


Mark = Bars | Bins | Dots
