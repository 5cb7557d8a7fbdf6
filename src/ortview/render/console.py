"""Blocks as text for standard output, or as a plain string."""

import os
from typing import TextIO

from rich.segment import Segment, Segments

from ortview.core.streams import is_terminal
from ortview.render.cells import Line, Theme
from ortview.render.sheet import Sheet
from ortview.views.blocks import Block

_PLAIN_CELLS = 100
_WIDEST_CELLS = 140


def _trimmed(line: Line) -> Line:
    line = list(line)
    while line and not (line[-1].style and line[-1].style.reverse) and not line[-1].text.strip():
        line.pop()
    if line and not (line[-1].style and line[-1].style.reverse):
        line[-1] = Segment(line[-1].text.rstrip(), line[-1].style)
    return line


def plain(blocks: list[Block], cells: int = _PLAIN_CELLS) -> str:
    lines = Sheet(blocks, cells, Theme(colour=False)).lines()
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines)


def for_stream(blocks: list[Block], stream: TextIO) -> str:
    """With colour, and to the terminal's width, if the stream is one."""
    if not (is_terminal(stream) or os.environ.get("FORCE_COLOR")):
        return plain(blocks)
    from rich.console import Console

    console = Console(file=stream)
    theme = Theme(colour=bool(console.color_system) and not console.no_color)
    lines = Sheet(blocks, min(console.width, _WIDEST_CELLS), theme).lines()
    with console.capture() as captured:
        segments = [segment for line in lines for segment in (*_trimmed(line), Segment.line())]
        console.print(Segments(segments), crop=False, end="")
    return captured.get().removesuffix("\n")
