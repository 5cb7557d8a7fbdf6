"""Text from a profile, made safe and short enough to show. Tables and JSON keep the true text."""

import re
from functools import lru_cache

from ortview.core.strings import tail, visible

_HASH = re.compile(r"(\d{4})\d{7,}")
_ADDED_ENDING = re.compile(r"(?<=[^/])((/+\w+Fusion)+/?$|_output_\d+(?=_))")
_NUMBERED = re.compile(r"[._]\d+$|^\d+$")
_LONGEST_SHOWN = 300


@lru_cache(maxsize=1024)  # each frame asks for the same names again
def label(name: str) -> str:
    """A node or op name for display, with a partition's hash and provider prefix shortened."""
    short = _HASH.sub(r"\1…", re.sub(r"^[A-Za-z]+ExecutionProvider_(?=.)", "", name))
    return tail(visible(short), _LONGEST_SHOWN)


def shortened(name: str, most: int) -> str:
    """A path keeps its layer numbers and its end, which are what tell it from its neighbours."""
    if len(name) <= most:
        return name
    parts = _ADDED_ENDING.sub("", name).split("/")
    droppable = [n for n, part in enumerate(parts[:-1]) if not _NUMBERED.search(part)]
    while len(text := re.sub("(…/)+", "…/", "/".join(parts))) > most and droppable:
        parts[droppable.pop(0)] = "…"
    if len(text) > most and len(parts) > 3:
        text = re.sub(r"(?<=/\w)\w+(?=[._]\d+/)", "", text.replace("/…/", "/"))  # layers.3 → l.3
    return tail(text, most)
