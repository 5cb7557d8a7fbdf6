"""Small pictures made of block characters."""

import numpy as np

from ortview.analysis.series import peaks
from ortview.core.trace import Array

LEFT_EIGHTHS = " ▏▎▍▌▋▊▉█"
LOWER_EIGHTHS = " ▁▂▃▄▅▆▇█"


def bar(share: float, cells: int, leftwards: bool = False) -> str:
    """`cells` wide, and half a line high so that rows stay apart. Anything above zero shows."""
    halves = max(round(min(share, 1) * cells * 2), 1) if share > 0 else 0
    whole, half = divmod(halves, 2)
    if leftwards:
        return ("▗" * half + "▄" * whole).rjust(cells)
    return ("▄" * whole + "▖" * half).ljust(cells)


def columns(values: Array, top: float, rows: int) -> list[str]:
    """A column for each value, from zero, as lines from the top down."""
    eighths = np.clip(np.rint(values / (top or 1) * rows * 8), 1, rows * 8).astype(int)
    return [
        "".join(LOWER_EIGHTHS[level] for level in np.clip(eighths - 8 * row, 0, 8))
        for row in reversed(range(rows))
    ]


def sparkline(values: Array, most: int) -> str:
    shown = peaks(values, most)[1]
    return columns(shown, float(shown.max(initial=0)), 1)[0]
