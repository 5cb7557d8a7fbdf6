"""The Providers tab: which provider really ran what."""

from dataclasses import replace

import polars as pl

from ortview.analysis.profile import budget, placement, rankings
from ortview.analysis.profile.scope import Scope
from ortview.core import strings, units
from ortview.core.ort import providers
from ortview.core.ort.names import display_name, op_counts
from ortview.render import figures
from ortview.render.blocks import Block, Column, Heading, Kind, Span, Table, Text, muted, warning
from ortview.render.figures import Spec
from ortview.views.filtering import of_wanted_nodes, slowest_wanted
from ortview.views.profile import columns, layers
from ortview.views.profile.header import breakdown_bar, no_nodes, why_no_nodes
from ortview.views.profile.slowest import ranking_panel
from ortview.views.profile.threads import parts_panel

_MOST_REASONS, _MOST_REASONS_IN_BRIEF = 50, 3
_HARMLESS = "shape arithmetic and control flow, which cost little"


def provider_table(scope: Scope, find: str = "") -> Table:
    shown = [replace(columns.PROVIDER, rank=0), *columns.times(scope), columns.SHARE]
    return Table([*shown, columns.NODES, columns.CALLS], by_part(scope, find))


def _overview(scope: Scope, find: str) -> list[Block]:
    blocks: list[Block] = [Heading("Providers", columns.timing_note(scope))]
    blocks += [
        warning(f"{reason.detail}.") for reason in placement.not_loaded(scope.trace).values()
    ]
    blocks.append(provider_table(scope, find))
    device = budget.device_time(scope)
    if device and (device.startup_us or device.unattributed_us):
        blocks.append(
            muted(
                f"The device also worked for {units.duration(device.startup_us)} at start-up, and "
                f"for {units.duration(device.unattributed_us)} that belong to no call."
            )
        )
    if shift_us := scope.trace.device_shift_us:
        moved = f"{units.duration(abs(shift_us))} {'later' if shift_us > 0 else 'earlier'}"
        blocks.append(muted(f"The device has its own clock, so its lane is drawn {moved}."))
    return blocks


def _islands(scope: Scope, find: str) -> list[Block]:
    rows = placement.islands(scope)
    if rows.is_empty():
        return [
            Heading("Work on the CPU"),
            muted("Every node that does real work ran on the accelerator."),
        ]
    wanted = of_wanted_nodes(scope, placement.work_on_cpu(scope), find)["node"]
    rows = rows.filter(pl.col("members").list.set_intersection(wanted.implode()).list.len() > 0)
    shown = [
        Column("ops", "node", lambda _, ops: op_counts(ops), Kind.TEXT, also=("ops",)),
        Column("slowest node", "name", display_name, Kind.NAME, rank=1),
        Column("CPU/run", "run_time_us", units.duration),
        Column("copies", "copies", units.number),
        Column("copying/run", "copies_per_run_us", units.duration, rank=2),
        Column("copied", "copied_bytes", units.size),
        Column(
            "where",
            "between",
            lambda is_between: "in the middle" if is_between else "at one end",
            Kind.TEXT,
            3,
        ),
    ]
    heading = Heading("Work on the CPU", f"{units.count(len(rows), 'group')} of neighbouring nodes")
    return [heading, Table(shown, rows), *_reasons(scope, find)]


def _reasons(scope: Scope, find: str) -> list[Block]:
    if scope.trace.metadata is None or not scope.trace.metadata.cpu_reasons:
        return [
            muted("The file does not say why. `ortview record` finds the reason for each node.")
        ]
    return _whys(scope, of_wanted_nodes(scope, placement.work_on_cpu(scope), find), "warning")


def _whys(scope: Scope, on_cpu: pl.DataFrame, tone: str) -> list[Block]:
    by_reason: dict[str, list[str]] = {}
    for name in on_cpu["name"]:
        if reason := placement.cpu_reason(scope, name):
            by_reason.setdefault(reason.detail, []).append(strings.tail(display_name(name), 40))
    return [
        Text(
            [
                Span("Why: ", "muted"),
                Span(detail, tone),
                Span(f"  {units.listing(nodes)}", "muted"),
            ],
            hang=5,
        )
        for detail, nodes in list(by_reason.items())[:_MOST_REASONS]
    ]


