"""The layers inside partitions, and the kernels of nodes on a device."""

from ortview.analysis.profile.layers import layers
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.ort.names import display_name
from ortview.core.trace import Basis, Trace
from ortview.render.blocks import Block, Column, Kind, Table, muted
from ortview.views.filtering import of_wanted_nodes

BASIS_WORDS: dict[str, str] = {
    Basis.MEASURED: "measured",
    Basis.ESTIMATED: "estimated",
    Basis.OTHER_RUN: "another run",
}
_IN_FULL: dict[str, str] = {
    Basis.MEASURED: "measured in these runs",
    Basis.ESTIMATED: "estimated",
    Basis.OTHER_RUN: "timed in another run, and scaled down where they do not fit",
}
_NO_STARTS = "Their start times are not known, so the timeline draws them end to end."
BASIS = Column("timing", "basis", lambda basis: BASIS_WORDS.get(basis, ""), Kind.TEXT, rank=2)


def has_any(trace: Trace) -> bool:
    return len(trace.layers) > 0 or len(trace.device) > 0


def about_basis(trace: Trace) -> list[Block]:
    if trace.layers.is_empty():
        return []
    count = units.count(len(trace.layers), "layer")
    if trace.is_layer_file and trace.layers["basis"][0] == Basis.OTHER_RUN:
        return [muted(f"The file has {count}. {_NO_STARTS}")]
    bases = units.listing([_IN_FULL[basis] for basis in trace.layers["basis"].unique().sort()])
    return [muted(f"The times of {count} were {bases}. {_NO_STARTS}")]


def table(scope: Scope, find: str = "") -> Table:
    rows = of_wanted_nodes(scope, layers(scope), find)
    shown = [
        Column("layer", "name", display_name, Kind.NAME),
        Column("op", "op", display_name, Kind.TEXT, rank=1),
        Column("time/run", "run_time_us", units.duration),
        Column("share", "run_share", units.share, Kind.BAR),
        BASIS,
    ]
    if len(scope.trace.layers):
        shown.append(Column("kernel", "kernel", kind=Kind.TEXT, rank=4))
    if rows["partition"].n_unique() > 1:
        shown.append(Column("partition", "partition", display_name, Kind.NAME, rank=3))
    if len(scope.trace.layers):
        rows = rows.with_columns(stands_for=rows["model_nodes"].list.join(", "))
        shown.append(Column("model nodes", "stands_for", kind=Kind.NAME, rank=5))
    return Table(shown, rows, order=("run_share", True))


def description(trace: Trace, node: int) -> str:
    """Say in which partition a layer is, how it was timed, and what it replaces."""
    layer = trace.layers.row(node - len(trace.ort_nodes), named=True)
    parts = [f"a layer of {display_name(trace.nodes['name'][layer['partition']])}"]
    parts.append(f"{_IN_FULL[layer['basis']]}; its start time is not known")
    if layer["kernel"]:
        parts.append(f"kernel {layer['kernel']}")
    if layer["model_nodes"] not in ([], [trace.nodes["name"][node]]):
        parts.append(f"it replaces {units.listing(layer['model_nodes'], 6)}")
    return "; ".join(parts)
