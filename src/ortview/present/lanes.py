"""The words on a timeline's bars."""

from ortview import names
from ortview.analysis.timeline import Lane, call_of
from ortview.trace import NONE, Trace


def bar_label(trace: Trace, lane: Lane, bar: int, room: int) -> str:
    """A node's name if it fits in `room` characters, else its op; a module's last part."""
    if lane.texts:
        text = names.label(lane.texts[lane.item[bar]].rpartition("/")[2])
        return names.tail(text, room) if text[-1:].isdigit() else names.head(text, room)
    call = call_of(trace, lane, bar)
    if call == NONE:
        return names.head(names.label(trace.device["name"][int(lane.item[bar])]), room)
    node = trace.calls["node"][call]
    name, op = names.label(trace.nodes["name"][node]), names.label(trace.nodes["op"][node])
    return name if 0 < len(name) <= room else names.head(op, room)
