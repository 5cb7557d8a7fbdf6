"""A board as a still picture, for wherever a notebook is shown without JavaScript."""

from collections.abc import Callable, Iterator
from itertools import groupby

from ortview.analysis.timeline.viewport import Window, ticks
from ortview.render import figures, palette
from ortview.render.blocks import Phrase
from ortview.render.board import BOLD_TONES, RIGHT_PX, ROW_PX, Board, Panel, row_label, tone_colour
from ortview.render.figures import BAR_HEIGHT, Bars, Bins, Dots, LabelPlace

_WIDTH_PX = 760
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
        attributes = ""
        if colour := tone_colour(tone):
            attributes += f' fill="{colour}"'
        if tone in BOLD_TONES:
            attributes += ' font-weight="bold"'
        pieces.append(f"<tspan{attributes}>{figures.safe(text)}</tspan>")
    return _text(5, top_px + 14, "".join(pieces), 'xml:space="preserve"')


def _box(left: float, right: float, middle_px: float, attributes: str) -> str:
    height = ROW_PX * BAR_HEIGHT
    size = f'width="{max(right - left, 0.5):.1f}" height="{height:.0f}"'
    return f'<rect x="{left:.1f}" y="{middle_px - height / 2:.0f}" {size} {attributes}/>'


def _bars(bars: Bars, x: Scale, y: Scale) -> Iterator[str]:
    for n, (row, start, length) in enumerate(
        zip(bars.rows, bars.starts, bars.lengths, strict=True)
    ):
        left, right = sorted((x(start), x(start + length)))
        colour = bars.colour if isinstance(bars.colour, str) else bars.colour[n]
        seam_px = 0.6 if right - left > 3 else 0
        yield _box(left, right - seam_px, y(row), f'fill="{colour}"')
        label, baseline = figures.safe(bars.labels[n]), y(row) + 4
        if bars.label_place is LabelPlace.INSIDE:
            if label and len(bars.labels[n]) * _CHARACTER_PX + 4 < right - left:
                yield _text(left + 3, baseline, label, f'font-size="11" fill="{palette.ON_COLOUR}"')
        elif length < 0:
            yield _text(left - 4, baseline, label, 'text-anchor="end"')
        else:
            yield _text(right + 4, baseline, label)


def _bins(bins: Bins, x: Scale, y: Scale) -> Iterator[str]:
    shades = [round(share * 0.7 + 0.3, 1) if share else 0 for share in bins.filled]
    first = 0
    for shade, alike in groupby(shades):
        end = first + len(list(alike))
        if shade:
            left, right = x(bins.start + first * bins.step), x(bins.start + end * bins.step)
            yield _box(left, right, y(bins.row), f'fill="{bins.colour}" opacity="{shade}"')
        first = end


def _dots(dots: Dots, x: Scale, y: Scale) -> Iterator[str]:
    for value, row in zip(dots.values, dots.rows, strict=True):
        place = f'cx="{x(value):.1f}" cy="{y(row):.1f}"'
        yield f'<circle {place} r="3" opacity="0.6" fill="{dots.colour}"/>'


def _panel(top_px: int, panel: Panel, left_px: int) -> Iterator[str]:
    low, high = panel.x_range
    bottom_px = top_px + panel.rows_px

    def x(value: float) -> float:
        return left_px + min(max((value - low) / (high - low), 0), 1) * (
            _WIDTH_PX - left_px - RIGHT_PX
        )

    def y(row: float) -> float:
        return top_px + (row + 0.5) * ROW_PX

    precise = Window(low * _TICK_PRECISION, high * _TICK_PRECISION)
    for tick in ticks(precise, 0, _TICKS) if panel.unit else []:
        value = tick / _TICK_PRECISION
        yield f'<path d="M{x(value):.0f} {top_px}V{bottom_px}" stroke="{figures.GRID}"/>'
        yield _text(x(value), bottom_px + 15, f"{value:g} {panel.unit}", 'text-anchor="middle"')
    for row, label in enumerate(panel.rows):
        yield _text(left_px - 8, y(row) + 4, figures.safe(row_label(label)), 'text-anchor="end"')
    for mark in panel.marks:
        match mark:
            case Bars():
                yield from _bars(mark, x, y)
            case Bins():
                yield from _bins(mark, x, y)
            case Dots():
                yield from _dots(mark, x, y)


def svg(board: Board) -> str:
    parts = [_line(top, line) for top, line in board.lines]
    parts += [part for top, panel in board.panels for part in _panel(top, panel, board.left_px)]
    width, height = _WIDTH_PX, board.height_px
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    font = (
        f'font-family="{figures.FONT}" font-size="{figures.FONT_PX}" fill="{palette.TEXT_ON_ANY}"'
    )
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>{"".join(parts)}</svg>'
