"""The words on a timeline's bars."""

from ortview.core import strings
from ortview.core.trace import NONE, Trace
from ortview.ort.labels import display_name
from ortview.timeline.tracks import Lane, call_of


def bar_label(trace: Trace, lane: Lane, bar: int, room: int) -> str:
    """A node's name if it fits in `room` characters, else its op; a module's last part."""
    if lane.texts:
        text = display_name(lane.texts[lane.item[bar]].rpartition("/")[2])
        return strings.tail(text, room) if text[-1:].isdigit() else strings.head(text, room)
    call = call_of(trace, lane, bar)
    if call == NONE:
        return strings.head(display_name(trace.device["name"][int(lane.item[bar])]), room)
    node = trace.calls["node"][call]
    name, op = display_name(trace.nodes["name"][node]), display_name(trace.nodes["op"][node])
    return name if 0 < len(name) <= room else strings.head(op, room)
