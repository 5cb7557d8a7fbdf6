"""Lines of text and panels of horizontal bars, stacked in one figure. `svg` draws the same."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

from ortview.core.ort.names import shortened
from ortview.render import figures, palette
from ortview.render.blocks import Bar, Block, Code, Heading, Phrase, Phrases, Span, Text
from ortview.render.figures import Mark, Spec, safe

LINE_PX, ROW_PX, AXIS_PX, GAP_PX, RIGHT_PX = 19, 22, 24, 12, 24
BOLD_TONES = ("strong", "accent", "good")
# What fits the output area of a notebook that is 700 px wide.
_LINE_CHARACTERS = 78
_MOST_CODE_LINES = 3
_LABEL_CHARACTERS = 30
_CHARACTER_PX = 7.2
# About how many characters of a label fit across a panel.
CHARACTERS_ACROSS = 60


@dataclass
class Panel:
    """Row n of `rows` is at y = n, from the top down."""

    rows: list[str]
    marks: Sequence[Mark]
    x_range: tuple[float, float]
    unit: str | None  # None hides the x axis
    can_zoom: bool = False
    follows_previous: bool = False  # shares the x axis of the panel before

    @property
    def rows_px(self) -> int:
        return ROW_PX * max(len(self.rows), 1)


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
                [Span(part, tone)] for part in textwrap.wrap(whole, _LINE_CHARACTERS, max_lines=5)
            ]
    return lines


def lines_of(block: Block) -> list[Phrase]:
    phrases: list[Phrase] = []
    match block:
        case Heading():
            phrases.append([Span(block.text, "strong")])
            if block.note:
                phrases.append([Span(block.note)])
        case Text():
            phrases.append(block.spans)
        case Code() if len(block.lines) > _MOST_CODE_LINES:
            phrases.append([Span("findings() has the code.")])
        case Code():
            return [line for code in block.lines for line in _flow([[Span(code, "accent")]])]
        case Phrases():
            phrases += block.items
        case Bar():
            if block.title:
                phrases.append([Span(f"{block.title} {block.total}".strip())])
            phrases += [part.key for part in block.parts]
    return _flow(phrases)


@dataclass
class Board:
    lines: list[tuple[int, Phrase]] = field(default_factory=list)  # each with its top, in pixels
    panels: list[tuple[int, Panel]] = field(default_factory=list)
    height_px: int = 8

    def add(self, *items: Block | Panel | None) -> "Board":
        for item in filter(None, items):
            if isinstance(item, Panel):
                self.panels.append((self.height_px + 3, item))
                self.height_px += 6 + item.rows_px
                if item.unit is not None:
                    self.height_px += AXIS_PX
                continue
            if isinstance(item, Heading) and self.lines:
                self.height_px += GAP_PX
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
        layout = figures.layout(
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
            layout[f"xaxis{own}"] = figures.axis(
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
                "domain": [1 - (top + panel.rows_px) / height, 1 - top / height],
            }
            data += [
                mark.trace() | {"xaxis": f"x{own}", "yaxis": f"y{own}"} for mark in panel.marks
            ]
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
        piece = f"<b>{safe(text)}</b>" if tone in BOLD_TONES else safe(text)
        colour = tone_colour(tone)
        pieces.append(f'<span style="color:{colour}">{piece}</span>' if colour else piece)
    place = {"xref": "paper", "yref": "paper", "x": 0, "y": y, "xanchor": "left", "yanchor": "top"}
    return {
        "text": "".join(pieces),
        "showarrow": False,
        "xshift": 4 - left_px,
        **place,
    }
