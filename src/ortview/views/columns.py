"""The columns that several tables share. For a new figure, add one and list it in a view."""

from dataclasses import replace

from ortview.analysis import budget
from ortview.analysis.noise import stalled_calls
from ortview.analysis.scope import Scope
from ortview.core import shapes, units
from ortview.ort import providers
from ortview.ort.labels import display_name
from ortview.views.blocks import Column, Kind

_NOTICEABLE_STALLS = 0.05


def node_label(name: str, op: str, node: int) -> str:
    """Old files leave many nodes without a name."""
    return display_name(name) or f"({display_name(op)} #{node})"


NODE = Column("node", "name", node_label, Kind.NAME, also=("op", "node"))
OP = Column("op", "op", display_name, Kind.TEXT, rank=3)
MODULE = Column("module", "module", display_name, Kind.NAME, rank=2)
OP_FIRST = replace(OP, rank=0)
PROVIDER = Column("provider", "provider", providers.short, Kind.PROVIDER, rank=1)
NODES = Column("nodes", "nodes", units.number, rank=5)
CALLS = Column("calls/run", "calls_per_run", units.number, rank=6)
MEDIAN = Column("median", "median_us", units.duration, rank=4)
P95 = Column("p95", "p95_us", units.duration, rank=7)
HOST_TIME = Column("time/run", "typical_host_us", units.duration)
SHARE = Column("share", "typical_share", units.share, Kind.BAR)
CUMULATIVE = Column(
    "cumul.", "cumulative_share", units.share, rank=2, running_total_of="typical_share"
)
INPUTS = Column(
    "inputs", "inputs", lambda text: shapes.compact(text) or units.MISSING, Kind.TEXT, rank=9
)


def times(scope: Scope) -> list[Column]:
    """Typical time per run: device time first where there is any, and launch times called so."""
    if budget.timed_on_device(scope):
        device = Column("device/run", "typical_device_us", units.duration)
        return [device, replace(HOST_TIME, title="host/run")]
    return [replace(HOST_TIME, title="host/run") if budget.launching(scope) else HOST_TIME]


def stalls(scope: Scope) -> list[Column]:
    """What the other times leave out, where that is enough to notice."""
    spent = budget.budget(scope)
    if spent.stalled_us <= _NOTICEABLE_STALLS * spent.total_us:
        return []
    return [
        Column(
            "+ stalls", "stalled_per_run_us", lambda us: units.duration(us) if us else "", rank=4
        )
    ]


def timing_note(scope: Scope) -> str:
    """What the times and shares in a table are."""
    launching = units.listing([providers.short(name) for name in budget.launching(scope)])
    note = "by device time where known" if budget.timed_on_device(scope) else "self time"
    if scope.trace.outer:
        note += ", layers included"
    if len(stalled_calls(scope)):
        note += ", stalls left out"
    if launching:
        return f"{note}; {launching} host time is launch time"
    if maybe := budget.maybe_launching(scope):
        return f"{note}; on {providers.short(maybe[0])} it may be launch time"
    return note
