"""What each node is, whichever runs are selected: its part of the budget, its module and more."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.core import shapes
from ortview.core.cache import cached
from ortview.core.metadata import Cause
from ortview.core.ort import names, ops, providers
from ortview.core.trace import NONE, Part, Trace

HARMLESS_ELEMENTS = 4_096
IS_LAYER = pl.col("basis").is_not_null()
_ALL_INTEGER = r"^((u?int\d+|bool)\[[\d,]*\] ?)+$"


class Node(NamedTuple):
    """A row of the catalogue."""

    node: int
    name: str
    op: str
    provider: str
    depth: int
    part: str  # its provider, or a Part
    partition: bool
    inserted: bool  # by ORT
    harmless: bool
    module: str
    module_inferred: bool
    basis: str | None  # only for a layer


@cached
def catalogue(trace: Trace) -> pl.DataFrame:
    op = pl.col("op")
    nodes = trace.nodes.with_columns(
        part=pl.when(op.is_in(ops.COPIES))
        .then(pl.lit(Part.COPIES))
        .when(op.is_in(ops.CONTROL_FLOW))
        .then(pl.lit(Part.CONTROL_FLOW))
        .otherwise("provider"),
        partition=op.str.contains(names.PARTITION_OP)
        | pl.col("name").str.starts_with(pl.col("provider") + "_"),
        inserted=pl.concat_str("op", "name", separator=":").str.contains(names.INSERTED),
        harmless=op.is_in([*ops.SHAPE_READERS, *ops.CONTROL_FLOW]) | _only_small_integers(trace),
    )
    nodes = _with_layers_marked(nodes, trace)
    is_harmless = (pl.col("harmless") & ~_pulls_a_tensor(trace)) | _converts_at_an_end()
    modules = _layer_modules(trace) | trace.modules
    return _with_modules(nodes.with_columns(harmless=is_harmless), modules)


def _with_layers_marked(nodes: pl.DataFrame, trace: Trace) -> pl.DataFrame:
    """Add each layer's basis. A partition with layers keeps only the time that they leave."""
    if trace.layers.is_empty():
        return nodes.with_columns(basis=pl.lit(None, pl.String))
    marks = trace.layers.select("node", "basis", "is_copy")
    has_layers = pl.col("node").is_in(trace.layers["partition"].implode())
    marked = nodes.join(marks, on="node", how="left", maintain_order="left").with_columns(
        op=pl.when(has_layers).then(pl.lit(ops.OPENED_PARTITION)).otherwise("op"),
        partition=has_layers | (pl.col("partition") & ~IS_LAYER),
        inserted=pl.coalesce("is_copy", "inserted"),
    )
    return marked.drop("is_copy")


def _layer_modules(trace: Trace) -> dict[str, str]:
    """Give each layer its main node's module. A copy goes with the layer after it."""
    found, module = {}, ""
    for node, members, is_copy in trace.layers["node", "model_nodes", "is_copy"].rows()[::-1]:
        if not is_copy:
            main = members[0] if members else ""
            module = trace.modules.get(main, main.rpartition("/")[0])
        found[trace.nodes["name"][node]] = module
    return found


def _pulls_a_tensor(trace: Trace) -> pl.Series:
    """Cheap nodes on the CPU that still cost a copy to the host, and the wait for the device.

    That is a Shape or Size of a large tensor, or a node for which the device has no kernel.
    """
    pulls = np.zeros(len(trace.nodes), bool)
    if ops.COPY_TO_HOST not in trace.nodes["op"]:
        return pl.Series(pulls)
    firsts = trace.calls.select("node", "shape").unique("node", keep="first").sort("node")
    nodes = trace.nodes.with_columns(trace.shapes["inputs"].gather(firsts["shape"]))
    reasons, copied = trace.metadata.cpu_reasons if trace.metadata else {}, set()
    rows = nodes.select("node", "name", "op", "provider", "inputs").iter_rows()
    for node, name, op, provider, inputs in rows:
        tensors = shapes.parse(inputs)
        if op == ops.COPY_TO_HOST and tensors:
            copied.add(tensors[0])
        elif provider == providers.CPU and (pulled := copied.intersection(tensors)):
            is_large = any(tensor.elements > HARMLESS_ELEMENTS for tensor in pulled)
            has_no_kernel = name in reasons and reasons[name].cause == Cause.NO_KERNEL
            pulls[node] = has_no_kernel or (is_large and op in ops.SHAPE_READERS)
            copied.difference_update(tensors)
    return pl.Series(pulls)


def _converts_at_an_end() -> pl.Expr:
    """Find the nodes that convert a quantised partition's inputs and outputs on the CPU
    by design.
    """
    node = pl.col("node")
    first, last = node.filter(pl.col("partition")).min(), node.filter(pl.col("partition")).max()
    is_outside = ~node.is_between(first, last).fill_null(True)
    return pl.col("op").is_in(ops.CONVERSIONS) & is_outside


def _only_small_integers(trace: Trace) -> pl.Series:
    inputs = trace.shapes["inputs"]
    integer = inputs.filter(inputs.str.contains(_ALL_INTEGER)).unique()
    small = [
        text
        for text in integer
        if all(tensor.elements <= HARMLESS_ELEMENTS for tensor in shapes.parse(text))
    ]
    is_small = inputs.is_in(small).fill_null(False).to_numpy()
    on_real_tensors = ~is_small[trace.calls["shape"].to_numpy()]
    verdict = np.ones(len(trace.nodes), bool)
    verdict[trace.calls["node"].to_numpy()[on_real_tensors]] = False
    return pl.Series(verdict)


def _with_modules(nodes: pl.DataFrame, known: dict[str, str]) -> pl.DataFrame:
    bare = pl.col("name").str.replace_all(names.OPTIMISER_MARKS, "")
    path = bare.str.extract(r"(?s)^(.*)/[^/]+/*$").str.replace_all("/+", "/")
    if known:
        path = pl.coalesce(pl.col("name").replace_strict(known, default=None), path)
    found = nodes.select(own=path).with_columns(
        before=pl.col("own").forward_fill(), after=pl.col("own").backward_fill()
    )
    modules: list[str] = found["own"].fill_null("").to_list()
    lost = found["own"].is_null() & ~nodes["partition"]
    around = found.with_columns(nodes["node"], nodes["parent"]).filter(lost)
    if not found["own"].is_null().all():
        for _, before, after, node, parent in around.iter_rows():
            shared = set(ancestors(before or "")) & set(ancestors(after or ""))
            if shared:
                modules[node] = max(shared, key=len)
            elif parent != NONE:
                modules[node] = modules[parent]
    module = pl.Series(modules, dtype=pl.String)
    return nodes.with_columns(module=module, module_inferred=lost & (module != ""))


def ancestors(module: str) -> list[str]:
    """`/a`, `/a/b` for `/a/b`."""
    parts = module.split("/")
    return ["/".join(parts[: end + 1]) for end, part in enumerate(parts) if part]
