"""Draw a Plotly figure of ortview's as a still picture, for print and wherever no script runs."""

import html
import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ortview.core.statistics import round_numbers
from ortview.render import figures, palette
from ortview.render.figures import Spec

_WIDTH_PX = 760
_TICKS = 7


class _Axis(NamedTuple):
    settings: Spec
    ends: tuple[float, float]  # in the data's unit, or its logarithm
    ends_px: tuple[float, float]

    @property
    def is_log(self) -> bool:
        return self.settings.get("type") == "log"

    def px(self, value: float) -> float:
        (low, high), (low_px, high_px) = self.ends, self.ends_px
        share = ((math.log10(max(value, 1e-9)) if self.is_log else value) - low) / (high - low or 1)
        return low_px + min(max(share, 0), 1) * (high_px - low_px)

    def ticks(self) -> list[tuple[float, str]]:
        if "tickvals" in self.settings:
            return list(zip(self.settings["tickvals"], self.settings["ticktext"], strict=True))
        low, high = self.ends
        if self.is_log:
            values = [10.0**power for power in range(math.ceil(low), math.floor(high) + 1)]
        else:
            values = round_numbers(low, high, _TICKS)
        return [(value, f"{value:,g}{self.settings.get('ticksuffix', '')}") for value in values]


def _axis(figure: Spec, name: str, ends_px: tuple[float, float]) -> _Axis:
    """Lay out the axis that traces call `name`, such as x2. Without a range, it fits its data."""
    letter, settings = name[0], figure["layout"].get(f"{name[0]}axis{name[1:]}", {})
    traces = [trace for trace in figure["data"] if trace.get(f"{letter}axis", letter) == name]
    values = [value for trace in traces for value in trace.get(letter, ())] or [1]
    ends = 0.0, max(values) * 1.05
    if settings.get("type") == "log":
        ends = math.log10(max(min(values), 1e-9)) - 0.2, math.log10(max(*values, 1e-9)) + 0.2
    start, end = (
        ends_px[0] + at * (ends_px[1] - ends_px[0]) for at in settings.get("domain", (0, 1))
    )
    return _Axis(settings, tuple(settings.get("range", ends)), (start, end))


def _text(x: float, y: float, content: str, anchor: str = "start", attributes: str = "") -> str:
    """Write a label of Plotly's, whose only markup is for bold text."""
    content = re.sub(r"<b>(.*?)</b>", "\0\\1\0", content)
    pieces = [html.escape(html.unescape(piece)) for piece in content.split("\0")]
    pieces[1::2] = [f'<tspan font-weight="bold">{piece}</tspan>' for piece in pieces[1::2]]
    place = f'x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}"'
    return f"<text {place} {attributes}>{''.join(pieces)}</text>"


def _notes(trace: Spec, y: _Axis, link: str | None) -> list[tuple[str, str]]:
    """Give each mark's link, as an attribute, and its tooltip."""
    count = len(trace["x"])
    targets = trace.get("customdata", [None] * count) if link else [None] * count
    if link == "op":
        targets = [html.unescape(y.settings["ticktext"][row]) for row in trace["y"]]
    tips = [
        html.unescape(re.sub("</?b>", "", tip).replace("<br>", "\n"))
        for tip in trace.get("hovertext", [""] * count)
    ]
    return [
        (
            "" if target in (None, -1) else f' data-{link}="{html.escape(str(target))}"',
            tip and f"<title>{html.escape(tip)}</title>",
        )
        for target, tip in zip(targets, tips, strict=True)
    ]


def _box(left: float, right: float, row: float, y: _Axis, attributes: str, tip: str = "") -> str:
    top, bottom = (y.px(row + side * figures.BAR_HEIGHT / 2) for side in (-1, 1))
    size = f'width="{max(right - left, 0.5):.1f}" height="{bottom - top:.0f}"'
    return f'<rect x="{left:.1f}" y="{top:.0f}" {size} {attributes}>{tip}</rect>'


def _of_each(value: Any, count: int) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value] * count


def _bars(trace: Spec, x: _Axis, y: _Axis, link: str | None) -> Iterator[str]:
    colours = _of_each(trace["marker"]["color"], len(trace["x"]))
    columns = trace["y"], trace["base"], trace["x"], colours, trace["text"], _notes(trace, y, link)
    for row, start, length, colour, label, (target, tip) in zip(*columns, strict=True):
        left, right = sorted((x.px(start), x.px(start + length)))
        yield _box(
            left,
            right - 0.6 * (right - left > 3),
            row,
            y,
            f'fill="{colour}"{target}',
            tip if link else "",
        )
        if trace["textposition"] != "inside":
            at, anchor = (left - 4, "end") if length < 0 else (right + 4, "start")
            yield _text(at, y.px(row), label, anchor)
        elif label and len(label) * figures.CHARACTER_PX < right - left:
            ink = f'font-size="11" fill="{palette.ON_COLOUR}"'
            yield _text(left + 3, y.px(row), label, attributes=ink)


