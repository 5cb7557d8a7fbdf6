"""All that is known about one call and its node, most telling first."""

from typing import Any

import polars as pl

from ortview.analysis import hotspots, join, placement, threads, work
from ortview.analysis.catalogue import catalogue
from ortview.analysis.scope import Scope
from ortview.core import shapes, strings, units
from ortview.core.trace import NONE
from ortview.ort import providers
from ortview.ort.labels import display_name
from ortview.views import glyphs, palette
from ortview.views.blocks import Block, Phrase, Phrases, Span, Text, figure, provider_mark
from ortview.views.columns import node_label
from ortview.views.provider_use import op_counts

_SPARKLINE_CELLS = 20
_MOST_CONTENTS = 200
_Row = dict[str, Any]


def _timing(scope: Scope, call: _Row, node: _Row) -> Phrases:
    kind = "launch" if providers.is_asynchronous(node["part"]) else "took"
    run_us = max(scope.trace.runs["dur_us"][call["run"]], 1)
    items = [figure("device", units.duration(call["device_us"]))] if call["device_us"] else []
    items.append(figure(kind, units.duration(call["dur_us"])))
    if call["self_us"] != call["dur_us"]:
        items.append(figure("self", units.duration(call["self_us"])))
    share = units.share((call["device_us"] or call["dur_us"]) / run_us)
    items.insert(1 if call["device_us"] else len(items), [Span(f"{share} of run {call['run']}")])
    totals = hotspots.by_node(scope).filter(pl.col("node") == node["node"])
    if len(totals) and totals["calls"][0] > 1:
        median_us, p95_us, calls = totals.select("median_us", "p95_us", "calls_per_run").row(0)
        items += [
            figure("launch median" if kind == "launch" else "median", units.duration(median_us)),
            figure("p95", units.duration(p95_us)),
        ]
        items += [[Span(f"{units.number(calls)} calls a run")]] * (calls != 1)
        if len(by_run := hotspots.node_by_run(scope, node["node"])) > 1:
            items.append(
                [
                    Span(
                        glyphs.sparkline(by_run.to_numpy(), _SPARKLINE_CELLS),
                        palette.colour(node["part"]),
                    )
                ]
            )
    return Phrases(items)


def _pool_use(scope: Scope, call: _Row) -> str:
    if not call["pooled"]:
        return "pool not used"
    workers = units.count(threads.workers_in_call(scope.trace, call["call"]), "worker")
    return f"pool: {workers}, {units.duration(call['wait_us'])} wait"


def _tensors(scope: Scope, call: _Row, node: _Row) -> Phrases:
    shape = scope.trace.shapes.row(call["shape"], named=True)
    items: list[Phrase] = []
    if shape["inputs"] is not None:
        inputs, outputs = (
            strings.head(shapes.compact(shape[side]), 400) or "none"
            for side in ("inputs", "outputs")
        )
        items.append([Span(inputs), Span(" → ", "muted"), Span(outputs)])
    said = [f"{units.size(shape['output_bytes'])} out"] if shape["output_bytes"] is not None else []
    if call["pool_state"] != NONE and node["part"] == providers.CPU:
        said.append(_pool_use(scope, call))
    if shape["parameter_bytes"]:
        said.append(f"{units.size(shape['parameter_bytes'])} of weights")
    if call.get("in_use_bytes", -1) >= 0:
        said.append(f"{units.size(call['in_use_bytes'])} in use after")
    return Phrases(items + [[Span(text, "muted")] for text in said])


def _placement(scope: Scope, node: _Row) -> list[Block]:
    facts = scope.trace.facts
    if facts and node["name"] in facts.partitions:
        inside = facts.partitions[node["name"]]
        listed = units.listing([name for name, _ in inside if name], _MOST_CONTENTS)
        ops = op_counts([op for _, op in inside], 12)
        return [Text([Span("contains ", "muted"), Span(ops), Span(f"  {listed}", "muted")])]
    if node["provider"] != providers.CPU:
        return []
    reason = placement.cpu_reason(scope, node["name"])
    if reason is None and not placement.accelerators(scope):
        return []
    why = reason.detail if reason else "the file does not say why"
    if node["harmless"]:
        return [Text([Span("harmless on the CPU" + f": {why}" * bool(reason), "muted")])]
    return [Text([Span(f"on the CPU: {why}", "warning")])]


def _from_model(scope: Scope, call: _Row) -> list[Block]:
    joined = join.join(scope)
    if joined is None:
        return []
    origin, weights = joined.main_node(call["node"]), joined.graph.weights
    if origin is None:
        return [Text([Span(f"no node of {joined.graph.name} matches this one", "muted")])]
    stands_for = op_counts([node.op for node in joined.model_nodes(call["node"])])
    items = [figure("model", f"{stands_for}, opset {joined.graph.opset(origin)}")]
    if (flops := work.call_flops(scope, call["node"], call["shape"])) is not None:
        items.append(figure("FLOPs", f"{flops:,}"))
        rate = work.model_columns(scope).filter(pl.col("node") == call["node"])["gflops_per_s"]
        items += [figure("GFLOP/s", units.number(value)) for value in rate.drop_nulls()]
    if known := [str(weights[name]) for name in origin.inputs if name in weights]:
        items.append(figure("weights", shapes.compact(" ".join(known))))
    items += [[Span(f"{key}={value}", "muted")] for key, value in origin.attributes.items()]
    edges = []
    for label, upstream in (("from", True), ("to", False)):
        found = scope.trace.nodes["name"].gather(joined.neighbours(call["node"], upstream))
        if len(found):
            edges.append(
                [
                    Span(f"{label} ", "muted"),
                    Span(units.listing([strings.tail(display_name(n), 40) for n in found])),
                ]
            )
    return [Phrases(items), Phrases(edges)] if edges else [Phrases(items)]


def view(scope: Scope, call_number: int) -> list[Block]:
    call = scope.trace.calls.row(call_number, named=True)
    node = catalogue(scope.trace).row(call["node"], named=True)
    identity = [[Span(node_label(node), "strong")], provider_mark(node["provider"])]
    if not node["partition"]:
        identity.insert(1, [Span(display_name(node["op"]))])
    if node["module_inferred"] or node["name"] in scope.trace.modules:
        where = f"in {display_name(node['module'])}" + " (inferred)" * node["module_inferred"]
        identity.append([Span(where, "muted")])
    tensors = _tensors(scope, call, node)
    return [
        Phrases(identity),
        _timing(scope, call, node),
        *_placement(scope, node),
        *([tensors] if tensors.items else []),
        *_from_model(scope, call),
    ]


def run_together(blocks: list[Block]) -> list[Block]:
    """The same facts on as few lines as they will go."""
    items: list[Phrase] = []
    for block in blocks:
        items += (
            block.items
            if isinstance(block, Phrases)
            else [block.spans]
            if isinstance(block, Text)
            else []
        )
    return [Phrases(items)]
