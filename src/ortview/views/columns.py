"""The columns that several tables share. For a new figure, add one and list it in a view."""

from dataclasses import replace

from ortview.analysis import budget
from ortview.analysis.scope import Scope
from ortview.core import shapes, units
from ortview.ort import names, providers
from ortview.views.blocks import Column, Row


def node_label(row: Row) -> str:
    """Old files leave many nodes without a name."""
    return names.label(row["name"]) or f"({names.label(row['op'])} #{row['node']})"


NODE = Column("node", "name", kind="name", describe=node_label)
OP = Column("op", "op", names.label, "text", rank=3)
MODULE = Column("module", "module", names.label, "name", rank=2)
OP_FIRST = replace(OP, rank=0)
PROVIDER = Column("provider", "provider", providers.short, "provider", rank=1)
NODES = Column("nodes", "nodes", units.number, rank=5)
CALLS = Column("calls/run", "calls_per_run", units.number, rank=6)
MEDIAN = Column("median", "median_us", units.duration, rank=4)
P95 = Column("p95", "p95_us", units.duration, rank=7)
SHARE = Column("share", "share", units.share, "bar")
CUMULATIVE = Column("cumul.", "cumulative_share", units.share, rank=2, sortable=False)
INPUTS = Column(
    "inputs", "inputs", lambda text: shapes.compact(text) or units.MISSING, "text", rank=9
)


def times(scope: Scope) -> list[Column]:
    """Time per run: device time first where there is any, and launch times called so."""
    if budget.timed_on_device(scope):
        return [
            Column("device/run", "device_per_run_us", units.duration),
            Column("host/run", "per_run_us", units.duration),
        ]
    return [
        Column("host/run" if budget.launching(scope) else "time/run", "per_run_us", units.duration)
    ]


def timing_note(scope: Scope) -> str:
    """What the times and shares in a table are."""
    launching = units.listing([providers.short(name) for name in budget.launching(scope)])
    note = "by device time where known" if budget.timed_on_device(scope) else "self time"
    if launching:
        return f"{note}; {launching} host time is launch time"
    if maybe := budget.maybe_launching(scope):
        return f"{note}; on {providers.short(maybe[0])} it may be launch time"
    return note
