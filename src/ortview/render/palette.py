"""Every colour apart from the providers' own, and small pictures made of block characters."""

from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ortview.core.ort import providers
from ortview.core.ort.ops import Category
from ortview.core.statistics import stretch_maxima
from ortview.core.trace import Array, Part

LEFT_EIGHTHS = " ▏▎▍▌▋▊▉█"
LOWER_EIGHTHS = " ▁▂▃▄▅▆▇█"


class Shades(NamedTuple):
    dark: str  # for a dark theme
    light: str

    def on(self, is_dark: bool | None) -> str:
        return self.dark if is_dark else self.light


_BY_PART: dict[str, str] = {
    Part.COPIES: "#d55e00",
    Part.CONTROL_FLOW: "#a99f7e",
    Part.OUTLIERS: "#c2566b",
    Part.BETWEEN_NODES: "#8d939c",
    Part.INPUT_OUTPUT: "#b08a7a",
}
_SPARE = ("#b8a800", "#7f7fc9", "#7f9f2f", "#c97070")

# A colour means one thing on a screen, so none of these is also a provider's or a session's.
BY_CATEGORY = {
    Category.MATMUL: "#9d8cf2",
    Category.CONV: "#45c8cf",
    Category.ATTENTION: "#f29191",
    Category.NORM: "#dccb55",
    Category.ELEMENTWISE: "#a6c95f",
    Category.REDUCE: "#c79a6b",
    Category.MOVE: "#c3bde0",
    Category.CONVERT: "#dd84dd",
    Category.OTHER: "#7fb2a8",
    Category.PARTITION: "#b5ad94",
}
# For things that have no colour of their own, largest first.
SERIES = tuple(BY_CATEGORY.values())

STARTUP, PROGRAM = "#8d939c", "#d8c9a3"
# For an application's sessions, largest first.
SESSIONS = ("#7396f5", "#eba276", "#7fcf9f", "#d9a7c7", "#8fc3de", "#bdb76b")
ACCENT = "#8a86d8"
# The session's row and each level of modules.
LEVELS = (
    Shades("#252b38", "#eceef4"),
    Shades("#2f374b", "#e0e3ee"),
    Shades("#3b4560", "#d0d5e6"),
    Shades("#495577", "#bfc6de"),
)
SLOWER = "#e5585d"
FASTER = "#3fb950"
NEUTRAL = "#8d939c"
SIDES = ("#8a86d8", "#c9a66b")
ON_COLOUR = "#101418"
BY_PHASE = {
    "warm-up": "#c9a66b",
    "steady": ACCENT,
    "prefill": "#b98a9e",
    "decode": ACCENT,
    "replay": "#6fb7b0",
    "incomplete": NEUTRAL,
}
POOL_PARTS = ("#b7d9f0", "#3f86b8", "#e0b080", NEUTRAL)

# Text colours by tone.
BY_TONE = {
    "muted": Shades("#949cab", "#626a78"),
    "warning": Shades("#f2a93b", "#a35200"),
    "bad": Shades("#ff7b7f", "#c01c28"),
    "good": Shades("#3fc9a0", "#04704f"),
    "accent": Shades("#aaa7f0", "#4f4ab5"),
    "code": Shades("#8fd0e8", "#0b6480"),
}
SCREEN = {
    "background": Shades("#14171c", "#fbfbfc"),
    "text": Shades("#dde1e8", "#1d2129"),
    "panel": Shades("#20252e", "#e9ebf0"),
    "cursor": Shades("#2e3447", "#dfdff6"),
    "mark": Shades("#ffffff", "#f0d000"),
    "dimmed": Shades("#6b7280", "#9399a5"),
    "faded": Shades("#4a505c", "#cfd3da"),
}
# For a terminal whose background is not known, which has chosen its own colours to suit it.
ANSI_BY_TONE = {
    "muted": "dim",
    "warning": "bold yellow",
    "bad": "bold red",
    "good": "green",
    "accent": "bold",
    "code": "cyan",
}
# For pages whose background is not ours to know: legible on white and on near-black.
TEXT_ON_ANY = "#7a808a"
TONES_ON_ANY = {"warning": "#c96a0a", "bad": "#e0464c", "good": "#12a87e", "accent": ACCENT}
LEVELS_ON_ANY = ("#dde0ec", "#cfd4e6", "#bcc3dc", "#a9b2d2")


@lru_cache(maxsize=256)
def colour(part: str) -> str:
    """Return the colour of a provider, or of another part of a run's time.

    A colour stands for itself.
    """
    if part.startswith("#"):
        return part
    if part in _BY_PART:
        return _BY_PART[part]
    spare = _SPARE[crc32(providers.key(part).encode(errors="replace")) % len(_SPARE)]
    return providers.about(part).colour or spare


def legible(hex_colour: str, dark: bool | None) -> str:
    """Return a bar's colour, darkened to be read as text on a light background."""
    channels = bytes.fromhex(hex_colour[1:])
    return hex_colour if dark else "#" + bytes(value * 2 // 3 for value in channels).hex()


def bar(share: float, cells: int, leftwards: bool = False) -> str:
    """Draw a bar `cells` wide and half a line high, so that rows stay apart.

    Anything above 0 shows.
    """
    halves = max(round(min(share, 1) * cells * 2), 1) if share > 0 else 0
    whole, half = divmod(halves, 2)
    if leftwards:
        return ("▗" * half + "▄" * whole).rjust(cells)
    return ("▄" * whole + "▖" * half).ljust(cells)


def columns(values: Array, top: float, rows: int) -> list[str]:
    """Return a column for each value, from zero, as lines from the top down."""
    eighths = np.clip(np.rint(values / (top or 1) * rows * 8), 1, rows * 8).astype(int)
    return [
        "".join(LOWER_EIGHTHS[level] for level in np.clip(eighths - 8 * row, 0, 8))
        for row in reversed(range(rows))
    ]


def sparkline(values: Array, most: int) -> str:
    shown = stretch_maxima(values, most)[1]
    return columns(shown, float(shown.max(initial=0)), 1)[0]
