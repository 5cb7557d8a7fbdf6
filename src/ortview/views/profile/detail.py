"""All that is known about one call and its node, most telling first."""

import polars as pl

from ortview.analysis.profile import budget, hotspots, placement, roofline, threads, work
from ortview.analysis.profile.catalogue import Node, catalogue
from ortview.analysis.profile.join import Join, join
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes, strings, units
from ortview.core.ort import providers
from ortview.core.ort.names import display_name
from ortview.core.trace import NONE, Call, Part, Shape, typed_row
from ortview.render import palette
from ortview.render.blocks import Block, Phrase, Phrases, Span, Text, figure, provider_mark
from ortview.views.profile import layers
from ortview.views.profile.columns import PEAKS, node_label
from ortview.views.profile.providers import op_counts

_SPARKLINE_CELLS = 20
_MOST_CONTENTS = 200
_MOST_KERNELS = 8


def _identity(scope: Scope, node: Node) -> Phrases:
    items = [[Span(node_label(node.name, node.op, node.node), "strong")]]
    if not node.partition:
        items.append([Span(display_name(node.op))])
    items.append(provider_mark(node.provider))
    if node.module_inferred:
        items.append([Span(f"in {display_name(node.module)} (inferred)", "muted")])
    elif node.name in scope.trace.modules:
        items.append([Span(f"in {display_name(node.module)}", "muted")])
    return Phrases(items)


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


def _over_runs(scope: Scope, node: Node) -> list[Phrase]:
    totals = hotspots.by_node(scope).filter(pl.col("node") == node.node)
    if totals.is_empty() or totals["calls"][0] < 2:
        return []
    node_totals = typed_row(totals, 0, hotspots.Hotspot)
    label = "typical run" if not node_totals.run_device_us else "on the device in a typical run"
    if node.part == Part.CONTROL_FLOW:
        label = "typical run, without the nodes inside it"
    elif node.part in budget.untimed(scope):
        label = "launch in a typical run"
    time = f"{units.duration(node_totals.run_time_us)} ({units.share(node_totals.run_share)})"
    items = [figure(label, time)]
    if node_totals.calls_per_run != 1:
        items.append([Span(f"{units.number(node_totals.calls_per_run)} calls per run")])
    by_run = hotspots.node_by_run(scope, node.node)
    if len(by_run) > 1:
        sparkline = palette.sparkline(by_run.to_numpy(), _SPARKLINE_CELLS)
        items.append([Span(sparkline, palette.colour(node.part))])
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
    """What a partition holds, or why a node ran on the CPU."""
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
    return [Phrases([figure(strings.head(name, 60), units.duration(us)) for name, us in rows])]


def _work(scope: Scope, call: Call) -> list[Block]:
    if not (scope.graph or scope.trace.peaks):
        return []
    rows = roofline.by_node(scope).filter(node=call.node)
    items = []
    if flops := work.call_flops(scope, call.node, call.shape):
        items.append(figure("FLOPs", f"{flops:,.0f}"))
    for rate, of_peak, bound in rows.select("gflops_per_s", "of_peak", "bound").iter_rows():
        if rate:
            items.append(figure("GFLOP/s", units.number(rate)))
        if bound:
            items.append([Span(units.share(of_peak), "strong"), Span(f" of peak {PEAKS[bound]}")])
    return [Phrases(items)] if items else []


def _from_model(scope: Scope, joined: Join, call: Call) -> list[Block]:
    items = in_the_model(joined, call.node)
    if not items:
        return [Text([Span(f"no node of {joined.graph.name} matches this one", "muted")])]
    edges = []
    for label, upstream in (("inputs from", True), ("outputs to", False)):
        neighbours = scope.trace.nodes["name"].gather(joined.neighbours(call.node, upstream))
        if len(neighbours):
            listed = units.listing([strings.tail(display_name(name), 40) for name in neighbours])
            edges.append([Span(f"{label} ", "muted"), Span(listed)])
    return [Phrases(items), Phrases(edges)] if edges else [Phrases(items)]


def view(scope: Scope, call_number: int) -> list[Block]:
    call = typed_row(scope.trace.calls, call_number, Call)
    node = typed_row(catalogue(scope.trace), call.node, Node)
    blocks = [
        _identity(scope, node),
        Phrases(_this_call(scope, call, node) + _over_runs(scope, node)),
        *filter(None, [placement_of(scope, node)]),
        *_tensors(scope, call, node),
        *_kernels(scope, call),
        *_work(scope, call),
    ]
    if joined := join(scope):
        blocks += _from_model(scope, joined, call)
    return blocks


def run_together(blocks: list[Block]) -> list[Block]:
    """The same facts on as few lines as they will go."""
    items: list[Phrase] = []
    for block in blocks:
        if isinstance(block, Phrases):
            items += block.items
        elif isinstance(block, Text):
            items.append(block.spans)
    return [Phrases(items)]