def _copies(scope: Scope, find: str) -> list[Block]:
    if placement.copies(scope).is_empty():
        return []
    note = (
        "a copy to the host also waits for earlier device work" if budget.launching(scope) else ""
    )
    shown = [columns.NODE, columns.OP_FIRST, columns.TIME]
    shown += [Column("copied", "copied_bytes", units.size), columns.INPUTS]
    return [
        Heading("Copies", note),
        Table(shown, of_wanted_nodes(scope, placement.copies(scope), find)),
    ]


def _partitions(scope: Scope, find: str) -> list[Block]:
    contents = scope.trace.metadata.partitions if scope.trace.metadata else {}
    rows = slowest_wanted(scope, find).filter(pl.col("name").is_in(list(contents)))
    if rows.is_empty():
        return []
    shown = [
        columns.NODE,
        *columns.times(scope),
        Column("nodes", "name", lambda name: units.number(len(contents[name]))),
        Column(
            "contents",
            "name",
            lambda name: op_counts([op for _, op in contents[name]], 12),
            Kind.TEXT,
        ),
    ]
    return [Heading("Fused partitions"), Table(shown, rows)]


def _layers(scope: Scope, find: str) -> list[Block]:
    """List the layers of each partition."""
    if scope.trace.layers.is_empty():
        return []
    whole, blocks = layers.table(scope, find), list[Block]()
    shown = [column for column in whole.columns if column.key != "partition"]
    for (name,), rows in whole.rows.group_by("partition", maintain_order=True):
        blocks += [
            Heading(f"Layers in {display_name(name)}"),
            replace(whole, columns=shown, rows=rows),
        ]
    return blocks


def _harmless(scope: Scope, find: str) -> list[Block]:
    nodes = of_wanted_nodes(scope, placement.harmless_on_cpu(scope), find)
    if nodes.is_empty():
        return []
    shown = [columns.OP_FIRST, columns.TIME, columns.NODES]
    heading = Heading("Harmless on the CPU", _HARMLESS)
    table = Table(shown, rankings.summed(scope, nodes, "op", "provider"))
    return [heading, table, *_whys(scope, nodes, "muted")]


def harmless_in_brief(scope: Scope) -> list[Block]:
    """Explain the nodes on the CPU that a recording has reasons for, and that no finding
    mentions.
    """
    nodes = placement.harmless_on_cpu(scope)
    whys = _whys(scope, nodes, "muted")
    if not placement.accelerators(scope) or not whys or len(placement.work_on_cpu(scope)):
        return []
    took = units.duration(float(nodes["run_time_us"].sum()))
    note = f"{units.count(len(nodes), 'node')}, {took} per run; {_HARMLESS}"
    return [Heading("Harmless on the CPU", note), *whys[:_MOST_REASONS_IN_BRIEF]]


def view(scope: Scope, find: str = "") -> list[Block]:
    if reason := no_nodes(scope):
        return [reason]
    blocks, nodes = _overview(scope, find), slowest_wanted(scope, find)
    has_accelerator = bool(placement.accelerators(scope))
    if has_accelerator:
        blocks += [
            *_islands(scope, find),
            *_copies(scope, find),
            *_partitions(scope, find),
            *_layers(scope, find),
        ]
        nodes = nodes.filter(~(placement.ON_CPU & pl.col("harmless")))
    ops = rankings.summed(scope, nodes, "op", "provider", "part")
    shown = [columns.OP_FIRST, *columns.times(scope), columns.SHARE, columns.NODES, columns.CALLS]
    for provider in ops["provider"].unique(maintain_order=True):
        own = ops.filter(pl.col("provider") == provider)
        blocks += [
            Heading(f"Ops on {providers.short(provider)}"),
            Table(shown, own, full_bar=ops["run_share"][0]),
        ]
    return blocks + (_harmless(scope, find) if has_accelerator else [])


def by_part(scope: Scope, find: str = "") -> pl.DataFrame:
    """Add up each provider's nodes. Copies and control flow have rows of their own."""
    return rankings.summed(scope, slowest_wanted(scope, find), "part").with_columns(provider="part")


def figure(scope: Scope) -> Spec:
    if why := why_no_nodes(scope):
        return figures.message(why, "Providers")
    title, parts = Heading("Providers", columns.timing_note(scope)), breakdown_bar(scope).parts
    return figures.stacked(
        ranking_panel(by_part(scope), "provider", title),
        parts_panel("Where a run's time goes", parts),
    )
