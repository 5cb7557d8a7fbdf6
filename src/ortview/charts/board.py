"""Lines of text and panels of horizontal bars, stacked in one figure. `svg` draws the same."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ortview.charts import style
from ortview.charts.style import Spec, safe
from ortview.ort.labels import shortened
from ortview.views import palette
from ortview.views.blocks import SWATCH, Bar, Block, Heading, Phrase, Phrases, Span, Text

LINE_PX, ROW_PX, AXIS_PX, GAP_PX, RIGHT_PX = 19, 22, 24, 12, 24
BAR_HEIGHT = 0.8
_LINE_CHARACTERS = 104
_LABEL_CHARACTERS = 40
_CHARACTER_PX = 7.2
# About how many characters of a label fit across a panel.
CHARACTERS_ACROSS = 105


@dataclass
class Panel:
    """Row n of `rows` is at y = n, from the top down."""

    rows: list[str]
    traces: list[Spec]
    x_range: tuple[float, float]
    unit: str | None  # None hides the x axis
    can_zoom: bool = False
    follows_previous: bool = False  # shares the x axis of the panel before


def bars(
    rows: Sequence[float],
    starts: Sequence[float],
    lengths: Sequence[float],
    colour: Any,
    hovers: Sequence[str],
    **settings: Any,
) -> Spec:
    return {
        "type": "bar",
        "orientation": "h",
        "y": list(rows),
        "base": list(starts),
        "x": list(lengths),
        "width": BAR_HEIGHT,
        "marker": {"color": colour, "line": {"width": 0}},
        "hovertext": list(hovers),
        "hovertemplate": style.HOVER,
        **settings,
    }


def labels_inside(texts: Sequence[str], colour: str = palette.ON_COLOUR) -> Spec:
    return {
        "text": [safe(text) for text in texts],
        "textposition": "inside",
        "insidetextanchor": "start",
        "textangle": 0,
        "constraintext": "none",
        "textfont": {"color": colour, "size": style.FONT_PX - 1},
    }


def labels_after(texts: Sequence[str]) -> Spec:
    return {
        "text": [safe(text) for text in texts],
        "textposition": "outside",
        "cliponaxis": False,
        "constraintext": "none",
    }


def tone_colour(tone: str) -> str | None:
    return tone if tone.startswith("#") else palette.TONES_ON_ANY.get(tone)


def _flow(phrases: list[Phrase]) -> list[Phrase]:
    """A figure cannot wrap text by itself."""
    lines: list[Phrase] = []
    for phrase in phrases:
        length = sum(len(span.text) for span in phrase)
        if lines and sum(len(span.text) for span in lines[-1]) + 3 + length <= _LINE_CHARACTERS:
            lines[-1] += [Span("\u2003"), *phrase]
        elif length <= _LINE_CHARACTERS:
            lines.append(list(phrase))
        else:
            whole, tone = (
                "".join(span.text for span in phrase),
                max(phrase, key=lambda span: len(span.text)).tone,
            )
            lines += [
                [Span(part, tone)] for part in textwrap.wrap(whole, _LINE_CHARACTERS, max_lines=4)
            ]
    return lines


def lines_of(block: Block) -> list[Phrase]:
    match block:
        case Heading():
            return _flow([[Span(block.text, "strong")], [Span(block.note)]][: 1 + bool(block.note)])
        case Text():
            return _flow([block.spans])
        case Phrases():
            return _flow(block.items)
        case Bar():
            title = [[Span(f"{block.title} {block.total}".strip())]] * bool(block.title)
            return _flow(
                title
                + [
                    [Span(SWATCH, part.colour), Span(f"{part.label} "), Span(part.text, "strong")]
                    for part in block.parts
                ]
            )
    return []


@dataclass
class Board:
    lines: list[tuple[int, Phrase]] = field(default_factory=list)  # each with its top, in pixels
    panels: list[tuple[int, Panel]] = field(default_factory=list)
    height_px: int = 8

    def add(self, *items: Block | Panel | None) -> "Board":
        for item in filter(None, items):
            if isinstance(item, Panel):
                self.panels.append((self.height_px + 3, item))
                self.height_px += (
                    6 + ROW_PX * max(len(item.rows), 1) + AXIS_PX * (item.unit is not None)
                )
                continue
            self.height_px += GAP_PX * (isinstance(item, Heading) and bool(self.lines))
            for line in lines_of(item):
                self.lines.append((self.height_px, line))
                self.height_px += LINE_PX
        return self

    @property
    def left_px(self) -> int:
        longest = max(
            (len(row_label(row)) for _, panel in self.panels for row in panel.rows), default=0
        )
        return 24 + round(_CHARACTER_PX * longest)

    def figure(self) -> Spec:
        height, left = self.height_px + 4, self.left_px
        layout = style.layout(
            height,
            barmode="overlay",
            showlegend=False,
            xaxis={"visible": False},
            yaxis={"visible": False},
        )
        layout["margin"] = {"l": left, "r": RIGHT_PX, "t": 0, "b": 0, "autoexpand": False}
        layout["annotations"] = [
            _annotation(line, 1 - top / height, left) for top, line in self.lines
        ]
        data: list[Spec] = []
        for number, (top, panel) in enumerate(self.panels):
            own, before = (str(n + 1) if n > 0 else "" for n in (number, number - 1))
            rows = max(len(panel.rows), 1)
            layout[f"xaxis{own}"] = style.axis(
                anchor=f"y{own}",
                type="linear",
                range=list(panel.x_range),
                visible=panel.unit is not None,
                ticksuffix=f" {panel.unit}" if panel.unit else "",
                exponentformat="none",
                fixedrange=not panel.can_zoom,
                **({"matches": f"x{before}"} if panel.follows_previous else {}),
            )
            layout[f"yaxis{own}"] = row_axis(panel.rows) | {
                "anchor": f"x{own}",
                "domain": [1 - (top + ROW_PX * rows) / height, 1 - top / height],
            }
            data += [trace | {"xaxis": f"x{own}", "yaxis": f"y{own}"} for trace in panel.traces]
        return {"data": data, "layout": layout}


def row_label(text: str) -> str:
    return shortened(text, _LABEL_CHARACTERS)


def row_axis(rows: list[str]) -> Spec:
    return {
        "type": "linear",
        "range": [max(len(rows), 1) - 0.5, -0.5],
        "tickvals": list(range(len(rows))),
        "ticktext": [safe(row_label(row)) or " " for row in rows],
        "ticklabelstandoff": 6,
        "showgrid": False,
        "ticks": "",
        "zeroline": False,
        "fixedrange": True,
    }


def _annotation(line: Phrase, y: float, left_px: int) -> Spec:
    pieces = []
    for text, tone in line:
        piece = f"<b>{safe(text)}</b>" if tone in ("strong", "accent", "good") else safe(text)
        colour = tone_colour(tone)
        pieces.append(f'<span style="color:{colour}">{piece}</span>' if colour else piece)
    place = {"xref": "paper", "yref": "paper", "x": 0, "y": y, "xanchor": "left", "yanchor": "top"}
    return {
        "text": "".join(pieces),
        "showarrow": False,
        "xshift": 4 - left_px,
        **place,
    }
