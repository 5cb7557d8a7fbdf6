"""All that is known about one call and its node, most telling first."""

import polars as pl

from ortview.analysis.findings.hotspot import measured_nodes, of_each
from ortview.analysis.profile import budget, placement, rankings, sources, threads, work
from ortview.analysis.profile.catalogue import Node, catalogue
from ortview.analysis.profile.join import Join, join
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes, strings, units
from ortview.core.cache import cached
from ortview.core.metadata import SourceLine
from ortview.core.ort import providers
from ortview.core.ort.names import display_name, node_label, op_counts
from ortview.core.trace import NONE, Call, Part, Shape, typed_row
from ortview.render import palette
from ortview.render.blocks import (
    SWATCH,
    Block,
    Heading,
    Phrase,
    Phrases,
    Span,
    Text,
    figure,
    provider_mark,
)
from ortview.views.profile import layers

_SPARKLINE_CELLS = 20
_MOST_CONTENTS = 200
_MOST_KERNELS = 8
_MOST_NEIGHBOURS = 4


def _identity(node: Node) -> list[Phrase]:
    items = [[Span(node_label(node.name, node.op, node.node), "strong")]]
    if not node.partition:
        items.append([Span(display_name(node.op))])
    return [*items, provider_mark(node.provider)]


def _this_call(scope: Scope, call: Call, node: Node) -> list[Phrase]:
    if node.basis:
        return [figure("this call", units.duration(call.self_us))]
    host = [
        figure(
            "launch" if providers.is_asynchronous(node.part) else "this call",
            units.duration(call.dur_us),
        )
    ]
    if call.self_us != call.dur_us:
        host.append(figure("without the nodes inside it", units.duration(call.self_us)))
    run_us = max(scope.trace.runs["dur_us"][call.run], 1)
    share = [Span(f"{units.share((call.device_us or call.dur_us) / run_us)} of run {call.run}")]
    if call.device_us:
        return [figure("device", units.duration(call.device_us)), share, *host]
    return [*host, share]


def _over_runs(scope: Scope, node: Node, totals: pl.DataFrame, in_full: bool) -> list[Phrase]:
    if totals.is_empty() or totals["calls"][0] < 2:
        return []
    node_totals = typed_row(totals, 0, rankings.RankedRow)
    label = "typical run" if not node_totals.run_device_us else "on the device in a typical run"
    if node.part == Part.CONTROL_FLOW:
        label = "typical run, without the nodes inside it"
    elif node.part in budget.untimed(scope):
        label = "launch in a typical run"
    time = f"{units.duration(node_totals.run_time_us)} ({units.share(node_totals.run_share)})"
    items = [figure(label, time)]
    if node_totals.calls_per_run != 1:
        items.append([Span(f"{units.number(node_totals.calls_per_run)} calls per run")])
    if in_full and len(by_run := rankings.node_by_run(scope, node.node)) > 1:
        sparkline = palette.sparkline(by_run.to_numpy(), _SPARKLINE_CELLS)
        items.append([Span("in each run ", "muted"), Span(sparkline, palette.colour(node.part))])
    return items


def _pool_use(scope: Scope, call: Call) -> str:
    if not call.pooled:
        return "ran on one thread"
    workers = units.count(threads.workers_in_call(scope.trace, call.call), "worker")
    return f"used {workers} and waited {units.duration(call.wait_us)} for them"


def _tensors(scope: Scope, call: Call, node: Node) -> list[Block]:
    shape = typed_row(scope.trace.shapes, call.shape, Shape)
    items: list[Phrase] = []
    if shape.inputs is not None:
        inputs, outputs = (
            strings.head(shapes.compact(side), 400) or "none"
            for side in (shape.inputs, shape.outputs)
        )
        items.append([Span(inputs), Span(" → ", "muted"), Span(outputs)])
    notes = []
    if shape.output_bytes is not None:
        notes.append(f"{units.size(shape.output_bytes)} of output")
    if call.pool_state != NONE and node.part == providers.CPU:
        notes.append(_pool_use(scope, call))
    if shape.parameter_bytes:
        notes.append(f"{units.size(shape.parameter_bytes)} of weights")
    if call.in_use_bytes >= 0:
        notes.append(f"{units.size(call.in_use_bytes)} in use afterwards")
    items += [[Span(note, "muted")] for note in notes]
    return [Phrases(items)] if items else []


def placement_of(scope: Scope, node: Node) -> Text | None:
    """Say what a partition holds, or why a node ran on the CPU."""
    if node.basis:
        return Text([Span(layers.description(scope.trace, node.node), "muted")])
    metadata = scope.trace.metadata
    if metadata and node.name in metadata.partitions:
        inside = metadata.partitions[node.name]
        listed = units.listing([name for name, _ in inside if name], _MOST_CONTENTS)
        ops = op_counts([op for _, op in inside], 12)
        return Text([Span("contains ", "muted"), Span(ops), Span(f"  {listed}", "muted")])
    if node.provider != providers.CPU:
        return None
    reason = placement.cpu_reason(scope, node.name)
    if reason is None and not placement.accelerators(scope):
        return None
    if node.harmless:
        text = f"on the CPU by design: {reason.detail}" if reason else "on the CPU by design"
        return Text([Span(text, "muted")])
    why = reason.detail if reason else "the file does not say why"
    return Text([Span(f"on the CPU: {why}", "warning")])


