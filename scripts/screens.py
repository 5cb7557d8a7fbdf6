"""Drive ortview in a real terminal (tmux), and draw what it shows as a web page."""

import html
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

CELL_WIDTH, CELL_HEIGHT = 9, 19
BACKGROUND, FOREGROUND = "#14171c", "#dde1e8"
# Terminals draw block characters themselves, to the cell's edges: (x, y, width, height) in cells.
BLOCKS = {glyph: (0, 0, n / 8, 1) for n, glyph in enumerate("▏▎▍▌▋▊▉█", 1)}
BLOCKS |= {glyph: (0, 1 - n / 8, 1, n / 8) for n, glyph in enumerate("▁▂▃▄▅▆▇", 1)}
BLOCKS |= {"▀": (0, 0, 1, 0.5), "▖": (0, 0.5, 0.5, 0.5), "▗": (0.5, 0.5, 0.5, 0.5)}
BLOCKS |= {"▐": (0.5, 0, 0.5, 1), "▕": (0.875, 0, 0.125, 1), "─": (0, 0.5, 1, 0.06)}


def capture(arguments, size, keys=(), environment=None):
    """The screen, with its colour codes, after pressing some keys (by their tmux names)."""
    with tempfile.TemporaryDirectory() as folder:

        def tmux(*words):
            command = ["tmux", "-u", "-f", os.devnull, "-S", str(Path(folder, "socket")), *words]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout

        settings = [
            f"{k}={v}" for k, v in {"COLORTERM": "truecolor", **(environment or {})}.items()
        ]
        program = ["env", *settings, sys.executable, "-m", "ortview", *map(str, arguments)]
        tmux("new", "-d", "-x", str(size[0]), "-y", str(size[1]), *program)
        try:
            while "q quit" not in (text := tmux("capture-pane", "-p")) or "q quits" in text:
                time.sleep(0.1)
            for key in keys:
                tmux("send-keys", key)
                time.sleep(0.15)
            time.sleep(0.5)
            return tmux("capture-pane", "-p", "-e", "-N")
        finally:
            tmux("kill-server")


def _hex(colour, default):
    return default if colour is None or colour.is_default else colour.get_truecolor().hex


def _rectangle(x, y, width, height, fill):
    place = f'x="{x * CELL_WIDTH:g}" y="{y * CELL_HEIGHT:g}"'
    size = f'width="{width * CELL_WIDTH:g}" height="{height * CELL_HEIGHT:g}"'
    return f'<rect {place} {size} fill="{fill}"/>'


def as_svg(screen, size):
    console, grounds, marks = Console(), [], []
    for y, line in enumerate(Text.from_ansi(screen).split("\n")):
        x = 0
        for position, glyph in enumerate(line.plain):
            style = line.get_style_at_offset(console, position)
            ink, ground = _hex(style.color, FOREGROUND), _hex(style.bgcolor, BACKGROUND)
            ink, ground = (ground, ink) if style.reverse else (ink, ground)
            grounds.append(_rectangle(x, y, cell_len(glyph), 1, ground))
            if glyph in BLOCKS:
                left, top, width, height = BLOCKS[glyph]
                marks.append(_rectangle(x + left, y + top, width, height, ink))
            elif glyph != " ":
                place = f'x="{x * CELL_WIDTH}" y="{y * CELL_HEIGHT + 14}"'
                weight = ' font-weight="bold"' if style.bold else ""
                marks.append(f'<text {place} fill="{ink}"{weight}>{html.escape(glyph)}</text>')
            x += cell_len(glyph)
    return (
        f'<svg viewBox="0 0 {size[0] * CELL_WIDTH} {size[1] * CELL_HEIGHT}" font-size="15" '
        f'font-family="DejaVu Sans Mono, monospace" shape-rendering="crispEdges" '
        f'style="display:block;background:{BACKGROUND}">{"".join(grounds + marks)}</svg>'
    )
