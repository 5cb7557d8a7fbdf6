"""The words on a timeline's bars."""

from ortview.core import strings
from ortview.core.trace import NONE
from ortview.ort.labels import display_name
from ortview.timeline.track import Track


def bar_label(track: Track, bar: int, room: int) -> str:
    """A node's name if it fits in `room` characters, else its op; a module's last part."""
    if track.is_outline:
        text = display_name(track.own_label(bar).rpartition("/")[2])
        return strings.tail(text, room) if text[-1:].isdigit() else strings.head(text, room)
    call = int(track.call[bar])
    if call == NONE:
        return strings.head(display_name(track.own_label(bar)), room)
    nodes, node = track.trace.nodes, track.trace.calls["node"][call]
    name, op = display_name(nodes["name"][node]), display_name(nodes["op"][node])
    return name if 0 < len(name) <= room else strings.head(op, room)
