"""Each column of the node tables, declared once: its key, title, format and meaning.

To show a new one, list it in a view. To export it, add its key in `document.py`.
"""

from dataclasses import replace

from ortview.analysis.profile import budget, rankings
from ortview.analysis.profile.budget import share_of_run
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes, units
from ortview.core.ort import providers
from ortview.core.ort.names import display_name, node_label
from ortview.render.blocks import Column, Kind

_NOTICEABLE_OUTLIERS = 0.05
# Which of the machine's peaks limits a node.
PEAKS = {"compute": "compute", "memory": "bandwidth"}


NODE = Column("node", "name", node_label, Kind.NAME, also=("op", "node"))
OP = Column("op", "op", display_name, Kind.TEXT, rank=3)
MODULE = Column("module", "module", display_name, Kind.NAME, rank=2)
OP_FIRST = replace(OP, rank=0)
PROVIDER = Column("provider", "provider", providers.short, Kind.PROVIDER, rank=1)
NODES = Column("nodes", "nodes", units.number, rank=5)
CALLS = Column(
    "calls/run", "calls_per_run", units.number, rank=6, meaning="How often it executes in one run"
)
MEDIAN = Column(
    "call median",
    "median_us",
    units.duration,
    rank=4,
    meaning="Half of the calls took less than this",
)
P95 = Column(
    "call p95",
    "p95_us",
    units.duration,
    rank=7,
    meaning="95% of the calls took less than this",
)
TIME = Column(
    "time/run",
    "run_host_us",
    units.duration,
    meaning="Its time in a typical run, without the calls inside it",
)
HOST_TIME = replace(
    TIME, title="host/run", meaning="The host's time. On a GPU, this is only the time to launch"
)
DEVICE_TIME = Column(
    "device/run", "run_device_us", units.duration, meaning="The time of its work on the device"
)
SHARE = Column(
    "share",
    "run_share",
    units.share,
    Kind.BAR,
    meaning="Its share of a typical run",
)
CUMULATIVE = Column(
    "running total",
    "cumulative_share",
    units.share,
    rank=2,
    running_total_of="run_share",
    meaning="The sum of the shares of this row and those above it",
)
INPUTS = Column(
    "inputs",
    "inputs",
    lambda text: shapes.compact(text) or units.MISSING,
    Kind.TEXT,
    rank=9,
)
SIZES = Column(
    "sizes", "inputs", shapes.brief, Kind.TEXT, narrowest=30, meaning="Of its first two inputs"
)
OUTPUTS = replace(INPUTS, title="outputs", key="outputs")
OUTPUT_SIZE = Column("output", "output_bytes", units.size)
OUTLIERS = Column(
    "outliers add (mean)",
    "mean_outliers_us",
    lambda us: units.duration(us) if us else "",
    rank=4,
    meaning="What unusually slow calls added to the mean run. The other times exclude this",
)
GFLOPS = Column("GFLOP/s", "gflops_per_s", units.number, rank=3)
BYTES = Column(
    "bytes/call",
    "bytes",
    units.size,
    rank=5,
    meaning="The bytes that a call reads and writes, including weights",
)
OF_PEAK = Column(
    "of peak",
    "of_peak",
    lambda of_peak, bound: (
        units.MISSING if of_peak is None else f"{units.share(of_peak)} {PEAKS[bound]}"
    ),
    rank=2,
    also=("bound",),
    meaning="How much of the machine's peak compute or peak bandwidth it reaches",
)
HEADROOM = Column(
    "saving at peak",
    "run_headroom_us",
    units.duration,
    Kind.BAR,
    meaning="The time per run that it would save at the machine's peak",
)


def times(scope: Scope) -> list[Column]:
    """Time per run. Device time comes first where there is any, and launch time is called so."""
    if budget.timed_on_device(scope):
        return [DEVICE_TIME, HOST_TIME]
    return [HOST_TIME if budget.launching(scope) else TIME]


def outliers(scope: Scope) -> list[Column]:
    """Give the column of outliers, which the other times exclude, if they are large enough to
    notice.
    """
    outliers_us = float(rankings.by_node(scope)["mean_outliers_us"].sum())
    return [OUTLIERS] if share_of_run(scope, outliers_us) > _NOTICEABLE_OUTLIERS else []


def timing_note(scope: Scope) -> str:
    """Say what the times and shares in a table are."""
    launching = units.listing([providers.short(name) for name in budget.launching(scope)])
    note = "in a typical run" if len(scope.selected) > 1 else "in this run"
    if len(scope.trace.layers):
        note += ", including the layers inside partitions"
    if budget.timed_on_device(scope):
        return f"{note}; {launching} nodes are ranked by their time on the device"
    if launching:
        return f"{note}; {launching} times cover only the launch of each node"
    if maybe := budget.maybe_launching(scope):
        return f"{note}; {providers.short(maybe[0])} times may cover only the launch of each node"
    return note