def in_the_model(joined: Join, node: int) -> list[Phrase]:
    origin, weights = joined.main_node(node), joined.graph.weights
    if origin is None:
        return []
    stands_for = op_counts([member.op for member in joined.model_nodes(node)])
    items = [figure("model", f"{stands_for}, opset {joined.graph.opset(origin)}")]
    if known := [str(weights[name]) for name in origin.inputs if name in weights]:
        items.append(figure("weights", shapes.compact(" ".join(known))))
    return items + [[Span(f"{key}={value}", "muted")] for key, value in origin.attributes.items()]


def _kernels(scope: Scope, call: Call) -> list[Block]:
    if not call.device_us:
        return []
    own = scope.trace.device.filter(call=call.call).group_by("name", maintain_order=True)
    rows = own.agg(pl.col("dur_us").sum()).head(_MOST_KERNELS).iter_rows()
    kernels = [figure(strings.head(name, 60), units.duration(us)) for name, us in rows]
    return [Phrases([[Span("kernels", "muted")], *kernels])]


def _work(scope: Scope, call: Call) -> list[Phrase]:
    flops = work.call_flops(scope, call.node, call.shape)
    return [figure("FLOPs", f"{flops:,.0f}")] if flops else []


def source_line(scope: Scope, node: int) -> list[Phrase]:
    """Name the line of source code that made a node, with its text if the model has it."""
    stack = sources.stacks(scope).get(node)
    return [frame(stack[-1])] if stack else []


def frame(line: SourceLine) -> Phrase:
    text = [Span("  "), Span(strings.head(line.text, 120), "code")] if line.text else []
    return [Span(str(line), "accent"), Span(f" in {line.function}", "muted"), *text]


@cached
def _ranks(scope: Scope) -> dict[int, int]:
    return {node: rank for rank, node in enumerate(rankings.by_node(scope)["node"])}


def _neighbour(scope: Scope, node: int) -> Phrase:
    own, rank = typed_row(catalogue(scope.trace), node, Node), _ranks(scope).get(node)
    time = "" if rank is None else units.duration(rankings.by_node(scope)["run_time_us"][rank])
    where = f" on {providers.short(own.provider)}" if len(budget.providers_seen(scope)) > 1 else ""
    swatch = Span(SWATCH, palette.colour(own.part))
    return [swatch, Span(f"{display_name(own.op)} {time}"), Span(where, "muted")]


def neighbours(scope: Scope, node: Node) -> list[Block]:
    """Draw what feeds a node, and what it feeds, as `Conv, Relu → this Add → Relu`."""
    producers = sources.producers(scope)
    if producers is None:
        return []
    sides = []
    for others, end in ((producers, "inputs"), (sources.consumers(scope), "outputs")):
        nodes = others.get(node.node, [])
        listed = [_neighbour(scope, other) for other in nodes[:_MOST_NEIGHBOURS]]
        if len(nodes) > _MOST_NEIGHBOURS:
            listed.append([Span(f"{len(nodes) - _MOST_NEIGHBOURS} more", "muted")])
        spans = [span for phrase in listed for span in (Span(", "), *phrase)][1:]
        sides.append(spans or [Span(f"the model's {end}", "muted")])
    middle = [
        Span(" → ", "muted"),
        Span(f"this {display_name(node.op)}", "strong"),
        Span(" → ", "muted"),
    ]
    return [Text([*sides[0], *middle, *sides[1]], hang=2)]


def view(scope: Scope, call_number: int, in_full: bool = False) -> list[Block]:
    call = typed_row(scope.trace.calls, call_number, Call)
    node = typed_row(catalogue(scope.trace), call.node, Node)
    rank = _ranks(scope).get(node.node)
    totals = measured_nodes(scope).slice(rank or 0, rank is not None)
    times = _this_call(scope, call, node) + _over_runs(scope, node, totals, in_full)
    blocks = [
        Phrases([*_identity(node), *times]),
        *map(Text, source_line(scope, node.node)),
        *filter(None, [placement_of(scope, node)]),
        *_tensors(scope, call, node),
        *(Text([Span(" ".join(one.sentences))]) for one in of_each(scope, totals) if one.sentences),
        *neighbours(scope, node),
        *_kernels(scope, call),
    ]
    if not in_full:
        return blocks
    joined, stack = join(scope), sources.stacks(scope).get(node.node, [])
    blocks.append(
        Phrases([*_work(scope, call), *(in_the_model(joined, node.node) if joined else [])])
    )
    if node.module:
        inferred = " (inferred from its neighbours)" * node.module_inferred
        blocks.append(Phrases([figure("module", display_name(node.module) + inferred)]))
    if len(stack) > 1:
        blocks += [Heading("Stack", "the outermost call first"), *map(Text, map(frame, stack))]
    return blocks
