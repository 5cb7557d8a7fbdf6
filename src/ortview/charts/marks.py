"""What a panel draws. Each mark becomes a Plotly trace here, and a still picture in `svg`."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ortview.charts import style
from ortview.charts.style import Spec, safe
from ortview.views import palette

BAR_HEIGHT = 0.8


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
            "hovertemplate": style.HOVER,
            "text": [safe(label) for label in self.labels],
            "constraintext": "none",
        }
        if self.label_place is LabelPlace.INSIDE:
            font = {"color": palette.ON_COLOUR, "size": style.FONT_PX - 1}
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
            "hovertemplate": style.HOVER,
        }


Mark = Bars | Bins | Dots
