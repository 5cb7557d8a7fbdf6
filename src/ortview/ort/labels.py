"""Node and op names, cut to what tells them apart on a screen."""

import re
from functools import lru_cache

from ortview.core.strings import tail, visible
from ortview.ort import names, providers

_PROVIDER_PREFIX = re.compile(rf"^[A-Za-z]+{providers.SUFFIX}_(?=.)")
# The provider counts its partitions, and ORT then adds a counter of its own.
_PARTITION = re.compile(
    rf"([A-Za-z]+){providers.SUFFIX}_(?:partition|.*{names.HASH})_([0-9]{{1,6}})_[0-9]+"
)
_PARTITION_OP = re.compile(
    rf"(?:TRTKernel_.*|([A-Za-z]+?)(?:{providers.SUFFIX})?)_(?:{names.HASH}|\(hash\))_([0-9]{{1,6}})"
)
_ADDED_ENDING = re.compile(r"(?<=[^/])((/+\w+Fusion)+/?$|_output_\d+(?=_))")
_NUMBERED = re.compile(r"[._]\d+$|^\d+$")
_LONGEST_SHOWN = 300
_HASH_DIGITS_SHOWN = 4


@lru_cache(maxsize=1024)  # each frame asks for the same names again
def display_name(name: str) -> str:
    """A node or op name for display. A partition is called one, and counted from 1."""
    if partition := _PARTITION.fullmatch(name):
        return f"{providers.short(partition[1])} partition {int(partition[2]) + 1}"
    if op := _PARTITION_OP.fullmatch(name):
        return f"{providers.short(op[1] or 'Tensorrt')} partition {int(op[2]) + 1}"
    short = _PROVIDER_PREFIX.sub("", name)
    short = re.sub(names.HASH, lambda digits: digits[0][:_HASH_DIGITS_SHOWN] + "…", short)
    return tail(visible(short), _LONGEST_SHOWN)


def shortened(name: str, most: int) -> str:
    """A path keeps its layer numbers and its end, which are what tell it from its neighbours."""
    if len(name) <= most:
        return name
    parts = _ADDED_ENDING.sub("", name).split("/")
    text = "/".join(parts)
    for position, part in enumerate(parts[:-1]):
        if len(text) > most and not _NUMBERED.search(part):
            parts[position] = "…"
            text = re.sub("(…/)+", "…/", "/".join(parts))
    if len(text) > most and len(parts) > 3:
        text = re.sub(r"(?<=/\w)\w+(?=[._]\d+/)", "", text.replace("/…/", "/"))  # layers.3 → l.3
    return tail(text, most)
