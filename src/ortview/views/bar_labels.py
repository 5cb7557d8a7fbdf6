"""The words on a timeline's bars."""

import re

from ortview.core import strings
from ortview.core.trace import NONE
from ortview.ort.labels import display_name
from ortview.timeline.track import Track, TrackKind

_FEWEST_TELLING = 7  # characters of a cut label, with its ellipsis


def _first_that_fits(choices: list[str], room: int) -> str:
    """Else the last one cut, if enough of it is left to say anything."""
    for text in choices:
        if 0 < len(text) <= room:
            return text
    return strings.head(choices[-1], room) if room >= _FEWEST_TELLING else ""


def bar_label(track: Track, bar: int, room: int) -> str:
    """A node's name, or else its op; a module's last part, or else its number."""
    call = int(track.call[bar])
    if call == NONE:
        text = track.own_label(bar)
        if track.kind is TrackKind.CHANGE:  # the figure matters more than the name
            return _first_that_fits([text, text.rpartition(" ")[2]], room)
        text = display_name(text.rpartition("/")[2] if track.is_outline else text)
        number = re.search(r"[._ ](\d+)$", text)
        return _first_that_fits([text, number[1]] if number else [text], room)
    nodes, node = track.trace.nodes, track.trace.calls["node"][call]
    return _first_that_fits([display_name(nodes[key][node]) for key in ("name", "op")], room)