def _bins(trace: Spec, x: _Axis, y: _Axis, _link: str | None) -> Iterator[str]:
    start, colour = trace["x0"] - trace["dx"] / 2, trace["colorscale"][1][1]
    for shade, alike in groupby(
        round(share * 0.7 + 0.3, 1) if share else 0 for share in trace["z"][0]
    ):
        end = start + len(list(alike)) * trace["dx"]
        if shade:
            row, fill = sum(trace["y"]) / 2, f'fill="{colour}" opacity="{shade}"'
            yield _box(x.px(start), x.px(end), row, y, fill)
        start = end


def _points(trace: Spec, x: _Axis, y: _Axis, link: str | None) -> Iterator[str]:
    points = [(x.px(a), y.px(b)) for a, b in zip(trace["x"], trace["y"], strict=True)]
    if trace["mode"] == "lines":
        line = trace["line"]
        step = "H{:.1f}V{:.1f}" if line.get("shape") == "hv" else "L{:.1f} {:.1f}"
        path = "M{:.1f} {:.1f}".format(*points[0]) + "".join(step.format(*at) for at in points)
        dashes = "none" if line.get("dash", "solid") == "solid" else "3 3"
        yield f'<path d="{path}" fill="none" stroke="{line["color"]}" stroke-dasharray="{dashes}"/>'
        return
    look = trace.get("marker") or trace["line"]
    sizes = _of_each(look.get("size", 6), len(points))
    for (left, top), size, (target, tip) in zip(points, sizes, _notes(trace, y, link), strict=True):
        place = f'cx="{left:.1f}" cy="{top:.1f}" r="{size / 2:.1f}"'
        yield f'<circle {place} opacity="0.7" fill="{look["color"]}"{target}>{tip}</circle>'


def _frame(x: _Axis, y: _Axis, has_y_labels: bool) -> Iterator[str]:
    (left, right), (bottom, top) = x.ends_px, y.ends_px
    for value, label in x.ticks():
        yield f'<path d="M{x.px(value):.0f} {top:.0f}V{bottom:.0f}" stroke="{figures.GRID}"/>'
        yield _text(x.px(value), bottom + 11, label, "middle")
    for value, label in y.ticks() if has_y_labels else []:
        family = y.settings.get("tickfont", {}).get("family")
        yield _text(
            left - 8, y.px(value), label, "end", f'font-family="{family}"' if family else ""
        )
    x_title, y_title = (axis.settings.get("title", {}).get("text", "") for axis in (x, y))
    yield _text((left + right) / 2, bottom + 30, x_title, "middle")
    if has_y_labels:
        yield _text(-(top + bottom) / 2, 10, y_title, "middle", 'transform="rotate(-90)"')


def _legend(figure: Spec) -> Iterator[str]:
    right = _WIDTH_PX - 20
    for trace in reversed(figure["data"]):
        if trace.get("showlegend", figure["layout"].get("showlegend", True)):
            right -= (len(trace["name"]) + 3) * figures.CHARACTER_PX
            colour = (trace.get("marker") or trace["line"])["color"]
            yield _text(right, 24, "■", attributes=f'fill="{colour}"')
            yield _text(right + 12, 24, trace["name"])


def svg(figure: Spec, link: str | None = None) -> str:
    """Draw a figure as SVG. With `link`, each mark says which node, run or op it stands for."""
    layout = figure["layout"]
    height, margin = layout["height"], layout["margin"]
    across, up = (margin["l"], _WIDTH_PX - margin["r"]), (height - margin["b"], margin["t"])
    parts = [_text(4, 14, layout["title"]["text"]), *_legend(figure)]
    for note in layout.get("annotations", []):
        x_px = across[0] + note["x"] * (across[1] - across[0]) + note.get("xshift", 0)
        for number, line in enumerate(note["text"].split("<br>")):
            y_px = up[0] + note["y"] * (up[1] - up[0]) + 8 + 16 * number
            parts.append(_text(x_px, y_px, line, "middle" if note["x"] else "start"))
    axes: dict[str, _Axis] = {}
    for trace in figure["data"]:
        x_name, y_name = trace.get("xaxis", "x"), trace.get("yaxis", "y")
        if x_name not in axes:
            is_new_row = y_name not in axes
            axes |= {x_name: _axis(figure, x_name, across), y_name: _axis(figure, y_name, up)}
            parts += _frame(axes[x_name], axes[y_name], is_new_row)
        draw = {"bar": _bars, "heatmap": _bins, "scatter": _points}[trace["type"]]
        parts += draw(trace, axes[x_name], axes[y_name], link)
    size = f'width="{_WIDTH_PX}" height="{height}" viewBox="0 0 {_WIDTH_PX} {height}"'
    font = (
        f'font-family="{figures.FONT}" font-size="{figures.FONT_PX}" fill="{palette.TEXT_ON_ANY}"'
    )
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>{"".join(parts)}</svg>'
