"""The words on a timeline's bars."""

from ortview.core import strings
from ortview.core.trace import NONE, Trace
from ortview.ort import names
from ortview.timeline.tracks import Lane, call_of


def bar_label(trace: Trace, lane: Lane, bar: int, room: int) -> str:
    """A node's name if it fits in `room` characters, else its op; a module's last part."""
    if lane.texts:
        text = names.label(lane.texts[lane.item[bar]].rpartition("/")[2])
        return strings.tail(text, room) if text[-1:].isdigit() else strings.head(text, room)
    call = call_of(trace, lane, bar)
    if call == NONE:
        return strings.head(names.label(trace.device["name"][int(lane.item[bar])]), room)
    node = trace.calls["node"][call]
    name, op = names.label(trace.nodes["name"][node]), names.label(trace.nodes["op"][node])
    return name if 0 < len(name) <= room else strings.head(op, room)
