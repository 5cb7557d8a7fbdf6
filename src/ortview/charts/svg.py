"""A board as a still picture, for wherever a notebook is shown without JavaScript."""

import html
from collections.abc import Callable, Iterator

from ortview.charts import style
from ortview.charts.board import (
    BAR_HEIGHT,
    RIGHT_PX,
    ROW_PX,
    Board,
    Panel,
    row_label,
    tone_colour,
)
from ortview.charts.style import Spec
from ortview.timeline.window import Window, ticks
from ortview.views import palette
from ortview.views.blocks import Phrase

_WIDTH_PX = 900
_CHARACTER_PX = 6.6
_TICKS = 8
# `ticks` never steps by less than 1.
_TICK_PRECISION = 1e6
Scale = Callable[[float], float]


def _text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{content}</text>'


def _line(top_px: int, line: Phrase) -> str:
    pieces = []
    for text, tone in line:
        colour, is_bold = tone_colour(tone), tone in ("strong", "accent", "good")
        attributes = f' fill="{colour}"' * bool(colour) + ' font-weight="bold"' * is_bold
        pieces.append(f"<tspan{attributes}>{style.safe(text)}</tspan>")
    return _text(5, top_px + 14, "".join(pieces), 'xml:space="preserve"')


def _box(left: float, right: float, middle_px: float, attributes: str) -> str:
    height = ROW_PX * BAR_HEIGHT
    size = f'width="{max(right - left, 0.5):.1f}" height="{height:.0f}"'
    return f'<rect x="{left:.1f}" y="{middle_px - height / 2:.0f}" {size} {attributes}/>'


def _bars(trace: Spec, x: Scale, y: Scale) -> Iterator[str]:
    colours, texts = trace["marker"]["color"], trace.get("text") or [""] * len(trace["x"])
    for n, (row, start, length) in enumerate(
        zip(trace["y"], trace["base"], trace["x"], strict=True)
    ):
        left, right = sorted((x(start), x(start + length)))
        colour = colours if isinstance(colours, str) else colours[n]
        yield _box(left, right - 0.6 * (right - left > 3), y(row), f'fill="{colour}"')
        # The text is already escaped for Plotly, in a way that is also valid XML.
        if trace.get("textposition") == "outside":
            place = (left - 4, 'text-anchor="end"') if length < 0 else (right + 4, "")
            yield _text(place[0], y(row) + 4, texts[n], place[1])
        elif texts[n] and len(html.unescape(texts[n])) * _CHARACTER_PX + 4 < right - left:
            yield _text(
                left + 3,
                y(row) + 4,
                texts[n],
                f'font-size="11" fill="{trace["textfont"]["color"]}"',
            )


def _bins(trace: Spec, x: Scale, y: Scale) -> Iterator[str]:
    row, colour = sum(trace["y"]) / 2, trace["colorscale"][-1][1]
    shades = [round(share * 0.7 + 0.3, 1) if share else 0 for share in trace["z"][0]]
    first = 0
    for end in range(1, len(shades) + 1):
        if end == len(shades) or shades[end] != shades[first]:
            left, right = (x(trace["x0"] + (n - 0.5) * trace["dx"]) for n in (first, end))
            if shades[first]:
                yield _box(left, right, y(row), f'fill="{colour}" opacity="{shades[first]}"')
            first = end


def _dots(trace: Spec, x: Scale, y: Scale) -> Iterator[str]:
    for value, row in zip(trace["x"], trace["y"], strict=True):
        place = f'cx="{x(value):.1f}" cy="{y(row):.1f}"'
        yield f'<circle {place} r="3" opacity="0.6" fill="{trace["marker"]["color"]}"/>'


def _panel(top_px: int, panel: Panel, left_px: int) -> Iterator[str]:
    low, high = panel.x_range
    bottom_px = top_px + ROW_PX * max(len(panel.rows), 1)

    def x(value: float) -> float:
        return left_px + min(max((value - low) / (high - low), 0), 1) * (
            _WIDTH_PX - left_px - RIGHT_PX
        )

    def y(row: float) -> float:
        return top_px + (row + 0.5) * ROW_PX

    for tick in (
        ticks(Window(low * _TICK_PRECISION, high * _TICK_PRECISION), 0, _TICKS)
        if panel.unit
        else ()
    ):
        value = tick / _TICK_PRECISION
        yield f'<path d="M{x(value):.0f} {top_px}V{bottom_px}" stroke="{style.GRID}"/>'
        yield _text(x(value), bottom_px + 15, f"{value:g} {panel.unit}", 'text-anchor="middle"')
    for row, label in enumerate(panel.rows):
        yield _text(left_px - 8, y(row) + 4, style.safe(row_label(label)), 'text-anchor="end"')
    for trace in panel.traces:
        yield from {"bar": _bars, "heatmap": _bins, "scatter": _dots}[trace["type"]](trace, x, y)


def svg(board: Board) -> str:
    parts = [_line(top, line) for top, line in board.lines]
    parts += [part for top, panel in board.panels for part in _panel(top, panel, board.left_px)]
    width, height = _WIDTH_PX, board.height_px
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    font = f'font-family="{style.FONT}" font-size="{style.FONT_PX}" fill="{palette.TEXT_ON_ANY}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>{"".join(parts)}</svg>'
